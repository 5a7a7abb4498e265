//! An upgrade of 40 packages with two culprits, against upgrading one at a time with uv.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::index::{File, Index, wheel};
use crate::measure::{stdout, text, timed};
use crate::subject::Subject;

const PACKAGES: usize = 40;
const CULPRITS: [&str; 2] = ["p11", "p29"];
const TOOLS: &str = "pytest==8.3.5 pluggy==1.5.0 iniconfig==2.0.0 packaging==24.2";
/// Ten tests for each package, and twenty seconds in all.
const TESTS: &str = "import time, pytest, NAME
@pytest.mark.parametrize('n', range(10))
def test_it(n):
    time.sleep(0.05)
    assert NAME.WORKS or n > 1
";

fn publish(index: &Index, native: &Subject, names: &[String]) {
    let download = format!("-m pip download --quiet --no-deps --dest tools {TOOLS}");
    stdout(
        Command::new("python3")
            .args(download.split(' '))
            .current_dir(native.path("")),
    );
    for entry in fs::read_dir(native.path("tools")).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        let package = name.split('-').next().unwrap().to_owned();
        index.add(File::new(&package, name, fs::read(entry.path()).unwrap()));
    }
    for name in names {
        for release in 0..6 {
            let works = release < 3 || !CULPRITS.contains(&name.as_str());
            let code = format!("WORKS = {}", u8::from(works));
            index.add(wheel(name, &format!("1.{release}"), &code, &[], &[]));
        }
    }
}

pub fn against_one_at_a_time(native: &Subject, index: &Index) -> String {
    let names = Vec::from_iter((0..PACKAGES).map(|at| format!("p{at}")));
    publish(index, native, &names);
    fs::create_dir(native.path("app")).unwrap();
    let pins = Vec::from_iter(names.iter().map(|name| format!("{name}==1.0")));
    fs::write(
        native.path("app/requirements.txt"),
        pins.join("\n") + "\npytest\n",
    )
    .unwrap();
    for name in &names {
        fs::write(
            native.path(&format!("app/test_{name}.py")),
            TESTS.replace("NAME", name),
        )
        .unwrap();
    }
    native.ready_base("3.12");
    native.go_cold();
    let mut upgrade = native.command(&native.on_loopback("upgrade app --json"));
    let (ours, output) = timed(|| upgrade.output().unwrap());
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut named = Vec::from_iter(
        found["culprits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| text(&it["name"])),
    );
    named.sort();
    assert_eq!(named, CULPRITS);

    let passes = |line: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(native.path("app"));
        command
            .env("UV_DEFAULT_INDEX", index.url())
            .output()
            .unwrap()
            .status
            .success()
    };
    let (plain, held) = timed(|| {
        assert!(passes(
            "uv venv && uv pip install -r requirements.txt && .venv/bin/pytest"
        ));
        let mut held = Vec::new();
        for name in &names {
            if !passes(&format!(
                "uv pip install --upgrade {name} && .venv/bin/pytest"
            )) {
                assert!(passes(&format!("uv pip install {name}==1.0")));
                held.push(name);
            }
        }
        held
    });
    assert_eq!(held, CULPRITS);
    format!(
        "one at a time {plain:.1} s; native {ours:.1} s for {} trials, {:.2}× faster",
        found["records"].as_array().unwrap().len(),
        plain / ours,
    )
}
