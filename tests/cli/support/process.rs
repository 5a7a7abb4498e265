//! Running a program, and checking what it printed.

use std::{
    path::Path,
    process::{Command, Output, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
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

    /// On either stream, wherever a long line was broken.
    fn has(&self, text: &str) -> bool {
        let joined = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        self.stdout.contains(text)
            || self.stderr.contains(text)
            || (!text.contains('\n') && joined(&self.stdout).contains(&joined(text)))
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.has(text),
            "no {text:?} in:\n{:.6000}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.has(text),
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
