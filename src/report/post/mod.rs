//! The finished comment for an issue or an evidence forum.

mod findings;
mod repeat;

use anyhow::Result;

use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::Range;
use crate::model::evidence::series::Cell;
use crate::model::failure::usage;
use crate::model::package::base::Arch;
use crate::model::probe::file::{Provenance, Scope};
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Record;
use crate::model::units::show_size;
use crate::report::escape::markdown;
use crate::report::{Load, words};

/// Forums cut or refuse longer comments.
pub const AIM: usize = 10_000;

#[derive(Default)]
pub struct Options {
    /// Leaves out the script, Dockerfile, command and output.
    pub brief: bool,
    /// The author's own Markdown.
    pub notes: Option<String>,
}

pub struct Post<'a> {
    evidence: &'a Evidence,
    /// Of the newest affected release, else of the newest tested.
    pub record: Record,
    pub outcome: Outcome,
    /// The affected range that the headline release is in.
    pub range: Option<Range>,
    /// Of the first release seen clean after that range.
    fixed: Option<Record>,
}

impl<'a> Post<'a> {
    pub fn of(evidence: &'a Evidence, load: Load) -> Result<Self> {
        let flipping: Vec<_> = evidence
            .variations()
            .into_iter()
            .filter(|it| it.flips())
            .collect();
        let is_conditional = |cell: &Cell| {
            cell.summary.blocked.is_none()
                && flipping.iter().any(|it| it.version == cell.summary.version)
        };
        let cells = evidence.cells();
        let headline = cells.iter().max_by_key(|cell| {
            let it = &cell.summary;
            (
                !it.unreleased,
                cell.state.is_affected() || is_conditional(cell),
                &it.version,
                it.blocked.is_none(),
                it.checked_at,
            )
        });
        let headline = headline.expect("evidence has a record");
        let record = load(&headline.summary)?;
        if record.probe.claims.bug.is_empty() {
            return Err(usage(
                format!(
                    "{} claims no bug, so its records only observe and there is nothing to post",
                    record.probe.name
                ),
                "add a claim with --bug or --fails-with, or in the header, and run it again",
            ));
        }
        let series = evidence
            .series
            .get(&record.python)
            .filter(|_| record.unreleased.is_none());
        let range = series.and_then(|it| {
            it.timeline()
                .ranges()
                .into_iter()
                .find(|range| range.last_affected == record.version)
        });
        let fixed = series
            .zip(range.as_ref())
            .and_then(|(series, range)| series.cells.get(range.fixed.as_ref()?));
        // Prose is no part of an experiment, so the latest wording stands for all of its records.
        let mut record = record;
        record.probe.prose = load(&evidence.latest)?.probe.prose;
        Ok(Self {
            evidence,
            outcome: if is_conditional(headline) {
                Outcome::Conditional
            } else {
                headline.outcome()
            },
            fixed: fixed.map(|cell| load(&cell.summary)).transpose()?,
            range,
            record,
        })
    }

    pub fn label(&self) -> &'static str {
        match self.outcome {
            Outcome::Reproduced => "reproduced",
            Outcome::Conditional => "conditionally reproduced",
            Outcome::NotReproduced => "not reproduced under the tested conditions",
            Outcome::Blocked | Outcome::Observed => "blocked before the behavior could be tested",
        }
    }

    pub fn title(&self) -> String {
        let Record {
            package,
            version,
            probe,
            ..
        } = &self.record;
        format!(
            "{package} {version}: {}",
            crate::report::escape::one_line(probe.prose.title.as_ref().unwrap_or(&probe.name))
        )
    }

    fn status(&self) -> String {
        let Record {
            package,
            version,
            verdict,
            ..
        } = &self.record;
        let mut status = match (self.outcome, &verdict.blocked) {
            (_, Some(blocked)) => format!(
                "The trial of {package} {version} was blocked ({}), so it says nothing about the bug",
                blocked.reason
            ),
            (Outcome::Reproduced, _) => format!("Reproduced on {package} {version} in every run"),
            (Outcome::Conditional, _) => {
                format!("Reproduced on {package} {version} in some runs and not in others")
            }
            _ => format!(
                "Not seen on {package} {version} in {}",
                words::count(self.record.runs.len(), "run")
            ),
        };
        if let Some((fixed, range)) = self.fixed.as_ref().zip(self.range.as_ref()) {
            let gap = if range.fixed_exactly().is_some() {
                ""
            } else {
                ", with no verdict on the releases in between"
            };
            status += &format!("; not reproduced on {}{gap}", fixed.version);
        }
        status += ".";
        if self.record.probe.prose.scope == Scope::Mechanism {
            status += " The probe shows the mechanism, not the reported symptom.";
        }
        if verdict.identical == Some(false) {
            status += " The runs were not identical.";
        }
        status
    }

    pub fn environment(&self) -> String {
        let record = &self.record;
        let experiment = &record.experiment.inputs;
        let engine = format!(
            "{} container on the {}, no network, non-root, read-only root",
            record.tool.engine, record.base
        );
        let date = words::dependencies_date(record)
            .unwrap_or_else(|| "dependencies as resolved on the day checked".into());
        let extras = (!experiment.extras.is_empty())
            .then(|| format!("installed as {}", experiment.package_with_extras()));
        let asked: Vec<_> = experiment
            .requirements
            .iter()
            .chain(&experiment.constraints)
            .collect();
        let with = (!asked.is_empty()).then(|| format!("with {}", words::brief_list(asked)));
        let env = experiment
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        [engine, date]
            .into_iter()
            .chain(extras)
            .chain(with)
            .chain(env)
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// The author's caveats, and the sandbox's own.
    pub fn limits(&self) -> Vec<String> {
        let mut limits = self.record.probe.prose.caveats.clone();
        limits.push(match &self.record.sandbox {
            None => "nothing was run".into(),
            Some(sandbox) => {
                let (memory, cpus) = (
                    sandbox.memory.map(show_size),
                    sandbox.cpus.map(|it| format!("{it} CPU")),
                );
                format!(
                    "each run had {}",
                    words::list(
                        [Some(format!("{} s", sandbox.timeout)), memory, cpus]
                            .into_iter()
                            .flatten()
                    )
                )
            }
        });
        limits
    }

    fn fields(&self) -> [(&'static str, String); 13] {
        let record = &self.record;
        let version = match &record.unreleased {
            Some(unreleased) => format!(
                "{} (unreleased: {})",
                record.version,
                words::unreleased(unreleased)
            ),
            None => record.version.to_string(),
        };
        let cause = record.probe.prose.cause.as_ref().map(|it| {
            format!(
                "{} (the probe author's statement)",
                it.trim_end_matches('.')
            )
        });
        let fixed = self.range.as_ref().and_then(Range::fixed_exactly);
        let manager = record
            .tool
            .uv
            .as_ref()
            .map_or("uv".into(), |version| format!("uv {version}"));
        [
            ("Status", self.status()),
            ("Cause", cause.unwrap_or_else(|| "not established".into())),
            (
                "Fixed in",
                fixed.map_or("not established".into(), ToString::to_string),
            ),
            (
                "Workaround",
                words::workaround(record).unwrap_or_else(|| "none tested".into()),
            ),
            (
                "Checked",
                record.checked_at.strftime("%Y-%m-%d").to_string(),
            ),
            ("Package", record.package.clone()),
            ("Version", version),
            ("Environment", self.environment()),
            ("OS", "linux".into()),
            (
                "CPU",
                if record.platform == Arch::Amd64 {
                    "x86_64"
                } else {
                    "arm64"
                }
                .into(),
            ),
            ("Runtime", format!("python {}", record.base.python_version)),
            ("Package manager", manager),
            ("Limits", self.limits().join("; ")),
        ]
    }

    pub fn body(&self, options: &Options) -> String {
        let prose = &self.record.probe.prose;
        let bullets = |lines: Vec<String>| {
            lines
                .iter()
                .map(|line| format!("- {line}\n"))
                .collect::<String>()
        };
        let mut text = format!(
            "Evidence: Independently tested; Outcome: {}.\n",
            self.label()
        );
        text.extend(
            self.fields()
                .map(|(name, value)| format!("{name}: {}\n", markdown(&value))),
        );
        text += &format!("\n### {}\n\n", markdown(&self.title()));
        text.extend(
            prose
                .summary
                .iter()
                .map(|it| format!("{}\n\n", markdown(it))),
        );
        let link = prose.source_url.as_ref().map(|it| {
            url::Url::parse(it)
                .ok()
                .filter(|url| url.scheme().starts_with("http"))
                .ok_or(it)
        });
        text.extend(link.map(|it| {
            format!(
                "Report: {}\n\n",
                it.map_or_else(|text| markdown(text), |url| format!("<{url}>"))
            )
        }));
        text += &crate::report::markdown::table(&self.evidence.cells());
        text += "\nOnly these cells were tested. Nothing is implied about releases between or beyond them.\n";
        text += &format!("\n#### Confirmed\n\n{}", bullets(self.confirmed()));
        text += &format!(
            "\n#### Not yet confirmed\n\n{}",
            bullets(self.not_yet_confirmed())
        );
        text += &format!(
            "\n#### Next verification\n\n{}\n",
            markdown(&self.next_verification())
        );
        text.extend(options.notes.iter().map(|notes| {
            format!(
                "\n#### Notes from the author\n\n{}\n",
                crate::report::escape::visible(notes.trim())
            )
        }));
        let author = match prose.provenance {
            Some(Provenance::Own) => {
                "The probe was written independently by its author, not taken from the report."
            }
            Some(Provenance::Adapted) => "The probe was adapted from the reporter's script.",
            Some(Provenance::Reporter) => "The probe is the reporter's own script.",
            None => "The probe does not say who wrote it.",
        };
        text += &format!(
            "\n{author} Run with probe {}.\n",
            markdown(&self.record.tool.probe)
        );
        if !options.brief {
            text += &repeat::render(&self.record);
        }
        text
    }
}
