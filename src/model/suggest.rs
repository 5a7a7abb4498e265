//! "Did you mean".

/// The candidate closest to `typed`, if it is close enough to be a slip.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase().replace('_', "-");
    let distance =
        |candidate: &str| strsim::damerau_levenshtein(&typed, &candidate.replace('_', "-"));
    candidates
        .into_iter()
        .min_by_key(|candidate| distance(candidate))
        .filter(|candidate| distance(candidate) <= (typed.len() / 3).max(1))
}

/// A hint that offers the nearest candidate, or else all of them.
pub fn among(typed: &str, candidates: &[&str]) -> String {
    match nearest(typed, candidates.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("choose from: {}", candidates.join(", ")),
    }
}
