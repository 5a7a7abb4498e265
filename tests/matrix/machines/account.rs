//! One user's way of running `probe` on a machine, and what has to work there.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Ran, Run};

pub const MAIN_JOB: &str =
    "run smolagents@1.26.0 --probe dropped-tool-call --as-of 2026-12-01 --json";

/// The tests that every engine has to pass are those that `tests/cli/sandbox.rs` repeats here.
const SUITE: &str = "sandbox::native::";

/// Those of them that need cgroups, or something in their place.
const LIMIT_TESTS: [&str; 3] = [
    "a_script_sees_the_whole_sandbox",
    "a_memory_hog_is_out_of_memory",
    "spawners_hoarders_and_lingering_children_end_within_their_limits",
];

#[derive(Clone, Copy)]
pub enum Part {
    All,
    Limits,
    AllButLimits,
}

impl Part {
    fn has(self, test: &str) -> bool {
        match self {
            Self::All => true,
            Self::Limits => LIMIT_TESTS.contains(&test),
            Self::AllButLimits => !LIMIT_TESTS.contains(&test),
        }
    }
}

/// Gives the command that runs a shell script as the user.
type Shell<'a> = Box<dyn Fn(&str) -> Command + 'a>;

pub struct Account<'a> {
    shell: Shell<'a>,
    engine: &'static str,
    /// Has its `probe` and `docker`. Accounts can share a home, and be used side by side.
    programs: String,
}

/// Those that say where packages come from.
fn index_variables() -> String {
    let mut lines = String::new();
    for (name, value) in std::env::vars() {
        let upper = name.to_uppercase();
        if upper.contains("_INDEX") || upper.ends_with("_PROXY") {
            lines += &format!("export {name}={}\n", shlex::try_quote(&value).unwrap());
        }
    }
    lines
}

impl<'a> Account<'a> {
    /// Its `probe` is started with `launcher` in front, and uses `engine`.
    pub(super) fn new(shell: Shell<'a>, launcher: &str, engine: &'static str) -> Self {
        let programs = format!("$HOME/bin-{:x}", fastrand::u32(..));
        let account = Self {
            shell,
            engine,
            programs,
        };
        let client = if engine == "podman" {
            "podman"
        } else {
            "docker"
        };
        account
            .run(&format!(
                "mkdir $BIN && ln -s /usr/bin/{client} $BIN/docker\n\
                 printf '#!/bin/sh\\nPROBE_ENGINE={engine} exec {launcher} /given/probe \"$@\"\\n' >$BIN/probe\n\
                 chmod +x $BIN/probe"
            ))
            .exits(0);
        account
    }

    pub fn run(&self, script: &str) -> Ran {
        let script = format!(
            "cd && BIN={} && export PATH=$BIN:/given:/usr/bin:/usr/sbin PROBE_BASE=local PROBE_NAMESPACE=probe-test \
             PROBE_CACHE=$HOME/cache\n{}{script}",
            self.programs,
            index_variables()
        );
        (self.shell)(&script).ran()
    }

    pub fn assert_sandbox_suite_passes(&self, part: Part) {
        let listed = self
            .run(&format!("tests --list --format terse {SUITE}"))
            .exits(0);
        let mut names = Vec::new();
        for line in listed.stdout.lines() {
            let test = line.trim_start_matches(SUITE).trim_end_matches(": test");
            if part.has(test) {
                names.push(match self.engine {
                    "native" => format!("{SUITE}{test}"),
                    _ => format!("sandbox::{test}"),
                });
            }
        }
        assert!(!names.is_empty());
        self.run(&format!(
            "PROBE_TEST_BINARY=$BIN/probe PROBE_TEST_CACHE=$PROBE_CACHE tests --exact {}",
            names.join(" ")
        ))
        .exits(0)
        .says(&format!("{} passed; 0 failed", names.len()));
    }

    /// Checks the verdict and the engine, and gives the limits that were in force.
    pub fn run_main_job(&self, engine: &str) -> Value {
        let mut record = self.run(&format!("probe {MAIN_JOB}")).exits(0).record();
        assert_eq!(
            json!([
                record["outcome"],
                record["identical"],
                record["runs"].as_array().map(Vec::len)
            ]),
            json!(["reproduced", true, 3])
        );
        let used = record["tool"]["engine"].as_str().unwrap();
        assert!(used.starts_with(engine), "{used}");
        record["sandbox"].take()
    }

    pub fn assert_gc_leaves_the_engine_empty(&self) {
        self.run("probe gc --cache unused").exits(0);
        let left = self.run("docker ps --all --quiet && docker images --all --quiet");
        assert_eq!(left.exits(0).stdout, "");
    }
}
