//! How a format reaches the records behind summaries.

use crate::model::evidence::summary::Summary;
use crate::model::trial::record::Record;

/// Gives the whole record behind a summary, for the formats that need more than the summary.
/// Text for publishing takes them from `Store::published_record`, and its evidence from
/// `Store::published_evidence`.
pub type Load<'a> = &'a dyn Fn(&Summary) -> anyhow::Result<Record>;
