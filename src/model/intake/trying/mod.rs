//! Makes a probe of a reading, and says from its run what it showed and what to try next.

mod django;
pub mod draft;
pub mod found_symptom;
pub mod imports;
pub mod missing;
pub mod model_replies;
mod pushes;
pub mod repairs;
pub mod result;
