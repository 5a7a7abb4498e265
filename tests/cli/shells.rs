//! Commands, shell scripts and shell sessions.

use serde_json::json;

use crate::support::{FIXED, World, assert_kit_matches, wheel};

const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"/home/me/.venv/bin/halve\", line 8, in <module>\n    \
                         sys.exit(main())\nValueError: 3 is odd\n";

fn with(name: &str, text: &str) -> World {
    let world = World::with_a_command();
    world.write(name, text);
    world
}

fn of_session(text: &str) -> Vec<String> {
    with("s.txt", text).outcomes("--script s.txt")
}

#[test]
fn a_command_runs_with_its_files() {
    assert_eq!(
        with("n", "3").outcomes("--command 'halve n' --file n --fails-with 'is odd'"),
        FIXED
    );
}

#[test]
fn a_pipe_does_not_hide_a_failure() {
    assert_eq!(
        with("n", "3").outcomes("--command 'halve n | cat' --file n --fails-with 'is odd'"),
        FIXED
    );
}

#[test]
fn a_command_that_is_not_found_is_never_clean() {
    assert_eq!(
        with("n", "3").outcomes("--command 'havle n | cat' --fails-with 'is odd'"),
        ["crashed", "crashed"]
    );
}

#[test]
fn a_shell_script_installs_nothing_itself() {
    let world = with(
        "s.sh",
        "set -e\npip install tiny==1.0\necho 3 > n\nhalve n\n",
    );
    assert_eq!(world.outcomes("--script s.sh --fails-with 'is odd'"), FIXED);
}

#[test]
fn a_session_keeps_its_folder_and_variables() {
    let session = format!(
        "(venv) $ mkdir a && cd a\n(venv) $ N=3\n(venv) $ cat > n <<END\n> $N\n> END\n(venv) $ halve \\\n>   n\n{TRACEBACK}"
    );
    assert_eq!(of_session(&session), FIXED);
}

#[test]
fn a_file_that_a_session_shows_is_written() {
    assert_eq!(
        of_session(&format!("$ cat n\n3\n$ halve n\n{TRACEBACK}$ echo $?\n1")),
        FIXED
    );
}

#[test]
fn another_failure_of_a_session_is_never_clean() {
    assert_eq!(
        of_session(&format!("$ halve absent\n{TRACEBACK}")),
        ["crashed", "crashed"]
    );
}

#[test]
fn an_install_line_becomes_a_requirement() {
    let world = with(
        "s.txt",
        "$ pip install tiny==1.0 'other<2'\nCollecting tiny\n$ python -c 'import other'\n1",
    );
    for version in ["1", "2"] {
        world.index.add(wheel(
            "other",
            version,
            &format!("print({version})"),
            &[],
            &[],
        ));
    }
    let record = world
        .probe("run tiny@1.1 --script s.txt --json")
        .exits(0)
        .record();
    assert_eq!(
        (&record["outcome"], &record["experiment"]["requirements"]),
        (&json!("reproduced"), &json!(["other<2"]))
    );
}

#[test]
fn new_keeps_a_command_with_its_files() {
    let world = with("n", "3");
    world
        .probe("new tiny odd --command 'halve n' --file n --fails-with 'is odd'")
        .exits(0);
    std::fs::remove_file(world.path("n")).unwrap();
    assert_eq!(world.outcomes("--probe odd"), FIXED);
}

#[test]
fn the_post_has_the_command_and_its_files() {
    let world = with("n", "3");
    world.outcomes("--command 'halve n' --file n --fails-with 'is odd'");
    world
        .probe("report --format post")
        .exits(0)
        .says("`work/n`, SHA-256")
        .says("cd /tmp/work && halve n");
}

mod slow {
    use super::*;

    #[test]
    fn a_sessions_traceback_is_the_same_in_a_kit() {
        let world = with("s.txt", &format!("$ cat n\n3\n$ halve n\n{TRACEBACK}"));
        assert_kit_matches(
            &world,
            &world
                .probe("run tiny@1.0 --script s.txt --runs 1 --json")
                .exits(0),
            "",
        );
    }

    #[test]
    fn flake8s_crash_on_a_comment_came_in_6() {
        let world = with(
            ".flake8",
            "[flake8]\nignore =\n    E501,  # long lines are fine\n",
        );
        world.write("app.py", "x = 1\n");
        let flags = "--file .flake8 --file app.py --command 'flake8 app.py' --fails-with 'Error code' --as-of 2026-12-01 --python 3.11";
        let found = world
            .real(&format!("bisect flake8@5.0.4..6.0.0 {flags} --json"))
            .exits(0)
            .json();
        assert_eq!(found["findings"][0]["affected"][0]["introduced"], "6.0.0");
    }
}
