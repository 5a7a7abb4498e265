//! Resolves requirements to exact files, with uv on the host.

pub mod filter;
pub mod mirror;
pub mod uv;

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result};
use pep440_rs::Version;

pub use self::uv::Uv;
use crate::host::cache::Cache;
use crate::model::failure::{is_disk_full, outside};
use crate::model::package::project::{File, Project};
use crate::model::package::requirement::Requirement;
use crate::python::index::Index;
use crate::python::resolver::filter::IndexFilter;

#[derive(Clone, Default)]
pub struct Request {
    pub requirements: Vec<Requirement>,
    pub constraints: Vec<Requirement>,
    /// Pins to keep wherever the rest allows it.
    pub preferences: Vec<Requirement>,
}

pub struct Pick {
    pub project: Arc<Project>,
    pub version: Version,
    pub file: File,
}

pub struct Solution {
    /// By name, or uv's explanation of why there are none.
    pub picks: Result<Vec<Pick>, String>,
    pub consulted: BTreeMap<String, Arc<Project>>,
    pub warnings: Vec<String>,
}

pub async fn solve(
    uv: &Uv,
    index: &Arc<Index>,
    cache: &Cache,
    request: &Request,
    view: &IndexFilter,
) -> Result<Solution> {
    let folder = tempfile::tempdir_in(cache.work()).context("cannot write to the cache")?;
    for (name, lines) in [
        ("wanted.in", &request.requirements),
        ("bounds.in", &request.constraints),
        ("lock.txt", &request.preferences),
    ] {
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        fs::write(folder.path().join(name), text).context("cannot write to the cache")?;
    }
    let mirror = mirror::Mirror::start(index.clone(), view.clone()).await?;
    let arguments = [
        "wanted.in".into(),
        "--constraints=bounds.in".into(),
        "--output-file=lock.txt".into(),
        format!("--default-index={}", mirror.url),
        format!("--python-version={}", view.machine.python_version),
        format!(
            "--python-platform={}-unknown-linux-gnu",
            view.machine.arch.machine()
        ),
    ];
    let output = uv.compile(folder.path(), &arguments).await?;
    if let Some(failure) = mirror.state.failure.lock().unwrap().take() {
        return Err(failure);
    }
    let said = String::from_utf8_lossy(&output.stderr)
        .replace(mirror.url.trim_end_matches('/'), "the index");
    let consulted = std::mem::take(&mut *mirror.state.consulted.lock().unwrap());
    let pick = |line: &str| {
        let (name, version) = line.split_whitespace().next()?.split_once("==")?;
        let project = consulted.get(name.split('[').next()?)?.clone();
        let (version, files) = project.files.get_key_value(&version.parse().ok()?)?;
        Some(Pick {
            file: view.offer(&project.name, version, files)?.clone(),
            version: version.clone(),
            project: project.clone(),
        })
    };
    let picks = match said.split_once("No solution found") {
        _ if output.status.success() => {
            let printed = String::from_utf8_lossy(&output.stdout);
            let lines = printed
                .lines()
                .filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
            Ok(lines
                .map(|line| {
                    pick(line).with_context(|| format!("uv chose `{line}`, which was not offered"))
                })
                .collect::<Result<_>>()?)
        }
        Some((_, explanation)) => Err(tidy(explanation)),
        None if is_disk_full(&said) => anyhow::bail!("uv failed: {}", said.trim()),
        None => {
            return Err(outside(
                format!("uv failed: {}", said.trim()),
                "run `probe doctor`, or put a newer uv on PATH",
            ));
        }
    };
    let warnings = said
        .lines()
        .filter_map(|line| line.strip_prefix("warning: "))
        .filter(|it| it.contains("extra named"));
    Ok(Solution {
        picks,
        warnings: warnings.map(String::from).collect(),
        consulted,
    })
}

/// uv's reasoning, without its heading and drawing.
fn tidy(explanation: &str) -> String {
    let lines = explanation.lines().skip(1).map(|line| {
        line.trim_start_matches([' ', '│', '╰', '─', '▶'])
            .trim_start_matches("cause: ")
    });
    lines
        .filter(|line| !line.is_empty())
        .take(40)
        .collect::<Vec<_>>()
        .join("\n")
}
