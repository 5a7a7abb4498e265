//! The example in a comment, and the command that repeats its trial.

use crate::model::trial::experiment::AsOf;
use crate::model::trial::record::Record;
use crate::report::escape::{code, fenced, shell, shortened};

const LONGEST_SCRIPT: usize = 6000;
const LONGEST_FILE: usize = 1500;
const MOST_FILES: usize = 6;

pub fn example(record: &Record) -> String {
    let is_python = record.experiment.inputs.workload.form.extension() == "py";
    let script = shortened(&record.probe.script, LONGEST_SCRIPT);
    let mut text = fenced(if is_python { "python" } else { "text" }, &script);
    for (path, content) in record.probe.files.iter().take(MOST_FILES) {
        if let Some(Ok(content)) = content.bytes().map(String::from_utf8) {
            text += &format!(
                "\n{}:\n\n{}",
                code(path),
                fenced("text", &shortened(&content, LONGEST_FILE))
            );
        }
    }
    text
}

pub fn command(record: &Record) -> String {
    let experiment = &record.experiment.inputs;
    let file = format!(
        "{}.{}",
        record.probe.name,
        experiment.workload.form.extension()
    );
    let target = format!("{}@{}", experiment.package_with_extras(), record.version);
    let mut command = format!(
        "probe run {} --script {} --python {}",
        shell(&target),
        shell(&file),
        record.python
    );
    match experiment.as_of {
        Some(AsOf::Release) => command += " --as-of release",
        Some(AsOf::Moment(moment)) => {
            command += &format!(" --as-of {}", moment.strftime("%Y-%m-%dT%H:%M:%SZ"))
        }
        None => {}
    }
    // A claim that came from a flag is not in the script.
    for symptom in record.probe.claims.ready_made() {
        if let Some(text) = symptom.value().filter(|_| {
            !record
                .probe
                .script
                .contains(&format!("# {} =", symptom.key()))
        }) {
            command += &format!(" --{} {}", symptom.key(), shell(text));
        }
    }
    for wanted in experiment
        .requirements
        .iter()
        .chain(&experiment.constraints)
    {
        command += &format!(" --with {}", shell(&wanted.to_string()));
    }
    command
}
