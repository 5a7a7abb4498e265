//! From a report as some tool hands it over, to the text of its posts.

pub mod html;
pub mod issue_json;
mod mail;
mod notebook;
mod read;
pub mod thread;
