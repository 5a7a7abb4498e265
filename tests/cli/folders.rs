//! A folder as a target: its layouts, its lock, its groups and its tests.

use serde_json::{Value, json};

use crate::support::project::{FLIT, uv_lock};
use crate::support::{Engine, World, picked};

const ON_ONE: &str = "import own\ndef test_one(): assert own.a.N == 1\n";

pub fn project_table(name: &str, needs: &str) -> String {
    format!(
        "[project]\nname = '{name}'\nversion = '1'\ndescription = ''\ndependencies = [{needs}]\n"
    )
}

pub fn record(world: &World, arguments: &str) -> Value {
    world
        .probe(&format!("run --runs 1 --json {arguments}"))
        .record()
}

/// What its first run printed.
pub fn printed(record: &Value) -> String {
    let hash = record["runs"][0]["stdout_sha256"].as_str();
    let output = &record["outputs"][hash.unwrap_or_else(|| panic!("{}", record["blocked"]))];
    output["text"].as_str().unwrap().into()
}

fn with_a_package(source: &str) -> World {
    let world = World::with_packages("a b");
    world.write("app/pyproject.toml", project_table("own", "'a'") + FLIT);
    world.write(&format!("app/{source}/__init__.py"), "import a");
    world.write("app/tests/test_own.py", ON_ONE);
    world.write("app/uv.lock", uv_lock("a==1"));
    world
}

#[test]
fn its_tests_run_on_its_lock_in_either_layout_and_on_either_engine() {
    for (source, engine) in [("own", Engine::Native), ("src/own", Engine::Docker)] {
        engine.choose();
        let found = with_a_package(source)
            .probe("run ./app --json")
            .exits(0)
            .record();
        assert_eq!(
            picked(&found, "package outcome identical"),
            json!(["own", "not_reproduced", true])
        );
        assert_eq!(printed(&found), "passed tests/test_own.py::test_one\n");
    }
}

#[test]
fn each_kind_of_lock_is_found() {
    for (name, text) in [
        ("poetry.lock", uv_lock("a==1")),
        (
            "pylock.toml",
            uv_lock("a==1").replace("package", "packages"),
        ),
        (
            "requirements.txt",
            "\u{feff}-r requirements/base.txt\r\n".into(),
        ),
    ] {
        let world = with_a_package("own");
        std::fs::remove_file(world.path("app/uv.lock")).unwrap();
        world.write(
            "app/requirements/base.txt",
            if name.ends_with("txt") {
                "a==1"
            } else {
                "a==2"
            },
        );
        world.write(&format!("app/{name}"), text);
        assert_eq!(
            record(&world, "./app")["outcome"],
            "not_reproduced",
            "{name}"
        );
    }
}

#[test]
fn an_uncommitted_edit_counts_and_only_an_edit_to_the_package_builds_it_again() {
    let world = with_a_package("src/own");
    let mark = format!("# {}\n", world.marked());
    world.write("app/src/own/__init__.py", format!("{mark}import a"));
    world.commit_project();
    world.probe("run ./app --runs 1").says("building own-");
    world.write("app/tests/test_own.py", ON_ONE.replace("== 1", "== 2"));
    world
        .probe("run ./app --runs 1")
        .says("tests/test_own.py:2: def test_one(): assert own.a.N == 2")
        .never_says("building own-");
    world.write(
        "app/src/own/__init__.py",
        format!("{mark}import a\na.N = 2"),
    );
    world
        .probe("run ./app --runs 1")
        .says("building own-")
        .says("1 passed");
}

#[test]
fn a_record_holds_none_of_its_files_and_verifies_with_the_same_ones() {
    let world = with_a_package("own");
    world.write("app/own/formula.py", "TRADE_SECRET = 1");
    for name in [".env", "ignored.txt", "venv/pyvenv.cfg"] {
        world.write(&format!("app/{name}"), "hunter2");
    }
    world.write("app/.gitignore", "ignored.txt");
    std::os::unix::fs::symlink(world.path("p.py"), world.path("app/outside")).unwrap();
    let found = record(&world, "./app --command 'ls -A' --prints nothing");
    assert_eq!(
        printed(&found),
        ".gitignore\nown\npyproject.toml\ntests\nuv.lock\n"
    );
    assert!(!found.to_string().contains("TRADE_SECRET"));
    let verify = format!("verify {}", world.record_paths()[0].display());
    world.probe(&verify).exits(2).says("--folder");
    world.probe(&format!("{verify} --folder app")).exits(0);
    world.write("app/own/formula.py", "");
    world
        .probe(&format!("{verify} --folder app"))
        .exits(2)
        .says("not the record's");
}

#[test]
fn a_lock_that_is_out_of_date_is_called_so() {
    let world = with_a_package("own");
    world.write("app/pyproject.toml", project_table("own", "'a>1'") + FLIT);
    world.probe("run ./app").exits(3).says("lock up to date");
}

#[test]
fn groups_and_extras_are_chosen_by_name() {
    let world = with_a_package("own");
    let lists = "[project.optional-dependencies]\nfast = ['b<3']\n\
                 [dependency-groups]\ntests = ['pytest', 'b<2']\ndocs = ['absent']\n";
    world.write(
        "app/pyproject.toml",
        project_table("own", "'a'") + lists + FLIT,
    );
    world.write("s.py", "import b\nprint(b.N)");
    assert_eq!(printed(&record(&world, "./app --script s.py")), "1\n");
    assert_eq!(
        printed(&record(&world, "./app --script s.py --group fast")),
        "2\n"
    );
    world
        .probe("run ./app --group tset")
        .exits(2)
        .says("docs, fast, tests");
}

#[test]
fn a_setup_py_is_run_only_in_the_sandbox() {
    let world = World::with_packages("a b");
    let marker = world.path("ran");
    let program = format!(
        "import os, setuptools\nos.system('touch {}')\nsetuptools.setup(name='o' + 'wn', version='1', \
         py_modules=['own'], install_requires=['a<2'], extras_require={{'test': ['b']}})",
        marker.display()
    );
    world.write("app/setup.py", program);
    world.write("app/own.py", "import a, b");
    world.write("app/tests.py", ON_ONE);
    assert_eq!(
        printed(&record(&world, "./app")),
        "passed tests.py::test_one\n"
    );
    assert!(!marker.exists());
}

#[test]
fn a_script_can_import_an_application_and_blame_its_error_on_it() {
    let world = World::with_packages("a");
    world.write_application("a", &[]);
    world.write(
        "app/shop.py",
        "import a\ndef total(): raise ValueError(f'on {a.N}')",
    );
    world.write("app/s.py", "import shop\nshop.total()");
    let found = record(&world, "./app --script app/s.py --fails-with 'on 1'");
    assert_eq!(
        picked(&found, "outcome cautions"),
        json!(["reproduced", []])
    );
    assert_eq!(found["probe"]["files"], Value::Null);
}

#[test]
fn arguments_go_to_pytest_and_a_command_replaces_it() {
    let world = World::with_packages("a");
    world.write_application("a", &["a.N == 2"]);
    assert_eq!(
        printed(&record(&world, "./app -- -k fine")),
        "passed tests/test_app.py::test_fine\n"
    );
    assert_eq!(
        printed(&record(&world, "./app --command 'test -d absent'")),
        "failed (command)\n"
    );
    world
        .probe("run ./app -- --absent")
        .exits(3)
        .says("unrecognized arguments: --absent");
    world
        .probe("shell ./app -- ls tests")
        .exits(0)
        .says("test_app.py");
}

#[test]
fn a_test_or_a_file_that_takes_pytest_down_fails_and_the_rest_still_run() {
    let world = World::with_packages("a");
    world.write_application("a", &["__import__('os')._exit(3)", "True"]);
    world.write("app/tests/test_crash.py", "import os\nos.abort()");
    world.write("app/pytest.ini", "[pytest]\naddopts = -x");
    assert_eq!(
        printed(&record(&world, "./app")),
        "failed tests/test_app.py::test_0\npassed tests/test_app.py::test_1\n\
         passed tests/test_app.py::test_fine\nfailed tests/test_crash.py\n"
    );
}

#[test]
fn blame_compares_two_dates_of_a_folder() {
    let world = World::with_packages("a");
    world.write_application("a", &["a.N < 3"]);
    let found = world.probe("blame ./app --from 2021-06-01 --python 3.12 --runs 1 --json");
    assert_eq!(found.exits(0).json()["constraints"], json!(["a<3"]));
}

#[test]
fn what_is_no_project_is_refused_with_the_cause() {
    let world = World::with("");
    world.write("empty/notes.txt", "");
    world.write("broken/pyproject.toml", "[project");
    for (folder, words) in [
        ("absent", "not a folder"),
        ("empty", "has no pyproject.toml"),
        ("broken", "line 1"),
    ] {
        world.probe(&format!("run ./{folder}")).exits(2).says(words);
    }
}
