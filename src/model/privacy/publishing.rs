//! Makes a record fit for publishing. Renderers are given the result, and check nothing themselves.
//!
//! The result keeps the record's id and verdict, but is no longer what that id is the hash of.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::digest;
use crate::model::evidence::summary::Summary;
use crate::model::privacy::credentials::{
    mask_claims_and_prose, mask_results, masker_of, variables_of_header,
};
use crate::model::privacy::detection::{is_credential, placeholder};
use crate::model::privacy::masking::Masker;
use crate::model::privacy::private_files::{Private, add_secrets_of_file, private_among};
use crate::model::probe::file::Provenance;
use crate::model::trial::record::{Operation, Record};
use crate::model::trial::run::Output;

const DETAIL_LEFT_OUT: &str =
    "One of the requirements that were added to it could not be met. Its name is left out.";

/// What a probe's records show to be public, beyond what one of them shows by itself.
#[derive(Default)]
pub struct Public {
    /// Those that a trial installed, or that a report asked for.
    packages: BTreeSet<String>,
    /// The paths and hashes of the files that came from a report.
    files: BTreeSet<(String, String)>,
}

impl Public {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Summary>) -> Self {
        let mut public = Self::default();
        for record in records {
            public.packages.extend(record.dependencies.keys().cloned());
            let is_authored = record.prose.provenance == Some(Provenance::Own);
            if record.made_by != Operation::Triage || is_authored {
                continue;
            }
            let inputs = &record.inputs;
            for wanted in inputs.requirements.iter().chain(&inputs.constraints) {
                public.packages.insert(wanted.name().into());
            }
            for (path, file) in &inputs.workload.files {
                public.files.insert((path.clone(), file.sha256.clone()));
            }
        }
        public
    }

    fn has_file(&self, record: &Record, path: &str) -> bool {
        let file = &record.experiment.inputs.workload.files[path];
        self.files.contains(&(path.to_owned(), file.sha256.clone()))
    }
}

/// Whether the summary could differ from that of the published record.
pub fn may_hold_private(summary: &Summary) -> bool {
    let inputs = &summary.inputs;
    let mut asked = inputs.requirements.iter().chain(&inputs.constraints);
    !inputs.workload.files.is_empty()
        || inputs
            .env
            .iter()
            .any(|(name, value)| is_credential(name, value))
        || asked.any(|wanted| !summary.dependencies.contains_key(wanted.name()))
}

/// Masks every secret that the record holds, and drops its private files. Those that a run may
/// need stay in the experiment's list. It gives what was dropped.
fn drop_secrets(record: &mut Record, public: &Public) -> BTreeMap<String, Private> {
    let of_header = variables_of_header(&record.probe.script);
    let mut masker = masker_of(record.experiment.inputs.env.iter().chain(&of_header));
    let mut private = private_among(&record.probe.files);
    for path in record
        .probe
        .ignored_files
        .iter()
        .filter(|path| record.probe.files.contains_key(*path))
    {
        private.entry(path.clone()).or_insert(Private::Ignored);
    }
    private.retain(|path, _| !public.has_file(record, path));
    let listed = &mut record.experiment.inputs.workload.files;
    for (path, kind) in &private {
        let content = record
            .probe
            .files
            .remove(path)
            .and_then(|file| file.bytes());
        if *kind == Private::Environment {
            listed.remove(path);
            continue;
        }
        add_secrets_of_file(&mut masker, path, &content.unwrap_or_default());
        // A password could be guessed from the hash of a short file.
        if let Some(file) = listed.get_mut(path) {
            file.sha256.clear();
        }
    }
    // All at once, since masking one secret could break up another that shares a piece with it.
    if !masker.is_empty() {
        mask_inputs(record, &masker);
        mask_results(record, &masker);
    }
    private
}

fn mask_inputs(record: &mut Record, masker: &Masker) {
    let (probe, experiment) = (&mut record.probe, &mut record.experiment.inputs);
    mask_claims_and_prose(probe, experiment, masker);
    probe.script = masker.text(&probe.script);
    probe.sha256 = digest::of_bytes(&probe.script);
    for content in probe.files.values_mut() {
        *content = Output::of(&masker.bytes(&content.bytes().unwrap_or_default()));
    }
    for (name, value) in &mut experiment.env {
        if masker.text(value) != *value {
            *value = placeholder(name);
        }
    }
    let workload = &mut experiment.workload;
    workload.command = workload.command.as_ref().map(|text| masker.text(text));
    workload.services = masker.data(&workload.services).unwrap_or_default();
    workload.model = masker.data(&workload.model).flatten();
    workload.http = masker.data(&workload.http).unwrap_or_default();
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter));
    words.map(|word| word.trim_matches(['-', '_', '.']))
}

fn drop_uninstalled_packages(record: &mut Record, public: &Public) {
    let (installed, experiment) = (record.lock.versions(), &mut record.experiment.inputs);
    let is_public = |name: &str| match installed.is_empty() {
        true => public.packages.contains(name),
        false => installed.contains_key(name),
    };
    // The script is published, with the dependencies in its header and its install lines.
    let in_script = BTreeSet::from_iter(words(&record.probe.script));
    let mut hidden = BTreeSet::new();
    let lists = [
        (&mut experiment.requirements, true),
        (&mut experiment.constraints, false),
    ];
    for (list, may_be_the_scripts) in lists {
        list.retain(|wanted| {
            let name = wanted.name();
            let is_kept = is_public(name) || may_be_the_scripts && in_script.contains(name);
            if !is_kept {
                hidden.insert(name.to_owned());
            }
            is_kept
        });
    }
    record.past.lacks_requirements = installed.is_empty() && !hidden.is_empty();
    // The resolver goes on to name what such a package depends on, so none of its words are kept.
    if let Some(blocked) = &mut record.verdict.blocked
        && record.runs.is_empty()
        && words(&blocked.detail).any(|word| hidden.contains(&word.replace(['_', '.'], "-")))
    {
        blocked.detail = DETAIL_LEFT_OUT.into();
    }
}

/// For a kit, which has to hold the files that it runs. It also gives the files that were dropped.
pub fn without_secrets(record: &Record) -> (Record, BTreeMap<String, Private>) {
    let public = Public::of([&Summary::of(record, Default::default())]);
    let mut record = record.clone();
    let dropped = drop_secrets(&mut record, &public);
    (record, dropped)
}

/// With no secret, and no package that was never installed. `probe.files` keeps only the files
/// that came from a report. The experiment lists the others, with no hash for a private one.
pub fn published(record: &Record, public: &Public) -> Record {
    let mut record = record.clone();
    drop_secrets(&mut record, public);
    drop_uninstalled_packages(&mut record, public);
    let mut files = std::mem::take(&mut record.probe.files);
    files.retain(|path, _| public.has_file(&record, path));
    record.probe.files = files;
    record
}

/// The summary of the published record. It stays in the experiment of `stored`, since what is left
/// out differs from release to release.
pub fn published_summary(stored: &Summary, record: &Record, public: &Public) -> Summary {
    Summary::of(&published(record, public), stored.path.clone()).with_identity_of(stored)
}
