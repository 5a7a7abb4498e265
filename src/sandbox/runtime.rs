//! From a held base to a runtime, by asking its Python about itself.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::io::Write;
use std::rc::Rc;

use anyhow::Result;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::host::cache::Cache;
use crate::host::tree_tar::TreeTar;
use crate::model::digest;
use crate::model::failure::{Failure, usage};
use crate::model::package::base::{Base, BaseKind, Libc, PREFIX, site_packages};
use crate::model::package::python::Python;
use crate::model::package::tags::Machine;
use crate::model::trial::resources::Limits;
use crate::model::trial::run::last_lines;
use crate::python::conda::layer::SystemLayer;
use crate::python::guest::{DESCRIBE_PYTHON, WITNESS};
use crate::sandbox::bases::HeldBase;
use crate::sandbox::environment::{Environment, Runtime};
use crate::sandbox::interface::JobRunner;
use crate::sandbox::job::Job;
use crate::sandbox::policy;

/// Part of every runtime's key. Raise it when the files laid on a base change.
const LAYOUT: u32 = 3;
const WITNESS_MODULE: &str = "_probe_witness";

#[derive(Serialize, Deserialize)]
struct PythonFacts {
    executable: String,
    version: Version,
    libc: Libc,
    /// Whether it is CPython with the GIL.
    ordinary: bool,
    has_compiler: bool,
    passwd: String,
    group: String,
}

fn unfit(why: &str) -> anyhow::Error {
    usage(format!("the base image {why}"), "choose another --base")
}

fn no_python(why: &str) -> anyhow::Error {
    usage(
        format!("the base image has no working python3: {why}"),
        "choose a --base with python3 on its PATH",
    )
}

/// The runtime of a base. Its empty environment is the bare base, until the engine adds to that.
pub async fn describe(runner: &dyn JobRunner, cache: &Cache, held: HeldBase) -> Result<Runtime> {
    let arch = runner.facts().arch;
    if held.image.has_side_effects {
        return Err(unfit(
            "has ONBUILD steps or volumes, which the sandbox does not allow",
        ));
    }
    if held.image.architecture != arch.docker() {
        return Err(unfit(&format!(
            "is for {}, and the engine runs {arch}",
            held.image.architecture
        )));
    }
    let of_base = held
        .image
        .env
        .iter()
        .filter_map(|variable| variable.split_once('='));
    let mut env = policy::variables(
        of_base
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
    );
    let facts = ask_python(runner, cache, &held, &env).await?;
    let minor = facts.version.release().get(1).copied().unwrap_or(0);
    let python = match format!("3.{minor}").parse() {
        Ok(python) if facts.ordinary => python,
        _ => return Err(unfit("has no CPython 3.7 or later with the GIL")),
    };
    env.extend(policy::variables_for(facts.libc));
    let key = digest::of_json(&(&held.digest, arch, LAYOUT, WITNESS));
    Ok(Runtime {
        stack_key: key.clone(),
        key,
        has_compiler: facts.has_compiler,
        accounts: policy::with_our_account([facts.passwd, facts.group]),
        machine: Machine {
            python,
            python_version: facts.version.clone(),
            arch,
            libc: facts.libc,
        },
        base: Base {
            kind: held.kind,
            digest: held.digest,
            name: held.name,
            pins: held.pins,
            python_version: facts.version,
        },
        env,
        empty: Environment {
            id: held.image.id,
            interpreter: facts.executable,
            _hold: None,
        },
    })
}

async fn ask_python(
    runner: &dyn JobRunner,
    cache: &Cache,
    held: &HeldBase,
    env: &BTreeMap<String, String>,
) -> Result<PythonFacts> {
    let key = digest::of_json(&(&held.image.id, DESCRIBE_PYTHON));
    if let Some(facts) = cache.note("bases", &key) {
        return Ok(facts);
    }
    let bare = Environment {
        id: held.image.id.clone(),
        interpreter: "python3".into(),
        _hold: None,
    };
    let command = ["python3", "-I", "-S", "-c", DESCRIBE_PYTHON]
        .map(String::from)
        .into();
    let run = match runner
        .run(&bare, &Job::new(command, env.clone(), Limits::default()))
        .await
    {
        Err(error) if held.kind == BaseKind::Image && error.to_string().contains("not found") => {
            return Err(no_python(&error.to_string()));
        }
        result => result?.run,
    };
    let Ok(facts) = serde_json::from_slice(&run.stdout) else {
        return Err(no_python(&last_lines(&run.stderr, 1).concat()));
    };
    cache.put_note("bases", &key, &facts)?;
    Ok(facts)
}

/// `runtime` as it is with `layer`, but for its empty environment, which the engine replaces.
pub fn beside_system(runtime: &Runtime, layer: &SystemLayer) -> Runtime {
    Runtime {
        stack_key: digest::of_json(&(&runtime.key, layer)),
        env: layer.variables(runtime.env.clone()),
        ..runtime.clone()
    }
}

pub fn witness_path(python: Python) -> String {
    format!("{}/{WITNESS_MODULE}.py", site_packages(python))
}

pub fn add_accounts(tree: &mut TreeTar<impl Write>, accounts: &[String; 2]) -> io::Result<()> {
    for (path, text) in policy::ACCOUNT_FILES.iter().zip(accounts) {
        tree.file(path, false, text.as_bytes())?;
    }
    Ok(())
}

/// Writes the virtual environment that wheels are installed into, with only the witness in it.
pub fn add_prefix(
    tree: &mut TreeTar<impl Write>,
    interpreter: &str,
    python: Python,
) -> io::Result<()> {
    let home = interpreter
        .rsplit_once('/')
        .map_or("/", |(folder, _)| folder);
    let settings = format!("home = {home}\ninclude-system-site-packages = false\n");
    tree.file(&format!("{PREFIX}/pyvenv.cfg"), false, settings.as_bytes())?;
    tree.folder(&site_packages(python), 0o755)?;
    tree.file(&witness_path(python), false, WITNESS.as_bytes())?;
    // Named to be read before any package's own.
    let hook = format!("{}/00{WITNESS_MODULE}.pth", site_packages(python));
    tree.file(
        &hook,
        false,
        format!("import {WITNESS_MODULE}\n").as_bytes(),
    )?;
    tree.link(&format!("{PREFIX}/lib64"), "lib")?;
    for name in ["python", "python3", &format!("python{python}")] {
        tree.link(&format!("{PREFIX}/bin/{name}"), interpreter)?;
    }
    Ok(())
}

/// The runtimes of one session, each made once however many trials ask for it.
#[derive(Default)]
pub struct Runtimes(RefCell<HashMap<String, Rc<OnceCell<MadeRuntime>>>>);

type MadeRuntime = Result<Rc<Runtime>, Failure>;

impl Runtimes {
    pub async fn get_or_make(
        &self,
        key: String,
        make: impl Future<Output = Result<Runtime>>,
    ) -> Result<Rc<Runtime>> {
        let once = self.0.borrow_mut().entry(key).or_default().clone();
        let classified = async { make.await.map(Rc::new).map_err(|error| Failure::of(&error)) };
        Ok(once.get_or_init(|| classified).await.clone()?)
    }
}
