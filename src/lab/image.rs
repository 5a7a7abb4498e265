//! Images, built from Dockerfile.template as stacks of layers that environments share.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::io::{BufWriter, Write};
use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tar::EntryType;

use crate::host::cache::Blob;
use crate::host::tasks::blocking;
use crate::host::tree_tar;
use crate::host::tree_tar::TreeTar;
use crate::lab::base::Runtime;
use crate::lab::build::Environment;
use crate::lab::ledger::Lease;
use crate::lab::{Lab, bytecode};
use crate::model::digest;
use crate::model::event::Event;
use crate::model::package::base::{PREFIX, SCRIPT_PATH, site_packages};
use crate::model::package::lock::Locked;
use crate::model::package::python::Python;
use crate::model::trial::outcome::Reason;
use crate::model::trial::resources::UID;
use crate::python::wheel::Wheel;
use crate::sandbox::docker::api::images::Image;
use crate::sandbox::docker::layer_plan::{Chain, WORTH_A_LAYER};

const TEMPLATE: &str = include_str!("../../Dockerfile.template");
/// Part of every image's name. Raise it when the template or the layout of a layer changes.
pub const LAYOUT: u32 = 1;
/// Each layer slows a container, and engines allow 125.
const MOST_LAYERS: usize = 40;

/// A wheel, ready to go into a layer.
#[derive(Clone)]
pub struct Package {
    pub key: String,
    pub file: String,
    pub wheel: Blob,
    pub source_bytes: u64,
}

/// The file on top of an environment: the script, or a source to build.
#[derive(Clone)]
pub struct Fixture {
    pub path: &'static str,
    pub content: Blob,
}

/// A shared layer, noted so that other environments can find it.
#[derive(Serialize, Deserialize)]
struct Shared {
    tag: String,
    keys: BTreeSet<String>,
}

type Filling<'a> = TreeTar<BufWriter<tar::EntryWriter<'a>>>;

impl Package {
    /// A wheel that is itself at fault blocks the trial; any other error is the disk's.
    pub fn with_wheel<T>(
        &self,
        python: Python,
        work: impl FnOnce(&mut Wheel) -> io::Result<T>,
    ) -> Result<T> {
        Wheel::open(&self.wheel.path, python)
            .and_then(|mut wheel| work(&mut wheel))
            .map_err(|error| match error.kind() {
                io::ErrorKind::InvalidData
                | io::ErrorKind::InvalidInput
                | io::ErrorKind::UnexpectedEof => Reason::BuildFailed
                    .because(format!("{} cannot be installed: {error}", self.file))
                    .into(),
                _ => anyhow::Error::from(error).context("cannot use the cache"),
            })
    }
}

impl Lab {
    pub(super) fn repository(&self) -> String {
        format!("localhost/{}", self.settings.namespace)
    }

    pub(super) fn tag(&self, kind: &str, hash: &str) -> String {
        format!(
            "{}:{kind}-{}",
            self.repository(),
            &hash.trim_start_matches("sha256:")[..40]
        )
    }

    /// Looks for one of our images, and marks it as used for `gc`.
    pub(super) async fn find_image(&self, tag: &str) -> Result<Option<Image>> {
        let image = self.engine().await?.image(tag).await?;
        if image.is_some() {
            self.cache.put_note("used", tag, &())?;
        }
        Ok(image)
    }

    async fn build(
        &self,
        parent: &Image,
        tag: &str,
        is_runtime: bool,
        fill: impl FnOnce(&mut Filling) -> Result<()> + Send + 'static,
    ) -> Result<Image> {
        let values = minijinja::context! { parent => &parent.id, runtime => is_runtime, prefix => PREFIX, uid => UID, script => SCRIPT_PATH };
        let dockerfile = minijinja::Environment::new().render_str(TEMPLATE, values)?;
        let _slot = self.slots().await?.building().await;
        let began = std::time::Instant::now();
        let mut context = self.cache.temporary()?;
        let context = blocking(move || -> Result<_> {
            let mut tar = tar::Builder::new(context.as_file_mut());
            let mut header = tree_tar::header(EntryType::Regular, 0o644, dockerfile.len() as u64);
            tar.append_data(&mut header.clone(), "Dockerfile", dockerfile.as_bytes())?;
            let mut layer = TreeTar::new(BufWriter::with_capacity(
                1 << 18,
                tar.append_writer(&mut header, "layer.tar")?,
            ));
            fill(&mut layer)?;
            layer
                .finish()?
                .into_inner()
                .map_err(io::IntoInnerError::into_error)?
                .finish()?;
            tar.into_inner()?.flush()?;
            Ok(context)
        })
        .await
        .context("cannot write a layer")?;
        let image = self.engine().await?.build(context.path(), tag).await?;
        self.emit(Event::Detail(format!(
            "built {tag} in {:.1} s",
            began.elapsed().as_secs_f64()
        )));
        Ok(image)
    }

    /// Adds the standard library's bytecode and the empty prefix to `base`, whose image is still bare.
    pub(super) async fn runtime_image(&self, base: &Runtime) -> Result<Image> {
        let tag = self.tag("runtime", &base.key);
        let _only = self.cache.exclusive(&tag).await?;
        if let Some(image) = self.find_image(&tag).await? {
            return Ok(image);
        }
        let (python, interpreter) = (base.machine.python, base.interpreter().to_owned());
        self.emit(Event::Preparing(format!(
            "compiling the standard library of Python {python}"
        )));
        let compiled = self.standard_bytecode(base).await?;
        let fill = move |layer: &mut Filling| {
            bytecode::add_to(layer, &compiled, python)?;
            let home = interpreter
                .rsplit_once('/')
                .map_or("/", |(folder, _)| folder);
            let settings = format!("home = {home}\ninclude-system-site-packages = false\n");
            layer.file(&format!("{PREFIX}/pyvenv.cfg"), false, settings.as_bytes())?;
            layer.folder(&site_packages(python), 0o755)?;
            layer.link(&format!("{PREFIX}/lib64"), "lib")?;
            for name in ["python", "python3", &format!("python{python}")] {
                layer.link(&format!("{PREFIX}/bin/{name}"), &interpreter)?;
            }
            Ok(())
        };
        self.build(&base.image, &tag, true, fill).await
    }

    /// The wheels of an environment, in the order of its lock, and the keys of those that clash.
    pub(super) async fn packages(
        &self,
        environment: &Environment,
    ) -> Result<(Vec<Package>, BTreeSet<String>)> {
        let fetch = async |entry: &Locked| -> Result<Package> {
            Ok(Package {
                key: environment.key_of(entry),
                file: entry.file.clone(),
                wheel: self.wheel(environment, entry).await?,
                source_bytes: 0,
            })
        };
        let mut packages = try_join_all(environment.lock.installed().map(fetch)).await?;
        let python = environment.runtime.machine.python;
        blocking(move || {
            let mut writers: HashMap<String, Vec<(u32, usize)>> = HashMap::new();
            for (at, package) in packages.iter_mut().enumerate() {
                for member in
                    package.with_wheel(python, |wheel| Ok(std::mem::take(&mut wheel.members)))?
                {
                    package.source_bytes += if member.is_module() { member.size } else { 0 };
                    writers
                        .entry(member.path)
                        .or_default()
                        .push((member.crc, at));
                }
            }
            let contested = writers
                .into_values()
                .filter(|it| it.iter().any(|(crc, _)| *crc != it[0].0));
            let clashing = contested
                .flatten()
                .map(|(_, at)| packages[at].key.clone())
                .collect();
            Ok((packages, clashing))
        })
        .await
    }

    fn top_tag(&self, environment: &Environment, fixture: &Fixture) -> String {
        let keys: BTreeSet<_> = environment
            .lock
            .installed()
            .map(|entry| environment.key_of(entry))
            .collect();
        self.tag(
            "env",
            &digest::of_json(&(
                &environment.runtime.key,
                keys,
                fixture.path,
                &fixture.content.sha256,
            )),
        )
    }

    pub(super) async fn has_image(
        &self,
        environment: &Environment,
        fixture: &Fixture,
    ) -> Result<bool> {
        Ok(self
            .engine()
            .await?
            .image(&self.top_tag(environment, fixture))
            .await?
            .is_some())
    }

    /// The environment with `fixture` on top. `chain` names layers that others will want too.
    pub(super) async fn image(
        &self,
        environment: &Environment,
        fixture: &Fixture,
        chain: &Chain,
    ) -> Result<Rc<Lease>> {
        let tag = self.top_tag(environment, fixture);
        let _only = self.cache.exclusive(&tag).await?;
        if let Some(image) = self.find_image(&tag).await? {
            return Ok(self.ledger.lease(&tag, image));
        }
        let runtime = &environment.runtime;
        let (packages, clashing) = self.packages(environment).await?;
        let compiled = self.bytecode(runtime, &packages).await?;
        let parts: Vec<_> = packages.into_iter().zip(compiled).collect();
        // Wheels that write the same path go on top together, so that the winner is the lock's last, however the layers fell.
        let sharable =
            |keys: &BTreeSet<String>| keys.difference(&clashing).cloned().collect::<BTreeSet<_>>();
        let mut below = Vec::new();
        for keys in chain {
            below.push(self.shared_layer(runtime, &parts, sharable(keys)).await?);
        }
        let all = parts
            .iter()
            .map(|(package, _)| package.key.clone())
            .collect();
        let (parent, present) = self.deepest_layer(runtime, &sharable(&all)).await?;
        let rest = parts
            .into_iter()
            .filter(|(package, _)| !present.contains(&package.key))
            .collect();
        self.stack(runtime, parent, tag, rest, Some(fixture.clone()))
            .await
    }

    async fn shared_layer(
        &self,
        runtime: &Runtime,
        parts: &[(Package, Blob)],
        keys: BTreeSet<String>,
    ) -> Result<Option<Rc<Lease>>> {
        let tag = self.tag("deps", &digest::of_json(&(&runtime.key, &keys)));
        let _only = self.cache.exclusive(&tag).await?;
        let lease = match self.find_image(&tag).await? {
            Some(image) => self.ledger.lease(&tag, image),
            None => {
                let (parent, present) = self.deepest_layer(runtime, &keys).await?;
                let rest: Vec<_> = parts
                    .iter()
                    .filter(|(it, _)| keys.contains(&it.key) && !present.contains(&it.key))
                    .cloned()
                    .collect();
                if rest.iter().map(|(it, _)| it.wheel.size).sum::<u64>() < WORTH_A_LAYER {
                    return Ok(parent);
                }
                self.stack(runtime, parent, tag.clone(), rest, None).await?
            }
        };
        self.cache.put_note(
            &self.layer_notes(runtime),
            &tag,
            &Shared {
                tag: tag.clone(),
                keys,
            },
        )?;
        Ok(Some(lease))
    }

    fn layer_notes(&self, runtime: &Runtime) -> String {
        format!(
            "layers-{}-{}",
            self.settings.namespace,
            digest::short(&runtime.key)
        )
    }

    /// The existing layer that holds the most of `keys` and nothing else.
    async fn deepest_layer(
        &self,
        runtime: &Runtime,
        keys: &BTreeSet<String>,
    ) -> Result<(Option<Rc<Lease>>, BTreeSet<String>)> {
        let noted: Vec<Shared> = self.cache.notes(&self.layer_notes(runtime));
        let fitting: BTreeMap<_, _> = noted
            .into_iter()
            .filter(|it| it.keys.is_subset(keys))
            .map(|it| ((it.keys.len(), it.tag), it.keys))
            .collect();
        for ((_, tag), present) in fitting.into_iter().rev() {
            if let Some(image) = self
                .find_image(&tag)
                .await?
                .filter(|it| it.layers.len() < runtime.image.layers.len() + MOST_LAYERS)
            {
                return Ok((Some(self.ledger.lease(&tag, image)), present));
            }
        }
        Ok((None, BTreeSet::new()))
    }

    async fn stack(
        &self,
        runtime: &Runtime,
        parent: Option<Rc<Lease>>,
        tag: String,
        parts: Vec<(Package, Blob)>,
        fixture: Option<Fixture>,
    ) -> Result<Rc<Lease>> {
        let (python, is_shared) = (runtime.machine.python, fixture.is_none());
        let fill = move |layer: &mut Filling| {
            for (package, compiled) in &parts {
                package.with_wheel(python, |wheel| wheel.install(layer))?;
                bytecode::add_to(layer, compiled, python)?;
            }
            if let Some(Fixture { path, content }) = fixture {
                layer.stream(path, false, content.size, File::open(&content.path)?)?;
            }
            Ok(())
        };
        let below = parent.as_ref().map_or(&runtime.image, |lease| &lease.image);
        let image = self.build(below, &tag, false, fill).await?;
        let added = image.size.saturating_sub(below.size);
        Ok(self.ledger.add(
            Lease {
                image,
                tag,
                is_shared,
                _parent: parent,
            },
            added,
        ))
    }
}
