//! A record as it was read from a file.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::model::failure::usage;
use crate::model::trial::older;
use crate::model::trial::record::{Record, SCHEMA, id_of};
use crate::model::trial::safe_names::check_names;

/// A record as read, with the exact JSON that its id and signatures cover.
#[derive(Clone)]
pub struct Document {
    /// In today's shape.
    pub record: Record,
    pub json: Value,
}

impl Document {
    /// Reads a record, without judging whether it is intact.
    pub fn from_json(json: Value) -> Result<Self> {
        match json["schema"].as_u64() {
            Some(SCHEMA) => {}
            Some(newer) if newer > SCHEMA => {
                return Err(usage(
                    format!("it has schema {newer}, and this probe reads up to schema {SCHEMA}"),
                    "upgrade probe to read it",
                ));
            }
            _ => return Err(damaged("it has no schema number")),
        }
        let record = Record::deserialize(&json).map_err(|error| damaged(&error.to_string()))?;
        check_names(&record).map_err(|why| damaged(&why))?;
        Ok(Self {
            record: older::up_to_date(record),
            json,
        })
    }

    pub fn id_matches(&self) -> bool {
        self.record.id == id_of(&self.json)
    }
}

pub fn damaged(why: &str) -> anyhow::Error {
    usage(
        format!("it is not an intact record: {why}"),
        "get a fresh copy of the file, or run the trial again",
    )
}
