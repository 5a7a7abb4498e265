//! Cuts a line of releases into parts that one Python each can run.

use std::cmp::Reverse;
use std::ops::Range;

use crate::model::package::python::Python;

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub python: Python,
    /// Positions of releases. Neighbouring parts share one where they can, so that each pair of
    /// neighbouring releases is compared on one Python.
    pub span: Range<usize>,
}

/// The unbroken stretch around `at` that `python` can run. A release that none can run breaks none.
fn stretch(usable: &[Vec<Python>], python: Python, at: usize) -> Range<usize> {
    let breaks = |pythons: &Vec<Python>| !pythons.is_empty() && !pythons.contains(&python);
    let start = usable[..at]
        .iter()
        .rposition(breaks)
        .map_or(0, |broken| broken + 1);
    let end = usable[at + 1..]
        .iter()
        .position(breaks)
        .map_or(usable.len(), |broken| at + 1 + broken);
    start..end
}

/// The part that goes on from `edge` to `next`, which is beside it and needs another Python.
fn next_part(usable: &[Vec<Python>], edge: usize, next: usize, default: Python) -> Part {
    let part_on = |python: &Python| {
        let whole = stretch(usable, *python, next);
        let span = if next > edge {
            whole.start.max(edge)..whole.end
        } else {
            whole.start..whole.end.min(edge + 1)
        };
        Part {
            python: *python,
            span,
        }
    };
    let merit = |part: &Part| {
        (
            part.span.contains(&edge),
            part.span.len(),
            Reverse(part.python.minor.abs_diff(default.minor)),
        )
    };
    usable[next]
        .iter()
        .map(part_on)
        .max_by_key(merit)
        .expect("only a release with a Python breaks a stretch")
}

/// `usable` has the Pythons of each release. `first` runs the release at `anchor`, and as many
/// around it as it can.
pub fn cover(usable: &[Vec<Python>], anchor: usize, first: Python, default: Python) -> Vec<Part> {
    let mut parts = vec![Part {
        python: first,
        span: stretch(usable, first, anchor),
    }];
    while let Some(edge) = Some(parts[0].span.start).filter(|start| *start > 0) {
        parts.insert(0, next_part(usable, edge, edge - 1, default));
    }
    while let Some(next) = parts
        .last()
        .map(|part| part.span.end)
        .filter(|end| *end < usable.len())
    {
        parts.push(next_part(usable, next - 1, next, default));
    }
    parts
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn pythons(minors: Range<u8>) -> Vec<Python> {
        minors.map(|minor| Python { minor }).collect()
    }

    #[test]
    fn parts_overlap_in_a_release_that_both_can_run() {
        let usable = [7..9, 7..10, 9..13, 10..13].map(pythons);
        let parts = cover(&usable, 3, Python::DEFAULT, Python::DEFAULT);
        let found = Vec::from_iter(parts.into_iter().map(|part| (part.python.minor, part.span)));
        assert_eq!(found, [(8, 0..2), (9, 1..3), (12, 2..4)]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn neighbours_with_a_python_in_common_are_run_on_one(
            usable in vec((7..15_u8, 1..4_u8).prop_map(|(oldest, count)| pythons(oldest..oldest + count)), 1..12),
            anchor: usize,
        ) {
            let anchor = anchor % usable.len();
            let parts = cover(&usable, anchor, usable[anchor][0], Python::DEFAULT);
            for (at, own) in usable.iter().enumerate() {
                let holding = Vec::from_iter(parts.iter().filter(|part| part.span.contains(&at)));
                prop_assert!(!holding.is_empty() && holding.iter().all(|part| own.contains(&part.python)));
                if usable.get(at + 1).is_some_and(|next| next.iter().any(|python| own.contains(python))) {
                    prop_assert!(holding.iter().any(|part| part.span.contains(&(at + 1))));
                }
            }
        }
    }
}
