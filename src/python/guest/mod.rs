//! The Python programs that run inside the sandbox.

use serde::Serialize;

pub const BUILD_WHEEL: &str = include_str!("build_wheel.py");
pub const COMPILE_BYTECODE: &str = include_str!("bytecode.py");
pub const DESCRIBE_PYTHON: &str = include_str!("describe.py");
pub const WATCHDOG: &str = include_str!("watchdog.py");
pub const REPLAY: &str = include_str!("replay.py");
pub const RUN_TESTS: &str = include_str!("run_tests.py");
pub const RUN_SUITE: &str = include_str!("run_suite.py");
pub const SUITE_LISTENER: &str = include_str!("_probe_listener.py");
pub const ENTER_PROJECT: &str = include_str!("_probe_project.py");
pub const SURROUNDINGS: &str = include_str!("surroundings.py");
pub const STAND_INS: &str = include_str!("stand_ins.py");
pub const MODEL_FORMATS: &str = include_str!("model_formats.py");
pub const FIND_NAMES: &str = include_str!("find_names.py");
pub const READ_SOURCE: &str = include_str!("read_source.py");

/// What watches a script from inside its Python. A runtime's key is a hash of all of it.
#[derive(Serialize)]
pub struct Witness {
    /// The module that a `.pth` file imports.
    pub entry: &'static str,
    /// Each one's path below site-packages, and its text.
    pub parts: &'static [(&'static str, &'static str)],
}

impl Witness {
    /// Those of the entry.
    pub fn as_bytes(&self) -> &'static [u8] {
        self.entry.as_bytes()
    }
}

macro_rules! with_text {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!($path))),*]
    };
}

pub const WITNESS: Witness = Witness {
    entry: include_str!("witness.py"),
    parts: with_text![
        "_probe/__init__.py",
        "_probe/endings.py",
        "_probe/example.py",
        "_probe/exceptions.py",
        "_probe/futures.py",
        "_probe/hooks.py",
        "_probe/inert.py",
        "_probe/instructions.py",
        "_probe/loading.py",
        "_probe/monitor.py",
        "_probe/notes.py",
        "_probe/operands.py",
        "_probe/owners.py",
        "_probe/replacements.py",
        "_probe/rests.py",
        "_probe/runners.py",
        "_probe/sources.py",
        "_probe/stacks.py",
        "_probe/stopped.py",
        "_probe/tracer.py",
        "_probe/unflushed.py",
        "_probe/warned.py",
    ],
};
