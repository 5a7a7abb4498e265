//! Which release to test next, to find where an answer changes in few trials.

/// How many releases to try between ends that agree, or inside a stretch of blocked ones.
const SAMPLES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen<T> {
    Untested,
    /// Tried, with no answer.
    Blocked,
    Answer(T),
}

impl<T: Copy> Seen<T> {
    pub fn answer(&self) -> Option<T> {
        match self {
            Self::Answer(answer) => Some(*answer),
            _ => None,
        }
    }
}

fn answers<T: Copy>(seen: &[Seen<T>]) -> Vec<(usize, T)> {
    seen.iter()
        .enumerate()
        .filter_map(|(at, it)| Some((at, it.answer()?)))
        .collect()
}

/// The neighbouring answers that differ, as pairs of positions.
pub fn boundaries<T: Copy + Eq>(seen: &[Seen<T>]) -> Vec<(usize, usize)> {
    answers(seen)
        .windows(2)
        .filter(|pair| pair[0].1 != pair[1].1)
        .map(|pair| (pair[0].0, pair[1].0))
        .collect()
}

/// The stretches of untested releases in `span`.
fn stretches<T: Eq>(seen: &[Seen<T>], span: std::ops::Range<usize>) -> Vec<std::ops::Range<usize>> {
    let mut start = span.start;
    let groups = seen[span].chunk_by(|a, b| (*a == Seen::Untested) == (*b == Seen::Untested));
    let positioned = groups.filter_map(|group| {
        start += group.len();
        (group[0] == Seen::Untested).then(|| start - group.len()..start)
    });
    positioned.collect()
}

fn middle(stretch: &std::ops::Range<usize>) -> usize {
    stretch.start + (stretch.len() - 1) / 2
}

/// The next release in a span that holds no answer. Stretches beside an answer come first, and
/// are searched to the end; those between blocked releases are only sampled.
fn step_in<T: Copy + Eq>(seen: &[Seen<T>], span: std::ops::Range<usize>) -> Option<usize> {
    let stretches = stretches(seen, span.clone());
    let beside_answer = |it: &&std::ops::Range<usize>| {
        (it.start == span.start && it.start > 0) || (it.end == span.end && it.end < seen.len())
    };
    if let Some(stretch) = stretches
        .iter()
        .filter(beside_answer)
        .max_by_key(|it| it.len())
    {
        return Some(middle(stretch));
    }
    let blocked = seen[span].iter().filter(|it| **it == Seen::Blocked).count();
    stretches
        .iter()
        .max_by_key(|it| it.len())
        .filter(|_| blocked < SAMPLES)
        .map(middle)
}

/// Narrows each boundary until its two sides are adjacent, or only blocked releases part them.
pub fn refine<T: Copy + Eq>(seen: &[Seen<T>]) -> Option<usize> {
    boundaries(seen)
        .into_iter()
        .find_map(|(low, high)| step_in(seen, low + 1..high))
}

/// Searches a range from its two ends.
pub fn between_ends<T: Copy + Eq>(seen: &[Seen<T>]) -> Option<usize> {
    let last = seen.len().checked_sub(1)?;
    if let Some(end) = [0, last]
        .into_iter()
        .find(|end| seen[*end] == Seen::Untested)
    {
        return Some(end);
    }
    if !boundaries(seen).is_empty() {
        return refine(seen);
    }
    let found = answers(seen);
    let (Some((low, _)), Some((high, _))) = (found.first(), found.last()) else {
        return step_in(seen, 0..seen.len());
    };
    let sample = || {
        stretches(seen, *low..*high)
            .iter()
            .max_by_key(|it| it.len())
            .filter(|_| found.len() < SAMPLES + 2)
            .map(middle)
    };
    step_in(seen, 0..*low)
        .or_else(|| step_in(seen, high + 1..seen.len()))
        .or_else(sample)
}

/// Searches both ways from `start`, in growing strides, for the nearest different answers.
pub fn outward<T: Copy + Eq>(seen: &[Seen<T>], start: usize) -> Option<usize> {
    if seen[start] == Seen::Untested {
        return Some(start);
    }
    let own = seen[start].answer()?;
    let towards = |edge: usize| {
        let at = |distance: usize| {
            if edge < start {
                start - distance
            } else {
                start + distance
            }
        };
        let reach = edge.abs_diff(start);
        if (1..=reach).any(|distance| seen[at(distance)].answer().is_some_and(|it| it != own)) {
            return None;
        }
        let mut strides = (0..usize::BITS).map(|power| at((1 << power).min(reach)));
        strides.find(|it| seen[*it] == Seen::Untested).or_else(|| {
            let farthest = (0..=reach)
                .map(at)
                .rfind(|it| seen[*it].answer().is_some())?;
            step_in(
                seen,
                if edge < start {
                    0..farthest
                } else {
                    farthest + 1..seen.len()
                },
            )
        })
    };
    towards(seen.len() - 1)
        .or_else(|| towards(0))
        .or_else(|| refine(seen))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    type History = Vec<Seen<bool>>;

    fn searched(truth: &History, next: impl Fn(&[Seen<bool>]) -> Option<usize>) -> History {
        let mut seen = vec![Seen::Untested; truth.len()];
        while let Some(at) = next(&seen) {
            assert_eq!(seen[at], Seen::Untested, "asked twice");
            seen[at] = truth[at];
        }
        seen
    }

    /// Clean, affected, clean, with some releases blocked.
    fn history(lengths: [usize; 3], blocked: &[usize]) -> History {
        let answers = lengths
            .into_iter()
            .zip([false, true, false])
            .flat_map(|(length, it)| vec![Seen::Answer(it); length]);
        answers
            .enumerate()
            .map(|(at, it)| {
                if blocked.contains(&at) {
                    Seen::Blocked
                } else {
                    it
                }
            })
            .collect()
    }

    fn any_history() -> impl Strategy<Value = History> {
        let state = prop_oneof![Just(Seen::Blocked), any::<bool>().prop_map(Seen::Answer)];
        vec((state, 1..12_usize), 1..8).prop_map(|runs| {
            runs.into_iter()
                .flat_map(|(it, length)| vec![it; length])
                .collect()
        })
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn one_boundary_takes_logarithmic_trials(clean in 1..300_usize, affected in 1..300_usize) {
            let seen = searched(&history([clean, affected, 0], &[]), between_ends);
            prop_assert_eq!(boundaries(&seen), [(clean - 1, clean)]);
            prop_assert!(answers(&seen).len() as u32 <= 3 + (clean + affected).ilog2());
        }

        #[test]
        fn ends_that_differ_give_what_a_scan_gives(clean in 1..30_usize, affected in 1..30_usize, blocked in vec(0..60_usize, 0..8)) {
            let truth = history([clean, affected, 0], &blocked);
            prop_assert_eq!(boundaries(&searched(&truth, between_ends)), boundaries(&truth));
        }

        #[test]
        fn outward_gives_what_a_scan_gives(before in 0..30_usize, affected in 1..30_usize, after in 0..30_usize, offset: usize, mut blocked in vec(0..90_usize, 0..8)) {
            let start = before + offset % affected;
            blocked.retain(|at| *at != start);
            let truth = history([before, affected, after], &blocked);
            prop_assert_eq!(boundaries(&searched(&truth, |seen| outward(seen, start))), boundaries(&truth));
        }

        #[test]
        fn every_reported_boundary_holds_a_real_one(truth in any_history(), start: usize) {
            for seen in [searched(&truth, between_ends), searched(&truth, |seen| outward(seen, start % truth.len()))] {
                for (low, high) in boundaries(&seen) {
                    prop_assert!(boundaries(&truth).iter().any(|real| low <= real.0 && real.1 <= high));
                    prop_assert!(high == low + 1 || (seen[low + 1] == Seen::Blocked && seen[high - 1] == Seen::Blocked));
                }
            }
        }

        #[test]
        fn a_wide_island_between_ends_that_agree_is_found(before in 1..40_usize, after in 1..40_usize) {
            let truth = history([before, (before + after) / 4 + 1, after], &[]);
            prop_assert_eq!(boundaries(&searched(&truth, between_ends)), boundaries(&truth));
        }
    }
}
