//! Chooses the probes of a package from the catalogue.

use std::path::PathBuf;

use anyhow::Result;

use crate::host::catalogue;
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::probe::file::ProbeFile;
use crate::model::suggest;

/// Those in `names`, or with none named, all that are not opt-in.
pub fn choose_probes(
    folders: &[PathBuf],
    events: &Events,
    package: &str,
    names: &[String],
) -> Result<Vec<ProbeFile>> {
    let all = catalogue::entries(folders)?;
    let own: Vec<_> = all
        .iter()
        .filter(|entry| entry.package == package)
        .collect();
    if own.is_empty() {
        let mut hint = format!(
            "make one with `probe new {package} NAME`, or run any script with --script FILE"
        );
        if let Some(near) =
            suggest::nearest(package, all.iter().map(|entry| entry.package.as_str()))
        {
            hint = format!("did you mean `{near}`? Else {hint}");
        }
        return Err(usage(format!("there is no probe for {package}"), hint));
    }
    let known: Vec<_> = own.iter().map(|entry| entry.name.as_str()).collect();
    let names: Vec<_> = names
        .iter()
        .map(|name| name.trim().trim_end_matches(".py"))
        .collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(name)) {
        return Err(usage(
            format!("{package} has no probe called `{unknown}`"),
            suggest::among(unknown, &known),
        ));
    }
    let (mut chosen, mut left_out) = (Vec::new(), Vec::new());
    for entry in own {
        if names.contains(&entry.name.as_str()) {
            chosen.push(entry.load()?);
        } else if names.is_empty() {
            match entry.load()? {
                file if file.opt_in => left_out.push(&entry.name),
                file => chosen.push(file),
            }
        }
    }
    if chosen.is_empty() {
        return Err(usage(
            format!("every probe of {package} is opt-in"),
            format!("name one with --probe: {}", known.join(", ")),
        ));
    }
    for name in left_out {
        events.note(format!("{name} is opt-in; run it with --probe {name}"));
    }
    Ok(chosen)
}
