//! A backlog's answers, as a table and as a page.

pub mod page;
pub mod rows;
pub mod table;
