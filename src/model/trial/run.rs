//! One run of a script: as captured, and as a record keeps it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use crate::model::digest;
use crate::model::probe::workload::Form;
use crate::model::trial::facts::TestResult;
use crate::model::trial::facts::{Exception, RunFacts};
use crate::model::trial::outcome::Reason;

#[derive(Clone, Debug, PartialEq)]
pub struct Captured {
    pub exit_code: i64,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub seconds: f64,
    /// The limit that ended it, if one did.
    pub stopped: Option<Reason>,
    pub facts: Option<RunFacts>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub exit_code: i64,
    pub stdout_sha256: String,
    pub stderr_sha256: String,
    pub seconds: f64,
    pub stopped: Option<Reason>,
    /// Absent from older records, and where the sandbox was cut off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<RunFacts>,
}

/// Exact bytes: as text where that is readable, else in base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Text(String),
    Base64(String),
}

/// Output by its hash.
pub type Outputs = BTreeMap<String, Output>;

impl Output {
    pub fn of(bytes: &[u8]) -> Self {
        match std::str::from_utf8(bytes) {
            Ok(text) if !text.contains(is_unreadable) => Self::Text(text.into()),
            _ => Self::Base64(BASE64_STANDARD.encode(bytes)),
        }
    }

    pub fn stored_bytes(&self) -> usize {
        let (Self::Text(stored) | Self::Base64(stored)) = self;
        stored.len()
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Text(text) => Some(text.clone().into_bytes()),
            Self::Base64(encoded) => BASE64_STANDARD.decode(encoded).ok(),
        }
    }
}

impl Captured {
    pub fn keep_in(&self, outputs: &mut Outputs) -> Run {
        Run {
            exit_code: self.exit_code,
            stdout_sha256: store(outputs, &self.stdout),
            stderr_sha256: store(outputs, &self.stderr),
            seconds: (self.seconds * 1000.0).round() / 1000.0,
            stopped: self.stopped,
            facts: self.facts.clone(),
        }
    }

    /// The uncaught exception that ended the script's main thread.
    pub fn exception(&self) -> Option<&Exception> {
        self.facts.as_ref()?.exception.as_ref()
    }

    pub fn form(&self) -> Form {
        self.facts.as_ref().map_or(Form::Script, |facts| facts.form)
    }

    pub fn tests(&self) -> &[TestResult] {
        self.facts.as_ref().map_or(&[], |facts| &facts.tests)
    }

    pub fn signal(&self) -> Option<&str> {
        self.facts.as_ref()?.signal.as_deref()
    }

    #[cfg(test)]
    pub fn printing(stdout: &str, exit_code: i64) -> Self {
        Self {
            exit_code,
            stdout: stdout.into(),
            stderr: Vec::new(),
            seconds: 0.5,
            stopped: None,
            facts: None,
        }
    }
}

impl Run {
    /// The run with its bytes. Output that a record lacks reads as empty; the audit reports it.
    pub fn restored(&self, outputs: &Outputs) -> Captured {
        Captured {
            exit_code: self.exit_code,
            stdout: load(outputs, &self.stdout_sha256).unwrap_or_default(),
            stderr: load(outputs, &self.stderr_sha256).unwrap_or_default(),
            seconds: self.seconds,
            stopped: self.stopped,
            facts: self.facts.clone(),
        }
    }

    /// What has to be equal for two runs to be identical.
    pub fn identity(&self) -> (i64, &str) {
        (self.exit_code, &self.stdout_sha256)
    }
}

/// The last `count` lines with anything on them, each cut to a readable length.
pub fn last_lines(output: &[u8], count: usize) -> Vec<String> {
    let text = String::from_utf8_lossy(output);
    let lines = text
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty())
        .take(count);
    let mut lines: Vec<String> = lines
        .map(|line| line.trim_end().chars().take(300).collect())
        .collect();
    lines.reverse();
    lines
}

fn is_unreadable(character: char) -> bool {
    character.is_control() && !"\n\r\t\x1b".contains(character)
}

/// Keeps `bytes` under their hash, and returns the hash.
fn store(outputs: &mut Outputs, bytes: &[u8]) -> String {
    let hash = digest::of_bytes(bytes);
    outputs
        .entry(hash.clone())
        .or_insert_with(|| Output::of(bytes));
    hash
}

fn load(outputs: &Outputs, hash: &str) -> Option<Vec<u8>> {
    outputs.get(hash)?.bytes()
}
