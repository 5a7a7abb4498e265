//! What the words before a block say that it is: the bug, what was wanted, or a case that works.

use std::sync::LazyLock;

use regex::Regex;

fn words(pattern: &str) -> Regex {
    Regex::new(&format!(r"(?i)\b(?:{pattern})\b")).unwrap()
}

static CONTRAST: LazyLock<Regex> = LazyLock::new(|| {
    words(r"but|however|whereas|yet|while|although|instead(?: of)?|rather than|and now|now")
});
static FAILS_TO_WORK: LazyLock<Regex> = LazyLock::new(|| {
    words(
        r"(?:should ?n[o']t|stopped|no longer|unexpected(?:ly)?|incorrect(?:ly)?|does ?n[o']t|do ?n[o']t|can ?n?[o']t|not) ?(?:\w+ )?(?:work(?:s|ing)?|correct(?:ly)?|right|expected|fail)|stopped|no longer|unexpected(?:ly)?|incorrect(?:ly)?|does not,",
    )
});
static IS_FINE: LazyLock<Regex> = LazyLock::new(|| {
    words(
        r"as (?:you (?:might|would) )?expect(?:ed)?|as it should|(?:correctly|rightly|properly) (?:raise|throw|fail|reject|refuse)\w*|(?:no|without(?: an?| any)?) (?:error|problem|issue|exception|warning)s?|does ?n[o']t (?:fail|crash|raise|happen|occur)",
    )
});
static WISH: LazyLock<Regex> = LazyLock::new(|| {
    words(
        r"expect(?:s|ed|ing)?|should|ought|supposed to|(?:would|could|'d) (?:be|like|prefer|print|return|give|show)|ideally|desired|wish|propose[ds]?|suggest(?:ed)?|correct (?:output|result|answer|value)",
    )
});
static WORKS: LazyLock<Regex> = LazyLock::new(|| {
    words(
        r"works?|worked|fine|correct(?:ly)?|sensible|succeeds?|passes|work-?arounds?|(?:a|the|my|this|possible|proposed|easy) (?:fix|patch|solution)|fixe[sd] (?:it|by)|used to|previously|for comparison",
    )
});
static FAILS: LazyLock<Regex> = LazyLock::new(|| {
    words(
        r"fail\w*|errors?|exception|crash\w*|raise[sd]?|throws?|traceback|wrong(?:ly)?|broke\w*|breaks?|bug|actual(?:ly)?",
    )
});
static PAST: LazyLock<Regex> = LazyLock::new(|| words("used to|worked|previously"));
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    words(
        r"fail(?:s|ed|ing|ure)?|errors?|exception|crash\w*|raise[sd]|throws|traceback|broken|breaks|(?:does ?n[o']t|not) work\w*",
    )
});
pub static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)n't\b|\b(?:no|not|never|without|instead|rather|avoid\w*|catch\w*|handl\w+)\b")
        .unwrap()
});
static SECTION_EXPECTED: LazyLock<Regex> = LazyLock::new(|| words("expect(?:ed)?|desired|wanted"));
static SECTION_WRONG: LazyLock<Regex> = LazyLock::new(|| {
    words("actual(?:ly)?|observed|current (?:output|behaviou?r|result)|what happen(?:ed|s)|got")
});
static SECTION_CONTROL: LazyLock<Regex> =
    LazyLock::new(|| words("work-?arounds?|solution|fix|patch|alternatives?"));
static APPROVAL: LazyLock<Regex> = LazyLock::new(|| {
    let subject = r"(?:that|this|which|the above|so far)(?: \w+)?";
    Regex::new(&format!(r"(?i)^\W*{subject} (?:is|looks|seems|so) (?:as )?(?:correct|expected|fine|good|right|intended|ok)\b")).unwrap()
});
static SENTENCE_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[.!?]\s+|\n\s*[-*] ").unwrap());
static INLINE_CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new("`+[^`]*`+").unwrap());

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Unsaid,
    Wrong,
    /// What the reporter wanted, and did not see.
    Expected,
    /// A case that works, an older release's behaviour, or a way around the bug.
    Control,
}

fn last_position(pattern: &Regex, clause: &str) -> Option<usize> {
    pattern.find_iter(clause).last().map(|found| found.start())
}

fn of_clause(clause: &str) -> Role {
    if FAILS_TO_WORK.is_match(clause) {
        return Role::Wrong;
    }
    if IS_FINE.is_match(clause) {
        return Role::Control;
    }
    if WISH.is_match(clause) {
        return Role::Expected;
    }
    match (last_position(&WORKS, clause), last_position(&FAILS, clause)) {
        (None, None) => Role::Unsaid,
        (works, fails) if works > fails => Role::Control,
        _ => Role::Wrong,
    }
}

/// The last sentence of some prose, with its code left out.
pub fn last_sentence(prose: &str) -> String {
    let plain = INLINE_CODE.replace_all(prose, "CODE").replace('’', "'");
    let mut sentences = SENTENCE_END.split(&plain).collect::<Vec<_>>();
    sentences.retain(|sentence| sentence.contains(char::is_alphabetic));
    sentences.pop().unwrap_or_default().to_owned()
}

/// Whether prose opens by saying that what came before it is right.
pub fn approves_of_the_above(prose: &str) -> bool {
    APPROVAL.is_match(prose)
}

pub fn speaks_of_the_past(prose: &str) -> bool {
    PAST.is_match(&last_sentence(prose))
}

/// Whether prose under a heading with the role `section` says that something fails.
pub fn tells_of_a_failure(prose: &str, section: Role) -> bool {
    let plain = INLINE_CODE.replace_all(prose, "CODE").replace('’', "'");
    SENTENCE_END.split(&plain).any(|sentence| {
        FAILURE.find(sentence).is_some_and(|found| {
            let is_denied = DENIED.is_match(&sentence[..found.start()])
                || sentence[found.end()..].starts_with(" to raise");
            !is_denied && section.after(&sentence[..found.end()]).may_be_the_bug()
        })
    })
}

impl Role {
    pub fn may_be_the_bug(self) -> bool {
        matches!(self, Self::Unsaid | Self::Wrong)
    }

    pub fn of_heading(heading: &str) -> Self {
        match () {
            () if SECTION_WRONG.is_match(heading) && SECTION_EXPECTED.is_match(heading) => {
                Self::Unsaid
            }
            () if SECTION_EXPECTED.is_match(heading) => Self::Expected,
            () if SECTION_WRONG.is_match(heading) => Self::Wrong,
            () if SECTION_CONTROL.is_match(heading) => Self::Control,
            () => Self::Unsaid,
        }
    }

    /// Of what follows `prose`, under a heading with the role `self`.
    pub fn after(self, prose: &str) -> Self {
        let sentence = last_sentence(prose);
        let (turn, clause) = match CONTRAST.find_iter(&sentence).last() {
            Some(turn) => (turn.as_str().to_lowercase(), &sentence[turn.end()..]),
            None => (String::new(), sentence.as_str()),
        };
        let own = match of_clause(clause) {
            Self::Unsaid if matches!(&*turn, "instead of" | "rather than") => Self::Expected,
            Self::Unsaid if matches!(&*turn, "but" | "however" | "instead" | "yet") => Self::Wrong,
            Self::Unsaid => of_clause(&sentence),
            said => said,
        };
        // Under "Expected", "it raises:" is still what was expected.
        let is_overruled = !self.may_be_the_bug() && turn.is_empty();
        if own == Self::Unsaid || (is_overruled && !SECTION_WRONG.is_match(clause)) {
            self
        } else {
            own
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_are(role: Role, lead_ins: &[&str]) {
        for lead_in in lead_ins {
            assert_eq!(Role::Unsaid.after(lead_in), role, "{lead_in}");
        }
    }

    #[test]
    fn these_lead_to_the_bug() {
        all_are(
            Role::Wrong,
            &[
                "This stopped working after an upgrade:",
                "That is fine. This does not work:",
                "I would expect `1`, but instead I get",
                "It works for lists, but fails for tuples:",
                "This should not fail:",
            ],
        );
    }

    #[test]
    fn these_lead_to_a_case_that_works() {
        all_are(
            Role::Control,
            &[
                "With a value it still works:",
                "It fails there. However, it works without `fail`:",
                "Two elements behave as expected:",
                "A workaround is to flatten it:",
                "This gives no error:",
            ],
        );
    }

    #[test]
    fn these_lead_to_a_wish() {
        all_are(
            Role::Expected,
            &[
                "It should raise an error:",
                "I think it could print",
                "It gives `1` instead of",
            ],
        );
    }

    #[test]
    fn these_say_nothing() {
        all_are(
            Role::Unsaid,
            &[
                "A minimal working example:",
                "I could reproduce it with:",
                "I want to parse this:",
            ],
        );
    }

    #[test]
    fn an_error_under_expected_is_wanted() {
        assert_eq!(Role::Expected.after("It raises:"), Role::Expected);
        assert_eq!(Role::Expected.after("But it raises:"), Role::Wrong);
    }
}
