//! Running cargo, or a tool that runs it, from within a test.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{ROOT, Run};

/// Build scripts watch the variables that cargo sets for a test, and would run again.
pub fn without_test_variables(command: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_")
            || name.starts_with("CARGO_MANIFEST_")
            || name == "OUT_DIR"
        {
            command.env_remove(name);
        }
    }
    command
}

/// The program that holds the tests of `tests/cli`.
pub fn build_portable_tests() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "test",
        "--locked",
        "--test=cli",
        "--no-run",
        "--message-format=json",
    ]);
    let built = without_test_variables(&mut cargo)
        .current_dir(ROOT)
        .ran()
        .exits(0);
    for line in built.stdout.lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        if message["target"]["name"] == "cli" {
            return message["executable"].as_str().unwrap().into();
        }
    }
    panic!("cargo built no tests");
}
