//! Groups the releases of a probe with no claim by what they do.

use std::collections::BTreeMap;

use pep440_rs::Version;

use crate::model::evidence::cell::Cell;
use crate::model::evidence::steady_output::SteadyOutput;

#[derive(Default)]
pub struct Behaviours {
    /// In the order of their first releases.
    pub groups: Vec<Vec<Version>>,
    /// Those whose own runs differ, in a group or not.
    pub unstable: Vec<Version>,
}

impl Behaviours {
    pub fn of(cells: &BTreeMap<Version, Cell>) -> Self {
        let (mut behaviours, mut firsts): (Self, Vec<&SteadyOutput>) =
            (Self::default(), Vec::new());
        let mut compared = Vec::from_iter(
            cells
                .iter()
                .filter_map(|(version, cell)| Some((version, cell.steady.as_ref()?))),
        );
        // One that varies might fit two groups, so the steady ones found them.
        compared.sort_by_key(|(_, output)| !output.is_steady());
        for (version, output) in compared {
            if !output.is_steady() {
                behaviours.unstable.push(version.clone());
            }
            match Vec::from_iter((0..firsts.len()).filter(|at| !firsts[*at].differs_from(output)))[..]
            {
                [] => {
                    firsts.push(output);
                    behaviours.groups.push(vec![version.clone()]);
                }
                [only] if output.is_steady() || !firsts[only].is_steady() => {
                    behaviours.groups[only].push(version.clone())
                }
                [first, ..] if output.is_steady() => behaviours.groups[first].push(version.clone()),
                _ => {}
            }
        }
        behaviours.groups.sort();
        behaviours
    }

    pub fn group_of(&self, version: &Version) -> Option<usize> {
        self.groups.iter().position(|group| group.contains(version))
    }
}
