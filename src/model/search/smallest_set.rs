//! Narrows a set of changes to a smallest set that flips an outcome.

use anyhow::Result;

/// Finds changes that flip the outcome together, none of which can be left out.
///
/// The caller has seen that all of `changes` flip it and that none do not. Where several sets
/// would serve, the one with the earliest changes wins. Each member costs a binary search.
pub async fn smallest<T: Clone, E>(
    changes: &[T],
    mut flips: impl AsyncFnMut(Vec<T>) -> Result<bool, E>,
) -> Result<Vec<T>, E> {
    let mut needed: Vec<T> = Vec::new();
    let mut candidates = changes;
    while !candidates.is_empty() {
        if !needed.is_empty() && flips(needed.clone()).await? {
            break;
        }
        // The shortest prefix that flips the outcome ends in a change that is needed.
        let (mut too_few, mut enough) = (0, candidates.len());
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            if flips([&needed, &candidates[..middle]].concat()).await? {
                enough = middle;
            } else {
                too_few = middle;
            }
        }
        needed.push(candidates[too_few].clone());
        candidates = &candidates[..too_few];
    }
    Ok(needed)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use futures_util::FutureExt;
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;

    fn narrowed(count: usize, flips: impl Fn(&[usize]) -> bool) -> (Vec<usize>, usize) {
        let mut trials = 0;
        let oracle = |set: Vec<usize>| {
            trials += 1;
            std::future::ready(Ok::<_, ()>(flips(&set)))
        };
        let found = smallest(&Vec::from_iter(0..count), oracle)
            .now_or_never()
            .unwrap()
            .unwrap();
        (found, trials)
    }

    fn holds_all(set: &[usize], cause: &BTreeSet<usize>) -> bool {
        cause.iter().all(|change| set.contains(change))
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn changes_that_matter_together_are_all_named(culprits in btree_set(0..64_usize, 1..4)) {
            let (found, trials) = narrowed(64, |set| holds_all(set, &culprits));
            prop_assert!(trials <= culprits.len() * 7);
            prop_assert_eq!(BTreeSet::from_iter(found), culprits);
        }

        #[test]
        fn with_several_causes_the_answer_flips_and_has_nothing_spare(
            causes in vec(btree_set(0..20_usize, 1..4), 1..4),
        ) {
            let flips = |set: &[usize]| causes.iter().any(|cause| holds_all(set, cause));
            let (found, _) = narrowed(20, flips);
            prop_assert!(flips(&found));
            for spare in &found {
                let mut rest = found.clone();
                rest.retain(|change| change != spare);
                prop_assert!(!flips(&rest));
            }
        }

        #[test]
        fn whatever_the_oracle_the_answer_was_seen_to_flip(table in vec(any::<bool>(), 64)) {
            let flips = |set: &[usize]| {
                let bits: usize = set.iter().map(|change| 1 << change).sum();
                set.len() == 6 || (!set.is_empty() && table[bits])
            };
            let (found, _) = narrowed(6, flips);
            prop_assert!(flips(&found));
        }
    }
}
