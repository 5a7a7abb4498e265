//! Starts a probe.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::{catalogue, files};
use crate::model::failure::usage;
use crate::model::probe::claims::Claims;
use crate::model::probe::{header, starter};

pub struct NewRequest {
    pub package: String,
    pub name: String,
    /// A script to put the header on.
    pub from: Option<PathBuf>,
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

pub fn new_probe(request: &NewRequest) -> Result<NewResult> {
    let NewRequest {
        package, claims, ..
    } = request;
    let name = request.name.trim_end_matches(".py");
    if !is_probe_name(name) {
        return Err(usage(
            format!("`{name}` cannot be a probe's name"),
            "use letters, digits and hyphens, as in dropped-tool-call",
        ));
    }
    let from = request.from.as_deref().map(catalogue::script).transpose()?;
    let text = starter::render(
        package,
        claims,
        from.as_ref().map(|file| file.probe.script.as_str()),
    );
    let folder = request
        .folder
        .as_deref()
        .unwrap_or(Path::new(catalogue::DEFAULT_FOLDER));
    let path = folder.join(package).join(format!("{name}.py"));
    let written = header::parse(name, &path.display().to_string(), text.as_bytes())?;
    written.probe.require_code()?;
    let other_package = written.package.is_some_and(|own| own != *package);
    let other_claims = *claims != Claims::default() && written.probe.claims != *claims;
    if other_package || other_claims {
        return Err(usage(
            "the script has its own [tool.probe], which says otherwise",
            "edit its header, or leave out what contradicts it",
        ));
    }
    if !files::create(&path, text.as_bytes())? {
        return Err(usage(
            format!("{} already exists", path.display()),
            "edit that file, or choose another name",
        ));
    }
    Ok(NewResult {
        name: name.to_owned(),
        path,
    })
}
