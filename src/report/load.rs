//! How a format reaches the records behind summaries.

use crate::model::evidence::summary::Summary;
use crate::model::trial::record::Record;

/// Gives the whole record behind a summary, for the formats that need more than the summary.
pub type Load<'a> = &'a dyn Fn(&Summary) -> anyhow::Result<Record>;
