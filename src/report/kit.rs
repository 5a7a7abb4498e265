//! The files that repeat a record's experiment with plain Docker.

use std::collections::BTreeMap;

use anyhow::Result;
use minijinja::{Environment, context};

use crate::model::failure::usage;
use crate::model::limits::BUILD_DEPTH;
use crate::model::package::base::{BaseKind, PREFIX, SCRIPT_PATH};
use crate::model::package::lock::Lock;
use crate::model::trial::record::{Record, Unreleased};
use crate::python::guest::WATCHDOG;
use crate::report::escape::shell;
use crate::report::recipe;

pub const BASE_FILE: &str = "base.tar.gz";
/// Sdists and unreleased code are put here, and the run script downloads the wheels beside them.
pub const FILES_FOLDER: &str = "files";
pub const RUN_SCRIPT: &str = "run.sh";
const PIP: [&str; 5] = [
    "python3",
    "-m",
    "pip",
    "--no-cache-dir",
    "--disable-pip-version-check",
];

/// Files by name, and the Dockerfile's install steps.
#[derive(Default)]
struct Kit {
    files: Vec<(String, String)>,
    steps: Vec<String>,
}

impl Kit {
    /// In exec form, which needs no shell and leaves nothing to quote.
    fn run(&mut self, command: &[&[&str]]) {
        self.steps
            .push(format!("RUN {}", serde_json::json!(command.concat())));
    }

    fn pip(&mut self, prefix: &str, arguments: &[&str]) {
        self.run(&[
            &PIP,
            &["--python", &format!("{prefix}/bin/python")],
            arguments,
        ]);
    }

    fn install(
        &mut self,
        lock: &Lock,
        prefix: &str,
        name: &str,
        tree: Option<&Unreleased>,
        depth: usize,
    ) {
        let (wheels, sources): (Vec<_>, Vec<_>) =
            lock.installed().partition(|entry| entry.is_wheel());
        let pinned = wheels.iter().map(|entry| {
            let hashes = [&entry.sha256]
                .into_iter()
                .chain(entry.alternates.iter().map(|it| &it.sha256));
            format!(
                "{}{}\n",
                entry.pin(),
                hashes
                    .map(|hash| format!(" \\\n    --hash=sha256:{hash}"))
                    .collect::<String>()
            )
        });
        self.files.push((format!("{name}.txt"), pinned.collect()));
        self.run(&[&["python3", "-m", "venv", "--without-pip", prefix]]);
        if !wheels.is_empty() {
            let list = format!("/kit/{name}.txt");
            self.pip(
                prefix,
                &[
                    "install",
                    "--no-deps",
                    "--require-hashes",
                    "--only-binary=:all:",
                    "--find-links=/kit/files",
                    "-r",
                    &list,
                ],
            );
        }
        for entry in sources.iter().filter(|_| depth < BUILD_DEPTH) {
            let (tools, built) = (
                format!("/build/{depth}-{}", entry.name),
                format!("/build/{depth}-{}/wheels", entry.name),
            );
            self.install(
                &lock.to_build(&entry.name),
                &tools,
                &format!("{name}-to-build-{}", entry.name),
                None,
                depth + 1,
            );
            let tree = tree.filter(|_| entry.file.ends_with(".tar"));
            self.steps.extend(
                tree.iter()
                    .flat_map(|it| it.build_env())
                    .map(|(name, value)| format!("ENV {name}={value}")),
            );
            let within = tree
                .and_then(Unreleased::subdirectory)
                .map(|it| format!("#subdirectory={it}"))
                .unwrap_or_default();
            let list = format!("source-{depth}-{}.txt", entry.name);
            self.files.push((
                list.clone(),
                format!(
                    "{} @ file:///kit/files/{}{within} --hash=sha256:{}\n",
                    entry.name, entry.file, entry.sha256
                ),
            ));
            self.pip(
                &tools,
                &[
                    "wheel",
                    "--no-deps",
                    "--no-index",
                    "--no-build-isolation",
                    "--require-hashes",
                    "-w",
                    &built,
                    "-r",
                    &format!("/kit/{list}"),
                ],
            );
            self.pip(
                prefix,
                &[
                    "install",
                    "--no-deps",
                    "--no-index",
                    "--pre",
                    "--find-links",
                    &built,
                    &entry.name,
                ],
            );
        }
    }
}

/// The kit's text files. With `brings_base`, it expects [`BASE_FILE`] beside them.
pub fn render(record: &Record, brings_base: bool) -> Result<Vec<(String, String)>> {
    let first = record
        .runs
        .first()
        .filter(|run| run.stopped.is_none())
        .ok_or_else(|| {
            usage(
                "the record has no finished run, so a kit would have nothing to match",
                "export a record whose script ran to its end",
            )
        })?;
    let experiment = &record.experiment.inputs;
    let mut kit = Kit::default();
    kit.install(
        &record.lock,
        PREFIX,
        "requirements",
        record.unreleased.as_ref(),
        0,
    );
    let path = match brings_base {
        true => "/usr/local/bin:/usr/bin:/bin",
        false => "/usr/local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    };
    let mut env = BTreeMap::from([
        ("PATH", format!("{PREFIX}/bin:{path}")),
        ("HOME", "/tmp".into()),
        ("LANG", "C.UTF-8".into()),
    ]);
    env.extend(
        experiment
            .env
            .iter()
            .map(|(name, value)| (name.as_str(), value.clone())),
    );
    let words = |words: Vec<String>| {
        words
            .iter()
            .map(|word| shell(word))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let values = context! {
        subject => format!("{} {}", record.package, record.version),
        id => &record.id,
        brings_base,
        is_substitute => !brings_base && record.base.kind == BaseKind::Local,
        is_private => record.base.kind == BaseKind::Image,
        platform => record.platform.to_string(),
        image => recipe::image(record),
        path,
        steps => kit.steps.join("\n"),
        script => SCRIPT_PATH,
        runs => record.runs.len(),
        exit_code => first.exit_code,
        was_identical => record.verdict.identical != Some(false),
        flags => recipe::sandbox_flags(&experiment.sandbox).replace('\n', "\n  "),
        timeout => experiment.sandbox.timeout,
        env => words(env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
        command => words(experiment.command()),
    };
    let filled = |template| {
        Environment::new()
            .render_str(template, values.clone())
            .map(|text| text + "\n")
    };
    kit.files.extend([
        (
            "Dockerfile".into(),
            filled(include_str!("kit/Dockerfile.jinja"))?,
        ),
        (RUN_SCRIPT.into(), filled(include_str!("kit/run.sh.jinja"))?),
        ("probe.py".into(), record.probe.script.clone()),
        ("watchdog.py".into(), WATCHDOG.into()),
        (
            "expected.sha256".into(),
            format!("{}\n", first.stdout_sha256),
        ),
    ]);
    Ok(kit.files)
}
