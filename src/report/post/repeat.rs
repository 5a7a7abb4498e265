//! All that a post's reader needs to repeat it, short enough for a comment.

use crate::model::package::base::{BaseKind, SCRIPT_PATH};
use crate::model::trial::record::{Record, Unreleased};
use crate::report::escape::{fenced, shell, shortened};
use crate::report::recipe;
use crate::sandbox::policy::ISOLATION;

const SHOWN_OUTPUT: usize = 1500;
const LINE: usize = 100;

fn dockerfile(record: &Record) -> String {
    let mut text = format!("FROM {}\n", recipe::image(record));
    let mut wanted = Vec::new();
    for entry in record.lock.installed() {
        if record.unreleased.is_none() || entry.name != record.package {
            wanted.push(entry.pin().to_string());
        }
    }
    match &record.unreleased {
        Some(Unreleased::Wheel { file, .. }) => {
            text += &format!("COPY {file} /\n");
            wanted.push(format!("/{file}"));
        }
        Some(Unreleased::Git {
            commit,
            subdirectory,
            ..
        }) => {
            text += &format!("# source/ is a checkout of {commit}\nCOPY source /source\n");
            wanted.push(format!(
                "/source/{}",
                subdirectory.as_deref().unwrap_or_default()
            ));
        }
        None if record.lock.0.is_empty() => {
            let experiment = &record.experiment.inputs;
            wanted.push(format!(
                "{}=={}",
                experiment.package_with_extras(),
                record.version
            ));
            wanted.extend(experiment.requirements.iter().map(ToString::to_string));
        }
        None => {}
    }
    let no_deps = if record.lock.0.is_empty() {
        ""
    } else {
        " --no-deps"
    };
    // Bytecode made beforehand would hide the warnings that compiling gives.
    let hides_warnings = record.experiment.inputs.sandbox.warnings == "ignore";
    let no_compile = if hides_warnings { "" } else { " --no-compile" };
    let install = wrapped(
        format!("RUN pip install --no-cache-dir{no_deps}{no_compile}"),
        &wanted,
    );
    format!("{text}{install}\nCOPY probe.py {SCRIPT_PATH}\n")
}

/// A shell command, on as many lines as it needs.
fn wrapped(start: String, arguments: &[String]) -> String {
    let mut lines = vec![start];
    for argument in arguments {
        let word = shell(argument);
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < LINE => *line += &format!(" {word}"),
            _ => lines.push(format!("  {word}")),
        }
    }
    lines.join(" \\\n")
}

fn command(record: &Record) -> String {
    let experiment = &record.experiment.inputs;
    let mut env = format!("--env HOME={}", ISOLATION.scratch);
    for (name, value) in &experiment.env {
        env += &format!(" --env {}", shell(&format!("{name}={value}")));
    }
    let arguments = Vec::from_iter(experiment.command()[1..].iter().map(|word| shell(word)));
    format!(
        "docker build --tag repro . && docker run --rm \\\n  {} \\\n  {env} repro python {}",
        recipe::sandbox_flags(&experiment.sandbox),
        arguments.join(" "),
    )
}

pub fn render(record: &Record) -> String {
    let mut text = format!(
        "\n#### Repeat it\n\n`probe.py`:\n\n{}",
        fenced("python", &record.probe.script)
    );
    let substitute = match record.base.kind {
        BaseKind::Local => {
            " (the official image stands in for the tested base, which was assembled from conda-forge)"
        }
        _ => "",
    };
    text += &format!(
        "\n`Dockerfile`{substitute}:\n\n{}",
        fenced("dockerfile", &dockerfile(record))
    );
    text += &format!("\nCommand:\n\n{}", fenced("sh", &command(record)));
    if let Some(run) = record.captured().next() {
        let (stdout, stderr) = (
            String::from_utf8_lossy(&run.stdout),
            crate::model::trial::run::last_lines(&run.stderr, 12).join("\n"),
        );
        if !stdout.is_empty() {
            let part = if stdout.chars().count() > SHOWN_OUTPUT {
                "The start of stdout"
            } else {
                "stdout"
            };
            text += &format!(
                "\n{part}, run 1:\n\n{}",
                fenced("text", &shortened(&stdout, SHOWN_OUTPUT))
            );
        }
        if !stderr.is_empty() && (run.exit_code != 0 || stdout.is_empty()) {
            text += &format!("\nThe end of stderr, run 1:\n\n{}", fenced("text", &stderr));
        }
    }
    text
}
