//! Finds the probe that a client names: the one last run under that name, or else the user's own.

use std::path::PathBuf;

use anyhow::Result;

use crate::host::store::Store;
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::probe::file::ProbeFile;
use crate::model::trial::experiment::AsOf;
use crate::model::trial::record::Record;
use crate::model::trial::resources::{Limits, Overrides};
use crate::ops::probes::choose::choose_probes;
use crate::ops::probes::complete::{Additions, complete};

pub struct SavedProbe {
    pub file: ProbeFile,
    pub as_of: Option<AsOf>,
}

fn changed<T: PartialEq>(own: T, usual: T) -> Option<T> {
    (own != usual).then_some(own)
}

fn of_record(record: Record) -> SavedProbe {
    let (inputs, usual) = (record.experiment.inputs, Limits::default());
    let mut dependencies = inputs.requirements;
    let extras = Vec::from_iter(inputs.extras).join(",");
    dependencies.extend(format!("{}[{extras}]", record.package).parse().ok());
    let file = ProbeFile {
        probe: record.probe,
        package: Some(record.package),
        dependencies,
        // Each release then gets the Python of its own day.
        python: (inputs.as_of != Some(AsOf::Release)).then_some(inputs.python),
        env: inputs.env,
        sandbox: Overrides {
            timeout: changed(inputs.sandbox.timeout, usual.timeout),
            memory: changed(inputs.sandbox.memory, usual.memory),
            cpus: changed(inputs.sandbox.cpus, usual.cpus),
            pids: changed(inputs.sandbox.pids, usual.pids),
            tmp: changed(inputs.sandbox.tmp, usual.tmp),
            warnings: Some(inputs.sandbox.warnings),
        },
        opt_in: false,
        path: PathBuf::new(),
        named_form: None,
        attachments: Vec::new(),
        workload: inputs.workload,
        held: inputs.constraints,
        system: Vec::from_iter(inputs.system),
    };
    let as_of = inputs.as_of;
    SavedProbe { file, as_of }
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
        return Ok(of_record(store.owned_record(&current)?));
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
