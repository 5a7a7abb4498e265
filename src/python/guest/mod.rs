//! The Python programs that run inside the sandbox.

pub const BUILD_WHEEL: &str = include_str!("build_wheel.py");
pub const COMPILE_BYTECODE: &str = include_str!("bytecode.py");
pub const DESCRIBE_PYTHON: &str = include_str!("describe.py");
pub const WATCHDOG: &str = include_str!("watchdog.py");
pub const WITNESS: &str = include_str!("witness.py");
pub const REPLAY: &str = include_str!("replay.py");
pub const RUN_TESTS: &str = include_str!("run_tests.py");
pub const SURROUNDINGS: &str = include_str!("surroundings.py");
pub const STAND_INS: &str = include_str!("stand_ins.py");
pub const MODEL_FORMATS: &str = include_str!("model_formats.py");
pub const FIND_NAMES: &str = include_str!("find_names.py");
pub const READ_SOURCE: &str = include_str!("read_source.py");
