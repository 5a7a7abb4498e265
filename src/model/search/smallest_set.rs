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
    while !candidates.is_empty() && (needed.is_empty() || !flips(needed.clone()).await?) {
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
        let oracle = async |set: Vec<usize>| {
            trials += 1;
            Ok::<_, ()>(flips(&set))
        };
        let found = smallest(&Vec::from_iter(0..count), oracle)
            .now_or_never()
            .unwrap()
            .unwrap();
        (found, trials)
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn changes_that_matter_together_are_all_named(culprits in btree_set(0..64_usize, 1..4)) {
            let (found, trials) = narrowed(64, |set| culprits.iter().all(|it| set.contains(it)));
            prop_assert!(trials <= culprits.len() * 7);
            prop_assert_eq!(BTreeSet::from_iter(found), culprits);
        }

        #[test]
        fn with_several_causes_the_answer_flips_and_has_nothing_spare(causes in vec(btree_set(0..20_usize, 1..4), 1..4)) {
            let flips = |set: &[usize]| causes.iter().any(|cause| cause.iter().all(|it| set.contains(it)));
            let (found, _) = narrowed(20, flips);
            prop_assert!(flips(&found));
            for spare in &found {
                prop_assert!(!flips(&Vec::from_iter(found.iter().copied().filter(|it| it != spare))));
            }
        }

        #[test]
        fn whatever_the_oracle_the_answer_was_seen_to_flip(table in vec(any::<bool>(), 64)) {
            let flips = |set: &[usize]| set.len() == 6 || (!set.is_empty() && table[set.iter().map(|it| 1 << it).sum::<usize>()]);
            prop_assert!(flips(&narrowed(6, flips).0));
        }
    }
}
