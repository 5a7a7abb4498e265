//! Reads a header's claims: its control, its symptoms and its workaround.

use std::collections::BTreeMap;

use anyhow::Result;
use toml::{Table, Value};

use crate::model::probe::claims;
use crate::model::probe::claims::Claims;
use crate::model::probe::header_table::Header;
use crate::model::probe::symptom::{ReadyMade, SymptomChoices, parse_text};
use crate::model::signal;
use crate::model::trial::older::update_claims;

impl Header<'_> {
    fn claim(&self, table: &Table, key: &str) -> Result<Option<String>> {
        let claim: Option<String> = self.get(table, key)?;
        if let Some(Err(why)) = claim.as_deref().map(claims::check) {
            return Err(self.mistake(
                key,
                format!("`{key}` is not a valid claim: {why}"),
                claims::SYNTAX_HINT,
            ));
        }
        Ok(claim)
    }

    pub fn claims(&self, table: &Table, workaround: Option<String>) -> Result<Claims> {
        let mut claims = Claims {
            control: self.claim(table, "control")?,
            workaround,
            right_output: self.parsed(table, "right-output", parse_text)?,
            ..Claims::default()
        };
        claims.set_symptoms(self.named_symptoms(table)?, self.ready_made(table)?);
        update_claims(&mut claims);
        Ok(claims)
    }

    fn ready_made(&self, table: &Table) -> Result<Vec<ReadyMade>> {
        let choices = SymptomChoices {
            fails_with: self.parsed(table, "fails-with", parse_text)?,
            warns: self.parsed(table, "warns", parse_text)?,
            prints: self.parsed(table, "prints", parse_text)?,
            should_print: self.parsed(table, "should-print", parse_text)?,
            hangs: self.get(table, "hangs")?.unwrap_or(false),
            exhausts_memory: self.get(table, "exhausts-memory")?.unwrap_or(false),
            dies_of: self.parsed(table, "dies-of", signal::parse)?,
        };
        choices
            .symptoms()
            .map_err(|why| self.mistake("should-print", why, "correct one of the two"))
    }

    fn named_symptoms(&self, table: &Table) -> Result<BTreeMap<String, String>> {
        let named = match table.get("bug") {
            None => Table::new(),
            Some(Value::Table(named)) => named.clone(),
            Some(claim) => Table::from_iter([(claims::SINGLE.to_owned(), claim.clone())]),
        };
        let mut symptoms = BTreeMap::new();
        for name in named.keys() {
            if let Some(claim) = self.claim(&named, name)? {
                symptoms.insert(name.clone(), claim);
            }
        }
        Ok(symptoms)
    }

    /// The check and the note.
    pub fn workaround(&self, table: &Table) -> Result<(Option<String>, Option<String>)> {
        let Some(Value::Table(parts)) = table.get("workaround") else {
            return Ok((self.claim(table, "workaround")?, None));
        };
        self.only(parts, &["check", "note"])?;
        Ok((self.claim(parts, "check")?, self.get(parts, "note")?))
    }
}
