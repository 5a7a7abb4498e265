//! What a probe claims: its control, its symptoms and its workaround.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub use crate::model::probe::cel_compile::{SYNTAX_HINT, check, keys_read};
pub use crate::model::probe::cel_evaluate::Facts;
use crate::model::probe::symptom::{ReadyMade, Symptom};
use crate::model::probe::transcript::Shown;
use crate::model::trial::outcome::Reason;

/// The name of a symptom that was given none.
pub const SINGLE: &str = "bug";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    pub control: Option<String>,
    /// Symptoms by name.
    pub bug: BTreeMap<String, Symptom>,
    pub workaround: Option<String>,
    /// The lines that a run with no symptom has to print, to be clean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub should_print: Option<String>,
    /// The same, but a run without them is only not known to be right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub right_output: Option<String>,
}

impl Claims {
    /// Replaces the symptoms. Beside any other, `should-print` only says which runs are clean.
    pub fn set_symptoms(&mut self, named: BTreeMap<String, String>, ready_made: Vec<ReadyMade>) {
        let is_alone = named.len() + ready_made.len() == 1;
        self.bug.clear();
        self.should_print = None;
        for (name, claim) in named {
            self.bug.insert(name, Symptom::Cel(claim));
        }
        for symptom in ready_made {
            match symptom {
                ReadyMade::ShouldPrint { text } if !is_alone => self.should_print = Some(text),
                symptom => {
                    self.bug
                        .insert(symptom.key().into(), Symptom::ReadyMade(symptom));
                }
            }
        }
    }

    pub fn ready_made(&self) -> impl Iterator<Item = &ReadyMade> {
        self.bug.values().filter_map(Symptom::ready_made)
    }

    /// What every clean run prints.
    pub fn right_lines(&self) -> Option<&str> {
        let alone = self.ready_made().find_map(|symptom| match symptom {
            ReadyMade::ShouldPrint { text } => Some(text.as_str()),
            _ => None,
        });
        self.should_print.as_deref().or(alone)
    }

    /// The text of `fails-with`.
    pub fn failure_text(&self) -> Option<&str> {
        self.ready_made().find_map(|symptom| match symptom {
            ReadyMade::FailsWith { text } => Some(text.as_str()),
            _ => None,
        })
    }

    /// What the transcript shows, if that is the claim.
    pub fn transcript(&self) -> Option<&[Shown]> {
        self.ready_made().find_map(|symptom| match symptom {
            ReadyMade::Transcript { shown } => Some(&shown[..]),
            _ => None,
        })
    }

    pub fn has_a_symptom_for_each_test(&self) -> bool {
        self.ready_made()
            .any(|symptom| *symptom == ReadyMade::TestFails)
    }

    pub fn are_of_a_suite(&self) -> bool {
        self.ready_made()
            .any(|symptom| *symptom == ReadyMade::SuiteFails)
    }

    /// The CEL expressions that decide the outcome.
    pub fn deciding_cel(&self) -> impl Iterator<Item = &str> {
        let symptoms = self.bug.values().filter_map(Symptom::cel);
        self.control.as_deref().into_iter().chain(symptoms)
    }

    /// Whether being stopped at this limit is the bug.
    pub fn is_symptom(&self, stopped: Reason) -> bool {
        self.ready_made()
            .any(|symptom| symptom.limit() == Some(stopped))
    }

    pub fn read_requests(&self) -> bool {
        self.deciding_cel()
            .chain(self.workaround.as_deref())
            .any(|claim| claim.contains("run.requests"))
    }

    /// A header that a claim names with a capital, and so would never find in a request.
    pub fn miscased_header(&self) -> Option<&str> {
        static NAMES: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"\.headers\.(\w+)(?:[^\w(]|$)|\.headers\[['"]([\w-]+)|['"]([\w-]+)['"]\s+in\s+[\w.\[\]]+\.headers\b"#;
            Regex::new(pattern).expect("a valid pattern")
        });
        let claims = self.deciding_cel().chain(self.workaround.as_deref());
        claims
            .filter(|claim| claim.contains("run.requests"))
            .flat_map(|claim| NAMES.captures_iter(claim))
            .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
            .find(|name| name.contains(char::is_uppercase))
    }

    pub fn are_about_warnings(&self) -> bool {
        let mut cel = self.deciding_cel().chain(self.workaround.as_deref());
        cel.any(|claim| claim.to_lowercase().contains("warning"))
            || self.ready_made().any(ReadyMade::is_about_warnings)
    }
}
