//! A search of click's commits, against `git bisect run` with a new virtual environment each step.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::measure::{stdout, text, timed};
use crate::subject::Subject;

const CLICK: &str = "https://github.com/pallets/click";
const PROBE: &str = include_str!("../../probes/click/optional-flag-value.py");
const STEP: &str =
    "python3 -m venv --clear ../venv && ../venv/bin/pip install --quiet . || exit 125
    ! ../venv/bin/python ../step.py | grep -q 'requires an argument'";

pub fn against_git_bisect(native: &Subject) -> String {
    let repository = std::env::var("CLICK_REPOSITORY").unwrap_or(CLICK.into());
    let clone = native.path("click");
    stdout(
        Command::new("git")
            .args(["clone", "--quiet", &repository])
            .arg(&clone),
    );
    fs::write(native.path("step.py"), PROBE).unwrap();
    native.ready_base("3.12");
    native.go_cold();

    let search = "bisect click --git click@8.2.2..8.3.0 --script step.py --json";
    let (ours, printed) = timed(|| stdout(&mut native.command(search)));
    let found: Value = serde_json::from_str(&printed).unwrap();

    let git = |arguments: &[&str]| stdout(Command::new("git").args(arguments).current_dir(&clone));
    git(&["bisect", "start", "8.3.0", "8.2.2"]);
    let (plain, log) = timed(|| git(&["bisect", "run", "sh", "-c", STEP]));
    let commit = text(&found["commits"][0]["commit"]);
    assert!(
        log.contains(&format!("{commit} is the first bad commit")),
        "{log}"
    );
    format!(
        "git bisect {plain:.1} s for {} commits; native {ours:.1} s for {}, {:.2}× faster",
        log.matches("running ").count(),
        found["records"].as_array().unwrap().len(),
        plain / ours,
    )
}
