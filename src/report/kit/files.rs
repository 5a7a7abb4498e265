//! The files that repeat a record's experiment with plain Docker.

use std::collections::BTreeMap;

use anyhow::Result;
use minijinja::context;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::host::new_folder::Content;
use crate::model::limits::BUILD_DEPTH;
use crate::model::package::base::{BaseKind, PREFIX};
use crate::model::package::lock::TREE_ENDING;
use crate::model::package::lock::{Lock, Locked};
use crate::model::package::system::SYSTEM_PREFIX;
use crate::model::privacy::credentials::withheld_names;
use crate::model::privacy::detection::placeholder;
use crate::model::probe::file::Probe;
use crate::model::probe::workload::AUTHORITY_FILE;
use crate::model::probe::workload::Workload;
use crate::model::trial::record::Record;
use crate::model::trial::record::Unreleased;
use crate::ops::records::export::ExportResult;
use crate::python::conda::layer::SystemLayer;
use crate::python::fixture::fixture_files;
use crate::python::fixture::list_to_replace;
use crate::python::guest::WATCHDOG;
use crate::python::local_base;
use crate::report::escape;
use crate::report::kit::docker_flags;
use crate::report::wording::words::brief_list;
use crate::sandbox::job::Job;
use crate::sandbox::{policy, watchdog};

pub const RUN_SCRIPT: &str = "run.sh";
const BASE_FILE: &str = "base.tar.gz";
const SYSTEM_FILE: &str = "system.tar.gz";
const COMPILER_FILE: &str = "compiler.tar.gz";
/// Sdists and unreleased code are put here, and the run script downloads the wheels beside them.
const FILES_FOLDER: &str = "files";
const PIP: [&str; 5] = [
    "python3",
    "-m",
    "pip",
    "--no-cache-dir",
    "--disable-pip-version-check",
];
const OFFICIAL_PATH: &str =
    "/usr/local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Files by name, and the Dockerfile's install steps.
#[derive(Default)]
struct Kit {
    files: Vec<(String, Content)>,
    steps: Vec<String>,
    /// Bytecode made beforehand would hide the warnings of compiling.
    without_bytecode: bool,
    /// What a build from source is started with: `env`, and its variables.
    building: Vec<String>,
}

/// A virtual environment that the Dockerfile makes.
struct Venv<'a> {
    lock: &'a Lock,
    prefix: &'a str,
    /// Of its list of requirements.
    name: &'a str,
    tree: Option<&'a Unreleased>,
    depth: usize,
}

fn hashed_pin(entry: &Locked) -> String {
    let mut text = format!("{} \\\n    --hash=sha256:{}", entry.pin(), entry.sha256);
    for alternate in &entry.alternates {
        text += &format!(" \\\n    --hash=sha256:{}", alternate.sha256);
    }
    text + "\n"
}

/// For the run script, which has each credential in a variable of its own.
fn watchdog_arguments(job: &Job, withheld: &[&str]) -> String {
    let mut words = Vec::new();
    for word in watchdog::arguments(job, "") {
        let is_its_setting = |name: &&str| word == format!("{name}={}", placeholder(name));
        words.push(match withheld.iter().copied().find(is_its_setting) {
            Some(name) => format!("\"{name}=$credential_{name}\""),
            None => escape::shell(&word),
        });
    }
    words.join(" ")
}

impl Kit {
    fn add_text(&mut self, name: impl Into<String>, text: impl Into<String>) {
        self.files.push((name.into(), Content::Text(text.into())));
    }

    fn add_workload(&mut self, probe: &Probe, workload: &Workload) {
        if workload.is_lone_script() {
            return self.add_text("probe.py", &probe.script);
        }
        if workload.form.is_replayed() {
            self.add_text("transcript.txt", &probe.script);
        }
        for file in fixture_files(probe, workload) {
            self.files.push((
                format!("fixture/{}", file.path),
                Content::Bytes(file.content, file.executable),
            ));
        }
    }

    fn add_layer(&mut self, name: &str, tar: Option<&NamedTempFile>) {
        if let Some(tar) = tar {
            self.files
                .push((name.into(), Content::CopyOf(tar.path().into())));
            self.steps.push(format!("ADD {name} /"));
        }
    }

    /// The lock, built beside a compiler if it needs one, and then only the system packages.
    fn install_all(&mut self, export: &ExportResult, path: &str) {
        let Record {
            system,
            base,
            lock,
            unreleased,
            ..
        } = &export.record;
        let (name, tar, layer) = match &export.compiler {
            Some(_) => (
                COMPILER_FILE,
                &export.compiler,
                SystemLayer::for_compiling(&system.to_compile, base),
            ),
            None => (
                SYSTEM_FILE,
                &export.system,
                SystemLayer::of(&system.installed),
            ),
        };
        self.add_layer(name, tar.as_ref());
        if !layer.is_empty() {
            let variables = layer.variables(BTreeMap::from([("PATH".into(), path.into())]));
            self.building = vec!["env".into()];
            self.building.extend(
                variables
                    .iter()
                    .map(|(name, value)| format!("{name}={value}")),
            );
        }
        self.install(&Venv {
            lock,
            prefix: PREFIX,
            name: "requirements",
            tree: unreleased.as_ref(),
            depth: 0,
        });
        if export.compiler.is_some() {
            self.run(&["rm", "-r", SYSTEM_PREFIX]);
            self.add_layer(SYSTEM_FILE, export.system.as_ref());
        }
    }

    fn add_account(&mut self) {
        for (path, line) in policy::ACCOUNT_FILES
            .iter()
            .zip(policy::with_our_account(Default::default()))
        {
            self.run(&[
                "python3",
                "-c",
                &format!("open('{path}', 'a').write({})", json!(line)),
            ]);
        }
    }

    /// In exec form, which needs no shell and leaves nothing to quote.
    fn run(&mut self, command: &[&str]) {
        self.steps.push(format!("RUN {}", json!(command)));
    }

    /// `arguments` are parted by spaces, which no name in a checked record holds.
    fn pip(&mut self, prefix: &str, arguments: &str) {
        let mut arguments = format!("--python {prefix}/bin/python {arguments}");
        if self.without_bytecode {
            arguments = arguments.replacen(" install ", " install --no-compile ", 1);
        }
        let start = if arguments.contains(" wheel --no-deps") {
            self.building.clone()
        } else {
            Vec::new()
        };
        self.run(&Vec::from_iter(
            start
                .iter()
                .map(String::as_str)
                .chain(PIP)
                .chain(arguments.split(' ')),
        ));
    }

    fn install(&mut self, venv: &Venv) {
        let (wheels, sources): (Vec<_>, Vec<_>) =
            venv.lock.installed().partition(|entry| entry.is_wheel());
        let list = format!("{}.txt", venv.name);
        self.add_text(
            &list,
            String::from_iter(wheels.iter().copied().map(hashed_pin)),
        );
        self.run(&["python3", "-m", "venv", "--without-pip", venv.prefix]);
        if !wheels.is_empty() {
            self.pip(
                venv.prefix,
                &format!(
                    "install --no-deps --require-hashes --only-binary=:all: \
                     --find-links=/kit/files -r /kit/{list}"
                ),
            );
        }
        if venv.depth < BUILD_DEPTH {
            for entry in sources {
                self.build_and_install(venv, entry);
            }
        }
    }

    fn build_and_install(&mut self, venv: &Venv, entry: &Locked) {
        let Locked {
            name, file, sha256, ..
        } = entry;
        let tools = format!("/build/{}-{name}", venv.depth);
        self.install(&Venv {
            lock: &venv.lock.to_build(name),
            prefix: &tools,
            name: &format!("{}-to-build-{name}", venv.name),
            tree: None,
            depth: venv.depth + 1,
        });
        let mut source = format!("file:///kit/files/{file}");
        if let Some(tree) = venv.tree.and_then(|code| code.tree_of(name))
            && file.ends_with(TREE_ENDING)
        {
            for (variable, value) in tree.build_env() {
                self.steps.push(format!("ENV {variable}={value}"));
            }
            if let Some(subdirectory) = &tree.subdirectory {
                source += &format!("#subdirectory={subdirectory}");
            }
        }
        let list = format!("source-{}-{name}.txt", venv.depth);
        self.add_text(&list, format!("{name} @ {source} --hash=sha256:{sha256}\n"));
        self.pip(
            &tools,
            &format!(
                "wheel --no-deps --no-index --no-build-isolation --require-hashes \
                 -w {tools}/wheels -r /kit/{list}"
            ),
        );
        self.pip(
            venv.prefix,
            &format!("install --no-deps --no-index --pre --find-links {tools}/wheels {name}"),
        );
    }
}

/// Every file of the kit, by its path.
pub fn files(export: &ExportResult) -> Result<Vec<(String, Content)>> {
    let (record, brings_base) = (&export.record, export.base.is_some());
    let (experiment, first) = (&record.experiment.inputs, &record.runs[0]);
    let mut kit = Kit {
        without_bytecode: !record.past.hid_compile_warnings
            && experiment.sandbox.warnings != "ignore",
        ..Kit::default()
    };
    kit.add_account();

    let path = if brings_base {
        local_base::PATH
    } else {
        OFFICIAL_PATH
    };
    kit.install_all(export, path);
    if let Some(list) = list_to_replace(&experiment.workload, &record.lock, record.python) {
        kit.steps.push(format!(
            "COPY --chown=65532 fixture/{AUTHORITY_FILE} {list}"
        ));
    }
    let variables = policy::variables(BTreeMap::from([("PATH".into(), path.into())]));
    let job = Job::of_experiment(
        experiment.command(),
        SystemLayer::of(&record.system.installed).variables(variables),
        experiment,
    );
    let cpus = format!("--cpus {}", experiment.sandbox.cpus);
    let withheld = withheld_names(experiment);
    let stdout = first.restored(&record.outputs).stdout;
    let is_masked = !withheld.is_empty() || !export.left_out.is_empty();
    let values = context! {
        withheld => Vec::from_iter(withheld.iter().map(ToString::to_string)),
        is_masked,
        left_out => (!export.left_out.is_empty()).then(|| escape::shell(&brief_list(&export.left_out))),
        subject => format!("{} {}", record.package, record.version),
        id => &record.id,
        brings_base,
        is_lone_script => experiment.workload.is_lone_script(),
        is_substitute => !brings_base && record.base.kind == BaseKind::Local,
        is_private => record.base.kind == BaseKind::Image,
        platform => record.platform.to_string(),
        image => docker_flags::image(record),
        path,
        steps => kit.steps.join("\n"),
        runs => record.runs.len(),
        exit_code => first.exit_code,
        was_identical => record.verdict.identical != Some(false),
        flags => docker_flags::sandbox_flags(&experiment.sandbox).replace(&cpus, "$cpus").replace('\n', "\n  ") + &docker_flags::host_flags(&job),
        cpus => &cpus,
        watchdog_arguments => watchdog_arguments(&job, &withheld),
    };
    let templates = minijinja::Environment::new();
    let dockerfile = templates.render_str(include_str!("Dockerfile.jinja"), values.clone())?;
    let run_script = templates.render_str(include_str!("run.sh.jinja"), values)?;
    kit.add_text("Dockerfile", dockerfile + "\n");
    kit.files.push((
        RUN_SCRIPT.into(),
        Content::Bytes((run_script + "\n").into(), true),
    ));
    kit.add_workload(&record.probe, &experiment.workload);
    for (path, blob) in &export.downloads {
        kit.files.push((
            format!("fixture/{path}"),
            Content::CopyOf(blob.path.to_path_buf()),
        ));
    }
    kit.add_text("watchdog.py", WATCHDOG);
    kit.add_text("expected.sha256", format!("{}\n", first.stdout_sha256));
    if is_masked {
        kit.add_text("compare.py", include_str!("compare.py"));
        kit.files
            .push(("expected.stdout".into(), Content::Bytes(stdout, false)));
    }
    // Git and zip drop an empty folder, and the Dockerfile copies this one.
    kit.add_text(format!("{FILES_FOLDER}/.keep"), "");
    for (name, blob) in &export.sources {
        kit.files.push((
            format!("{FILES_FOLDER}/{name}"),
            Content::CopyOf(blob.path.to_path_buf()),
        ));
    }
    if let Some(base) = &export.base {
        kit.files
            .push((BASE_FILE.into(), Content::CopyOf(base.path().into())));
    }
    Ok(kit.files)
}
