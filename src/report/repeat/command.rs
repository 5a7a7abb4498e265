//! The command that repeats a record's trial, in a folder that holds the files of its example.

use std::collections::BTreeSet;

use crate::model::digest::short;
use crate::model::package::base::BaseKind;
use crate::model::privacy::credentials::withheld_names;
use crate::model::privacy::detection::is_placeholder;
use crate::model::probe::attachment::Attachment;
use crate::model::probe::claims::{Claims, SINGLE};
use crate::model::probe::file::ProbeFile;
use crate::model::probe::form;
use crate::model::probe::symptom::{ReadyMade, Symptom};
use crate::model::probe::workload::Form;
use crate::model::trial::experiment::{Adjustments, Experiment};
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::resources::Limits;
use crate::report::escape::{shell, visible};
use crate::report::repeat::saved_script::{SavedScript, free_name};
use crate::trial::planner::DEFAULT_RUNS;

/// In bytes. A longer command gives way to one that takes everything from the record.
const LONGEST_COMMAND: usize = 20_000;
/// Beyond this many, files are named by their folders.
const MOST_NAMED_FILES: usize = 12;
const LINE: usize = 100;

/// A shell command, on as many lines as it needs. Each of `words` is quoted already.
pub fn wrapped(start: String, words: impl IntoIterator<Item = String>) -> String {
    let mut lines = vec![start];
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < LINE => *line += &format!(" {word}"),
            _ => lines.push(format!("  {word}")),
        }
    }
    lines.join(" \\\n")
}

fn flag(name: &str, value: &str) -> String {
    let joint = if value.starts_with('-') { '=' } else { ' ' };
    format!("--{name}{joint}{}", shell(value))
}

/// The shell stops, and names the variable, if the reader has not set it.
fn credential_flag(name: &str) -> String {
    format!("--env \"{name}=${{{name}:?}}\"")
}

/// Where the reader puts a clone, since a record does not hold the repository's address.
pub fn clone_folder(record: &Record) -> String {
    free_name(record, &record.package, "git")
}

/// The name under which the reader saves the record, where the command needs that.
pub fn record_file(record: &Record) -> String {
    format!("{}.json", short(&record.id))
}

fn origin_flag(record: &Record) -> Option<String> {
    Some(match record.unreleased.as_ref()? {
        Unreleased::Wheel { file, .. } => flag("wheel", file),
        Unreleased::Folder { .. } => flag("folder", "."),
        Unreleased::Git {
            commit,
            subdirectory,
            ..
        } => {
            let mut location = format!("./{}@{commit}", clone_folder(record));
            location.extend(
                subdirectory
                    .iter()
                    .map(|path| format!("#subdirectory={path}")),
            );
            flag("git", &location)
        }
    })
}

/// Those that turn the header's claims into the record's. `None` if no flags can.
fn claim_flags(wanted: &Claims, of_header: &Claims) -> Option<Vec<String>> {
    let mut flags = Vec::new();
    if (&wanted.bug, &wanted.should_print) != (&of_header.bug, &of_header.should_print) {
        for (name, symptom) in &wanted.bug {
            match symptom {
                Symptom::Cel(claim) if name == SINGLE => flags.push(flag("bug", claim)),
                Symptom::Cel(_) => return None,
                // These come with the form.
                Symptom::ReadyMade(ReadyMade::TestFails | ReadyMade::Transcript { .. }) => {}
                Symptom::ReadyMade(symptom) => flags.push(match symptom.value() {
                    Some(value) => flag(symptom.key(), value),
                    None => format!("--{}", symptom.key()),
                }),
            }
        }
        flags.extend(
            wanted
                .should_print
                .iter()
                .map(|lines| flag("should-print", lines)),
        );
    }
    for (name, claim, of_header) in [
        ("control", &wanted.control, &of_header.control),
        ("workaround", &wanted.workaround, &of_header.workaround),
    ] {
        if claim != of_header {
            flags.push(flag(name, claim.as_ref()?));
        }
    }
    Some(flags)
}

fn file_flag(path: &str) -> Option<String> {
    if !path.contains('=') {
        return Some(flag("file", path));
    }
    let spelt = Attachment::spell(path, path);
    let is_read_back = spelt.parse::<Attachment>().ok()?.path.as_os_str() == path;
    is_read_back.then(|| flag("file", &spelt))
}

fn file_flags(experiment: &Experiment) -> Option<Vec<String>> {
    let files = &experiment.workload.files;
    let mut named = BTreeSet::new();
    for (path, file) in files {
        // A folder would not bring a private file, which has no hash in a published record.
        let is_named_alone = files.len() <= MOST_NAMED_FILES || file.sha256.is_empty();
        named.insert(match path.split_once('/') {
            Some((folder, _)) if !is_named_alone => folder,
            _ => path.trim_end_matches('/'),
        });
    }
    named.into_iter().map(file_flag).collect()
}

/// The versions that the command has to hold. With no date, that is all of them.
fn pins(record: &Record) -> Vec<String> {
    let experiment = &record.experiment.inputs;
    if experiment.as_of.is_some() || record.lock.0.is_empty() {
        return Vec::from_iter(experiment.constraints.iter().map(ToString::to_string));
    }
    let others = record.lock.dependencies_of(&record.package);
    let others = others.filter(|entry| !entry.sister);
    others.map(|entry| entry.pin().to_string()).collect()
}

/// What saving the files as text does not do: empty folders, and the right to execute.
fn preparations(experiment: &Experiment) -> Vec<String> {
    let (mut folders, mut programs) = (Vec::new(), Vec::new());
    for (path, file) in &experiment.workload.files {
        if path.ends_with('/') {
            folders.push(shell(&format!("./{path}")));
        } else if file.executable {
            programs.push(shell(&format!("./{path}")));
        }
    }
    let mut lines = Vec::new();
    for (start, paths) in [("mkdir -p", folders), ("chmod +x", programs)] {
        lines.extend((!paths.is_empty()).then(|| wrapped(start.into(), paths)));
    }
    lines
}

/// The flags that say how the probe starts. `file` is changed as they would change it.
fn start_flags(record: &Record, name: &str, file: &mut ProbeFile) -> Option<Vec<String>> {
    let workload = &record.experiment.inputs.workload;
    if workload.form == Form::Command && record.probe.script.is_empty() {
        file.workload.command.clone_from(&workload.command);
        return Some(vec![flag("command", workload.command.as_ref()?)]);
    }
    let mut flags = vec![flag("script", name)];
    if form::detect(file) != workload.form {
        file.named_form = Some(workload.form);
        flags.push(flag("form", &workload.form.to_string()));
    }
    Some(flags)
}

/// The flags for all that `wanted` has beyond `plain`, which is the script's with no flags.
fn experiment_flags(wanted: &Experiment, plain: &Experiment) -> Vec<String> {
    let mut flags = vec![flag("python", &wanted.python.to_string())];
    flags.extend(
        wanted
            .as_of
            .map(|moment| flag("as-of", &moment.to_string())),
    );
    for requirement in &wanted.requirements {
        if !plain.requirements.contains(requirement) {
            flags.push(flag("with", &requirement.to_string()));
        }
    }
    for spec in wanted.system.difference(&plain.system) {
        flags.push(flag("system", spec));
    }
    for service in &wanted.workload.services {
        if !plain.workload.services.contains(service) {
            flags.push(flag("service", &service.flag_value()));
        }
    }
    for download in &wanted.workload.downloads {
        if !plain.workload.downloads.contains(download) {
            flags.push(flag("download", &download.flag_value()));
        }
    }
    for (name, value) in &wanted.env {
        if is_placeholder(value) {
            flags.push(credential_flag(name));
        } else if plain.env.get(name) != Some(value) {
            flags.push(flag("env", &format!("{name}={value}")));
        }
    }
    flags.extend(wanted.sandbox.flags_against(&plain.sandbox));
    if wanted.sandbox.warnings != plain.sandbox.warnings {
        flags.push(flag("warnings", &wanted.sandbox.warnings));
    }
    flags
}

/// `None` if flags cannot say it, or a comment cannot show it exactly.
pub fn run_command(record: &Record) -> Option<String> {
    let experiment = &record.experiment.inputs;
    let SavedScript { name, file, .. } = SavedScript::of(record);
    let file =
        file.filter(|_| !record.past.lacks_requirements && experiment.workload.suite.is_none());
    let (mut file, claims) = (file?, record.probe.claims.clone());
    let of_header = std::mem::replace(&mut file.probe.claims, claims.clone());
    let mut words = start_flags(record, &name, &mut file)?;
    words.extend(file_flags(experiment)?);
    words.extend(claim_flags(&claims, &of_header)?);
    let installs = form::settle(&mut file).ok()?;
    file.dependencies.extend(installs.requirements);
    let no_flags = Adjustments::default();
    let plain = Experiment::new(
        &record.package,
        &file,
        &no_flags,
        record.python,
        String::new(),
    );
    words.extend(origin_flag(record));
    words.extend(experiment_flags(experiment, &plain));
    if record.runs_requested != DEFAULT_RUNS {
        words.push(flag("runs", &record.runs_requested.to_string()));
    }
    if let (BaseKind::Image, Some(image)) = (record.base.kind, &record.base.name) {
        words.push(flag("base", &format!("{image}@{}", record.base.digest)));
    }
    let (mut lines, pins) = (preparations(experiment), pins(record));
    if !pins.is_empty() {
        let list = free_name(record, "pinned-dependencies", "txt");
        let words_of_list = pins
            .iter()
            .map(|pin| shell(pin))
            .chain([format!("> {list}")]);
        lines.push(wrapped(r"printf '%s\n'".into(), words_of_list));
        words.push(flag("requirements", &list));
    }
    let target = match record.unreleased {
        Some(_) => experiment.package_with_extras(),
        None => format!("{}@{}", experiment.package_with_extras(), record.version),
    };
    lines.push(wrapped(format!("probe run {}", shell(&target)), words));
    let text = lines.join("\n");
    let fits = text.len() <= LONGEST_COMMAND && !text.contains(&"`".repeat(LINE));
    (fits && visible(&text) == text).then_some(text)
}

fn verify_command(record: &Record) -> String {
    let experiment = &record.experiment.inputs;
    let mut words = experiment
        .sandbox
        .flags_against(&experiment.sandbox.capped_at(&Limits::default()));
    words.extend(origin_flag(record));
    words.extend(withheld_names(experiment).into_iter().map(credential_flag));
    words.extend(
        experiment
            .workload
            .downloads
            .iter()
            .map(|download| flag("download", &download.url)),
    );
    // `verify` asks for whatever there is no room for.
    let mut length = 0;
    words.retain(|word| {
        length += word.len() + " \\\n  ".len();
        length < LONGEST_COMMAND
    });
    wrapped(format!("probe verify {}", record_file(record)), words)
}

/// For `sh`, in about 20,000 characters at most.
pub fn command(record: &Record) -> String {
    run_command(record).unwrap_or_else(|| verify_command(record))
}
