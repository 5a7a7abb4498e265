//! Fetches the large files that an exported kit brings along.

use std::io;
use std::io::Seek;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use crate::host::blob::Blob;
use crate::host::cache::Cache;
use crate::host::http::Http;
use crate::host::tasks::blocking;
use crate::host::tree_tar::TreeTar;
use crate::model::failure::usage;
use crate::model::package::base::BaseKind;
use crate::model::privacy::private_files::Private;
use crate::model::privacy::publishing::without_secrets;
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::run::Run;
use crate::python::clients::Clients;
use crate::python::conda::layer::SystemLayer;
use crate::python::local_base;
use crate::trial::downloads::fetched;
use crate::trial::unreleased::{CodeFetcher, Origin};

pub struct ExportRequest {
    pub record: Record,
    pub origin: Option<Origin>,
    /// Whether to name the official image, and not bring a `local` base along.
    pub official_base: bool,
}

pub struct ExportResult {
    /// With no secrets, and with the hash that a git tree has here.
    pub record: Record,
    /// The private files that its runs had, and that the kit does not bring.
    pub left_out: Vec<String>,
    /// By file name, what pip could not fetch safely: unreleased code, and sdists, whose download
    /// runs their code.
    pub sources: Vec<(String, Blob)>,
    /// By path in the fixture.
    pub downloads: Vec<(String, Blob)>,
    /// The `local` base, as a compressed tar.
    pub base: Option<NamedTempFile>,
    /// The system packages, and those with a compiler, in the same way.
    pub system: Option<NamedTempFile>,
    pub compiler: Option<NamedTempFile>,
}

pub async fn export(
    fetcher: &CodeFetcher,
    clients: &Clients,
    request: &ExportRequest,
) -> Result<ExportResult> {
    if let Some(Unreleased::Folder { .. }) = request.record.unreleased {
        return Err(usage(
            "the record is of a project's folder, and a kit would give all its files away",
            "repeat it with `probe verify RECORD --folder DIR`, or export a record made with --wheel",
        ));
    }
    let (mut record, mut private) = without_secrets(&request.record);
    if !private.is_empty() {
        fetcher.events.note(
            "the kit leaves out the record's logins, git-ignored files and virtual environments; \
             put any that the script needs into its fixture/work",
        );
    }
    private.retain(|_, kind| *kind != Private::Environment);
    let is_cut_off = |run: &Run| {
        run.stopped
            .is_some_and(|limit| !record.probe.claims.is_symptom(limit))
    };
    if record.runs.first().is_none_or(is_cut_off) {
        return Err(usage(
            "the record has no finished run, so a kit would have nothing to match",
            "export a record whose script ran to its end",
        ));
    }
    let code = fetcher
        .fetch_recorded(&record, request.origin.as_ref())
        .await?;
    let mut sources = Vec::new();
    for entry in &mut record.lock.0 {
        let blob = match &code {
            Some(code) if entry.name == record.package && entry.build_for.is_none() => {
                code.content.clone()
            }
            _ if entry.is_wheel() => continue,
            _ => clients.index.get().await?.locked(entry).await?,
        };
        entry.sha256.clone_from(&blob.sha256);
        sources.push((entry.file.clone(), blob));
    }
    let mut base = None;
    if record.base.kind == BaseKind::Local && request.official_base {
        fetcher.events.note(
            "the kit names the official image as a substitute for the record's base, \
             so its output may differ",
        );
    } else if record.base.kind == BaseKind::Local {
        fetcher.events.preparing(format!(
            "assembling the local base for Python {}",
            record.python
        ));
        base = Some(compressed_base(&*clients.http.get().await?, &fetcher.cache, &record).await?);
    }
    let system = SystemLayer::of(&record.system.installed);
    let compiler = SystemLayer::for_compiling(&record.system.to_compile, &record.base);
    let downloads = &record.experiment.inputs.workload.downloads;
    Ok(ExportResult {
        downloads: fetched(&*clients.http.get().await?, downloads).await?,
        system: compressed_layer(clients, &fetcher.cache, &system).await?,
        compiler: compressed_layer(clients, &fetcher.cache, &compiler).await?,
        record,
        left_out: private.into_keys().collect(),
        sources,
        base,
    })
}

async fn compressed_layer(
    clients: &Clients,
    cache: &Cache,
    layer: &SystemLayer,
) -> Result<Option<NamedTempFile>> {
    if layer.is_empty() {
        return Ok(None);
    }
    let downloaded = layer.download(&*clients.http.get().await?).await?;
    let mut tar = TreeTar::new(GzEncoder::new(cache.temporary()?, Compression::fast()));
    blocking(move || {
        downloaded.add_to(&mut tar)?;
        Ok(Some(tar.finish()?.finish()?))
    })
    .await
}

async fn compressed_base(http: &Http, cache: &Cache, record: &Record) -> Result<NamedTempFile> {
    let (mut tar, digest) =
        local_base::assemble(http, cache, &record.base.pins, record.python).await?;
    if digest != record.base.digest {
        return Err(usage(
            "the record's pins do not give the base that it names",
            "export with --official-base",
        ));
    }
    let mut compressed = GzEncoder::new(cache.temporary()?, Compression::fast());
    let compress = move || {
        tar.rewind()?;
        io::copy(&mut tar, &mut compressed)?;
        compressed.finish()
    };
    blocking(compress).await.context("cannot write the base")
}
