//! Pure: results in; text, posts, pages, kits and the public JSON out.

pub mod backlog;
pub mod check;
pub mod comment;
pub mod escape;
pub mod exit;
pub mod formats;
pub mod hints;
pub mod json;
pub mod kit;
pub mod load;
pub mod post;
pub mod repeat;
pub mod terminal;
pub mod upgrade;
pub mod wording;
