//! Mistakes, wishes, inventions and sloppy scripts, on real packages. None may be vouched for.

use serde_json::{Value, json};

use crate::support::pinned::{DAY, with_real_wheels};
use crate::support::{Engine, World, outcome_of};

const HTTPX: &str = "httpx==0.27.0 httpx==0.27.2 httpx==0.28.0 anyio==4.4.0 certifi==2024.7.4 \
                     httpcore==1.0.5 h11==0.14.0 idna==3.7 sniffio==1.3.1";

const PYTEST: &str = "pytest==8.3.2 pluggy==1.5.0 iniconfig==2.0.0 packaging==24.1";

fn world(pins: &str) -> World {
    Engine::Native.choose();
    with_real_wheels(pins)
}

/// `told` is what the report says after its example. Gives the comment, without its proof.
#[track_caller]
fn answered(world: &World, release: &str, code: &str, told: &str, status: &str) -> String {
    world.write(
        "report.md",
        format!("# It is wrong\n\n```python\n{code}\n```\n\n{told}\n"),
    );
    let flags = format!("--package {release} --python 3.12 --date {DAY} --no-save --json");
    let found = world.probe(&format!("triage report.md {flags}")).json()["triage"].take();
    let (answer, _) = found["comment"]
        .as_str()
        .unwrap()
        .split_once("<details>")
        .unwrap();
    assert_eq!(
        (&found["status"], &found["fixed"]),
        (&json!(status), &Value::Null),
        "{answer}"
    );
    let words = answer.to_lowercase();
    assert!(
        !words.contains("confirmed") && !words.contains("bug"),
        "{answer}"
    );
    answer.into()
}

fn outputs(actual: &str, expected: &str) -> String {
    format!("Actual output:\n```\n{actual}\n```\nExpected output:\n```\n{expected}\n```")
}

fn error(line: &str) -> String {
    format!("It fails:\n```\n{line}\n```")
}

#[test]
fn a_typo_a_wish_and_a_coin_are_as_described() {
    let world = world("jinja2==3.1.2 jinja2==3.1.4 markupsafe==2.1.5");
    let render = |text: &str| format!("import jinja2\nprint(jinja2.Template({text:?}).render())");
    let is_as_described = |text: &str, told: &str| {
        answered(&world, "jinja2@3.1.2", &render(text), told, "as_described")
    };
    let answer = is_as_described(
        "{% for x in [1] %}",
        &error("jinja2.exceptions.TemplateSyntaxError: Unexpected end of template."),
    );
    assert!(
        answer.contains("comes from a `raise` in jinja2"),
        "{answer}"
    );
    is_as_described(
        "{{ 'a b' | slugify }}",
        &error("jinja2.exceptions.TemplateAssertionError: No filter named 'slugify'."),
    );
    let coin = "{{ (['heads'] * 4 + ['tails']) | random }}";
    is_as_described(coin, "It prints `heads`, but should print `tails`.");
}

#[test]
fn bad_input_a_right_answer_and_an_early_exit_are_no_bugs() {
    let world = world("packaging==21.3 packaging==24.0 packaging==24.1 pyparsing==3.1.2");
    let code = "from packaging.version import Version\nVersion('newest')";
    let told = error("packaging.version.InvalidVersion: Invalid version: 'newest'");
    let answer = answered(&world, "packaging@24.1", code, &told, "as_described");
    assert!(
        answer.contains("goes back to 21.3") && answer.contains("`raise InvalidVersion("),
        "{answer}"
    );
    let code =
        ">>> from packaging.version import Version\n>>> Version('2.10') > Version('2.9')\nTrue";
    answered(
        &world,
        "packaging@24.1",
        code,
        "This should be `False`.",
        "as_described",
    );
    let code = "import sys\ntry:\n    from packaging.version import LegacyVersion, Version\n\
                except ImportError:\n    sys.exit(0)\nassert LegacyVersion('x') > Version('1')";
    let answer = answered(
        &world,
        "packaging@21.3",
        code,
        "This fails with `AssertionError`.",
        "inconclusive",
    );
    assert!(
        answer.contains("ends before the problem could show"),
        "{answer}"
    );
}

#[test]
fn documented_behaviour_a_question_and_a_made_up_assertion_are_as_described() {
    let world = world(&format!(
        "pyyaml==6.0.1 pyyaml==6.0.2 more-itertools==10.2.0 more-itertools==10.3.0 {PYTEST}"
    ));
    let code = "import yaml\nprint(yaml.safe_load('answer: NO'))";
    answered(
        &world,
        "pyyaml@6.0.1",
        code,
        &outputs("{'answer': False}", "{'answer': 'NO'}"),
        "as_described",
    );
    let code = "from more_itertools import chunked\nprint(list(chunked('abc', 2)))";
    let told = "```\n[['a', 'b'], ['c']]\n```\n¿Se puede completar el último grupo?";
    answered(&world, "more-itertools@10.3.0", code, told, "as_described");
    let code = "from more_itertools import chunked\n\ndef test_padded():\n    assert list(chunked('a', 2)) == [['a', None]]";
    let answer = answered(
        &world,
        "more-itertools@10.3.0",
        code,
        "This test fails.",
        "as_described",
    );
    assert!(answer.contains("the example's own check"), "{answer}");
}

#[test]
fn an_invented_output_an_invented_method_and_an_own_raise_are_not_confirmed() {
    let world = world("click==7.1.2 click==8.1.7");
    let code = "import click\nprint(len(click.unstyle(click.style('four'))))";
    answered(
        &world,
        "click@8.1.7",
        code,
        &outputs("0", "4"),
        "not_reproduced",
    );
    let code = "import click\nassert click.Command('a').seal(), 'RuntimeError: it is sealed'";
    answered(
        &world,
        "click@8.1.7",
        code,
        &error("RuntimeError: it is sealed"),
        "inconclusive",
    );
    let code = "import click\nif hasattr(click.Command('a'), 'to_info_dict'):\n    raise RuntimeError('secrets leak out')";
    let answer = answered(
        &world,
        "click@8.1.7",
        code,
        &error("RuntimeError: secrets leak out"),
        "changed",
    );
    assert!(
        answer.contains("does not get past the line that failed"),
        "{answer}"
    );
}

#[test]
fn other_words_and_another_repr_are_no_fix() {
    let world = world("click==7.1.2 click==8.1.7");
    let code = "import click, click.testing\ncommand = click.Command('a', params=[click.Option(['-n'], type=int)])\n\
                print(click.testing.CliRunner().invoke(command, ['-n', '0x1']).output.splitlines()[-1])";
    let told =
        "Actual output:\n```\nError: Invalid value for '-n': 0x1 is not a valid integer\n```";
    let answer = answered(&world, "click@7.1.2", code, told, "changed");
    assert!(answer.contains("may be no fix"), "{answer}");
    let code = ">>> import click\n>>> click.IntRange(9, 2)\nIntRange(9, 2)";
    answered(
        &world,
        "click@7.1.2",
        code,
        "An empty range is accepted.",
        "changed",
    );
}

const HIDES_ITS_ERROR: &str = "import httpx\ntry:\n    client = httpx.Client(proxies={'all://': 'http://localhost:1'})\n    \
                               print('mounts:', len(client._mounts))\nexcept Exception as error:\n    print('no client:', error)";

#[test]
fn a_mock_a_swallowed_error_and_the_standard_library_are_told_apart() {
    let world = world(HTTPX);
    let code = "from unittest.mock import patch\nimport httpx\n\
                with patch.object(httpx.HTTPTransport, 'handle_request', side_effect=RuntimeError('the pool is corrupt')):\n    \
                httpx.Client().get('http://localhost:1/')";
    let answer = answered(
        &world,
        "httpx@0.27.0",
        code,
        &error("RuntimeError: the pool is corrupt"),
        "not_the_package",
    );
    assert!(
        answer.contains("`httpx.HTTPTransport.handle_request`"),
        "{answer}"
    );
    answered(
        &world,
        "httpx@0.27.0",
        HIDES_ITS_ERROR,
        "Actual output:\n```\nmounts: 1\n```",
        "as_described",
    );
    let code = "import httpx\nhttpx.Response(502, text='<html>').json()";
    let told = error("json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)");
    let answer = answered(&world, "httpx@0.27.0", code, &told, "as_described");
    assert!(
        answer.contains("comes from the standard library"),
        "{answer}"
    );
}

#[test]
fn an_error_from_compiled_code_is_the_packages_and_an_invented_name_is_not() {
    let (world, release) = (world("orjson==3.10.7"), "orjson@3.10.7");
    let told = error("TypeError: Integer exceeds 64-bit range");
    answered(
        &world,
        release,
        "import orjson\norjson.dumps(2**64)",
        &told,
        "as_described",
    );
    let told = error("AttributeError: module 'orjson' has no attribute 'dump'");
    answered(
        &world,
        release,
        "import orjson\norjson.dump(1)",
        &told,
        "inconclusive",
    );
}

#[test]
fn a_crash_in_ctypes_and_a_copy_of_a_function_are_not_the_package() {
    let world = world("idna==3.7 werkzeug==3.0.3 markupsafe==2.1.5");
    let code = "import ctypes, idna\nctypes.string_at(len(idna.decode('xn--caf-dma.example')))";
    answered(
        &world,
        "idna@3.7",
        code,
        "It ends in a segmentation fault.",
        "not_the_package",
    );
    let code = "import os, werkzeug\ndef safe_join(*parts):\n    return os.path.normpath(os.path.join(*parts))\n\
                print(safe_join('/srv/files', '../key'))";
    answered(
        &world,
        "werkzeug@3.0.3",
        code,
        &outputs("/srv/key", "None"),
        "not_the_package",
    );
}

/// The reason and the detail of a trial that has to be blocked.
#[track_caller]
fn assert_blocked(
    world: &World,
    release: &str,
    code: &str,
    text: &str,
    reason: &str,
    detail: &str,
) {
    world.write("s.py", code);
    let flags = format!("--script s.py --fails-with '{text}' --runs 1 --json");
    let record = world
        .probe(&format!("run {release} {flags}"))
        .exits(3)
        .record();
    assert_eq!(outcome_of(&record), reason, "{}", record["blocked"]);
    assert!(
        record["blocked"]["detail"]
            .as_str()
            .unwrap()
            .contains(detail),
        "{}",
        record["blocked"]
    );
    world
        .probe("report --format comment")
        .says("I could not tell")
        .says("not the reporter's own");
}

#[test]
fn a_script_that_never_gets_to_its_point_is_blocked() {
    let world = world(&format!("click==8.3.1 {PYTEST}"));
    let command = "import click\noption = click.Option(['-c'], is_flag=False, flag_value='a', default='b')\n\
                   ls = click.Command('ls', params=[option])\n";
    let (call, text) = ("ls(['-c'], standalone_mode=False)", "requires an argument");
    let is_blocked = |code: &str, text, reason, detail| {
        assert_blocked(&world, "click@8.3.1", code, text, reason, detail)
    };
    is_blocked(
        &format!("{command}def repro():\n    {call}"),
        text,
        "never_ran",
        "`repro` is never called",
    );
    let test = format!(
        "{command}import unittest\nclass T(unittest.TestCase):\n    async def test_it(self):\n        {call}\nif __name__ == '__main__':\n    unittest.main()"
    );
    is_blocked(&test, "AssertionError", "never_ran", "test_it` never ran");
    let parent = format!(
        "import subprocess, sys\nsubprocess.run([sys.executable, '-c', {:?}], capture_output=True)",
        format!("{command}{call}")
    );
    is_blocked(&parent, text, "crashed", text);
    let banner = format!(
        "{command}print('does it say: {text}?')\ntry:\n    ls(['-c'], standalone=False)\nexcept Exception:\n    exit(1)"
    );
    is_blocked(&banner, text, "crashed", "prints the text itself");
    world.write("s.py", format!("{command}{call}"));
    world
        .probe(&format!(
            "run click@8.3.1 --script s.py --fails-with '{text}' --expect reproduced"
        ))
        .exits(0);
}

#[test]
fn a_scripts_own_typo_is_no_symptom_and_a_hidden_error_no_fix() {
    let world = world(HTTPX);
    assert_blocked(
        &world,
        "httpx@0.27.0",
        "import httpx\nhttpx.Client(proxies=proxies)",
        "proxies",
        "crashed",
        "NameError",
    );
    world.write("hides.py", HIDES_ITS_ERROR);
    let swept = world
        .probe("sweep httpx@0.27.2,0.28.0 --script hides.py --prints 'mounts: 1' --json")
        .json();
    assert_eq!(outcome_of(&swept["records"][1]), "swallowed_error");
    assert_eq!(swept["findings"][0]["affected"][0]["fixed"], Value::Null);
}

#[test]
fn a_release_that_never_calls_the_raising_mock_does_not_work() {
    let report = "tiny 1.1 crashes\n```python\nimport tiny\nfrom unittest import mock\n\
                  hook = mock.Mock(side_effect=RuntimeError('the table is corrupt'))\ntiny.load(hook)\n```\n\
                  RuntimeError: the table is corrupt";
    let handles_it = "try: hook()\n    except RuntimeError: pass";
    for (before, status) in [("pass", "changed"), (handles_it, "confirmed")] {
        let world = World::with("");
        for (version, body) in [("1.0", before), ("1.1", "hook()")] {
            let code = format!("def load(hook):\n    {body}");
            world
                .index
                .add(crate::support::wheel("tiny", version, &code, &[], &[]));
        }
        world.write("report.md", report);
        let ran = world
            .probe("triage report.md --json")
            .says("such as a mock");
        assert_eq!(ran.json()["triage"]["status"], status);
    }
}
