//! The facts of a run, the ready-made symptoms, cautions and hints.

use serde_json::{Value, json};

use crate::support::{Ran, World, fields, wheel};

const DATE: &str = "--as-of 2026-12-01";

/// One run of `script`, which finds tiny 1.0 imported, with `module` as its code.
fn on_module(module: &str, script: &str, flags: &str) -> Ran {
    let world = World::with("");
    world.index.add(wheel("tiny", "1.0", module, &[], &[]));
    world.script(
        &format!("import tiny\n{script}\n"),
        &format!("--runs 1 {flags}"),
    )
}

fn once(script: &str, flags: &str) -> Ran {
    on_module("BUG = True", script, flags)
}

#[track_caller]
fn reproduces(script: &str, flags: &str) -> Ran {
    once(script, flags).exits(0).says("● reproduced")
}

#[track_caller]
fn crashes(script: &str, flags: &str) -> Ran {
    once(script, flags).exits(3).says("blocked (crashed)")
}

fn caution_kinds(ran: Ran) -> Value {
    fields(&ran.record()["cautions"], &["kind"])
}

#[test]
fn an_echoed_source_line_is_not_the_failure() {
    crashes("assert tiny.tpyo, 'no rows'", "--fails-with 'no rows'").never_says("--fails-with");
}

#[test]
fn a_script_that_does_not_compile_is_told_its_line() {
    crashes("raise OSError('torn page'", "--fails-with 'torn page'")
        .says("does not compile: line 2")
        .never_says("--fails-with")
        .never_says("package_not_loaded");
}

#[test]
fn an_exception_that_the_script_caught_is_not_the_failure() {
    crashes(
        "try: [][0]\nexcept IndexError: tiny.tpyo",
        "--fails-with IndexError",
    );
}

#[test]
fn an_exception_that_the_script_logged_is_not_the_failure() {
    let script =
        "import traceback\ntry: [][0]\nexcept IndexError: traceback.print_exc()\nexit('gave up')";
    crashes(script, "--fails-with IndexError");
}

#[test]
fn an_explicit_cause_is_part_of_the_failure() {
    reproduces(
        "try: [][0]\nexcept IndexError as e: raise OSError('outer') from e",
        "--fails-with IndexError",
    )
    .says("matched      IndexError: list index out of range");
}

const THREAD_DIES: &str = "import threading\nthreading.excepthook = lambda args: args.thread\n\
    threading.Thread(target=lambda: {}['gone']).start()";

#[test]
fn a_dead_thread_is_a_failure_whatever_hook_gets_it() {
    reproduces(THREAD_DIES, "--fails-with KeyError")
        .says("KeyError: 'gone'")
        .never_says("died of");
}

#[test]
fn a_thread_that_dies_of_something_else_is_not_clean() {
    crashes(THREAD_DIES, "--fails-with other").says("a thread or task died of KeyError");
}

#[test]
fn a_dead_thread_is_a_caution_under_other_claims() {
    assert_eq!(
        caution_kinds(once(THREAD_DIES, "--bug false --json")),
        json!([["thread_failed"]])
    );
}

#[test]
fn a_programs_error_on_stdout_is_a_failure() {
    reproduces(
        "print('error: no such table'); exit(2)",
        "--fails-with 'no such table'",
    );
}

#[test]
fn the_failure_of_a_program_that_the_script_ran_counts() {
    let script = "import subprocess\nsubprocess.run(['python', '-c', '1 / 0'], check=True)";
    reproduces(script, "--fails-with ZeroDivisionError");
}

#[test]
fn an_exception_is_seen_past_closed_files_a_hook_and_a_hard_exit() {
    let script = "import os, sys\nsys.excepthook = lambda *_: os._exit(3)\nos.closerange(3, 4096)\ntiny.read()";
    let claim = "run.exception.type == 'KeyError' && run.exception.package == 'tiny' \
        && run.exception.function == 'read' && run.exception.file.endsWith('tiny.py') \
        && run.exit_code == 3 && run.stderr == '' && run.cpu_seconds > 0 && run.peak_memory > 1e6";
    on_module("def read(): {}[1]", script, &format!("--bug \"{claim}\"")).says("● reproduced");
}

#[test]
fn watching_changes_nothing_that_a_script_prints() {
    let script = "import os, pickle, sys, traceback, warnings\n\
        print(sorted(globals()), sys.argv, sys.path, sys.meta_path[1:2], sorted(os.environ), os.dup(0))\n\
        print(pickle.loads(pickle.dumps(warnings.filters)), warnings.filters, sys.excepthook is sys.__excepthook__)\n\
        warnings.warn('hidden')\nwarnings.simplefilter('ignore')\nprint(len(warnings.filters))\n\
        warnings.simplefilter('always')\nwarnings.warn('shown')\ntraceback.print_stack()\nimport absent\n";
    let world = World::with("X");
    let record = world
        .script(script, "--runs 1 --warnings ignore --json")
        .record();
    let unwatched = world
        .probe("shell tiny@1.0 --script s.py --quiet -- python -B -W ignore /fixture/probe.py");
    let stream = |name: &str| &record["outputs"][record["runs"][0][name].as_str().unwrap()]["text"];
    assert_eq!(stream("stdout_sha256"), &unwatched.stdout);
    assert_eq!(stream("stderr_sha256"), &unwatched.stderr);
    assert_eq!(
        fields(
            &record["runs"][0]["facts"]["warnings"],
            &["message", "silenced"]
        ),
        json!([["hidden", true], ["shown", false]])
    );
}

#[test]
fn an_empty_script_with_a_claim_is_refused() {
    World::with("X")
        .script("# to do\n'''Later.'''\n", "--hangs")
        .exits(2)
        .says("is empty");
}

const DEPRECATED: &str =
    "import warnings\ndef old(): warnings.warn('use new()', DeprecationWarning)";

#[test]
fn a_script_that_records_warnings_gets_them() {
    let script = "import json, warnings\nwith warnings.catch_warnings(record=True) as seen: tiny.old()\n\
        print(json.dumps({'count': len(seen)}))";
    on_module(DEPRECATED, script, "--bug 'count > 0'").says("● reproduced");
}

#[test]
fn a_warning_is_found_beyond_a_flood_of_others() {
    let script = "import warnings\nfor n in range(5000): warnings.warn(str(n))\ntiny.old()";
    on_module(DEPRECATED, script, "--warns 'use new'")
        .says("matched      DeprecationWarning: use new()");
}

#[test]
fn a_clean_result_says_that_warnings_were_silenced() {
    on_module(
        DEPRECATED,
        "tiny.old(); print('the end')",
        "--fails-with boom",
    )
    .says("○ not_reproduced")
    .says("stdout       the end")
    .says("warnings_silenced")
    .says("use new()");
}

const BAD_ESCAPE: &str = r"PATTERN = '\d'";

#[test]
fn a_warning_of_compiling_can_be_an_error() {
    on_module(
        BAD_ESCAPE,
        "",
        "--warnings error --fails-with 'invalid escape'",
    )
    .says("● reproduced");
}

#[test]
fn a_warning_of_compiling_can_be_the_symptom() {
    on_module(BAD_ESCAPE, "", "--warns SyntaxWarning").says("● reproduced");
}

#[test]
fn output_that_is_neither_wrong_nor_right_is_unexpected() {
    once("print(12)", "--prints 1 --should-print 2")
        .exits(3)
        .says("blocked (unexpected_output)")
        .says("stdout       12");
}

#[track_caller]
fn refused_by_the_sandbox(script: &str, flags: &str) {
    reproduces(script, flags).says("caution      sandbox_refused");
}

#[test]
fn having_no_network_is_a_caution() {
    refused_by_the_sandbox(
        "import socket; socket.getaddrinfo('nowhere.invalid', 80)",
        "--fails-with gaierror",
    );
}

#[test]
fn running_out_of_threads_is_a_caution() {
    let script = "import threading, time\nwhile True: threading.Thread(target=time.sleep, args=[9], daemon=True).start()";
    refused_by_the_sandbox(script, "--pids 16 --fails-with RuntimeError");
}

#[test]
fn running_a_file_from_tmp_is_a_caution() {
    let script = "import os, subprocess\nos.close(os.open('tool', os.O_CREAT, 0o755))\nsubprocess.run('./tool')";
    refused_by_the_sandbox(script, "--fails-with PermissionError");
}

#[test]
fn filling_tmp_is_a_caution() {
    refused_by_the_sandbox(
        "open('big', 'wb').write(bytes(2 << 20))",
        "--tmp 1m --fails-with OSError",
    );
}

#[test]
fn never_importing_the_package_is_a_caution() {
    let ran = World::with("X").script("print(1)", "--runs 1 --prints 1 --json");
    assert_eq!(caution_kinds(ran), json!([["package_not_loaded"]]));
}

#[test]
fn importing_the_package_in_another_process_is_no_caution() {
    let script = "import os; os.system('python -c \"import tiny\"')";
    assert_eq!(
        caution_kinds(World::with("X").script(script, "--runs 1 --json")),
        json!([])
    );
}

#[test]
fn a_dependency_swapped_for_one_with_a_wheel_is_a_caution() {
    let world = World::with("");
    world.index.add(wheel("tiny", "1.0", "", &["dep"], &[]));
    world.index.add(wheel("dep", "1.0", "", &[], &[]));
    world
        .index
        .add(wheel("dep", "2.0", "", &[], &[]).tagged("cp38-cp38-manylinux2014_x86_64"));
    world
        .index
        .add(crate::support::sdist("dep", "2.0", &[("setup.py", "")]));
    world
        .script("import tiny", "--runs 1")
        .says("dependency_substituted: dep 1.0 is used in place of 2.0");
}

#[test]
fn a_missing_system_library_is_pointed_to_conda_forge() {
    crashes("import ctypes; ctypes.CDLL('libabsent.so.1')", "")
        .says("--system with the conda-forge package that has libabsent.so.1")
        .never_says("--as-of");
}

#[test]
fn a_missing_module_of_the_scripts_own_is_not_blamed_on_dates() {
    crashes("import helpers", "")
        .says("--file PATH if it is your own")
        .never_says("--as-of");
}

#[test]
fn a_hang_gets_all_its_runs_and_shows_its_stack() {
    World::with("X")
        .script(
            "import tiny, time\ndef wait(): time.sleep(99)\nwait()",
            "--hangs --timeout 1 --runs 2",
        )
        .exits(0)
        .says("seen in 2 of 2 runs")
        .says("line 2 in wait");
}

#[test]
fn a_typo_that_leaves_a_thread_running_is_no_hang() {
    let script =
        "import threading, time\nthreading.Thread(target=time.sleep, args=[99]).start()\ntiny.tpyo";
    crashes(script, "--hangs --timeout 2").says("failed before it met the limit");
}

#[test]
fn a_fatal_signal_is_named_with_its_stack() {
    crashes("import os; os.abort()", "--dies-of SIGSEGV")
        .says("line 2 in <module>")
        .says("--dies-of SIGABRT");
}

#[test]
fn facts_are_gathered_on_the_oldest_and_newest_local_python() {
    let script = format!("tiny.old()\n{THREAD_DIES}\n1 / 0");
    let claim = "run.exception.line == 6 && size(run.thread_exceptions) == 1 && run.package_loaded \
        && run.warnings[0].category == 'DeprecationWarning'";
    let flags = format!("--python 3.9,3.14 --warnings ignore --bug \"{claim}\" --json");
    let records = on_module(DEPRECATED, &script, &flags).json()["records"].take();
    assert_eq!(
        fields(&records, &["outcome"]),
        json!([["reproduced"], ["reproduced"]])
    );
}

#[test]
fn new_writes_the_short_keys() {
    let world = World::with("X");
    world
        .probe("new tiny slow --hangs --dies-of segv --should-print 'a \"b\"'")
        .exits(0);
    let text = std::fs::read_to_string(world.path("probes/tiny/slow.py")).unwrap();
    assert!(
        text.contains(
            "# dies-of = \"SIGSEGV\"\n# hangs = true\n# should-print = \"a \\\"b\\\"\"\n"
        ),
        "{text}"
    );
}

#[test]
fn a_mistake_in_the_arguments_is_json_too() {
    let failed = World::with("")
        .probe("run tiny --dies-of nothing --json")
        .exits(2)
        .json();
    let error = &failed["errors"][0];
    assert_eq!(
        (&failed["records"], &error["exit_code"]),
        (&json!([]), &json!(2))
    );
    assert!(error["message"].as_str().unwrap().contains("not a signal"));
}

fn real(script: &str, arguments: &str) -> Ran {
    let world = World::with("");
    world.write("s.py", script);
    world
        .real(&format!("{arguments} --script s.py --runs 1 {DATE}"))
        .exits(0)
}

#[test]
fn urllib3_stopped_exhausting_memory_in_2_6_0() {
    let script = "import gzip, io, urllib3\npacked = io.BytesIO()\n\
        with gzip.open(packed, 'wb', 1) as file:\n    for _ in range(250): file.write(bytes(2**20))\n\
        packed.seek(0)\n\
        urllib3.HTTPResponse(packed, {'content-encoding': 'gzip'}, preload_content=False).read(2**21)";
    real(
        script,
        "sweep urllib3@2.5.0..2.6.0 --exhausts-memory --memory 128m",
    )
    .says("fixed in 2.6.0");
}

const TASK_DIES: &str = "import asyncio\nasync def work(): {}['gone']\n\
    async def main(): asyncio.ensure_future(work()); await asyncio.sleep(0.01)\nasyncio.run(main())";

#[test]
fn a_dead_task_is_a_failure() {
    reproduces(TASK_DIES, "--fails-with KeyError").never_says("died of");
}

#[test]
fn a_task_that_dies_of_something_else_is_not_clean() {
    crashes(TASK_DIES, "--fails-with other").says("died of KeyError");
}

#[test]
fn a_dead_task_is_a_caution_under_other_claims() {
    once(TASK_DIES, "--bug false").says("An asyncio task died of `KeyError: 'gone'`");
}

#[test]
fn a_text_in_another_case_is_pointed_out() {
    crashes("[][0]", "--fails-with indexerror").says("in another case");
}

#[test]
fn a_part_of_a_line_is_pointed_out() {
    reproduces("print('result: a')", "--should-print result")
        .says("only as a part of one")
        .says("missing in 1 of 1 run");
}

#[test]
fn a_typo_that_matches_the_claim_is_pointed_out() {
    reproduces("tiny.BUGG", "--fails-with AttributeError").says("checking the script for a typo");
}

#[test]
fn a_test_that_nothing_calls_is_pointed_out() {
    once(
        "def test_x():\n    assert False\nint()",
        "--fails-with AssertionError",
    )
    .exits(3)
    .says("`test_x` is never called");
}

mod slow {
    use super::*;

    #[test]
    fn pygments_stopped_hanging_in_2_7_4() {
        let script = "from pygments.lexers.ml import SMLLexer\nfor token in SMLLexer().get_tokens('exception'): pass";
        real(script, "sweep pygments@2.7.3..2.7.4 --hangs --timeout 3").says("fixed in 2.7.4");
    }

    #[test]
    fn pandas_dies_of_sigsegv() {
        let run = "run pandas@3.0.4 --python 3.14 --with numpy==2.4.6 --dies-of SIGSEGV";
        real("import pandas\nprint(pandas.Timedelta(days=1))", run)
            .says("● reproduced")
            .says("ended by SIGSEGV")
            .says("line 2 in <module>");
    }
}
