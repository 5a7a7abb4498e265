//! The flags that say what the bug is.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;

use crate::model::probe::claims;
use crate::model::probe::claims::Claims;

#[derive(Args, Default)]
#[command(next_help_heading = "Claims")]
pub struct ClaimFlags {
    /// True when the bug shows, in CEL; replaces the header's symptoms
    #[arg(long, value_parser = claim, value_name = "CLAIM", allow_hyphen_values = true)]
    bug: Option<String>,
    /// The bug is a non-zero exit with this text on stderr
    #[arg(long, value_parser = claims::fails_with, value_name = "TEXT", allow_hyphen_values = true)]
    fails_with: Option<String>,
    /// True wherever the experiment is valid
    #[arg(long, value_parser = claim, value_name = "CLAIM", allow_hyphen_values = true)]
    control: Option<String>,
    /// True when the workaround works
    #[arg(long, value_parser = claim, value_name = "CLAIM", allow_hyphen_values = true)]
    workaround: Option<String>,
}

fn claim(text: &str) -> Result<String, String> {
    claims::check(text)
        .map(|()| text.trim().to_owned())
        .map_err(|why| format!("{why}; {}", claims::SYNTAX_HINT))
}

impl ClaimFlags {
    pub fn apply(&self, claims: &mut Claims) {
        let mut symptoms = BTreeMap::new();
        for (name, claim) in [
            (claims::SINGLE, &self.bug),
            (claims::FAILS_WITH, &self.fails_with),
        ] {
            if let Some(claim) = claim {
                symptoms.insert(name.to_owned(), claim.clone());
            }
        }
        if !symptoms.is_empty() {
            claims.bug = symptoms;
        }
        claims.control = self.control.clone().or(claims.control.take());
        claims.workaround = self.workaround.clone().or(claims.workaround.take());
    }
}
