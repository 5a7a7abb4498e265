//! Bounds on what `probe` accepts, set well above real use. docs/sandbox.md lists them.

pub const KIB: u64 = 1024;
pub const MIB: u64 = 1024 * KIB;
pub const GIB: u64 = 1024 * MIB;

pub const SCRIPT_BYTES: u64 = MIB;
pub const REPORT_BYTES: u64 = MIB;
/// For a list of issues in JSON.
pub const BACKLOG_BYTES: u64 = 256 * MIB;
/// For all the files that come with a probe, which each of its records holds.
pub const ATTACHED_BYTES: u64 = 16 * MIB;
pub const ATTACHED_FILES: usize = 2000;
/// For all the files of the user's own project, of which each run gets a copy.
pub const PROJECT_BYTES: u64 = GIB;
pub const REQUIREMENTS_BYTES: u64 = 32 * MIB;
pub const CLAIM_BYTES: usize = 4096;
pub const CLAIM_NESTING: usize = 32;
/// How much data one claim may read in one run, counting each reading again.
pub const CLAIM_READING: u64 = 256 * MIB;
/// For each of stdout and stderr, in each run.
pub const OUTPUT_BYTES: u64 = 8 * MIB;
/// What is kept of a stream that went past the limit.
pub const CUT_OUTPUT_BYTES: usize = 64 * KIB as usize;
/// What the watchdog may add to stderr: its pipes, the requests to stand-ins, and what it measured.
pub const FACTS_BYTES: u64 = 6 * MIB;
/// For all of a run's services to start. Its own time limit begins after that.
pub const SERVICE_SECONDS: u64 = 30;
/// Of each run: distinct warnings, exceptions beside the script's own, and lines of stacks.
pub const KEPT_WARNINGS: usize = 200;
pub const KEPT_EXCEPTIONS: usize = 32;
pub const KEPT_STACK_LINES: usize = 200;
/// Of each run: the names in each list of its trace, and the example's lines in all its files.
pub const KEPT_NAMES: usize = 100;
pub const KEPT_EXAMPLE_LINES: usize = 20_000;
/// Where the witness cuts an exception's text, in characters.
pub const MESSAGE_LENGTH: usize = 4000;
pub const OBSERVATION_BYTES: usize = 2 * MIB as usize;
pub const OBSERVATION_NESTING: usize = 100;
pub const RECORD_BYTES: u64 = 256 * MIB;
pub const INDEX_PAGE_BYTES: u64 = 256 * MIB;
pub const DOWNLOAD_BYTES: u64 = 4 * GIB;
pub const UNPACKED_WHEEL_BYTES: u64 = 16 * GIB;
/// For a file read whole from an archive: METADATA, pyproject.toml, one module.
pub const MEMBER_BYTES: u64 = 64 * MIB;
pub const RUNS: u32 = 1000;
pub const SWEEP_CELLS: usize = 20_000;
/// How deep sdists may be needed to build other sdists.
pub const BUILD_DEPTH: usize = 4;
