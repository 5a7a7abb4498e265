//! Bytecode, compiled in the sandbox once for each wheel and Python, and kept in the cache.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use futures_util::future::{join_all, try_join_all};
use tempfile::NamedTempFile;

use crate::host::cache::{Blob, Cache};
use crate::host::tasks::{blocking, cached_blob};
use crate::host::tree_tar::{TreeTar, stays_inside};
use crate::model::failure::outside;
use crate::model::limits::KIB;
use crate::model::package::python::Python;
use crate::model::trial::resources::Limits;
use crate::model::trial::run::last_lines;
use crate::model::trial::step::StepResult;
use crate::python::guest::{COMPILE_BYTECODE, WITNESS};
use crate::sandbox::environment::Runtime;
use crate::sandbox::interface::JobRunner;
use crate::sandbox::job::Job;
use crate::sandbox::runtime::witness_path;
use crate::sandbox::wheels::FetchedWheel;

/// Below this many bytes of source, another sandbox costs more than it saves.
const WORTH_A_SANDBOX: u64 = 1500 * KIB;

pub struct Compiler<'a> {
    pub runner: &'a dyn JobRunner,
    pub cache: &'a Arc<Cache>,
    pub runtime: &'a Runtime,
}

fn write_frame(writer: &mut impl Write, frame: &[u8]) -> io::Result<()> {
    writer.write_all(&(frame.len() as u32).to_be_bytes())?;
    writer.write_all(frame)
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
pub fn add_bytecode(
    tree: &mut TreeTar<impl Write>,
    bytecode: &Blob,
    python: Python,
) -> io::Result<()> {
    let mut frames = BufReader::new(File::open(&bytecode.path)?);
    while !frames.fill_buf()?.is_empty() {
        let source = String::from_utf8_lossy(&read_frame(&mut frames)?).into_owned();
        let code = read_frame(&mut frames)?;
        if let Some(path) = bytecode_path(&source, python)
            && !code.is_empty()
        {
            tree.assume_parents(&source);
            tree.file(&path, false, &code)?;
        }
    }
    Ok(())
}

fn bytecode_path(source: &str, python: Python) -> Option<String> {
    let (folder, module) = source
        .trim_start_matches('/')
        .strip_suffix(".py")?
        .rsplit_once('/')?;
    let path = format!(
        "{folder}/__pycache__/{module}.cpython-3{}.pyc",
        python.minor
    );
    stays_inside(folder).then_some(path)
}

/// Shares wheels among at most `most` groups of about equal work.
fn balanced_groups(mut wheels: Vec<FetchedWheel>, most: usize) -> Vec<Vec<FetchedWheel>> {
    let weight = |group: &[FetchedWheel]| group.iter().map(|wheel| wheel.source_bytes).sum::<u64>();
    let mut groups = vec![Vec::new(); most.min(1 + (weight(&wheels) / WORTH_A_SANDBOX) as usize)];
    wheels.sort_by_key(|wheel| std::cmp::Reverse(wheel.source_bytes));
    for wheel in wheels {
        let lightest = groups.iter_mut().min_by_key(|group| weight(group));
        lightest.expect("at least one group").push(wheel);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// Writes the wheels' modules for the compiler, and gives how many each wheel has.
fn write_sources(wheels: &[FetchedWheel], python: Python, file: File) -> StepResult<Vec<usize>> {
    let mut writer = BufWriter::new(file);
    let mut counts = Vec::new();
    for wheel in wheels {
        let mut count = 0;
        let write_module = |path: &str, source: &[u8]| {
            count += 1;
            write_frame(&mut writer, path.as_bytes())?;
            write_frame(&mut writer, source)
        };
        wheel.read(python, |opened| opened.modules(write_module))?;
        counts.push(count);
    }
    writer.flush()?;
    Ok(counts)
}

/// Parts the compiler's output into a file for each wheel, noted under that wheel's key.
fn keep_by_wheel(
    cache: &Cache,
    compiled: NamedTempFile,
    keys: &[String],
    counts: &[usize],
) -> Result<Vec<Blob>> {
    let mut frames = BufReader::new(compiled);
    let mut blobs = Vec::new();
    for (key, modules) in keys.iter().zip(counts) {
        let mut file = cache.temporary()?;
        // A path and its bytecode for each module.
        for _ in 0..2 * modules {
            write_frame(&mut file, &read_frame(&mut frames)?)?;
        }
        let blob = cache.keep(file)?;
        cache.put_note("bytecode", key, &blob.sha256)?;
        blobs.push(blob);
    }
    Ok(blobs)
}

impl Compiler<'_> {
    /// With the witness, which every run imports too.
    pub async fn standard_library(&self) -> Result<Blob> {
        if let Some(blob) = self.cached("stdlib").await {
            return Ok(blob);
        }
        let mut witness = self.cache.temporary()?;
        let path = witness_path(self.runtime.machine.python);
        write_frame(&mut witness, path.as_bytes())?;
        write_frame(&mut witness, WITNESS.as_bytes())?;
        let compiled = self.compile(&["1", "stdlib"], witness.path()).await?;
        let blob = self.cache.keep(compiled)?;
        self.cache
            .put_note("bytecode", &self.key("stdlib"), &blob.sha256)?;
        Ok(blob)
    }

    /// The bytecode of each wheel, in order. What is missing is compiled on all cores.
    pub async fn wheels(&self, wheels: &[FetchedWheel]) -> StepResult<Vec<Blob>> {
        let mut found = self.cached_by_hash(wheels).await;
        if wheels
            .iter()
            .any(|wheel| !found.contains_key(&wheel.blob.sha256))
        {
            let _only = self.cache.exclusive(&self.key("compiler")).await?;
            found = self.cached_by_hash(wheels).await;
            let missing = wheels
                .iter()
                .filter(|wheel| !found.contains_key(&wheel.blob.sha256));
            let groups = balanced_groups(missing.cloned().collect(), self.runner.facts().cpus);
            let compiled =
                try_join_all(groups.iter().map(|group| self.compile_group(group))).await?;
            for (wheel, blob) in groups.iter().flatten().zip(compiled.into_iter().flatten()) {
                found.insert(wheel.blob.sha256.clone(), blob);
            }
        }
        Ok(wheels
            .iter()
            .map(|wheel| found[&wheel.blob.sha256].clone())
            .collect())
    }

    fn key(&self, of: &str) -> String {
        format!("{} {of}", self.runtime.key)
    }

    async fn cached(&self, of: &str) -> Option<Blob> {
        cached_blob(self.cache, self.cache.note("bytecode", &self.key(of))).await
    }

    async fn cached_by_hash(&self, wheels: &[FetchedWheel]) -> HashMap<String, Blob> {
        let blobs = join_all(wheels.iter().map(|wheel| self.cached(&wheel.blob.sha256))).await;
        let mut found = HashMap::new();
        for (wheel, blob) in wheels.iter().zip(blobs) {
            if let Some(blob) = blob {
                found.insert(wheel.blob.sha256.clone(), blob);
            }
        }
        found
    }

    async fn compile_group(&self, wheels: &[FetchedWheel]) -> StepResult<Vec<Blob>> {
        let keys: Vec<_> = wheels
            .iter()
            .map(|wheel| self.key(&wheel.blob.sha256))
            .collect();
        let sources = self.cache.temporary()?;
        let (wheels, python, file) = (
            wheels.to_vec(),
            self.runtime.machine.python,
            sources.reopen()?,
        );
        let counts = blocking(move || write_sources(&wheels, python, file)).await?;
        let total: usize = counts.iter().sum();
        let compiled = self.compile(&[&total.to_string()], sources.path()).await?;
        let cache = self.cache.clone();
        Ok(blocking(move || keep_by_wheel(&cache, compiled, &keys, &counts)).await?)
    }

    async fn compile(&self, arguments: &[&str], input: &Path) -> Result<NamedTempFile> {
        let python = &self.runtime.empty.interpreter;
        let start = [python, "-I", "-S", "-W", "ignore", "-c", COMPILE_BYTECODE];
        let command = start.iter().chain(arguments).map(ToString::to_string);
        let output = self.cache.temporary()?;
        let job = Job {
            input: Some(input.into()),
            output: Some(output.path().into()),
            stdout_limit: u64::MAX,
            ..self.runtime.job(command.collect(), Limits::for_building())
        };
        let _slot = self.runner.facts().slots.for_run().await;
        let run = self.runner.run(&self.runtime.empty, &job).await?.run;
        let why = match run.stopped {
            None if run.exit_code == 0 => return Ok(output),
            None => last_lines(&run.stderr, 1).concat(),
            Some(reason) => reason.to_string(),
        };
        Err(outside(
            format!("compiling bytecode failed: {why}"),
            "check the engine's memory with `probe doctor`",
        ))
    }
}
