//! All that a post's reader needs to repeat it, short enough for a comment.

use crate::model::package::base::{BaseKind, SCRIPT_PATH};
use crate::model::trial::record::{Record, Unreleased};
use crate::report::escape::{fenced, shell, shortened};
use crate::report::recipe;

const SHOWN_OUTPUT: usize = 1500;
const LINE: usize = 100;

fn dockerfile(record: &Record) -> String {
    let mut text = format!("FROM {}\n", recipe::image(record));
    let is_published = |name: &str| record.unreleased.is_none() || name != record.package;
    let mut wanted: Vec<_> = record
        .lock
        .installed()
        .filter(|it| is_published(&it.name))
        .map(|it| it.pin().to_string())
        .collect();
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
    let mut lines = vec![format!(
        "RUN pip install --no-cache-dir{}",
        if record.lock.0.is_empty() {
            ""
        } else {
            " --no-deps"
        }
    )];
    for word in wanted.iter().map(|it| shell(it)) {
        match lines
            .last_mut()
            .filter(|line| line.len() + word.len() < LINE)
        {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("  {word}")),
        }
    }
    format!(
        "{text}{}\nCOPY probe.py {SCRIPT_PATH}\n",
        lines.join(" \\\n")
    )
}

fn command(record: &Record) -> String {
    let experiment = &record.experiment.inputs;
    let env: String = experiment
        .env
        .iter()
        .map(|(name, value)| format!(" --env {}", shell(&format!("{name}={value}"))))
        .collect();
    format!(
        "docker build --tag repro . && docker run --rm \\\n  {} \\\n  --env HOME=/tmp{env} repro python -B -W {} {SCRIPT_PATH}",
        recipe::sandbox_flags(&experiment.sandbox),
        shell(&experiment.sandbox.warnings),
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
