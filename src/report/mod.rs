//! Pure: records in, text out.

pub mod csv;

pub mod escape;
mod hints;
pub mod html;
pub mod junit;
pub mod kit;
pub mod markdown;
pub mod matrix;
pub mod post;
pub mod post_json;
mod recipe;

pub mod trial;
pub mod words;

use crate::model::evidence::summary::Summary;
use crate::model::trial::record::Record;

/// Gives the whole record behind a summary, for the formats that need more than the summary.
pub type Load<'a> = &'a dyn Fn(&Summary) -> anyhow::Result<Record>;
