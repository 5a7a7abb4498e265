//! Which files a group of environments should share as image layers.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::limits::KIB;

/// A layer costs a build step, which has to save more than this many bytes of wheels.
pub const WORTH_A_LAYER: u64 = 256 * KIB;
const DEEPEST: usize = 6;

/// Files, by key, with their sizes.
pub type Files = BTreeMap<String, u64>;
/// The shared layers of one environment from the bottom up, each as all the keys up to it.
pub type Chain = Vec<BTreeSet<String>>;

/// A chain for each environment. What no other environment needs is left for the top layer.
pub fn plan(environments: &[Files]) -> Vec<Chain> {
    let mut chains = vec![Chain::new(); environments.len()];
    let mut groups = vec![(Vec::from_iter(0..environments.len()), BTreeSet::new())];
    while let Some((group, mut below)) = groups.pop() {
        let mut users: BTreeMap<&String, (u64, Vec<usize>)> = BTreeMap::new();
        for member in &group {
            for (key, size) in environments[*member]
                .iter()
                .filter(|(key, _)| !below.contains(*key))
            {
                users
                    .entry(key)
                    .or_insert((*size, Vec::new()))
                    .1
                    .push(*member);
            }
        }
        let saving = |(size, members): &(u64, Vec<usize>)| size * (members.len() as u64 - 1);
        let (common, partial): (Vec<_>, Vec<_>) =
            users.iter().partition(|(_, it)| it.1.len() == group.len());
        if common.iter().map(|(_, it)| saving(it)).sum::<u64>() > WORTH_A_LAYER
            && chains[group[0]].len() < DEEPEST
        {
            below.extend(common.iter().map(|(key, _)| (**key).clone()));
            group
                .iter()
                .for_each(|member| chains[*member].push(below.clone()));
        }
        // Split on the file whose sharing saves the most.
        if let Some((_, (_, members))) = partial
            .iter()
            .filter(|(_, it)| saving(it) > 0)
            .max_by_key(|(_, it)| saving(it))
        {
            let (with, without) = group.iter().partition(|member| members.contains(member));
            groups.extend([(with, below.clone()), (without, below)]);
        }
    }
    chains
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;

    fn files(keys: impl IntoIterator<Item = char>) -> Files {
        keys.into_iter()
            .map(|key| (key.to_string(), 2 * WORTH_A_LAYER))
            .collect()
    }

    #[test]
    fn what_is_common_goes_lowest_and_siblings_stay_on_top() {
        let chains = plan(&["ab1s", "ab2t", "ac3u", "ac4v", "a5"].map(|keys| files(keys.chars())));
        let shown: Vec<Vec<String>> = chains
            .iter()
            .map(|chain| {
                chain
                    .iter()
                    .map(|it| it.iter().cloned().collect())
                    .collect()
            })
            .collect();
        assert_eq!(
            shown,
            [
                vec!["a", "ab"],
                vec!["a", "ab"],
                vec!["a", "ac"],
                vec!["a", "ac"],
                vec!["a"]
            ]
        );
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn layers_grow_are_shared_and_hold_nothing_foreign(sets in vec(btree_set(proptest::char::range('a', 'h'), 0..8), 0..12)) {
            let environments: Vec<_> = sets.into_iter().map(files).collect();
            let chains = plan(&environments);
            for (chain, environment) in chains.iter().zip(&environments) {
                prop_assert!(chain.is_sorted_by(|a, b| a.is_subset(b) && a != b));
                for layer in chain {
                    prop_assert!(layer.iter().all(|key| environment.contains_key(key)));
                    prop_assert!(chains.iter().filter(|other| other.contains(layer)).count() >= 2);
                }
            }
        }
    }
}
