//! From a choice of base to a runtime: the base, its standard library compiled, an empty prefix.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::str::FromStr;

use anyhow::Result;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::lab::Lab;
use crate::model::digest;
use crate::model::event::Event;
use crate::model::failure::{outside, usage};
use crate::model::limits::OUTPUT_BYTES;
use crate::model::package::base;
use crate::model::package::base::{Base, BaseKind, Libc, PREFIX, Pin};
use crate::model::package::python::Python;
use crate::model::package::tags::Machine;
use crate::model::trial::resources::Limits;
use crate::model::trial::run::last_lines;
use crate::python::guest::DESCRIBE_PYTHON;
use crate::python::local_base;
use crate::sandbox::docker::api::container::Job;
use crate::sandbox::docker::api::images::{Image, Pulled};

#[derive(Clone, Debug, PartialEq)]
pub enum BaseChoice {
    Auto,
    Official,
    Local,
    Image(String),
    /// Exactly the base of a record.
    Recorded(Box<Base>),
}

pub struct Runtime {
    pub base: Base,
    pub machine: Machine,
    pub image: Image,
    /// Names everything that is built on it.
    pub key: String,
    interpreter: String,
    env: BTreeMap<String, String>,
}

/// A base that the engine holds, before its Python has been asked about itself.
struct Held {
    kind: BaseKind,
    digest: String,
    name: Option<String>,
    pins: Vec<Pin>,
    image: Image,
}

#[derive(Serialize, Deserialize)]
struct Facts {
    executable: String,
    version: Version,
    libc: Libc,
    ordinary: bool,
}

impl FromStr for BaseChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let slip = crate::model::suggest::nearest(text, ["auto", "official", "local"]);
        match (text.trim(), slip) {
            ("auto" | "", _) => Ok(Self::Auto),
            ("official", _) => Ok(Self::Official),
            ("local", _) => Ok(Self::Local),
            (_, Some(meant)) => Err(format!(
                "did you mean `{meant}`? For an image of that name, add its tag"
            )),
            (reference, _) if base::is_plain_reference(reference) => {
                Ok(Self::Image(reference.into()))
            }
            _ => Err("write auto, official, local or an image reference".into()),
        }
    }
}

impl BaseChoice {
    /// The same kind of base as a record's, as it is today.
    pub fn like(base: &Base) -> Self {
        match base.kind {
            BaseKind::Official => Self::Official,
            BaseKind::Local => Self::Local,
            BaseKind::Image => Self::Recorded(Box::new(base.clone())),
        }
    }
}

impl Runtime {
    pub fn job(&self, image: &str, command: Vec<String>, limits: Limits) -> Job {
        Job {
            image: image.to_owned(),
            python: self.interpreter.clone(),
            command,
            env: self.env.clone(),
            limits,
            executable_tmp: false,
            input: None,
            stdout_limit: OUTPUT_BYTES,
        }
    }

    /// Runs one of our own programs with the base's Python, outside the prefix.
    pub fn tool_job(&self, program: &str, argument: &str) -> Job {
        let command = [
            &self.interpreter,
            "-I",
            "-S",
            "-W",
            "ignore",
            "-c",
            program,
            argument,
        ]
        .map(String::from)
        .into();
        Job {
            stdout_limit: u64::MAX,
            ..self.job(&self.image.id, command, Limits::for_building())
        }
    }

    pub fn interpreter(&self) -> &str {
        &self.interpreter
    }
}

fn split_tag(reference: &str) -> (&str, bool) {
    let name = reference.split('@').next().unwrap_or(reference);
    let name = name
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .map_or(name, |(name, _)| name);
    (name, name.len() < reference.len())
}

fn repo_digest(image: &Image, repository: &str) -> Option<String> {
    let mut digests = image
        .repo_digests
        .iter()
        .filter_map(|it| it.split_once('@'));
    digests
        .find(|(name, _)| name.ends_with(repository))
        .map(|(_, digest)| digest.to_owned())
}

impl Lab {
    /// `python` is a wish: the user's own image has the Python that it has.
    pub(super) async fn runtime(&self, choice: &BaseChoice, python: Python) -> Result<Rc<Runtime>> {
        let once = self
            .runtimes
            .borrow_mut()
            .entry(format!("{choice:?} {python}"))
            .or_default()
            .clone();
        once.get(Box::pin(self.make_runtime(choice, python)))
            .await
            .cloned()
    }

    async fn make_runtime(&self, choice: &BaseChoice, python: Python) -> Result<Rc<Runtime>> {
        let arch = self.engine().await?.arch;
        let Held {
            kind,
            digest,
            name,
            pins,
            image,
        } = self.hold_base(choice, python).await?;
        let unfit = |why: &str| usage(format!("the base image {why}"), "choose another --base");
        if image.has_side_effects {
            return Err(unfit(
                "has ONBUILD steps or volumes, which the sandbox does not allow",
            ));
        }
        if image.architecture != arch.docker() {
            return Err(unfit(&format!(
                "is for {}, and the engine runs {arch}",
                image.architecture
            )));
        }
        let variables = image.env.iter().filter_map(|it| it.split_once('='));
        let mut env: BTreeMap<String, String> = variables
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let path = format!(
            "{PREFIX}/bin:{}",
            env.get("PATH").map_or(local_base::PATH, String::as_str)
        );
        env.extend(
            [
                ("PATH", path.as_str()),
                ("HOME", "/tmp"),
                ("LANG", "C.UTF-8"),
            ]
            .map(|(name, value)| (name.into(), value.into())),
        );
        let facts = self.describe(&image, &env, kind).await?;
        let minor = facts
            .version
            .release()
            .get(1)
            .and_then(|minor| format!("3.{minor}").parse().ok());
        let python = minor
            .filter(|_| facts.ordinary)
            .ok_or_else(|| unfit("has no CPython 3.8 or later with the GIL"))?;
        let runtime = Runtime {
            key: digest::of_json(&(&digest, arch, crate::lab::image::LAYOUT)),
            machine: Machine {
                python,
                python_version: facts.version.clone(),
                arch,
                libc: facts.libc,
            },
            base: Base {
                kind,
                digest,
                name,
                pins,
                python_version: facts.version,
            },
            image,
            interpreter: facts.executable,
            env,
        };
        Ok(Rc::new(Runtime {
            image: self.runtime_image(&runtime).await?,
            ..runtime
        }))
    }

    async fn describe(
        &self,
        image: &Image,
        env: &BTreeMap<String, String>,
        kind: BaseKind,
    ) -> Result<Facts> {
        if let Some(facts) = self.cache.note("bases", &image.id) {
            return Ok(facts);
        }
        let job = Job {
            image: image.id.clone(),
            python: "python3".into(),
            command: ["python3", "-I", "-S", "-c", DESCRIBE_PYTHON]
                .map(String::from)
                .into(),
            env: env.clone(),
            limits: Limits::default(),
            executable_tmp: false,
            input: None,
            stdout_limit: OUTPUT_BYTES,
        };
        let no_python = |why: String| {
            usage(
                format!("the base image has no working python3: {why}"),
                "choose a --base with python3 on its PATH",
            )
        };
        let finished = match self.engine().await?.run(&job, Vec::new()).await {
            Err(error) if kind == BaseKind::Image && error.to_string().contains("not found") => {
                return Err(no_python(error.to_string()));
            }
            result => result?,
        };
        let facts = serde_json::from_slice(&finished.stdout)
            .map_err(|_| no_python(last_lines(&finished.stderr, 1).concat()))?;
        self.cache.put_note("bases", &image.id, &facts)?;
        Ok(facts)
    }

    async fn hold_base(&self, choice: &BaseChoice, python: Python) -> Result<Held> {
        let arch = self.engine().await?.arch;
        let unreachable = |why| {
            outside(
                format!("no image registry answers: {why}"),
                "name a mirror with --registry, or use --base local",
            )
        };
        match choice {
            BaseChoice::Local => {
                self.local_base(local_base::pins(python, arch)?, python)
                    .await
            }
            BaseChoice::Official => self.official_base(python, None).await?.map_err(unreachable),
            BaseChoice::Auto => match self.official_base(python, None).await? {
                Ok(held) => Ok(held),
                Err(why) => {
                    self.emit(Event::Detail(why));
                    self.note("no image registry answers, so the base is `local`, assembled from conda-forge");
                    self.local_base(local_base::pins(python, arch)?, python)
                        .await
                }
            },
            BaseChoice::Image(reference) => self.users_base(reference).await,
            BaseChoice::Recorded(base) => {
                let held = match base.kind {
                    BaseKind::Local => Some(self.local_base(base.pins.clone(), python).await?),
                    BaseKind::Official => Some(
                        self.official_base(python, Some(&base.digest))
                            .await?
                            .map_err(unreachable)?,
                    ),
                    // Never pulled: a record must not choose what this machine fetches.
                    BaseKind::Image => self
                        .engine()
                        .await?
                        .image_by_digest(&base.digest)
                        .await?
                        .map(|image| Held {
                            kind: base.kind,
                            digest: base.digest.clone(),
                            name: base.name.clone(),
                            pins: Vec::new(),
                            image,
                        }),
                };
                held.filter(|held| held.digest == base.digest)
                    .ok_or_else(|| {
                        usage(
                            format!("the record's {base} is not to be had here"),
                            "pull or load that image, or name a substitute with --base",
                        )
                    })
            }
        }
    }

    async fn local_base(&self, pins: Vec<Pin>, python: Python) -> Result<Held> {
        let engine = self.engine().await?;
        let key = digest::of_json(&(&pins, python));
        let _only = self.cache.exclusive(&key).await?;
        let held = |digest, image| Held {
            kind: BaseKind::Local,
            digest,
            name: None,
            pins: pins.clone(),
            image,
        };
        if let Some(digest) = self.cache.note::<String>("trees", &key)
            && let Some(image) = self.find_image(&self.tag("base", &digest)).await?
        {
            return Ok(held(digest, image));
        }
        self.emit(Event::Preparing(format!(
            "assembling the local base for Python {python}"
        )));
        let (tar, digest) =
            local_base::assemble(self.http().await?, &self.cache, &pins, python).await?;
        let tag = self.tag("base", &digest);
        let image = match self.find_image(&tag).await? {
            Some(image) => image,
            None => engine.import(tar.path(), &tag, local_base::PATH).await?,
        };
        self.cache.put_note("trees", &key, &digest)?;
        Ok(held(digest, image))
    }

    /// The inner error says why no registry answered.
    async fn official_base(
        &self,
        python: Python,
        recorded: Option<&str>,
    ) -> Result<Result<Held, String>> {
        let registry = self
            .settings
            .registry
            .as_deref()
            .map(|it| it.rsplit("://").next().unwrap_or(it).trim_end_matches('/'));
        let repository = match registry {
            None => "python".to_owned(),
            Some(prefix) if prefix.contains('/') => format!("{prefix}/python"),
            Some(host) => format!("{host}/library/python"),
        };
        let tagged = format!("{repository}:{python}-slim");
        let from_flag = self
            .settings
            .official_pins
            .iter()
            .rfind(|(minor, _)| *minor == python)
            .map(|(_, digest)| digest.as_str());
        let pinned = recorded
            .or(from_flag)
            .or(base::official_digest(python))
            .map(String::from)
            .or_else(|| self.cache.note("pins", &tagged));
        let reference = pinned
            .as_ref()
            .map_or(tagged.clone(), |digest| format!("{repository}@{digest}"));
        let image = match self.present_or_pulled(&reference, pinned.is_some()).await? {
            Pulled::Image(image) => image,
            Pulled::Unreachable(why) => return Ok(Err(why)),
            Pulled::Refused(why) => {
                let hint = format!(
                    "log in with `docker login`, give the registry's own digest with --base-pin {python}=sha256:…, or use --base local"
                );
                return Err(outside(
                    format!("the registry refused {reference}: {why}"),
                    hint,
                ));
            }
        };
        let digest = pinned
            .clone()
            .or_else(|| repo_digest(&image, &repository))
            .unwrap_or_else(|| image.id.clone());
        if pinned.is_none() {
            self.cache.put_note("pins", &tagged, &digest)?;
        }
        Ok(Ok(Held {
            kind: BaseKind::Official,
            digest,
            name: Some(format!("python:{python}-slim")),
            pins: Vec::new(),
            image,
        }))
    }

    async fn users_base(&self, reference: &str) -> Result<Held> {
        let (repository, is_specific) = split_tag(reference);
        let full = if is_specific {
            reference.to_owned()
        } else {
            format!("{reference}:latest")
        };
        let image = match self.present_or_pulled(&full, true).await? {
            Pulled::Image(image) => image,
            Pulled::Refused(why) => {
                return Err(usage(
                    format!("cannot pull {full}: {why}"),
                    "check the name given to --base, and `docker login`",
                ));
            }
            Pulled::Unreachable(why) => {
                return Err(outside(
                    format!("cannot pull {full}: {why}"),
                    "check the registry, or use --base local",
                ));
            }
        };
        let given = reference
            .split_once('@')
            .map(|(_, digest)| digest.to_owned());
        let digest = given
            .or_else(|| repo_digest(&image, repository))
            .unwrap_or_else(|| image.id.clone());
        let mut name = reference.split('@').next().unwrap_or(reference);
        while let (Some(_), rest) = base::split_registry(name) {
            name = rest;
        }
        Ok(Held {
            kind: BaseKind::Image,
            digest,
            name: Some(name.to_owned()),
            pins: Vec::new(),
            image,
        })
    }

    async fn present_or_pulled(&self, reference: &str, accept_present: bool) -> Result<Pulled> {
        let engine = self.engine().await?;
        if accept_present && let Some(image) = engine.image(reference).await? {
            return Ok(Pulled::Image(image));
        }
        self.emit(Event::Preparing(format!("pulling {reference}")));
        engine.pull(reference).await
    }
}
