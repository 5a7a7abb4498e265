//! A backlog for a terminal. It lists only what is news.

use crate::ops::backlog::answer::Answer;
use crate::report::backlog::rows::{about, counts, groups, releases, status_word};
use crate::report::escape::{one_line, shortened, visible};
use crate::report::wording::words::count;

const LONGEST_TITLE: usize = 60;

fn cells(answer: &Answer, first: &Answer) -> [String; 4] {
    let mut words = vec![releases(&answer.standing)];
    words.extend(answer.told.as_ref().map(|told| {
        format!("(was {} {})", status_word(told.status), releases(told)).replace(" )", ")")
    }));
    words.extend((answer.name != first.name).then(|| format!("(like {})", first.name)));
    let title = shortened(&one_line(about(answer)), LONGEST_TITLE);
    [
        answer.name.clone(),
        status_word(answer.standing.status),
        words.join(" ").trim().into(),
        title,
    ]
}

/// `listed` is how many reports there are, with or without an answer yet.
pub fn table(answers: &[Answer], listed: usize) -> String {
    let mut rows = vec![["report", "status", "releases", "title"].map(String::from)];
    for group in groups(answers) {
        rows.extend(
            group
                .iter()
                .filter(|it| it.is_news())
                .map(|it| cells(it, group[0])),
        );
    }
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let (mut text, [first, second, third]) = (String::new(), [0, 1, 2].map(width));
    for [name, status, bounds, title] in rows.iter().filter(|_| rows.len() > 1) {
        text += format!("{name:first$}  {status:second$}  {bounds:third$}  {title}").trim_end();
        text.push('\n');
    }
    text += &match listed - answers.len() {
        0 => count(listed, "report"),
        _ => format!("{} of {} so far", answers.len(), count(listed, "report")),
    };
    let counts = Vec::from_iter(
        counts(answers)
            .iter()
            .map(|(word, number)| format!("{number} {word}")),
    );
    text += &format!(
        "{}{}.\n",
        if counts.is_empty() { "" } else { ": " },
        counts.join(", ")
    );
    text += &match answers.len() + 1 - rows.len() {
        0 => String::new(),
        _ if rows.len() == 1 => "Nothing has changed since the last run.\n".into(),
        unchanged => format!("Not listed, and as on the last run: {unchanged}.\n"),
    };
    visible(&text)
}
