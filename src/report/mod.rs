//! Pure: results in; text, posts, pages, kits and the public JSON out.

pub mod behaviour_words;
mod cause_words;
pub mod commit_words;
pub mod csv;
mod differences;
pub mod escape;
pub mod exit;
mod hints;
pub mod html;
pub mod json;
pub mod junit;
pub mod kit;
pub mod load;
pub mod markdown;
pub mod matrix;
mod near_miss;
pub mod plot;
pub mod post;
pub mod post_json;
mod range_words;
mod recipe;
pub mod requests;
pub mod system_names;
pub mod terminal;
pub mod trial;
pub mod words;
