//! Finds the probe that a client names: the one last run under that name, or else the user's own.

use std::path::PathBuf;

use anyhow::Result;

use crate::host::store::Store;
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::probe::file::ProbeFile;
use crate::model::trial::experiment::AsOf;
use crate::ops::probes::choose::choose_probes;
use crate::ops::probes::complete::{Additions, complete};
use crate::ops::probes::from_record::probe_in;

pub struct SavedProbe {
    pub file: ProbeFile,
    pub as_of: Option<AsOf>,
}

pub fn saved_probe(
    (package, name): (&str, &str),
    store: &Store,
    folders: &[PathBuf],
    events: &Events,
) -> Result<SavedProbe> {
    let current = store.history(package, name).current().cloned();
    // A record may be a stranger's, and only the user can ask for a download.
    if let Some(current) = current.filter(|it| it.inputs.workload.downloads.is_empty()) {
        let (file, as_of) = (
            probe_in(store.owned_record(&current)?),
            current.inputs.as_of,
        );
        return Ok(SavedProbe { file, as_of });
    }
    let found = choose_probes(folders, events, package, &[name.into()]);
    let mut file = found.ok().and_then(|mut all| all.pop()).ok_or_else(|| {
        usage(
            format!("{package} has no saved probe called `{name}` that can be run"),
            "give the `name` that `run` or `triage` returned, or else a `script`",
        )
    })?;
    complete(&mut file, package, &Additions::default(), events)?;
    Ok(SavedProbe { file, as_of: None })
}
