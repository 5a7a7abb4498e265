//! Starts a probe.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::host::new_folder::{Content, require_new_or_empty, write_folder};
use crate::host::tracked_files::why_left_out;
use crate::host::{catalogue, files};
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::probe::attachment::Attachment;
use crate::model::probe::claims::Claims;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::workload::Form;
use crate::model::probe::{header, starter};
use crate::ops::probes::complete::{Additions, complete};

pub struct NewRequest {
    pub package: String,
    pub name: String,
    /// A script to put the header on.
    pub from: Option<PathBuf>,
    pub command: Option<String>,
    pub form: Option<Form>,
    pub additions: Additions,
    pub claims: Claims,
    /// [`catalogue::DEFAULT_FOLDER`] if none is named.
    pub folder: Option<PathBuf>,
}

pub struct NewResult {
    pub name: String,
    pub path: PathBuf,
}

pub fn is_probe_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|character| character.is_alphanumeric() || "-_.".contains(character))
}

/// A probe that is only a command, named after its program.
pub fn command_probe(command: &str) -> Result<ProbeFile> {
    let is_program = |word: &&str| is_probe_name(word) && !word.starts_with("python");
    let name = command
        .split_whitespace()
        .find(is_program)
        .unwrap_or("command");
    let mut file = header::parse(name.trim_end_matches(".py"), "", b"")?;
    file.workload.command = Some(command.into());
    Ok(file)
}

/// What the new probe is made from, with its form and its files.
fn source_of(request: &NewRequest, events: &Events) -> Result<ProbeFile> {
    let mut file = match (&request.from, &request.command) {
        (Some(path), _) => catalogue::script(path)?,
        (None, Some(command)) => command_probe(command)?,
        (None, None) => header::parse(
            &request.name,
            "",
            starter::example(&request.package).as_bytes(),
        )?,
    };
    if !file.attachments.is_empty() {
        return Err(usage(
            "the script's header names files, which are found from its own folder",
            "copy it, and those files, into the folder of probes",
        ));
    }
    if request.claims != Claims::default() {
        file.probe.claims = request.claims.clone();
    }
    file.named_form = request.form.or(file.named_form);
    complete(&mut file, &request.package, &request.additions, events)?;
    Ok(file)
}

fn already_exists(path: &Path) -> anyhow::Error {
    usage(
        format!("{} already exists", path.display()),
        "edit that file, or choose another name",
    )
}

fn write_files(source: &ProbeFile, folder: &Path) -> Result<()> {
    require_new_or_empty(folder)?;
    let mut files = Vec::new();
    for (path, content) in &source.probe.files {
        let executable = source.workload.files[path].executable;
        files.push((
            path.clone(),
            Content::Bytes(content.bytes().unwrap_or_default(), executable),
        ));
    }
    write_folder(folder, &files)
}

fn check_header(written: &ProbeFile, request: &NewRequest) -> Result<()> {
    let other_package = written
        .package
        .as_ref()
        .is_some_and(|own| *own != request.package);
    let other_claims =
        request.claims != Claims::default() && written.probe.claims != request.claims;
    if other_package || other_claims {
        return Err(usage(
            "the script has its own [tool.probe], which says otherwise",
            "edit its header, or leave out what contradicts it",
        ));
    }
    Ok(())
}

/// `files` is the header's list.
fn probe_text(request: &NewRequest, source: &ProbeFile, files: &[String]) -> String {
    let mut settings = Vec::new();
    settings.extend(request.form.map(|form| ("form", json!(form))));
    settings.extend(
        request
            .command
            .as_ref()
            .map(|command| ("command", json!(command))),
    );
    settings.extend((!files.is_empty()).then(|| ("files", json!(files))));
    let Additions {
        system,
        services,
        downloads,
        ..
    } = &request.additions;
    settings.extend((!system.is_empty()).then(|| ("system", json!(system))));
    settings.extend((!services.is_empty()).then(|| ("services", json!(services))));
    settings.extend((!downloads.is_empty()).then(|| ("downloads", json!(downloads))));
    starter::render(
        &request.package,
        &request.claims,
        &settings,
        &source.probe.script,
        source.workload.form,
    )
}

pub fn new_probe(request: &NewRequest, events: &Events) -> Result<NewResult> {
    let name = request.name.trim_end_matches(".py");
    if !is_probe_name(name) {
        return Err(usage(
            format!("`{name}` cannot be a probe's name"),
            "use letters, digits and hyphens, as in dropped-tool-call",
        ));
    }
    let source = source_of(request, events)?;
    let files_folder = (!source.probe.files.is_empty()).then(|| format!("{name}.files"));
    let mut named = Vec::from_iter(files_folder.iter().map(|folder| format!("{folder}=.")));
    let text = probe_text(request, &source, &named);

    let folder = request
        .folder
        .as_deref()
        .unwrap_or(Path::new(catalogue::DEFAULT_FOLDER))
        .join(&request.package);
    let path = folder.join(format!("{name}.{}", source.workload.form.extension()));
    check_header(
        &header::parse(name, &path.display().to_string(), text.as_bytes())?,
        request,
    )?;
    for extension in catalogue::EXTENSIONS {
        let other = folder.join(format!("{name}.{extension}"));
        if other.exists() {
            return Err(already_exists(&other));
        }
    }
    if let Some(files_folder) = files_folder {
        let beside = folder.join(&files_folder);
        write_files(&source, &beside)?;
        // What had to be named by itself to get here has to be named in the header too.
        for path in source.probe.files.keys() {
            if !path.ends_with('/') && why_left_out(&beside, path).is_some() {
                named.push(Attachment::spell(&format!("{files_folder}/{path}"), path));
            }
        }
    }
    let text = probe_text(request, &source, &named);
    if !files::create(&path, text.as_bytes())? {
        return Err(already_exists(&path));
    }
    Ok(NewResult {
        name: name.to_owned(),
        path,
    })
}
