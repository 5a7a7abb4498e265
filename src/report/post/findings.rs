//! What a post says was and was not confirmed. The lines are Markdown.

use crate::model::digest;
use crate::model::evidence::ranges::Range;
use crate::model::probe::claims;
use crate::model::probe::file::Scope;
use crate::model::trial::observation;
use crate::model::trial::outcome::{Outcome, WorkaroundStatus};
use crate::model::trial::record::Record;
use crate::report::escape::{code, markdown, shortened};
use crate::report::post::Post;
use crate::report::words;

const MOST_VALUES: usize = 8;

fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters
        .next()
        .map(|first| first.to_uppercase().chain(characters).collect())
        .unwrap_or_default()
}

/// The values in the observation that the symptoms read.
fn observed_values(record: &Record) -> Vec<String> {
    let claims: Vec<_> = record.probe.claims.bug.values().collect();
    let keys: Vec<_> = claims
        .iter()
        .flat_map(|claim| claims::keys_read(claim))
        .collect();
    let leaves = record
        .verdict
        .observation
        .as_ref()
        .map(observation::leaves)
        .unwrap_or_default();
    let read = leaves.iter().filter(|(path, _)| {
        path.split(['.', '['])
            .next()
            .is_some_and(|key| keys.iter().any(|it| it == key))
    });
    read.take(MOST_VALUES)
        .map(|(path, value)| code(&format!("{path} = {}", shortened(&value.to_string(), 160))))
        .collect()
}

impl Post<'_> {
    pub fn confirmed(&self) -> Vec<String> {
        let record = &self.record;
        let (verdict, claims, prose) = (&record.verdict, &record.probe.claims, &record.probe.prose);
        let mut lines = Vec::new();
        if let Some(first) = record.runs.first() {
            let codes = words::brief_list(record.runs.iter().map(|run| run.exit_code));
            lines.push(format!(
                "{} on {}, each in a fresh container; exit codes {codes}.",
                words::count(record.runs.len(), "run"),
                record.version
            ));
            lines.push(match verdict.identical {
                Some(true) if first.stdout_sha256 == digest::of_bytes([]) => {
                    format!("{}; stdout was empty.", words::identity(record))
                }
                Some(true) => {
                    format!(
                        "{}, byte for byte; SHA-256 of stdout `{}`.",
                        words::identity(record),
                        first.stdout_sha256
                    )
                }
                _ => format!("{}.", words::identity(record)),
            });
        }
        if let Some(blocked) = &verdict.blocked {
            lines.push(format!(
                "What blocked it: {}",
                code(&shortened(&blocked.detail, 600))
            ));
        } else {
            lines.extend(
                claims
                    .control
                    .iter()
                    .map(|claim| format!("The control held: {}.", code(claim))),
            );
            let symptom = |(name, claim): (&String, &String)| {
                format!(
                    "Symptom {}, {}: {}.",
                    markdown(name),
                    words::symptom(record, name),
                    code(claim)
                )
            };
            lines.extend(claims.bug.iter().map(symptom));
            lines.extend(
                prose
                    .expected
                    .iter()
                    .map(|it| format!("Expected: {}", markdown(it))),
            );
            // The author's description of the bug is an observation only where all of it showed.
            let all_seen = verdict.symptoms.values().all(|seen| *seen);
            lines.extend(
                prose
                    .actual
                    .iter()
                    .filter(|_| all_seen)
                    .map(|it| format!("Observed: {}", markdown(it))),
            );
            let values = observed_values(record);
            lines.extend(
                (!values.is_empty()).then(|| format!("Observed values: {}.", values.join(", "))),
            );
            let check = claims
                .workaround
                .iter()
                .filter(|_| verdict.workaround_status() == Some(WorkaroundStatus::Works));
            lines.extend(
                check.map(|claim| format!("The workaround's check held: {}.", code(claim))),
            );
        }
        if let Some(fixed) = &self.fixed {
            let changes = words::observation_changes(
                verdict.observation.as_ref(),
                fixed.verdict.observation.as_ref(),
            );
            let changes: Vec<_> = changes
                .iter()
                .take(MOST_VALUES)
                .map(|it| code(it))
                .collect();
            let changed = if changes.is_empty() {
                String::new()
            } else {
                format!("; {}", changes.join(", "))
            };
            lines.push(format!(
                "On {} no symptom showed in {}{changed}.",
                fixed.version,
                words::count(fixed.runs.len(), "run")
            ));
        }
        lines.extend(
            words::explanations(self.evidence)
                .iter()
                .map(|it| format!("{}.", markdown(&capitalised(it)))),
        );
        lines
    }

    pub fn not_yet_confirmed(&self) -> Vec<String> {
        let record = &self.record;
        let (prose, warnings) = (
            &record.probe.prose,
            &record.experiment.inputs.sandbox.warnings,
        );
        let (range, workaround) = (self.range.as_ref(), record.verdict.workaround_status());
        let not_applied = record
            .sandbox
            .iter()
            .flat_map(|it| &it.not_applied)
            .collect::<Vec<_>>();
        let gap = range.and_then(|it| it.fixed.as_ref().filter(|_| it.fixed_exactly().is_none()));
        let deps_moved = self.fixed.as_ref().filter(|fixed| {
            let pins = |it: &Record| {
                it.lock
                    .dependencies_of(&it.package)
                    .map(|entry| entry.pin())
                    .collect::<Vec<_>>()
            };
            pins(fixed) != pins(record)
                && !self
                    .evidence
                    .crossings()
                    .iter()
                    .any(|it| it.to == fixed.version)
        });
        let doubts = [
            (self.outcome == Outcome::Blocked).then(|| "Whether the bug is present on this release.".into()),
            (self.outcome == Outcome::NotReproduced)
                .then(|| "That the bug is absent under other conditions than these.".into()),
            (prose.scope == Scope::Mechanism)
                .then(|| "The reported symptom itself: only its mechanism was tested.".into()),
            prose.cause.as_ref().map(|_| "The cause, which is the probe author's reading and was not measured.".into()),
            range
                .filter(|it| it.introduced.is_none() || it.untested_before().next().is_some())
                .map(|_| "Which release introduced it.".into()),
            range.filter(|it| it.fixed.is_none()).map(|_| "Whether any later release fixes it.".into()),
            gap.map(|fixed| {
                format!("Which release fixed it: one after {}, and no later than {fixed}.", record.version)
            }),
            deps_moved.map(|fixed| {
                format!("That the package made the difference on {}: its dependencies differ too.", fixed.version)
            }),
            record
                .probe
                .claims
                .control
                .is_none()
                .then(|| "That the script is a valid experiment here: the probe has no control.".into()),
            matches!(workaround, Some(WorkaroundStatus::Fails | WorkaroundStatus::Error))
                .then(|| "A workaround that works.".into()),
            (record.runs_repeated_alone > 0)
                .then(|| "That it never hangs: a run timed out beside other work and was repeated alone.".into()),
            warnings.starts_with("ignore").then(|| {
                format!(
                    "Anything that a warning would have shown: warnings were silenced with {}.",
                    code(&format!("-W {warnings}"))
                )
            }),
            (!not_applied.is_empty()).then(|| {
                format!(
                    "Behavior within these limits, which the engine did not apply: {}.",
                    markdown(&words::list(not_applied))
                )
            }),
            Some("Other operating systems, CPUs and dependency versions, and anything that needs a network.".into()),
        ];
        doubts.into_iter().flatten().collect()
    }

    pub fn next_verification(&self) -> String {
        let Record {
            package, version, ..
        } = &self.record;
        let derived = match (self.outcome, &self.range) {
            (Outcome::Blocked, _) => {
                "Remove what blocked the trial, and run the probe again.".into()
            }
            (Outcome::NotReproduced, _) => {
                "Run the probe with the reporter's exact versions and settings.".into()
            }
            (_, Some(range)) if range.fixed_exactly().is_some() => {
                format!("Run the probe on later releases of {package}, to catch a regression.")
            }
            (
                _,
                Some(Range {
                    fixed: Some(fixed), ..
                }),
            ) => {
                format!(
                    "Bisect {package} between {version} and {fixed}, to find the release that fixed it."
                )
            }
            _ => format!("Run the probe on the first release of {package} after {version}."),
        };
        self.record
            .probe
            .prose
            .next_verification
            .clone()
            .unwrap_or(derived)
    }
}
