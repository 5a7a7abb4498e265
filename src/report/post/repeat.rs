//! All that a post's reader needs to repeat it, short enough for a comment.

use crate::model::package::base::{BaseKind, SCRIPT_PATH};
use crate::model::probe::workload::{FIXTURE_FOLDER, Form, WORKING_FOLDER, Workload};
use crate::model::trial::experiment::Experiment;
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::run::Output;
use crate::python::fixture::runnable_text;
use crate::report::escape::code;
use crate::report::escape::{fenced, shell, shortened};
use crate::report::kit::docker_flags;
use crate::report::wording::words::brief_list;
use crate::sandbox::policy::ISOLATION;

const SHOWN_OUTPUT: usize = 1500;
const SHOWN_FILES: usize = 3000;
const LINE: usize = 100;

fn dockerfile(record: &Record) -> String {
    let mut text = format!("FROM {}\n", docker_flags::image(record));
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
    let copy = match &record.experiment.inputs.workload {
        workload if workload.is_lone_script() => format!("COPY probe.py {SCRIPT_PATH}\n"),
        workload if has_working_files(workload) => format!("COPY work {FIXTURE_FOLDER}/work\n"),
        _ => String::new(),
    };
    format!("{text}{install}\n{copy}")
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

fn has_working_files(workload: &Workload) -> bool {
    !workload.files.is_empty() || workload.form.file_name().is_some()
}

/// What a person would type, with none of our own programs.
fn plain_start(experiment: &Experiment) -> String {
    let (workload, warnings) = (&experiment.workload, shell(&experiment.sandbox.warnings));
    if workload.is_lone_script() {
        return format!("python -B -W {warnings} {SCRIPT_PATH}");
    }
    let start = match workload.form {
        Form::Script => format!("python -B -W {warnings} probe.py"),
        Form::Tests => format!("python -B -W {warnings} -m pytest probe.py"),
        Form::Transcript => format!("python -B -W {warnings}"),
        Form::Session => "sh".into(),
        Form::Shell | Form::Command => workload.command.clone().unwrap_or_default(),
    };
    if !has_working_files(workload) {
        return format!("sh -c {}", shell(&start));
    }
    format!(
        "sh -c {}",
        shell(&format!(
            "cp -r {FIXTURE_FOLDER}/work {WORKING_FOLDER} && cd {WORKING_FOLDER} && {start}"
        ))
    )
}

fn command(record: &Record) -> String {
    let experiment = &record.experiment.inputs;
    let mut env = format!("--env HOME={}", ISOLATION.scratch);
    let own = experiment.workload.variables(&experiment.sandbox.warnings);
    for (name, value) in own.into_iter().chain(experiment.env.clone()) {
        env += &format!(" --env {}", shell(&format!("{name}={value}")));
    }
    let terminal = if experiment.workload.form.is_replayed() {
        " -it"
    } else {
        ""
    };
    format!(
        "docker build --tag repro . && docker run --rm{terminal} \\\n  {} \\\n  {env} repro {}",
        docker_flags::sandbox_flags(&experiment.sandbox),
        plain_start(experiment),
    )
}

fn own_text(record: &Record) -> String {
    let workload = &record.experiment.inputs.workload;
    let text = runnable_text(&record.probe, workload.form);
    let (name, language) = match workload.form {
        Form::Script if workload.is_lone_script() => ("`probe.py`", "python"),
        Form::Script | Form::Tests => ("`work/probe.py`", "python"),
        Form::Shell => ("`work/probe.sh`", "sh"),
        Form::Transcript => (
            "To type at the prompt that the command below opens",
            "pycon",
        ),
        Form::Session => (
            "To type at the prompt that the command below opens, but for any installs",
            "console",
        ),
        Form::Command => return String::new(),
    };
    format!("\n{name}:\n\n{}", fenced(language, &text))
}

/// Those that are short text in full, and the rest by name.
fn attached_files(record: &Record) -> String {
    let (mut text, mut left_out) = (String::new(), Vec::new());
    for (path, content) in &record.probe.files {
        let name = code(&format!("work/{path}"));
        match content {
            Output::Text(content)
                if !path.ends_with('/') && text.len() + content.len() <= SHOWN_FILES =>
            {
                text += &format!("\n{name}:\n\n{}", fenced("text", content));
            }
            _ => left_out.push(name),
        }
    }
    if !left_out.is_empty() {
        text += &format!(
            "\nAlso needed, and held by the record: {}.\n",
            brief_list(left_out)
        );
    }
    text
}

fn with_docker(record: &Record) -> String {
    let substitute = match record.base.kind {
        BaseKind::Local => {
            " (the official image stands in for the tested base, which was assembled from conda-forge)"
        }
        _ => "",
    };
    let (dockerfile, command) = (
        fenced("dockerfile", &dockerfile(record)),
        fenced("sh", &command(record)),
    );
    format!("\n`Dockerfile`{substitute}:\n\n{dockerfile}\nCommand:\n\n{command}")
}

/// For what a short Dockerfile cannot give.
fn with_probe(record: &Record) -> String {
    let experiment = &record.experiment.inputs;
    let (workload, mut words) = (
        &experiment.workload,
        vec![format!(
            "{}@{}",
            experiment.package_with_extras(),
            record.version
        )],
    );
    let mut flag = |name: &str, value: String| words.push(format!("--{name}={value}"));
    match (workload.form, &workload.command) {
        (Form::Command, Some(command)) => flag("command", command.clone()),
        _ if workload.is_lone_script() => flag("script", "probe.py".into()),
        (form, _) => flag(
            "script",
            format!("work/{}", form.file_name().unwrap_or("probe.txt")),
        ),
    }
    flag("python", record.python.to_string());
    flag(
        "as-of",
        record.as_of.unwrap_or(record.checked_at).to_string(),
    );
    if !workload.files.is_empty() {
        flag("file", "work=.".into());
    }
    experiment
        .requirements
        .iter()
        .for_each(|wanted| flag("with", wanted.to_string()));
    experiment
        .system
        .iter()
        .for_each(|spec| flag("system", spec.clone()));
    workload
        .services
        .iter()
        .for_each(|service| flag("service", service.flag_value()));
    experiment
        .env
        .iter()
        .for_each(|(name, value)| flag("env", format!("{name}={value}")));
    format!(
        "\nIt needs system packages, services or stand-ins, which `probe` provides. \
         `probe export` makes a kit for plain Docker from the record.\n\n{}",
        fenced("sh", &wrapped("probe run".into(), &words))
    )
}

pub fn render(record: &Record) -> String {
    let mut text = format!(
        "\n#### Repeat it\n{}{}",
        own_text(record),
        attached_files(record)
    );
    text += &if record.system.fingerprint().is_some()
        || record.experiment.inputs.workload.has_surroundings()
    {
        with_probe(record)
    } else {
        with_docker(record)
    };
    if let Some(run) = record.captured().next() {
        let (stdout, stderr) = (
            String::from_utf8_lossy(&run.stdout),
            crate::model::trial::run::last_lines(&run.stderr, 12).join("\n"),
        );
        if !stdout.is_empty() {
            let part = if run.form() == Form::Tests || run.form().is_replayed() {
                "As `probe` sums it up"
            } else if stdout.chars().count() > SHOWN_OUTPUT {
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
