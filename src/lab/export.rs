//! Fetches the large files that an exported kit brings along.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::host::tasks::blocking;
use crate::lab::Lab;
use crate::lab::source::Origin;
use crate::model::event::Event;
use crate::model::failure::usage;
use crate::model::trial::record::Record;
use crate::python::local_base;

impl Lab {
    /// Writes the record's `local` base to `path`, as a compressed tar.
    pub async fn export_base(&self, record: &Record, path: &Path) -> Result<()> {
        self.emit(Event::Preparing(format!(
            "assembling the local base for Python {}",
            record.python
        )));
        let (mut tar, digest) = local_base::assemble(
            self.http().await?,
            &self.cache,
            &record.base.pins,
            record.python,
        )
        .await?;
        if digest != record.base.digest {
            return Err(usage(
                "the record's pins do not give the base that it names",
                "export with --official-base",
            ));
        }
        let mut compressed = GzEncoder::new(File::create(path)?, Compression::fast());
        blocking(move || {
            io::Seek::rewind(&mut tar)?;
            io::copy(&mut tar, &mut compressed)?;
            compressed.finish().map(drop)
        })
        .await
        .context("cannot write the base")
    }

    /// Copies into `folder` what pip could not fetch safely: sdists, whose download runs their code, and unreleased code.
    /// Gives the record with the hash that a git tree has here.
    pub async fn export_sources(
        &self,
        record: &Record,
        origin: Option<&Origin>,
        folder: &Path,
    ) -> Result<Record> {
        let source = self.source_of(record, origin).await?;
        let mut record = record.clone();
        for entry in &mut record.lock.0 {
            let blob = match &source {
                Some(source) if entry.name == record.package && entry.build_for.is_none() => {
                    source.content.clone()
                }
                _ if entry.is_wheel() => continue,
                _ => self.index().await?.locked(entry).await?,
            };
            entry.sha256.clone_from(&blob.sha256);
            io::copy(
                &mut File::open(&blob.path)?,
                &mut File::create(folder.join(&entry.file))?,
            )?;
        }
        Ok(record)
    }
}
