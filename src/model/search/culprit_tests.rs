//! The search for culprits, in made-up worlds that are small enough to try whole.

use std::collections::BTreeSet;

use anyhow::Result;
use futures_util::FutureExt;
use pep440_rs::Version;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use crate::model::folder::suite_run::Tests;
use crate::model::package::lock::Versions;
use crate::model::search::culprits::{Cause, Mixtures, PYTHON, Safe, Search};

const NEWEST: u64 = 3;

/// Packages, each from a release on.
type Floors = Vec<(String, u64)>;

#[derive(Default)]
struct World {
    names: Vec<String>,
    /// A test fails where all of its floors are met, unless the second list is met too.
    faults: Vec<(String, Floors, Floors)>,
    /// The first, once it has moved, needs the second at its own release or a later one.
    needs: Vec<(String, String)>,
    runs: BTreeSet<(Versions, Tests)>,
}

fn number(version: &Version) -> u64 {
    version.release()[0]
}

fn meets(environment: &Versions, floors: &Floors) -> bool {
    let mut each = floors.iter();
    !floors.is_empty() && each.all(|(name, floor)| number(&environment[name]) >= *floor)
}

fn floors(list: &[(&str, u64)]) -> Floors {
    list.iter()
        .map(|(name, at)| (name.to_string(), *at))
        .collect()
}

impl World {
    fn of(names: &str) -> Self {
        let names = names.split(' ').map(String::from).collect();
        Self {
            names,
            ..Self::default()
        }
    }

    fn with_fault(mut self, test: &str, when: &[(&str, u64)], unless: &[(&str, u64)]) -> Self {
        self.faults
            .push((test.into(), floors(when), floors(unless)));
        self
    }

    fn all_at(&self, release: u64) -> Versions {
        let each = self.names.iter();
        each.map(|name| (name.clone(), Version::new([release])))
            .collect()
    }

    fn is_valid(&self, environment: &Versions) -> bool {
        let mut needs = self.needs.iter();
        needs.all(|(user, used)| environment[user] <= environment[used])
    }

    fn failing_in(&self, environment: &Versions) -> Tests {
        let faults = self.faults.iter();
        let met = faults.filter(|it| meets(environment, &it.1) && !meets(environment, &it.2));
        met.map(|fault| fault.0.clone()).collect()
    }

    fn every_environment(&self) -> Vec<Versions> {
        let mut all = vec![Versions::new()];
        for name in &self.names {
            for known in std::mem::take(&mut all) {
                for release in 1..=NEWEST {
                    all.push(known.clone());
                    let last = all.last_mut().unwrap();
                    last.insert(name.clone(), Version::new([release]));
                }
            }
        }
        all.retain(|environment| self.is_valid(environment));
        all
    }

    fn searched(&mut self) -> (Vec<Cause>, Safe) {
        let (old, new, mut causes) = (self.all_at(1), self.all_at(NEWEST), Vec::new());
        let tests = self.failing_in(&new);
        let mut search = Search {
            mixtures: self,
            causes: &mut causes,
        };
        let safe = search.between([&old, &new], &tests).now_or_never();
        (causes, safe.unwrap().unwrap().unwrap())
    }
}

impl Mixtures for World {
    async fn resolve(
        &mut self,
        base: &Versions,
        _: &Versions,
        pins: &Versions,
    ) -> Result<Option<Versions>> {
        let mut mixture = base.clone();
        mixture.extend(pins.clone());
        let is_rising = pins.iter().any(|(name, pinned)| *pinned > base[name]);
        for _ in 0..self.names.len() {
            for (user, used) in &self.needs {
                let (moved, other) = if is_rising {
                    (used, user)
                } else {
                    (user, used)
                };
                if mixture[user] > mixture[used] && !pins.contains_key(moved) {
                    mixture.insert(moved.clone(), mixture[other].clone());
                }
            }
        }
        Ok(self.is_valid(&mixture).then_some(mixture))
    }

    async fn failing(&mut self, environment: &Versions, tests: &Tests) -> Result<Option<Tests>> {
        assert!(self.is_valid(environment));
        self.runs.insert((environment.clone(), tests.clone()));
        Ok(Some(&self.failing_in(environment) & tests))
    }

    async fn releases(&mut self, _: &str, from: &Version, to: &Version) -> Result<Vec<Version>> {
        Ok((number(from)..=number(to))
            .map(|at| Version::new([at]))
            .collect())
    }
}

fn named(causes: &[Cause]) -> BTreeSet<String> {
    let name = |cause: &Cause| {
        let members = cause
            .members
            .iter()
            .map(|it| format!("{}{}", it.name, it.to));
        Vec::from_iter(BTreeSet::from_iter(members)).join("+")
    };
    causes.iter().map(name).collect()
}

fn names_in(mut world: World) -> String {
    Vec::from_iter(named(&world.searched().0)).join(" ")
}

#[test]
fn a_release_that_fails_only_beside_an_old_partner_is_no_culprit() {
    let world = World::of("a b c").with_fault("t", &[("a", 2)], &[("b", 2)]);
    assert_eq!(names_in(world.with_fault("t", &[("c", 3)], &[])), "c3");
}

#[test]
fn a_culprit_is_named_at_the_release_that_fails_among_the_new_packages() {
    let world = World::of("a b").with_fault("t", &[("a", 2)], &[("b", 2)]);
    let (causes, safe) = world.with_fault("t", &[("a", 3)], &[]).searched();
    assert_eq!(Vec::from_iter(named(&causes)), ["a3"]);
    assert_eq!(Vec::from_iter(safe.versions.values().map(number)), [2, 3]);
}

#[test]
fn two_releases_of_one_package_are_both_named() {
    let world = World::of("a b").with_fault("t", &[("a", 2)], &[]);
    assert_eq!(names_in(world.with_fault("u", &[("a", 3)], &[])), "a2 a3");
}

#[test]
fn a_package_is_not_blamed_for_one_that_it_needs() {
    let mut world = World::of("a b").with_fault("t", &[("b", 3)], &[]);
    world.needs.push(("a".into(), "b".into()));
    assert_eq!(names_in(world), "b3");
}

#[test]
fn python_is_blamed_only_for_what_the_newest_packages_do_not_mend() {
    let old_runner = || World::of("a b python").with_fault("t", &[(PYTHON, 2)], &[("a", 2)]);
    assert_eq!(
        names_in(old_runner().with_fault("t", &[("b", 3)], &[])),
        "b3"
    );
    let mut world = old_runner().with_fault("t", &[(PYTHON, 3)], &[]);
    let (causes, safe) = world.searched();
    assert_eq!(Vec::from_iter(named(&causes)), ["python3"]);
    assert_eq!(
        Vec::from_iter(safe.versions.values().map(number)),
        [3, 3, 2]
    );
}

#[test]
fn a_release_that_only_the_new_python_can_have_is_not_taken_for_that_python() {
    let mut world = World::of("a python").with_fault("t", &[("a", 3)], &[]);
    world.needs.push(("a".into(), PYTHON.into()));
    assert_eq!(names_in(world), "a3");
}

#[test]
fn two_culprits_among_forty_take_few_runs() {
    let names = Vec::from_iter((10..50).map(|at| format!("p{at}"))).join(" ");
    let world = World::of(&names).with_fault("t", &[("p17", 2)], &[]);
    let mut world = world.with_fault("u", &[("p41", 3)], &[]);
    assert_eq!(named(&world.searched().0).len(), 2);
    assert!(world.runs.len() <= 26, "{}", world.runs.len());
}

fn any_name() -> impl Strategy<Value = String> {
    prop::sample::select(vec!["a", "b", "c", "d", "e"]).prop_map(String::from)
}

fn world_with(faults: Vec<(u8, Floors)>) -> World {
    let mut world = World::of("a b c d e");
    for (test, floors) in faults {
        world.faults.push((test.to_string(), floors, Vec::new()));
    }
    world
}

fn any_faults(floor: impl Strategy<Value = u64>) -> impl Strategy<Value = Vec<(u8, Floors)>> {
    let floors = btree_map(any_name(), floor, 1..4).prop_map(Vec::from_iter);
    vec((0..3_u8, floors), 0..5)
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn every_smallest_cause_is_found(faults in any_faults(Just(NEWEST))) {
        let mut world = world_with(faults);
        let (causes, _) = world.searched();
        for (_, own, _) in &world.faults {
            let is_smaller = |other: &Floors| other != own && other.iter().all(|it| own.contains(it));
            if !world.faults.iter().any(|other| is_smaller(&other.1)) {
                let name = Vec::from_iter(own.iter().map(|(name, at)| format!("{name}{at}")));
                prop_assert!(named(&causes).contains(&name.join("+")), "{name:?} {causes:?}");
            }
        }
    }

    #[test]
    fn no_environment_that_passes_takes_more_of_the_upgrade(
        faults in any_faults(2..=NEWEST),
        needs in vec((any_name(), any_name()), 0..3),
    ) {
        let mut world = World { needs, ..world_with(faults) };
        let (causes, safe) = world.searched();
        let taken = |it: &Versions| it.values().filter(|it| number(it) == NEWEST).count();
        let mut passing = world.every_environment();
        passing.retain(|environment| world.failing_in(environment).is_empty());
        prop_assert!(passing.contains(&safe.versions));
        prop_assert_eq!(passing.iter().map(taken).max(), Some(taken(&safe.versions)));
        let mut explained = Tests::new();
        for Cause { tests, good, bad, .. } in &causes {
            prop_assert!(tests.is_subset(&world.failing_in(bad)));
            prop_assert!(tests.is_disjoint(&world.failing_in(good)));
            explained.extend(tests.clone());
        }
        prop_assert_eq!(explained, world.failing_in(&world.all_at(NEWEST)));
    }
}
