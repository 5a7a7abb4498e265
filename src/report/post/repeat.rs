//! All that a post's reader needs to repeat it, short enough for a comment.

use crate::model::package::base::{BaseKind, SCRIPT_PATH};
use crate::model::privacy::detection::is_placeholder;
use crate::model::probe::workload::{FIXTURE_FOLDER, Form, WORKING_FOLDER, Workload};
use crate::model::trial::experiment::Experiment;
use crate::model::trial::record::{Record, Unreleased};
use crate::python::fixture::runnable_text;
use crate::report::escape::{fenced, shell, shortened};
use crate::report::kit::docker_flags;
use crate::report::repeat::command::{command as probe_command, wrapped};
use crate::report::repeat::example::{attached_files, credentials, example};
use crate::sandbox::policy::ISOLATION;

const SHOWN_OUTPUT: usize = 1500;
const SHOWN_FILES: usize = 3000;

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
        Some(Unreleased::Folder { .. }) => {
            text += "# source/ is the project's folder\nCOPY source /source\n";
            wanted.push("/source".into());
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
        wanted.iter().map(|word| shell(word)),
    );
    let copy = match &record.experiment.inputs.workload {
        workload if workload.is_lone_script() => format!("COPY probe.py {SCRIPT_PATH}\n"),
        workload if has_working_files(workload) => format!("COPY work {FIXTURE_FOLDER}/work\n"),
        _ => String::new(),
    };
    format!("{text}{install}\n{copy}")
}

fn has_working_files(workload: &Workload) -> bool {
    !workload.files.is_empty() || workload.file_name().is_some()
}

/// What a person would type, with none of our own programs.
fn plain_start(experiment: &Experiment) -> String {
    let (workload, warnings) = (&experiment.workload, shell(&experiment.sandbox.warnings));
    if workload.is_lone_script() {
        return format!("python -B -W {warnings} {SCRIPT_PATH}");
    }
    let name = workload.file_name().unwrap_or_default();
    let start = match workload.form {
        Form::Script => format!("python -B -W {warnings} {name}"),
        Form::Tests => format!("python -B -W {warnings} -m pytest {name}"),
        Form::Transcript => format!("python -B -W {warnings}"),
        Form::Session => "sh".into(),
        Form::Suite => format!(
            "cp -r /source /tmp/source && cd /tmp/source && {}",
            workload.command.as_deref().unwrap_or("python -m pytest")
        ),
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
        // Given only a name, Docker takes the value from its own environment.
        let setting = if is_placeholder(&value) {
            name
        } else {
            format!("{name}={value}")
        };
        env += &format!(" --env {}", shell(&setting));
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
    let path = format!("`work/{}`", workload.file_name().unwrap_or_default());
    let (name, language) = match workload.form {
        Form::Script if workload.is_lone_script() => ("`probe.py`", "python"),
        Form::Script | Form::Tests => (&*path, "python"),
        Form::Shell => (&*path, "sh"),
        Form::Transcript => (
            "To type at the prompt that the command below opens",
            "pycon",
        ),
        Form::Session => (
            "To type at the prompt that the command below opens, but for any installs",
            "console",
        ),
        Form::Command | Form::Suite => return String::new(),
    };
    format!("\n{name}:\n\n{}", fenced(language, &text))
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
    format!(
        "\n{}\nIt needs system packages, services or stand-ins, which `probe` provides. \
         `probe export` makes a kit for plain Docker from the record.\n\n{}",
        example(record),
        fenced("sh", &probe_command(record))
    )
}

pub fn render(record: &Record) -> String {
    let mut text = "\n#### Repeat it\n".to_owned();
    if record.system.fingerprint().is_some() || record.experiment.inputs.workload.has_surroundings()
    {
        text += &with_probe(record);
    } else {
        let needs = [
            attached_files(record, "work/", SHOWN_FILES),
            credentials(record),
        ];
        text += &own_text(record);
        for part in needs.iter().filter(|part| !part.is_empty()) {
            text += &format!("\n{part}");
        }
        text += &with_docker(record);
    }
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
