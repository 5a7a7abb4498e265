//! The sentence of a report that an example quotes, to say which symptom it is meant to show.

use crate::model::intake::pieces::report::BugReport;
use crate::model::probe::script;

/// In letters and digits. A few words could be about anything.
const SHORTEST_QUOTE: usize = 12;

/// Copying a sentence changes its line ends, its markup and its quotation marks.
fn letters_of(text: &str) -> String {
    let letters = text.chars().filter(|letter| letter.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// All of a comment, what follows its label, and what it has in quotation marks.
fn candidates(line: &str) -> Vec<&str> {
    let Some(remark) = line
        .split_once('#')
        .map(|(_, remark)| remark)
        .or(line.trim_start().strip_prefix("\"\"\""))
    else {
        return Vec::new();
    };
    let after_label = remark.split_once([':', '=']).map(|(_, rest)| rest);
    let inside = remark
        .split_once(['"', '“'])
        .and_then(|(_, rest)| rest.rsplit_once(['"', '”']))
        .map(|(inside, _)| inside);
    let all = [Some(remark), after_label, inside].into_iter().flatten();
    all.map(|text| text.trim_matches([' ', '"', '“', '”', '>']))
        .collect()
}

fn longest_quote(text: &str, words: &str) -> Option<String> {
    let mut quotes = Vec::from_iter(text.lines().flat_map(candidates));
    quotes.retain(|quote| {
        let letters = letters_of(quote);
        letters.chars().count() >= SHORTEST_QUOTE && words.contains(&letters)
    });
    let longest = quotes.into_iter().max_by_key(|quote| quote.len());
    longest.map(String::from)
}

/// From a comment of the script, or else from a value in its header.
pub fn quote_in(text: &str, report: &BugReport) -> Option<String> {
    let words = Vec::from_iter(report.words().map(letters_of)).join(" ");
    longest_quote(&script::code(text), &words).or_else(|| longest_quote(text, &words))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quote(script: &str) -> Option<String> {
        let text = "Odd names\n\nCalling `slug()` drops the\n*last* word of a name. It is new.\n\n```\nf()  # only in the code\n```";
        quote_in(script, &BugReport::read(text))
    }

    #[test]
    fn a_sentence_is_found_whatever_its_markup_and_label() {
        for script in [
            "# slug() drops the last word of a name",
            "f()  # Report: \"slug() drops the last word of a name\"",
            "# The report says “slug() drops the last word of a name” and so:",
            "# /// script\n# actual = \"slug() drops the last word of a name\"\n# ///",
        ] {
            assert_eq!(
                quote(script).as_deref(),
                Some("slug() drops the last word of a name"),
                "{script}"
            );
        }
    }

    #[test]
    fn other_words_a_few_words_and_the_reports_code_are_no_quote() {
        for script in [
            "# slug() loses the last word of a name",
            "# It is new.",
            "# only in the code",
            "print('drops the last word of a name')",
        ] {
            assert_eq!(quote(script), None, "{script}");
        }
    }
}
