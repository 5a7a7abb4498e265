//! Bytecode, compiled in the sandbox once for each wheel and Python, and kept in the cache.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};

use anyhow::Result;
use futures_util::future::try_join_all;
use tempfile::NamedTempFile;

use crate::host::cache::Blob;
use crate::host::tasks::blocking;
use crate::host::tree_tar::{TreeTar, stays_inside};
use crate::lab::Lab;
use crate::lab::base::Runtime;
use crate::lab::image::Package;
use crate::model::failure::outside;
use crate::model::limits::KIB;
use crate::model::package::python::Python;
use crate::model::trial::run::last_lines;
use crate::python::guest::COMPILE_BYTECODE;
use crate::sandbox::docker::api::container::Job;

/// Below this many bytes of source, another container costs more than it saves.
const WORTH_A_CONTAINER: u64 = 1500 * KIB;

fn write_frames(writer: &mut impl Write, frames: [&[u8]; 2]) -> io::Result<()> {
    frames.iter().try_for_each(|frame| {
        writer
            .write_all(&(frame.len() as u32).to_be_bytes())
            .and_then(|()| writer.write_all(frame))
    })
}

fn read_frame(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut length, mut frame) = ([0; 4], Vec::new());
    reader.read_exact(&mut length)?;
    reader
        .take(u32::from_be_bytes(length).into())
        .read_to_end(&mut frame)?;
    Ok(frame)
}

/// Puts cached bytecode beside its sources.
pub fn add_to(layer: &mut TreeTar<impl Write>, bytecode: &Blob, python: Python) -> io::Result<()> {
    let mut frames = BufReader::new(File::open(&bytecode.path)?);
    while !frames.fill_buf()?.is_empty() {
        let (source, code) = (
            String::from_utf8_lossy(&read_frame(&mut frames)?).into_owned(),
            read_frame(&mut frames)?,
        );
        let Some((folder, module)) = source
            .trim_start_matches('/')
            .strip_suffix(".py")
            .and_then(|it| it.rsplit_once('/'))
        else {
            continue;
        };
        if !code.is_empty() && stays_inside(folder) {
            layer.assume_parents(&source);
            layer.file(
                &format!(
                    "{folder}/__pycache__/{module}.cpython-3{}.pyc",
                    python.minor
                ),
                false,
                &code,
            )?;
        }
    }
    Ok(())
}

fn key(runtime: &Runtime, of: &str) -> String {
    format!("{} {of}", runtime.key)
}

impl Lab {
    async fn cached_bytecode(&self, key: &str) -> Result<Option<Blob>> {
        Ok(self
            .http()
            .await?
            .cached(self.cache.note::<String>("bytecode", key).as_deref())
            .await)
    }

    async fn compile(&self, job: Job) -> Result<NamedTempFile> {
        let _slot = self.slots().await?.shared().await;
        let finished = self
            .engine()
            .await?
            .run(&job, self.cache.temporary()?)
            .await?;
        if finished.exit_code != 0 || finished.stopped.is_some() {
            let said = finished.stopped.map_or_else(
                || last_lines(&finished.stderr, 1).concat(),
                |reason| reason.to_string(),
            );
            return Err(outside(
                format!("compiling bytecode failed: {said}"),
                "check the engine's memory with `probe doctor`",
            ));
        }
        Ok(finished.stdout)
    }

    pub(super) async fn standard_bytecode(&self, runtime: &Runtime) -> Result<Blob> {
        let key = key(runtime, "stdlib");
        if let Some(blob) = self.cached_bytecode(&key).await? {
            return Ok(blob);
        }
        let blob = self.cache.keep(
            self.compile(runtime.tool_job(COMPILE_BYTECODE, "stdlib"))
                .await?,
        )?;
        self.cache.put_note("bytecode", &key, &blob.sha256)?;
        Ok(blob)
    }

    /// The bytecode of each package, in order. What is missing is compiled on all cores.
    pub(super) async fn bytecode(
        &self,
        runtime: &Runtime,
        packages: &[Package],
    ) -> Result<Vec<Blob>> {
        let lookup = async || {
            let keys: Vec<_> = packages
                .iter()
                .map(|it| key(runtime, &it.wheel.sha256))
                .collect();
            try_join_all(keys.iter().map(|key| self.cached_bytecode(key))).await
        };
        if let Some(all) = lookup().await?.into_iter().collect() {
            return Ok(all);
        }
        let _only = self.cache.exclusive(&key(runtime, "compiler")).await?;
        let mut found = lookup().await?;
        let mut missing: Vec<usize> = (0..packages.len())
            .filter(|at| found[*at].is_none())
            .collect();
        missing.sort_by_key(|at| std::cmp::Reverse(packages[*at].source_bytes));
        let total: u64 = missing.iter().map(|at| packages[*at].source_bytes).sum();
        let mut groups = vec![
            (0, Vec::new());
            self.engine()
                .await?
                .cpus
                .min(1 + (total / WORTH_A_CONTAINER) as usize)
        ];
        for at in missing {
            let lightest = groups
                .iter_mut()
                .min_by_key(|(bytes, _)| *bytes)
                .expect("at least one group");
            lightest.0 += packages[at].source_bytes;
            lightest.1.push(at);
        }
        groups.retain(|(_, members)| !members.is_empty());
        let compiling = groups.iter().map(|(_, members)| {
            self.compile_group(
                runtime,
                members.iter().map(|at| packages[*at].clone()).collect(),
            )
        });
        for ((_, members), blobs) in groups.iter().zip(try_join_all(compiling).await?) {
            members
                .iter()
                .zip(blobs)
                .for_each(|(at, blob)| found[*at] = Some(blob));
        }
        Ok(found.into_iter().flatten().collect())
    }

    async fn compile_group(&self, runtime: &Runtime, packages: Vec<Package>) -> Result<Vec<Blob>> {
        let python = runtime.machine.python;
        let keys: Vec<_> = packages
            .iter()
            .map(|it| key(runtime, &it.wheel.sha256))
            .collect();
        let sources = self.cache.temporary()?;
        let mut writer = BufWriter::new(sources.reopen()?);
        let counts = blocking(move || -> Result<Vec<usize>> {
            let mut counts = Vec::new();
            for package in &packages {
                let mut count = 0;
                package.with_wheel(python, |wheel| {
                    wheel.modules(|path, source| {
                        write_frames(&mut writer, [path.as_bytes(), source]).map(|()| count += 1)
                    })
                })?;
                counts.push(count);
            }
            writer.flush()?;
            Ok(counts)
        })
        .await?;
        let job = runtime.tool_job(COMPILE_BYTECODE, &counts.iter().sum::<usize>().to_string());
        let mut compiled = self
            .compile(Job {
                input: Some(sources.path().into()),
                ..job
            })
            .await?;
        let cache = self.cache.clone();
        blocking(move || {
            compiled.rewind()?;
            let mut frames = BufReader::new(compiled);
            let keep = |(key, count): (&String, usize)| {
                let mut file = cache.temporary()?;
                for _ in 0..count {
                    write_frames(
                        &mut file,
                        [&read_frame(&mut frames)?, &read_frame(&mut frames)?],
                    )?;
                }
                let blob = cache.keep(file)?;
                cache.put_note("bytecode", key, &blob.sha256).map(|()| blob)
            };
            keys.iter().zip(counts).map(keep).collect()
        })
        .await
    }
}
