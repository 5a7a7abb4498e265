//! The tool `upgrade`, for the one project that the server was started with.

use anyhow::Result;
use serde_json::{Value, json};

use crate::mcp::abridged::within_the_limit;
use crate::mcp::arguments::Upgrade;
use crate::mcp::bounds::Bounds;
use crate::mcp::requests::{parsed, project_of};
use crate::model::failure::usage;
use crate::model::hint::Reader;
use crate::model::package::target::Target;
use crate::model::trial::experiment::Adjustments;
use crate::ops::causes::commits::CommitRequest;
use crate::ops::probes::complete::{Additions, complete};
use crate::ops::project::ends::ends;
use crate::ops::project::request::suite_probe;
use crate::ops::project::upgrade::UpgradeRequest;
use crate::ops::session::Session;
use crate::report::json::UpgradeKeys;
use crate::report::upgrade::formats::text;
use crate::trial::planner::TrialRequest;

pub async fn upgrade(arguments: Upgrade, session: &Session, bounds: &Bounds) -> Result<Value> {
    let project = project_of(&arguments.groups, session, bounds)?;
    let named = [arguments.from.as_deref(), arguments.to.as_deref()];
    for path in named
        .iter()
        .flatten()
        .flat_map(|end| [project.folder.join(end), project.root.join(end)])
    {
        if path.exists() && !project.files.may_read(&path) {
            return Err(usage(
                "an end lies outside the project",
                "name one of its lock files, a git ref or a date",
            ));
        }
    }
    let mut ends = ends(&project, named, &project.folder)?;
    for (end, python) in ends
        .iter_mut()
        .zip([&arguments.from_python, &arguments.to_python])
    {
        end.python = python
            .as_ref()
            .map_or(Ok(end.python), |text| parsed("python", text))?;
    }
    let mut file = suite_probe(None, arguments.arguments)?;
    complete(
        &mut file,
        &project.name,
        &Additions::default(),
        &session.events,
    )?;
    let adjustments = Adjustments {
        with: arguments
            .with
            .iter()
            .map(|text| parsed("with", text))
            .collect::<Result<_>>()?,
        sandbox: bounds.suite_limits.clone(),
        ..Adjustments::default()
    };
    let request = UpgradeRequest {
        trials: TrialRequest::of(Target::bare(&project.name), file, adjustments),
        commits: arguments
            .commits
            .then_some(CommitRequest { repository: None }),
        budget: bounds.budget(arguments.budget)?,
        project,
        ends,
    };
    let result = crate::ops::project::upgrade::upgrade(session.search_parts(), &request).await?;
    let mut keys = json!(UpgradeKeys::of(&result));
    if let Some(own) = keys["upgrade"].as_object_mut() {
        own.remove("comment");
    }
    let mut shown = within_the_limit(&keys).0;
    shown["says"] = json!(text(&result, Reader::Agent));
    Ok(shown)
}
