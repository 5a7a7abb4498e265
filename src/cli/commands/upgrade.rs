//! `probe upgrade`.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::upgrade_args::{Upgrade, UpgradeFormat};
use crate::host::folder::project::UserProject;
use crate::model::failure::usage;
use crate::model::hint::Reader;
use crate::model::package::target::Target;
use crate::model::trial::experiment::Adjustments;
use crate::ops::probes::complete::complete;
use crate::ops::project::ends::ends;
use crate::ops::project::request::suite_probe;
use crate::ops::project::result::UpgradeStatus;
use crate::ops::project::upgrade::UpgradeRequest;
use crate::report::exit::Exit;
use crate::report::json;
use crate::report::upgrade::formats;
use crate::trial::planner::TrialRequest;

fn request(app: &App, args: Upgrade) -> Result<UpgradeRequest> {
    let project = UserProject::read(&args.folder, &args.needs.group, &app.own_folders())?;
    let mut ends = ends(
        &project,
        [args.from.as_deref(), args.to.as_deref()],
        Path::new("."),
    )?;
    match args.python[..] {
        [] => {}
        [both] => (ends[0].python, ends[1].python) = (both, both),
        [old, new] => (ends[0].python, ends[1].python) = (old, new),
        _ => {
            return Err(usage(
                "an upgrade has two Pythons at most",
                "write --python 3.12, or --python OLD,NEW",
            ));
        }
    }
    let additions = args.needs.additions(app.own_folders())?;
    if args.limits.runs.is_some() {
        return Err(usage(
            "`upgrade` chooses how often to run each test",
            "leave out --runs",
        ));
    }
    let mut file = suite_probe(args.command, args.arguments)?;
    complete(&mut file, &project.name, &additions, &app.events)?;
    let adjustments = Adjustments {
        with: args.needs.with,
        env: additions.variables,
        sandbox: args.limits.overrides()?,
        ..Adjustments::default()
    };
    Ok(UpgradeRequest {
        trials: TrialRequest {
            reuse: !args.fresh,
            ..TrialRequest::of(Target::bare(&project.name), file, adjustments)
        },
        commits: args.commits.request()?,
        budget: Duration::from_secs(args.budget),
        project,
        ends,
    })
}

pub async fn upgrade(app: &App, args: Upgrade) -> Result<Exit> {
    let (format, request) = (args.format, request(app, args)?);
    let session = app.open_session_beside(&request.project, "upgrades")?;
    let result = crate::ops::project::upgrade::upgrade(session.search_parts(), &request).await?;
    match format {
        _ if app.output.json => app
            .output
            .object(&json::upgrade(&result), &|it| session.store.json(it))?,
        UpgradeFormat::Text => app
            .output
            .document(&formats::text(&result, Reader::Terminal))?,
        UpgradeFormat::Comment => app.output.document(&formats::comment(&result))?,
        UpgradeFormat::Html => app.output.document(&formats::html(&result)?)?,
    }
    Ok(match result.status() {
        UpgradeStatus::Breaks => Exit::Unexpected,
        UpgradeStatus::BreaksNothing => Exit::Done,
        UpgradeStatus::Inconclusive => Exit::Inconclusive,
    })
}
