//! Who wrote the example, where that is not the reporter. None of it is in an author's own words.

use crate::model::evidence::author::{AskedInVain, Author, NoExample};
use crate::model::evidence::triaged::Triaged;
use crate::report::escape::{code, shortened};

const LONGEST_NAME: usize = 80;
const LONGEST_QUOTE: usize = 300;

fn model(name: &str) -> String {
    format!("language model ({})", code(&shortened(name, LONGEST_NAME)))
}

/// `None` for the report's own example.
pub fn who_wrote_it(triaged: &Triaged) -> Option<String> {
    let mut line = match &triaged.author {
        Author::Reporter => return None,
        Author::User => {
            "The example is not the reporter's: the user who ran this check supplied it.".into()
        }
        Author::Model(name) => format!(
            "The example is not the reporter's: a {} wrote it.",
            model(name)
        ),
    };
    if let Some(quote) = &triaged.quote {
        line += &format!(
            " It looks for what the report tells in these words: {}",
            code(&shortened(quote, LONGEST_QUOTE))
        );
    }
    Some(line)
}

pub fn asked_in_vain(asked: &AskedInVain) -> String {
    let what = match asked.why {
        NoExample::Failed => "the request failed",
        NoExample::OutOfTime => "the time ran out",
        NoExample::NoneOffered => "it offered none",
        NoExample::NoneShowedIt => "it gave none that settles this",
    };
    format!(
        "**Note:** I asked a {} for an example, but {what}. This answer does not rest on it.",
        model(&asked.model)
    )
}
