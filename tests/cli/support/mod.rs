//! A folder, a store and an index for each test, and ways to run the binary in them.

pub mod index;
pub mod relay;
pub mod servers;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

pub use self::index::{File, Index, sdist, sha256, wheel};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A probe of `tiny`, whose module says whether the bug is there.
pub const PROBE: &str = r#"# /// script
# [tool.probe]
# package = "tiny"
# title = "Tiny is wrong"
# control = "ok"
# bug = "bug"
# workaround = { check = "safe", note = "be careful" }
# ///
import json, tiny
print(json.dumps({"ok": True, "bug": tiny.BUG, "safe": getattr(tiny, "SAFE", True)}))
"#;

static SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
    jsonschema::validator_for(&read_json(Path::new(ROOT).join("docs/record.schema.json"))).unwrap()
});

pub struct World {
    folder: TempDir,
    pub index: Index,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A release of `tiny`: `X` is affected, `.` clean, `W` affected with no workaround, `!` fails on import.
pub fn tiny(version: &str, state: char) -> File {
    let code = match state {
        'X' => "BUG = True",
        '.' => "BUG = False",
        'W' => "BUG, SAFE = True, False",
        _ => "raise ImportError('broken')",
    };
    wheel("tiny", version, code, &[], &[])
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[track_caller]
pub fn assert_fits_schema(record: &Value) {
    let errors: Vec<_> = SCHEMA
        .iter_errors(record)
        .map(|error| format!("{}: {error}", error.instance_path()))
        .collect();
    assert!(errors.is_empty(), "{errors:#?}");
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(
            began.elapsed() < Duration::from_secs(240),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Runs another program, which must succeed, and gives its stdout.
#[track_caller]
pub fn tool(folder: impl AsRef<Path>, line: &str) -> String {
    let words = shlex::split(line).unwrap();
    Command::new(&words[0])
        .args(&words[1..])
        .current_dir(folder)
        .ran()
        .exits(0)
        .stdout
        .trim()
        .to_owned()
}

pub fn docker(arguments: &str) -> String {
    tool("/", &format!("docker {arguments}"))
}

pub fn shared_cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

impl World {
    /// With `p.py`, and releases 1.0, 1.1, … of `tiny` in the given states.
    pub fn with(history: &str) -> Self {
        let world = Self {
            folder: TempDir::with_prefix("probe-test-").unwrap(),
            index: Index::start(),
        };
        history
            .chars()
            .enumerate()
            .for_each(|(at, state)| world.index.add(tiny(&format!("1.{at}"), state)));
        world.write("p.py", PROBE);
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// `probe` with these arguments, on this world's index.
    pub fn command(&self, arguments: &str) -> Command {
        self.command_of(env!("CARGO_BIN_EXE_probe"), arguments)
    }

    pub fn command_of(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .env_remove("PROBE_STORE");
        command
            .env("PROBE_BASE", "local")
            .env("PROBE_NAMESPACE", "probe-test")
            .env("PROBE_CACHE", shared_cache());
        command.env("PROBE_INDEX_URL", self.index.url());
        command
    }

    pub fn probe(&self, arguments: &str) -> Ran {
        self.command(arguments).ran()
    }

    /// On the index that this machine is set up with.
    pub fn real(&self, arguments: &str) -> Ran {
        self.command(arguments).env_remove("PROBE_INDEX_URL").ran()
    }

    /// Runs `code` on tiny 1.0.
    pub fn script(&self, code: &str, flags: &str) -> Ran {
        self.write("s.py", code);
        self.probe(&format!("run tiny@1.0 --script s.py {flags}"))
    }

    pub fn record_paths(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.path("evidence"))
            .sort_by_file_name()
            .into_iter()
            .flatten();
        entries
            .map(|it| it.into_path())
            .filter(|it| it.extension().is_some_and(|it| it == "json"))
            .collect()
    }

    /// A flag by which this world's containers can be told from those of other tests.
    pub fn marked(&self) -> String {
        format!("--env WORLD={}", sha256(self.path("").to_str().unwrap()))
    }

    pub fn containers(&self, filter: &str) -> Vec<String> {
        let listed = docker(&format!(
            "ps --all --no-trunc {filter} --format '{{{{.ID}}}} {{{{.Command}}}}'"
        ));
        let mark = self.marked().replace("--env ", "");
        listed
            .lines()
            .filter(|line| line.contains(&mark))
            .map(|line| line[..64].to_owned())
            .collect()
    }

    pub fn running(&self) -> Vec<String> {
        self.containers("--filter status=running")
    }
}

impl Drop for World {
    /// Every record of every test has to fit the published schema and pass its own audit.
    fn drop(&mut self) {
        for path in self
            .record_paths()
            .iter()
            .filter(|it| !std::thread::panicking() && !it.to_string_lossy().contains("dsse"))
        {
            assert_fits_schema(&read_json(path));
            self.command("verify --no-run").arg(path).ran().exits(0);
        }
    }
}

pub trait Run {
    fn ran(&mut self) -> Ran;
    fn background(&mut self) -> std::process::Child;
}

impl Run for Command {
    fn ran(&mut self) -> Ran {
        self.output()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", self.get_program()))
            .into()
    }

    fn background(&mut self) -> std::process::Child {
        self.stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{:.6000}\n{}", self.stdout, self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{:.6000}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in:\n{:.6000}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }

    /// The first record.
    #[track_caller]
    pub fn record(&self) -> Value {
        self.json()["records"][0].take()
    }
}

/// The named fields of each item in a list.
pub fn fields(list: &Value, names: &[&str]) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| {
            names
                .iter()
                .map(|name| item[name].clone())
                .collect::<Value>()
        })
        .collect()
}
