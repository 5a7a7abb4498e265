//! The second, third and fourth laws: reports agree with commands, nothing vanishes, and the order
//! of a store's files is nothing.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::host::fake_storage::FakeStorage;
use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::status::Status;
use crate::model::evidence::finding::Range;
use crate::model::evidence::variation::Variation;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Operation;
use crate::ops::fake::FakeMachine;
use crate::simulator::commands::{Command, Invocation, Told};
use crate::simulator::snapshot::{Snapshot, counts_towards_ranges};
use crate::simulator::world::Script;

type Answer<'a> = (Status, Option<&'a Range>);

fn brief(conclusion: &Conclusion) -> Answer<'_> {
    (
        conclusion.status,
        conclusion.lifetime.as_ref().map(|lifetime| &lifetime.range),
    )
}

fn answer(snapshot: &Snapshot) -> Option<Answer<'_>> {
    snapshot.conclusion.as_ref().map(brief)
}

/// A trial of a commit is one more row.
pub fn check_answer_stands(
    invocation: &Invocation,
    before: &Snapshot,
    after: &Snapshot,
) -> Result<()> {
    if matches!(invocation.command, Command::RunCommit { .. })
        && !before.current_trials().is_empty()
    {
        let (old, new) = (answer(before), answer(after));
        // Its runs may tell more of how often a flaky bug shows.
        let runs_needed = |snapshot: &Snapshot| {
            snapshot
                .evidence()
                .map(|evidence| evidence.clean_runs_needed)
        };
        ensure!(
            old == new || runs_needed(before) != runs_needed(after),
            "vanished: the answer was {old:?}, and is {new:?}"
        );
        let mut rows = after
            .conclusion
            .iter()
            .flat_map(|conclusion| &conclusion.key_trials);
        ensure!(
            rows.any(|row| row.summary.unreleased.is_some()),
            "vanished: the commit"
        );
    }
    Ok(())
}

pub fn check_report_agrees(invocation: &Invocation, told: &Told, after: &Snapshot) -> Result<()> {
    if let Some(own) = &told.conclusion {
        let reported = answer(after);
        ensure!(
            Some(brief(own)) == reported,
            "inconsistent: the triage found {:?}, and the report {reported:?}",
            brief(own)
        );
    }
    if told.had_failures || !invocation.command.takes_a_script() {
        return Ok(());
    }
    let conclusion = after
        .conclusion
        .as_ref()
        .context("inconsistent: a command left no evidence")?;
    let evidence = &conclusion.evidence;
    let text = invocation.script.text();
    let title = evidence.prose.title.as_deref().unwrap_or_default();
    ensure!(
        text.contains(title),
        "inconsistent: the report has the title `{title}`"
    );
    for record in told.trials.iter().chain([&evidence.latest]) {
        let script = after.script_of(record);
        ensure!(
            script == Script::of_text(&text),
            "inconsistent: a record of {script:?} stands for it"
        );
    }
    let mut reported = Vec::from_iter(after.findings());
    if told.trials.iter().all(|trial| trial.had_no_environment()) {
        reported.extend(
            evidence
                .also_tested
                .iter()
                .flat_map(|other| &other.findings),
        );
    }
    for finding in &told.findings {
        ensure!(
            reported.contains(&finding),
            "inconsistent: the command found\n{finding:#?}\nand the report {:#?}",
            after.findings()
        );
    }
    for variation in told.variations.iter().filter(|variation| variation.flips()) {
        let is_same = |known: &Variation| {
            known.flips()
                && (known.factor, &known.version) == (variation.factor, &variation.version)
        };
        ensure!(
            conclusion.variations.iter().any(is_same),
            "inconsistent: the report lacks {variation:?}"
        );
    }
    if let Some(blame) = &told.blame {
        let reported = conclusion.blames.get(&told.trials[0].version);
        ensure!(
            reported == Some(blame),
            "inconsistent: the report lacks {blame:?}"
        );
    }
    Ok(())
}

/// Every verdict of the current experiment is in the report, and so are other experiments on it.
pub fn check_nothing_vanished(before: &Snapshot, after: &Snapshot) -> Result<()> {
    ensure!(
        after.records.len() >= before.records.len(),
        "vanished: a record"
    );
    let Some(evidence) = after.evidence() else {
        return Ok(());
    };
    let trials = after.current_trials();
    for trial in &trials {
        let cell = evidence
            .series
            .get(&trial.python)
            .and_then(|series| series.cells.get(&trial.version));
        let cell = cell.with_context(|| format!("vanished: the cell of {}", trial.version))?;
        let is_kept = match trial.outcome {
            Outcome::Blocked | Outcome::Observed => true,
            outcome => cell.outcome() == outcome || cell.outcome() == Outcome::Conditional,
        };
        ensure!(
            is_kept,
            "vanished: {} was {}, and shows as {}",
            trial.version,
            trial.outcome,
            cell.outcome()
        );
    }
    let script = after.script_of(&evidence.latest);
    for record in after
        .records
        .iter()
        .filter(|record| counts_towards_ranges(record))
    {
        let as_of = record.inputs.as_of;
        if after.script_of(record) == script && as_of != evidence.latest.inputs.as_of {
            let is_listed = evidence
                .also_tested
                .iter()
                .any(|other| other.inputs.as_of == as_of);
            ensure!(is_listed, "vanished: the experiment as of {as_of:?}");
        }
    }
    Ok(())
}

fn ranges(snapshot: &Snapshot) -> Vec<&Range> {
    snapshot
        .findings()
        .iter()
        .flat_map(|finding| &finding.affected)
        .collect()
}

/// A command that explains leaves the ranges alone, unless it shows that they were luck.
/// One that displaces another script's evidence says so.
pub fn check_command_keeps_ranges(
    invocation: &Invocation,
    before: &Snapshot,
    after: &Snapshot,
    warnings: &[String],
) -> Result<()> {
    let (Some(old), Some(new)) = (before.evidence(), after.evidence()) else {
        return Ok(());
    };
    let script = after.script_of(&new.latest);
    if before.script_of(&old.latest) != script {
        let is_announced = warnings.iter().any(|warning| warning.contains("--name"));
        let was_only_checks = !before
            .records
            .iter()
            .any(|record| record.side_trial.is_none() && record.made_by != Operation::Verify);
        ensure!(
            is_announced || was_only_checks,
            "vanished: another script's evidence, unannounced"
        );
    } else if invocation.command.only_explains() && !before.current_trials().is_empty() {
        let is_luck = after.has_seen_chance(script, |run| (run.stdout.clone(), run.exit_code));
        ensure!(
            is_luck || ranges(before) == ranges(after),
            "vanished: the ranges were {:#?}\nand are {:#?}",
            ranges(before),
            ranges(after)
        );
    }
    Ok(())
}

pub fn check_order_is_nothing(
    machine: &FakeMachine,
    snapshot: &Snapshot,
    random: &mut Rng,
) -> Result<()> {
    let copy = FakeStorage::clone(&machine.storage);
    {
        let mut records = copy.records.borrow_mut();
        let doubled = random.choice(records.iter()).cloned();
        records.extend(doubled);
        random.shuffle(&mut records);
        random.shuffle(&mut copy.notes.borrow_mut());
    }
    let mut elsewhere = machine.clone();
    elsewhere.storage = Rc::new(copy);
    let shuffled = Snapshot::of(&elsewhere.session(), snapshot.probe);
    ensure!(
        shuffled.findings() == snapshot.findings() && answer(&shuffled) == answer(snapshot),
        "order matters to the findings"
    );
    let (one_way, other_way) = (snapshot.text(), shuffled.text());
    ensure!(
        one_way == other_way,
        "order matters:\n{one_way}\n{other_way}"
    );
    Ok(())
}
