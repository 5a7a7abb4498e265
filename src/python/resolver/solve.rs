//! Resolves requirements to exact files, with uv on the host.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;

use crate::host::cache::Cache;
use crate::model::failure::{is_disk_full, outside};
use crate::model::package::project::Project;
use crate::model::package::requirement::Requirement;
use crate::python::index::interface::LazyIndex;
use crate::python::resolver::filter::IndexFilter;
use crate::python::resolver::interface::{Pick, ResolveRequest, Resolver, Solution};
use crate::python::resolver::mirror::Mirror;
use crate::python::resolver::uv::Uv;

const MOST_EXPLANATION_LINES: usize = 40;

pub struct UvResolver {
    pub uv: Rc<Uv>,
    pub index: LazyIndex,
    pub cache: Arc<Cache>,
}

#[async_trait(?Send)]
impl Resolver for UvResolver {
    fn version(&self) -> String {
        self.uv.version.to_string()
    }

    async fn public_index(&self) -> Result<String> {
        self.uv.default_index(&self.cache).await
    }

    async fn solve(&self, request: &ResolveRequest, filter: &IndexFilter) -> Result<Solution> {
        let mut request = request.clone();
        loop {
            let solution = self.solve_once(&request, filter).await?;
            // Before 0.12, uv takes a pre-release that a dependency asks for only if we ask for one too.
            match solution
                .picks
                .as_ref()
                .err()
                .and_then(|why| any_prerelease_of(why))
            {
                Some(allowance) if !request.constraints.contains(&allowance) => {
                    request.constraints.push(allowance)
                }
                _ => return Ok(solution),
            }
        }
    }
}

/// A bound that allows all the pre-releases of the package for which uv says that one was asked.
fn any_prerelease_of(explanation: &str) -> Option<Requirement> {
    let (before, _) = explanation.split_once("` was requested with a pre-release marker")?;
    format!("{}>=0.dev0", before.rsplit('`').next()?)
        .parse()
        .ok()
}

impl UvResolver {
    async fn solve_once(&self, request: &ResolveRequest, filter: &IndexFilter) -> Result<Solution> {
        let folder =
            tempfile::tempdir_in(self.cache.work()).context("cannot write to the cache")?;
        write_lines(&folder.path().join("wanted.in"), &request.requirements)?;
        write_lines(&folder.path().join("bounds.in"), &request.constraints)?;
        write_lines(&folder.path().join("lock.txt"), &request.preferences)?;
        let mirror = Mirror::start(self.index.get().await?, filter.clone()).await?;
        let machine = &filter.machine;
        let arguments = [
            "wanted.in".into(),
            "--constraints=bounds.in".into(),
            "--output-file=lock.txt".into(),
            format!("--default-index={}", mirror.url),
            format!("--python-version={}", machine.python_version),
            format!(
                "--python-platform={}-unknown-linux-gnu",
                machine.arch.machine()
            ),
        ];
        let output = self.uv.compile(folder.path(), &arguments).await?;
        if let Some(failure) = mirror.state.failure.lock().unwrap().take() {
            return Err(failure);
        }
        let said = String::from_utf8_lossy(&output.stderr)
            .replace(mirror.url.trim_end_matches('/'), "the index");
        let consulted = std::mem::take(&mut *mirror.state.consulted.lock().unwrap());
        let picks = if output.status.success() {
            Ok(read_picks(
                &String::from_utf8_lossy(&output.stdout),
                &consulted,
                filter,
            )?)
        } else {
            Err(why_unresolvable(&said)?)
        };
        Ok(Solution {
            picks,
            warnings: unknown_extras(&said),
            consulted,
        })
    }
}

fn write_lines(path: &Path, requirements: &[Requirement]) -> Result<()> {
    let text: String = requirements
        .iter()
        .map(|line| format!("{line}\n"))
        .collect();
    fs::write(path, text).context("cannot write to the cache")
}

fn read_picks(
    printed: &str,
    consulted: &BTreeMap<String, Arc<Project>>,
    filter: &IndexFilter,
) -> Result<Vec<Pick>> {
    let mut picks = Vec::new();
    for line in printed.lines() {
        if line.trim().is_empty() || line.starts_with('#') {
            continue;
        }
        let pick = read_pick(line, consulted, filter);
        picks.push(pick.with_context(|| format!("uv chose `{line}`, which was not offered"))?);
    }
    Ok(picks)
}

fn read_pick(
    line: &str,
    consulted: &BTreeMap<String, Arc<Project>>,
    filter: &IndexFilter,
) -> Option<Pick> {
    let (name, version) = line.split_whitespace().next()?.split_once("==")?;
    let project = consulted.get(name.split('[').next()?)?;
    let (version, files) = project.files.get_key_value(&version.parse().ok()?)?;
    Some(Pick {
        file: filter.offer(&project.name, version, files)?.clone(),
        version: version.clone(),
        project: project.clone(),
    })
}

/// uv's reasoning, without its heading and drawing. Any other way for uv to fail is a fault.
fn why_unresolvable(said: &str) -> Result<String> {
    let Some((_, explanation)) = said.split_once("No solution found") else {
        let message = format!("uv failed: {}", said.trim());
        if is_disk_full(said) {
            anyhow::bail!(message);
        }
        return Err(outside(
            message,
            "run `probe doctor`, or put a newer uv on PATH",
        ));
    };
    let mut lines = Vec::new();
    for line in explanation.lines().skip(1) {
        let line = line
            .trim_start_matches([' ', '│', '╰', '─', '▶'])
            .trim_start_matches("cause: ");
        if !line.is_empty() && lines.len() < MOST_EXPLANATION_LINES {
            lines.push(line);
        }
    }
    Ok(lines.join("\n"))
}

fn unknown_extras(said: &str) -> Vec<String> {
    let warnings = said
        .lines()
        .filter_map(|line| line.strip_prefix("warning: "));
    warnings
        .filter(|warning| warning.contains("extra named"))
        .map(String::from)
        .collect()
}
