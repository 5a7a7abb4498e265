//! Which commit to test next, to find the one at which an answer changes.
//!
//! Nothing is inferred from ancestry, which a revert or an old fork would make wrong. The search
//! halves one path between the ends, and enters a merged branch only from a tested fork.

use std::collections::BTreeMap;

use crate::model::search::bisection::{self, Seen};

/// The parents of each commit, by position. A commit comes after its parents.
pub struct Graph(pub Vec<Vec<usize>>);

/// `None` for a commit that was tried and gave no answer.
pub type Answers = BTreeMap<usize, Option<bool>>;

#[derive(Debug, PartialEq)]
pub enum Step {
    Test(usize),
    Found(Flip),
    /// The ends give the same answer, or one gives none.
    EndsAgree,
    Unrelated,
}

/// Two commits that were both tested, and differ.
#[derive(Clone, Debug, PartialEq)]
pub struct Flip {
    pub before: usize,
    pub commit: usize,
    /// The other commits that may be the one. Empty if `before` is a parent of `commit`, and
    /// nothing stood in the way of looking into a merge.
    pub untested: Vec<usize>,
    /// The merge that brought the commit's branch.
    pub merge: Option<usize>,
    /// Whether the commit is one that the old end has and the new end lacks.
    pub is_missing: bool,
}

impl Graph {
    /// For each commit, whether it is `tip` or an ancestor of it.
    fn ancestry(&self, tip: usize) -> Vec<bool> {
        let mut is_in = vec![false; self.0.len()];
        is_in[tip] = true;
        for commit in (0..=tip).rev() {
            if is_in[commit] {
                for &parent in &self.0[commit] {
                    is_in[parent] = true;
                }
            }
        }
        is_in
    }

    fn fork(&self, one: usize, other: usize) -> Option<usize> {
        let (ones, others) = (self.ancestry(one), self.ancestry(other));
        (0..self.0.len()).rfind(|&commit| ones[commit] && others[commit])
    }

    /// From an ancestor up to `tip`, along first parents wherever those lead to it.
    fn path(&self, ancestor: usize, tip: usize) -> Vec<usize> {
        let mut descends = vec![false; self.0.len()];
        descends[ancestor] = true;
        for commit in ancestor + 1..=tip {
            descends[commit] = self.0[commit].iter().any(|&parent| descends[parent]);
        }
        let (mut path, mut commit) = (vec![tip], tip);
        while let Some(&parent) = self.0[commit].iter().find(|&&parent| descends[parent]) {
            path.push(parent);
            commit = parent;
        }
        path.reverse();
        path
    }

    /// The ancestors of `commit` that `before` does not have.
    fn between(&self, before: usize, commit: usize) -> Vec<usize> {
        let (has, had) = (self.ancestry(commit), self.ancestry(before));
        (0..commit).filter(|&at| has[at] && !had[at]).collect()
    }
}

pub fn next(graph: &Graph, old: usize, new: usize, answers: &Answers) -> Step {
    let search = Search { graph, answers };
    match search.between_ends(old, new) {
        Ok(flip) => Step::Found(flip),
        Err(step) => step,
    }
}

/// Its methods stop with the step that has to be taken before they can go on.
struct Search<'a> {
    graph: &'a Graph,
    answers: &'a Answers,
}

impl Search<'_> {
    fn answer(&self, commit: usize) -> Result<Option<bool>, Step> {
        self.answers.get(&commit).copied().ok_or(Step::Test(commit))
    }

    fn between_ends(&self, old: usize, new: usize) -> Result<Flip, Step> {
        let (Some(at_old), Some(at_new)) = (self.answer(old)?, self.answer(new)?) else {
            return Err(Step::EndsAgree);
        };
        if at_old == at_new {
            return Err(Step::EndsAgree);
        }
        let fork = self.graph.fork(old, new).ok_or(Step::Unrelated)?;
        match self.answer(fork)? {
            Some(at_fork) if at_fork == at_old => self.along(&self.graph.path(fork, new)),
            Some(_) => Ok(Flip {
                is_missing: true,
                ..self.along(&self.graph.path(fork, old))?
            }),
            None => self.past_blocked_fork(old, fork, new),
        }
    }

    /// Searches down from the old end to the fork, and from there up to the new end.
    fn past_blocked_fork(&self, old: usize, fork: usize, new: usize) -> Result<Flip, Step> {
        let mut line = self.graph.path(fork, old);
        line.reverse();
        let fork_at = line.len() - 1;
        line.extend(&self.graph.path(fork, new)[1..]);
        let (low, high) = self.narrow(&line)?;
        if high < fork_at {
            return Ok(Flip {
                is_missing: true,
                ..self.explain(line[high], line[low])?
            });
        }
        let mut flip = self.explain(line[low], line[high])?;
        if low < fork_at {
            flip.untested
                .extend(self.graph.between(line[high], line[low]));
            flip.untested.push(line[low]);
        }
        Ok(flip)
    }

    /// `line` is a path whose ends differ.
    fn along(&self, line: &[usize]) -> Result<Flip, Step> {
        let (low, high) = self.narrow(line)?;
        self.explain(line[low], line[high])
    }

    /// The nearest two positions in `line` whose answers differ.
    fn narrow(&self, line: &[usize]) -> Result<(usize, usize), Step> {
        let seen = Vec::from_iter(line.iter().map(|commit| match self.answers.get(commit) {
            None => Seen::Untested,
            Some(None) => Seen::Blocked,
            Some(Some(answer)) => Seen::Answer(*answer),
        }));
        let (low, high) = bisection::boundaries(&seen).pop().ok_or(Step::EndsAgree)?;
        match bisection::between_ends(&seen[low..=high]) {
            Some(position) => Err(Step::Test(line[low + position])),
            None => Ok((low, high)),
        }
    }

    /// Looks into the branches that `commit` merged, if it did.
    fn explain(&self, before: usize, commit: usize) -> Result<Flip, Step> {
        let parents = &self.graph.0[commit];
        let mut is_certain = parents.contains(&before);
        let merged = if is_certain { &parents[..] } else { &[] };
        for &branch in merged.iter().filter(|&&parent| parent != before) {
            let at_branch = self.answer(branch)?;
            if at_branch == self.answer(before)? {
                continue;
            }
            let Some(fork) = self.graph.fork(before, branch) else {
                is_certain &= at_branch.is_some();
                continue;
            };
            let at_fork = self.answer(fork)?;
            if at_fork == self.answer(before)? {
                return self.inside_branch(fork, branch, before, commit);
            }
            // A branch that was like this when it forked did not bring the change.
            is_certain &= at_fork.is_some() && at_branch.is_some();
        }
        Ok(self.flip(before, commit, is_certain))
    }

    fn inside_branch(
        &self,
        fork: usize,
        branch: usize,
        before: usize,
        merge: usize,
    ) -> Result<Flip, Step> {
        let mut line = self.graph.path(fork, branch);
        line.push(merge);
        let (low, high) = self.narrow(&line)?;
        if line[high] == merge {
            let mut flip = self.flip(before, merge, false);
            // With only one branch, the part of it that was seen unchanged is cleared.
            if self.graph.0[merge].len() == 2 {
                let cleared = self.graph.ancestry(line[low]);
                flip.untested.retain(|&commit| !cleared[commit]);
            }
            return Ok(flip);
        }
        let mut flip = self.explain(line[low], line[high])?;
        flip.merge = flip.merge.or(Some(merge));
        Ok(flip)
    }

    fn flip(&self, before: usize, commit: usize, is_certain: bool) -> Flip {
        Flip {
            before,
            commit,
            untested: if is_certain {
                Vec::new()
            } else {
                self.graph.between(before, commit)
            },
            merge: None,
            is_missing: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// The search's last step, and how many commits it tested.
    fn run(graph: &Graph, old: usize, new: usize, truth: &[Option<bool>]) -> (Step, usize) {
        let mut answers = Answers::new();
        loop {
            match next(graph, old, new, &answers) {
                Step::Test(commit) => assert_eq!(answers.insert(commit, truth[commit]), None),
                last => return (last, answers.len()),
            }
        }
    }

    fn any_graph(rng: &mut Rng) -> Graph {
        let mut parents = vec![Vec::new()];
        for commit in 1..rng.usize(2..60) {
            let mut own = Vec::new();
            for _ in 0..[1, 1, 1, 2, 2, 3][rng.usize(..6)] {
                let parent = rng.usize(commit.saturating_sub(6)..commit);
                if !own.contains(&parent) {
                    own.push(parent);
                }
            }
            parents.push(own);
        }
        Graph(parents)
    }

    /// Each search that found a flip, in histories where one commit makes the change.
    fn with_one_culprit(blocked_in_ten: usize) -> Vec<(u64, usize, Flip)> {
        let mut found = Vec::new();
        for seed in 0..5000 {
            let mut rng = Rng::with_seed(seed);
            let graph = any_graph(&mut rng);
            let [culprit, old, new] = [(); 3].map(|()| rng.usize(..graph.0.len()));
            let truth = Vec::from_iter((0..graph.0.len()).map(|commit| {
                (rng.usize(..10) >= blocked_in_ten).then(|| graph.ancestry(commit)[culprit])
            }));
            let ends_differ = truth[old].zip(truth[new]).is_some_and(|(a, b)| a != b);
            match run(&graph, old, new, &truth).0 {
                Step::Found(flip) => found.push((seed, culprit, flip)),
                _ => assert!(!ends_differ, "seed {seed}"),
            }
        }
        assert!(found.len() > 500);
        found
    }

    #[test]
    fn the_one_culprit_is_found_in_any_history() {
        for (seed, culprit, flip) in with_one_culprit(0) {
            assert_eq!(
                (flip.commit, flip.untested),
                (culprit, vec![]),
                "seed {seed}"
            );
        }
    }

    #[test]
    fn with_blocked_commits_the_culprit_is_among_the_candidates() {
        for (seed, culprit, flip) in with_one_culprit(3) {
            assert!(
                flip.commit == culprit || flip.untested.contains(&culprit),
                "seed {seed}"
            );
        }
    }

    #[test]
    fn whatever_was_reverted_the_commit_differs_from_its_parent() {
        for seed in 0..5000 {
            let mut rng = Rng::with_seed(seed);
            let graph = any_graph(&mut rng);
            let truth = Vec::from_iter(graph.0.iter().map(|_| Some(rng.bool())));
            let [old, new] = [(); 2].map(|()| rng.usize(..truth.len()));
            let Step::Found(flip) = run(&graph, old, new, &truth).0 else {
                assert_eq!(truth[old], truth[new], "seed {seed}");
                continue;
            };
            let holder = if flip.is_missing { old } else { new };
            assert!(graph.0[flip.commit].contains(&flip.before), "seed {seed}");
            assert!(graph.ancestry(holder)[flip.commit], "seed {seed}");
            assert_eq!(truth[flip.commit], truth[holder], "seed {seed}");
            assert_ne!(truth[flip.before], truth[holder], "seed {seed}");
        }
    }

    #[test]
    fn a_branch_from_before_a_fix_is_not_blamed_for_its_revert() {
        // 1 fixes the bug, 4 merges the branch 2 and 3 that never had the fix, and 5 reverts it.
        let graph = Graph(vec![vec![], vec![0], vec![0], vec![2], vec![1, 3], vec![4]]);
        let truth = [true, false, true, true, false, true].map(Some);
        assert!(matches!(
            run(&graph, 1, 5, &truth).0,
            Step::Found(Flip { commit: 5, .. })
        ));
    }

    #[test]
    fn a_thousand_commits_take_twelve_trials() {
        let graph = Graph(
            (0..1000_usize)
                .map(|at| Vec::from_iter(at.checked_sub(1)))
                .collect(),
        );
        let truth = Vec::from_iter((0..1000).map(|at| Some(at >= 337)));
        assert!(run(&graph, 0, 999, &truth).1 <= 12);
    }
}
