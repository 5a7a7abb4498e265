//! The order of a backlog's answers, and the few words for each.

use crate::model::conclusion::status::Status;
use crate::ops::backlog::answer::{Answer, Standing};

/// Those that can be closed come first.
pub const ORDER: [Option<Status>; 9] = [
    Some(Status::Fixed),
    Some(Status::NotThePackage),
    Some(Status::NotReproduced),
    Some(Status::Changed),
    Some(Status::Confirmed),
    Some(Status::AsDescribed),
    Some(Status::Inconclusive),
    Some(Status::NeedsInfo),
    None,
];

pub fn status_word(status: Option<Status>) -> String {
    status.map_or("error".into(), |status| status.to_string())
}

pub fn releases(standing: &Standing) -> String {
    let bounds = [
        ("since", &standing.introduced),
        ("fixed in", &standing.fixed),
        ("changed in", &standing.changed_in),
    ];
    let known = bounds
        .iter()
        .filter_map(|(words, version)| Some(format!("{words} {}", version.as_ref()?)));
    Vec::from_iter(known).join(", ")
}

/// Its title, or else why it has no answer.
pub fn about(answer: &Answer) -> &str {
    let failure = answer.failures.first().map(|it| &it.message);
    answer.title.as_ref().or(failure).map_or("", String::as_str)
}

/// Reports with the same error from the same place and the same bounds make one group.
pub fn groups<'a>(answers: impl IntoIterator<Item = &'a Answer>) -> Vec<Vec<&'a Answer>> {
    let mut groups: Vec<Vec<&Answer>> = Vec::new();
    for answer in answers {
        match groups.iter_mut().find(|group| group[0].is_like(answer)) {
            Some(group) => group.push(answer),
            None => groups.push(vec![answer]),
        }
    }
    groups.sort_by_key(|group| ORDER.iter().position(|it| *it == group[0].standing.status));
    groups
}

/// Each status that any answer has, with how many do.
pub fn counts(answers: &[Answer]) -> Vec<(String, usize)> {
    let count = |status| {
        answers
            .iter()
            .filter(|it| it.standing.status == status)
            .count()
    };
    let all = ORDER
        .into_iter()
        .map(|status| (status_word(status), count(status)));
    all.filter(|it| it.1 > 0).collect()
}
