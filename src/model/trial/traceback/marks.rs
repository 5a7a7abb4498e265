//! The fixed lines that open a traceback, and that chain it to the next.

/// As CPython prints it.
pub const HEADING: &str = "Traceback (most recent call last):";
/// IPython and rich print it with no colon.
pub const HEADING_WORDS: &str = "Traceback (most recent call last)";
const CAUSE: &str = "The above exception was the direct cause of the following exception:";
const CONTEXT: &str = "During handling of the above exception, another exception occurred:";

/// How the next exception follows from the one above.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Cause,
    Context,
}

impl Link {
    pub fn read(line: &str) -> Option<Self> {
        match line {
            CAUSE => Some(Self::Cause),
            CONTEXT => Some(Self::Context),
            _ => None,
        }
    }
}

/// For pasted text, whose lines may have been cut or wrapped.
pub fn has_heading(text: &str) -> bool {
    text.contains("Traceback (most recent")
}

/// For pasted text, whose lines may have been cut or wrapped.
pub fn has_link(text: &str) -> bool {
    text.contains("During handling of the above") || text.contains("was the direct cause")
}
