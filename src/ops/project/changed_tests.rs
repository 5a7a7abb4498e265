//! Tells the tests that a change really breaks from those that fail by chance, or for want of a network.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::model::folder::suite_run::{SuiteRun, TestFailure, Tests};
use crate::model::package::lock::Versions;
use crate::ops::project::mixtures::{Company, ProjectMixtures};
use crate::ops::project::result::SetAside;

/// Of each side. A test that fails every other time passes for broken once in 1,024.
const RUNS: u32 = 4;
/// So many do not all fail by chance, and the search weeds out the few that do.
const MANY_TESTS: usize = 100;

#[derive(Default)]
pub struct Sorted {
    pub broken: BTreeMap<String, TestFailure>,
    pub set_aside: BTreeMap<String, SetAside>,
}

/// How many of the runs passed it, and how many failed it.
fn tally(runs: &[SuiteRun], test: &str) -> [usize; 2] {
    let passed = runs.iter().filter(|run| run.passed.contains(test));
    let failed = runs.iter().filter(|run| run.failure_of(test).is_some());
    [passed.count(), failed.count()]
}

impl ProjectMixtures<'_> {
    /// Runs `tests` again on each side. With `may_widen`, those that do not differ alone get more company.
    pub async fn sort_out(
        &mut self,
        [good, bad]: [&Versions; 2],
        mut tests: Tests,
        may_widen: bool,
    ) -> Result<Sorted> {
        let mut sorted = Sorted::default();
        for wider in [Some(Company::ItsFile), Some(Company::AllTests), None] {
            if tests.is_empty() {
                break;
            }
            let only = self.selection(&tests);
            let count = match () {
                () if tests.len() >= MANY_TESTS => 1,
                () if only.is_empty() => RUNS - 1,
                () => RUNS,
            };
            // The runs that made a test a suspect cannot confirm it, and another number makes new ones.
            let count = count + u32::from(!may_widen);
            let (before, after) =
                tokio::try_join!(self.run(good, &only, count), self.run(bad, &only, count))?;
            let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
            for test in std::mem::take(&mut tests) {
                let tallies = [tally(&before, &test), tally(&after, &test)];
                let is_steady = tallies
                    .iter()
                    .all(|[passed, failed]| *passed == 0 || *failed == 0);
                let is_broken =
                    tallies == [[before.len(), 0], [0, after.len()]] && !before.is_empty();
                match after
                    .first()
                    .and_then(|run| run.failure_of(&test))
                    .filter(|_| is_broken)
                {
                    Some(failure) if failure.needs_the_network() => {
                        sorted.set_aside.insert(test, SetAside::NeedsNetwork);
                    }
                    Some(failure) => drop(sorted.broken.insert(test, failure.clone())),
                    None => match wider.filter(|_| is_steady && may_widen) {
                        Some(company) => {
                            self.company.insert(test.clone(), company);
                            tests.insert(test);
                        }
                        None => {
                            sorted.set_aside.insert(test, SetAside::Flaky);
                        }
                    },
                }
            }
        }
        Ok(sorted)
    }
}
