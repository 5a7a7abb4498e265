//! The one word that answers a report.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Confirmed,
    Fixed,
    Changed,
    AsDescribed,
    NotThePackage,
    NotReproduced,
    Inconclusive,
    NeedsInfo,
}

crate::model::json_name::display_as_json!(Status);

impl Status {
    pub fn is_conclusive(self) -> bool {
        !matches!(self, Self::Inconclusive | Self::NeedsInfo)
    }

    /// Whether the report's symptom was seen, and counts.
    pub fn is_seen(self) -> bool {
        self.is_conclusive() && self != Self::NotReproduced
    }
}
