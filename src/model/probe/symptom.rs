//! The ways to say what the bug is.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::limits::CLAIM_BYTES;
use crate::model::probe::transcript::Shown;
use crate::model::trial::outcome::Reason;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Symptom {
    Cel(String),
    ReadyMade(ReadyMade),
}

/// A symptom with a flag and a header key of its own, or one that comes with a form of probe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum ReadyMade {
    FailsWith {
        text: String,
    },
    Warns {
        text: String,
    },
    Prints {
        text: String,
    },
    ShouldPrint {
        text: String,
    },
    Hangs,
    ExhaustsMemory,
    DiesOf {
        signal: String,
    },
    /// The own claim of a file of tests. Each test is reported as a symptom.
    TestFails,
    /// The own claim of a project's tests.
    SuiteFails,
    /// The own claim of a transcript.
    Transcript {
        shown: Vec<Shown>,
    },
}

/// The seven flags, or the seven header keys.
pub struct SymptomChoices {
    pub fails_with: Option<String>,
    pub warns: Option<String>,
    pub prints: Option<String>,
    pub should_print: Option<String>,
    pub hangs: bool,
    pub exhausts_memory: bool,
    pub dies_of: Option<String>,
}

pub fn parse_text(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("give some text to look for".into());
    }
    if text.len() > CLAIM_BYTES {
        return Err(format!("it is over {CLAIM_BYTES} bytes long"));
    }
    Ok(text.to_owned())
}

impl SymptomChoices {
    pub fn symptoms(self) -> Result<Vec<ReadyMade>, String> {
        if self.prints.is_some() && self.prints == self.should_print {
            return Err(
                "`prints` and `should-print` give the same text as wrong and as right".into(),
            );
        }
        let chosen = [
            self.fails_with.map(|text| ReadyMade::FailsWith { text }),
            self.warns.map(|text| ReadyMade::Warns { text }),
            self.prints.map(|text| ReadyMade::Prints { text }),
            self.should_print
                .map(|text| ReadyMade::ShouldPrint { text }),
            self.hangs.then_some(ReadyMade::Hangs),
            self.exhausts_memory.then_some(ReadyMade::ExhaustsMemory),
            self.dies_of.map(|signal| ReadyMade::DiesOf { signal }),
        ];
        Ok(chosen.into_iter().flatten().collect())
    }
}

impl Symptom {
    pub fn cel(&self) -> Option<&str> {
        match self {
            Self::Cel(claim) => Some(claim),
            Self::ReadyMade(_) => None,
        }
    }

    pub fn ready_made(&self) -> Option<&ReadyMade> {
        match self {
            Self::Cel(_) => None,
            Self::ReadyMade(symptom) => Some(symptom),
        }
    }
}

impl ReadyMade {
    /// Its flag, its header key, and its name among a probe's symptoms.
    pub fn key(&self) -> &'static str {
        match self {
            Self::FailsWith { .. } => "fails-with",
            Self::Warns { .. } => "warns",
            Self::Prints { .. } => "prints",
            Self::ShouldPrint { .. } => "should-print",
            Self::Hangs => "hangs",
            Self::ExhaustsMemory => "exhausts-memory",
            Self::DiesOf { .. } => "dies-of",
            Self::TestFails => "test-fails",
            Self::SuiteFails => "suite-fails",
            Self::Transcript { .. } => "transcript",
        }
    }

    pub fn value(&self) -> Option<&str> {
        match self {
            Self::FailsWith { text }
            | Self::Warns { text }
            | Self::Prints { text }
            | Self::ShouldPrint { text } => Some(text),
            Self::DiesOf { signal } => Some(signal),
            Self::Hangs
            | Self::ExhaustsMemory
            | Self::TestFails
            | Self::SuiteFails
            | Self::Transcript { .. } => None,
        }
    }

    /// The limit at which a run with this symptom is stopped.
    pub fn limit(&self) -> Option<Reason> {
        match self {
            Self::Hangs => Some(Reason::Timeout),
            Self::ExhaustsMemory => Some(Reason::OutOfMemory),
            _ => None,
        }
    }

    pub fn is_about_warnings(&self) -> bool {
        match self {
            Self::Warns { .. } => true,
            Self::Transcript { shown } => shown.iter().any(|step| step.text.contains("Warning: ")),
            _ => self.value().is_some_and(|text| text.contains("Warning")),
        }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cel(claim) => f.write_str(claim),
            Self::ReadyMade(symptom) => symptom.fmt(f),
        }
    }
}

impl fmt::Display for ReadyMade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = Value::from(self.value());
        match self {
            Self::FailsWith { .. } => write!(f, "fails with {quoted}"),
            Self::Warns { .. } => write!(f, "warns {quoted}"),
            Self::Prints { .. } => write!(f, "prints {quoted}"),
            Self::ShouldPrint { .. } => write!(f, "does not print {quoted}"),
            Self::Hangs => f.write_str("is still running at the time limit"),
            Self::ExhaustsMemory => f.write_str("is killed at the memory limit"),
            Self::DiesOf { signal } => write!(f, "dies of {signal}"),
            Self::TestFails => f.write_str("the test fails"),
            Self::SuiteFails => f.write_str("a test fails"),
            Self::Transcript { .. } => f.write_str("ends as the transcript does"),
        }
    }
}
