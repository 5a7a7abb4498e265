//! A post as Markdown: its fields, and then its sections.

use url::Url;

use crate::model::evidence::finding::Range;
use crate::model::evidence::ranges::ReleaseState;
use crate::model::package::base::Arch;
use crate::model::probe::file::{Provenance, Scope};
use crate::model::probe::symptom::ReadyMade;
use crate::model::trial::outcome::{Outcome, Reason, WorkaroundStatus};
use crate::model::trial::record::Record;
use crate::model::units::show_size;
use crate::report::escape::{markdown, visible};
use crate::report::formats::markdown::table;
use crate::report::post::repeat;
use crate::report::post::subject::Post;
use crate::report::wording::cause_words;
use crate::report::wording::commit_words;
use crate::report::wording::experiment_words;
use crate::report::wording::range_words;
use crate::report::wording::words;

/// Forums cut or refuse longer comments.
pub const AIM: usize = 10_000;

#[derive(Default)]
pub struct Options {
    /// Leaves out the script, Dockerfile, command and output.
    pub brief: bool,
    /// The author's own Markdown.
    pub notes: Option<String>,
}

impl Post<'_> {
    pub fn body(&self, options: &Options) -> String {
        let prose = &self.record.probe.prose;
        let label = self.label();
        let mut text = format!("Evidence: Independently tested; Outcome: {label}.\n");
        for (name, value) in self.fields() {
            text += &format!("{name}: {}", markdown(&value));
            if name == "Cause" {
                for url in self
                    .commits()
                    .iter()
                    .filter_map(|change| change.url.as_ref())
                {
                    text += &format!(" {}", link(url));
                }
            }
            text += "\n";
        }

        text += &format!("\n### {}\n\n", markdown(&self.title()));
        if let Some(summary) = &prose.summary {
            text += &format!("{}\n\n", markdown(summary));
        }
        if let Some(address) = &prose.source_url {
            text += &format!("Report: {}\n\n", link(address));
        }
        text += &table(&self.conclusion.evidence.cells());
        text += "\nOnly these cells were tested. \
                 Nothing is implied about releases between or beyond them.\n";

        text += &bullet_section("Confirmed", &self.confirmed());
        let other = self.other_results();
        if !other.is_empty() {
            text += &bullet_section("Cautions and other results", &other);
        }
        text += &bullet_section("Not yet confirmed", &self.not_yet_confirmed());
        text += &text_section("Next verification", &markdown(&self.next_verification()));
        text = commit_words::with_subjects_as_code(text, &self.conclusion.evidence);
        if let Some(notes) = &options.notes {
            text += &text_section("Notes from the author", &visible(notes.trim()));
        }

        let authorship = authorship(prose.provenance);
        let tool_version = markdown(&self.record.tool.probe);
        text += &format!("\n{authorship} Run with probe {tool_version}.\n");
        if !options.brief {
            text += &repeat::render(&self.record);
        }
        text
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

        let fixed_in = match self.range.and_then(Range::fixed_in) {
            Some(version) => version.to_string(),
            None => "not established".into(),
        };

        let checked = record.checked_at.strftime("%Y-%m-%d").to_string();
        let cpu = if record.platform == Arch::Amd64 {
            "x86_64"
        } else {
            "arm64"
        };
        let manager = match &record.tool.uv {
            Some(version) => format!("uv {version}"),
            None => "uv".into(),
        };
        [
            ("Status", self.status()),
            ("Cause", self.cause()),
            ("Fixed in", fixed_in),
            ("Workaround", self.workaround()),
            ("Checked", checked),
            ("Package", record.package.clone()),
            ("Version", version),
            ("Environment", experiment_words::environment(record)),
            ("OS", "linux".into()),
            ("CPU", cpu.into()),
            ("Runtime", format!("python {}", record.base.python_version)),
            ("Package manager", manager),
            ("Limits", self.limits().join("; ")),
        ]
    }

    /// What was measured comes before what the author thinks.
    fn cause(&self) -> String {
        let mut measured = Vec::from_iter(self.commits().into_iter().map(commit_words::change));
        if let Some(cause) = self.dependency_cause() {
            let (package, release) = (&self.record.package, &cause.release);
            let blame = &self.conclusion.blames[release];
            let culprits = cause_words::culprits(blame).join(" and ");
            let effect = if blame.after.outcome == Outcome::Reproduced {
                "brings"
            } else {
                "ends"
            };
            measured.insert(
                0,
                format!("a dependency: on {package} {release}, moving {culprits} {effect} the bug"),
            );
        }
        if !measured.is_empty() {
            return measured.join("; ");
        }
        match &self.record.probe.prose.cause {
            Some(cause) => format!(
                "{} (the probe author's statement)",
                cause.trim_end_matches('.')
            ),
            None => "not established".into(),
        }
    }

    fn workaround(&self) -> String {
        let mut ways = Vec::new();
        if let Some(cause) = self.dependency_cause() {
            ways.push(format!(
                "works on {}: install {}",
                cause.release,
                cause.avoided_by.join(" and ")
            ));
        }
        let is_needed =
            self.record.verdict.workaround_status() != Some(WorkaroundStatus::NotNeeded);
        if ways.is_empty() || is_needed {
            ways.extend(words::workaround(&self.record));
        }
        if ways.is_empty() {
            "none tested".into()
        } else {
            ways.join("; ")
        }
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
                "The trial of {package} {version} was blocked ({}), \
                 so it says nothing about the bug",
                blocked.reason
            ),
            (Outcome::Reproduced, _) => format!("Reproduced on {package} {version} in every run"),
            (Outcome::Conditional, _)
                if self.conclusion.headline.cell.state == ReleaseState::Disputed =>
            {
                format!("Reproduced on {package} {version} in one environment and not in another")
            }
            (Outcome::Conditional, _) => {
                format!("Reproduced on {package} {version} in some runs and not in others")
            }
            _ => format!(
                "Not seen on {package} {version} in {}",
                words::count(self.record.runs.len(), "run")
            ),
        };
        status.extend(limit_of_symptom(&self.record));
        if let Some(end) = self.range.and_then(|range| range.end.as_ref()) {
            let gap = if end.is_adjacent {
                ""
            } else {
                ", with no verdict on the releases in between"
            };
            status += &format!("; not reproduced on {}{gap}", end.unaffected);
            status += &range_words::unless_the_package(&end.cause);
            status.extend(
                end.shortfall
                    .map(|why| format!(", though {}", range_words::shortfall(why))),
            );
        }
        status += ".";
        if self.record.probe.prose.scope == Scope::Mechanism {
            status += " The probe shows the mechanism, not the reported symptom.";
        }
        if verdict.identical == Some(false) {
            status += " The runs were not identical.";
        }
        for caution in self.cautions() {
            status += &format!(" Caution: {caution}.");
        }
        if !self.was_run_here {
            status += " This rests on stored records that were not rerun for this post.";
        }
        status
    }

    /// Of the headline release, and of the one that ends its range.
    fn cautions(&self) -> Vec<String> {
        let mut cautions = words::cautions(&self.conclusion.headline.cell.summary);
        for fixed in self.fixed.iter() {
            for caution in &fixed.cautions {
                cautions.push(format!("on {}, {}", fixed.version, words::caution(caution)));
            }
        }
        cautions
    }

    /// The author's caveats, and the sandbox's own.
    pub fn limits(&self) -> Vec<String> {
        let mut limits = self.record.probe.prose.caveats.clone();
        limits.push(sandbox_limits(&self.record));
        limits
    }
}

/// A hang or a want of memory is only ever seen at some limit.
fn limit_of_symptom(record: &Record) -> Option<String> {
    let limits = &record.experiment.inputs.sandbox;
    let limit = match record
        .probe
        .claims
        .ready_made()
        .find_map(ReadyMade::limit)?
    {
        Reason::Timeout => format!("{} s", limits.timeout),
        _ => show_size(limits.memory),
    };
    Some(format!(", at a limit of {limit}"))
}

fn sandbox_limits(record: &Record) -> String {
    let Some(sandbox) = &record.sandbox else {
        return "nothing was run".into();
    };
    let mut limits = vec![format!("{} s", sandbox.timeout)];
    if let Some(memory) = sandbox.memory {
        limits.push(show_size(memory));
    }
    if let Some(cpus) = sandbox.cpus {
        limits.push(format!("{cpus} CPU"));
    }
    format!("each run had {}", words::list(limits))
}

/// Only a web address becomes a link; anything else stays text.
fn link(address: &str) -> String {
    match Url::parse(address) {
        Ok(url) if url.scheme().starts_with("http") => format!("<{url}>"),
        _ => markdown(address),
    }
}

fn text_section(heading: &str, text: &str) -> String {
    format!("\n#### {heading}\n\n{text}\n")
}

fn bullet_section(heading: &str, lines: &[String]) -> String {
    let mut text = format!("\n#### {heading}\n\n");
    for line in lines {
        text += &format!("- {line}\n");
    }
    text
}

fn authorship(provenance: Option<Provenance>) -> &'static str {
    match provenance {
        Some(Provenance::Own) => {
            "The probe was written independently by its author, not taken from the report."
        }
        Some(Provenance::Adapted) => "The probe was adapted from the reporter's script.",
        Some(Provenance::Reporter) => "The probe is the reporter's own script.",
        None => "The probe does not say who wrote it.",
    }
}
