//! A report and its comments, whatever form they came in.

use jiff::Timestamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Post {
    pub author: Option<String>,
    /// Markdown, or something near it.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thread {
    /// The report itself comes first.
    pub posts: Vec<Post>,
    pub date: Option<Timestamp>,
    /// The page.
    pub address: Option<String>,
}

impl Thread {
    pub fn of_text(text: impl Into<String>) -> Self {
        let post = Post {
            author: None,
            text: text.into(),
        };
        Self {
            posts: vec![post],
            ..Self::default()
        }
    }
}

/// With a fence that no line of `text` can close.
pub fn fenced(label: &str, text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or(0).max(2) + 1);
    format!("\n{fence}{label}\n{}\n{fence}\n", text.trim_matches('\n'))
}
