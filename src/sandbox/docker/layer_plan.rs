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
    // Each group of environments, with the keys in the layers that it already shares.
    let mut groups = vec![(Vec::from_iter(0..environments.len()), BTreeSet::new())];
    while let Some((group, mut below)) = groups.pop() {
        let (common, partial): (Vec<_>, Vec<_>) = unlayered_files(environments, &group, &below)
            .into_iter()
            .partition(|file| file.users.len() == group.len());
        let saving: u64 = common.iter().map(NeededFile::saving).sum();
        if saving > WORTH_A_LAYER && chains[group[0]].len() < DEEPEST {
            below.extend(common.iter().map(|file| file.key.to_owned()));
            for member in &group {
                chains[*member].push(below.clone());
            }
        }
        // Split on the file whose sharing saves the most.
        if let Some(best) = partial.into_iter().max_by_key(NeededFile::saving)
            && best.saving() > 0
        {
            let (with, without) = group.iter().partition(|member| best.users.contains(member));
            groups.push((with, below.clone()));
            groups.push((without, below));
        }
    }
    chains
}

struct NeededFile<'a> {
    key: &'a str,
    size: u64,
    /// The environments that need it, by position.
    users: Vec<usize>,
}

impl NeededFile<'_> {
    /// The bytes saved by installing it once for all of its users.
    fn saving(&self) -> u64 {
        self.size * (self.users.len() as u64 - 1)
    }
}

/// The files that members of `group` need and that are not yet `below` them, in order of key.
fn unlayered_files<'a>(
    environments: &'a [Files],
    group: &[usize],
    below: &BTreeSet<String>,
) -> Vec<NeededFile<'a>> {
    let mut files = BTreeMap::new();
    for &member in group {
        for (key, &size) in &environments[member] {
            if below.contains(key) {
                continue;
            }
            let file = files.entry(key).or_insert(NeededFile {
                key,
                size,
                users: Vec::new(),
            });
            file.users.push(member);
        }
    }
    files.into_values().collect()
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

    /// Each layer as its keys, run together.
    fn spelled(chain: &Chain) -> Vec<String> {
        chain
            .iter()
            .map(|layer| layer.iter().cloned().collect())
            .collect()
    }

    #[test]
    fn what_is_common_goes_lowest_and_siblings_stay_on_top() {
        let chains = plan(&["ab1s", "ab2t", "ac3u", "ac4v", "a5"].map(|keys| files(keys.chars())));
        let shown: Vec<Vec<String>> = chains.iter().map(spelled).collect();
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
        fn layers_grow_are_shared_and_hold_nothing_foreign(
            sets in vec(btree_set(proptest::char::range('a', 'h'), 0..8), 0..12),
        ) {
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
