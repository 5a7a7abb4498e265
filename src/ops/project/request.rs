//! Makes a request for trials one about the user's project.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;

use crate::host::folder::project::UserProject;
use crate::model::event::Events;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::header;
use crate::model::probe::workload::Suite;
use crate::model::trial::experiment::AsOf;
use crate::trial::planner::TrialRequest;
use crate::trial::unreleased::Origin;

/// In seconds.
pub const PATIENCE: u64 = 300;

/// The project's tests, under pytest with `arguments` or under `command`.
pub fn suite_probe(command: Option<String>, arguments: Vec<String>) -> Result<ProbeFile> {
    let mut file = header::parse("tests", "", b"")?;
    file.workload.command = command;
    file.workload.suite = Some(Suite {
        arguments,
        only: BTreeSet::new(),
        patience: PATIENCE,
    });
    Ok(file)
}

/// Adds what the project needs. Its lock gives way to a date, and to any version that the user names.
pub fn of_project(
    request: &mut TrialRequest,
    project: UserProject,
    is_locked: bool,
    events: &Events,
) {
    let (needs, adjustments) = (&project.needs, &mut request.adjustments);
    let date = match adjustments.as_of {
        Some(AsOf::Moment(date)) => Some(date),
        _ => None,
    };
    for file in &mut request.files {
        let pins = needs.pins.iter().filter(|_| is_locked && date.is_none());
        let named = adjustments
            .with
            .iter()
            .filter(|it| it.is_bounded())
            .chain(&file.held);
        let named = BTreeSet::from_iter(named.map(|wanted| wanted.name().to_owned()));
        let own = pins
            .chain(&needs.bounds)
            .filter(|it| !named.contains(it.name()) && !project.packages.contains_key(it.name()));
        file.held.extend(own.cloned());
        file.python = file.python.or(Some(project.python(needs, date)));
    }
    adjustments.extras.extend(needs.extras.clone());
    adjustments.with.extend(needs.requirements.clone());
    if !needs.groups.is_empty() {
        events.note(format!(
            "installing the project's {} dependencies too",
            needs.groups.join(" and ")
        ));
    }
    request.origin = Some(Origin::Folder(Rc::new(project)));
}
