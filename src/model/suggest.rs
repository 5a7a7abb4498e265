//! "Did you mean".

/// The candidate closest to `typed`, if it is close enough to be a slip.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase().replace('_', "-");
    let closest = candidates
        .into_iter()
        .min_by_key(|candidate| distance(&typed, candidate))?;
    let tolerance = (typed.len() / 3).max(1);
    (distance(&typed, closest) <= tolerance).then_some(closest)
}

fn distance(typed: &str, candidate: &str) -> usize {
    strsim::damerau_levenshtein(typed, &candidate.replace('_', "-"))
}

/// A hint that offers the nearest candidate, or else all of them.
pub fn among(typed: &str, candidates: &[&str]) -> String {
    match nearest(typed, candidates.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("choose from: {}", candidates.join(", ")),
    }
}
