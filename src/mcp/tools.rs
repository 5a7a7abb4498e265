//! The tools: what each is called, and the operation behind it.

use std::cell::RefCell;

use anyhow::Result;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use rmcp::schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::host::store::Store;
use crate::mcp::abridged::{part_of, within_the_limit};
use crate::mcp::arguments::{
    Check, Experiment, Format, GetRecord, ReadSource, Releases, Report, Triage, Upgrade, Wait,
};
use crate::mcp::bounds::Bounds;
use crate::mcp::check::check;
use crate::mcp::requests::{
    checked, example_of, parsed, release_request, thread_of, trial_request,
};
use crate::mcp::results;
use crate::mcp::upgrade::upgrade;
use crate::model::conclusion::conclude::Conclusion;
use crate::model::failure::usage;
use crate::model::package::target::{Selector, Target};
use crate::model::trial::experiment::parse_date;
use crate::ops::causes::blame::BlameRequest;
use crate::ops::causes::commits::CommitRequest;
use crate::ops::probes::source::SourceRequest;
use crate::ops::reduce::operation::ReduceRequest;
use crate::ops::releases::bisect::BisectRequest;
use crate::ops::releases::run::RunRequest;
use crate::ops::session::Session;
use crate::ops::triage::request::TriageRequest;
use crate::python::index::interface::find_project;
use crate::report::comment::body::comment;
use crate::report::json::ReduceKeys;
use crate::report::load::Load;
use crate::report::post::{Options, Post};
use crate::report::wording::reduction_words::sentences;
use crate::trial::planner::{DEFAULT_RUNS, TrialRequest};

const SHORTEST_ID: usize = 8;

fn tool<Arguments: JsonSchema + 'static>(name: &'static str, description: &'static str) -> Tool {
    let is_reading = matches!(name, "read_source" | "releases" | "report" | "record");
    Tool::new(name, description, JsonObject::new())
        .with_input_schema::<Arguments>()
        .with_annotations(
            ToolAnnotations::new()
                .read_only(is_reading)
                .destructive(false),
        )
}

pub fn all() -> Vec<Tool> {
    vec![
        tool::<Triage>(
            "triage",
            "Test a bug report, with its own example or with yours, and get its status and the comment that answers it.",
        ),
        tool::<Releases>(
            "releases",
            "List a package's releases with their dates, the newest first.",
        ),
        tool::<Experiment>(
            "run",
            "Run code on one release in the sandbox, and judge it against a claim if there is one.",
        ),
        tool::<ReadSource>(
            "read_source",
            "List, show or search the installed source of a release.",
        ),
        tool::<Experiment>(
            "bisect",
            "Find the releases in which a bug came and went. With no claim, those in which behaviour changed.",
        ),
        tool::<Experiment>(
            "blame",
            "Name the dependency release that changes the outcome between a release's own day and today.",
        ),
        tool::<Experiment>(
            "diff",
            "Show how two releases behave differently on the same code. It needs no claim.",
        ),
        tool::<Report>(
            "report",
            "Render what is known of a probe as a comment or a post, in Markdown.",
        ),
        tool::<GetRecord>(
            "record",
            "Get an evidence record, with its lock and its output, and nothing private. A large one comes in parts.",
        ),
        tool::<Experiment>(
            "reduce",
            "Make a script that shows a bug small, with the same error from the same place.",
        ),
        tool::<Check>(
            "check",
            "Say whether the change in the server's project fixes a report, or whether the tests that it adds fail without it.",
        ),
        tool::<Upgrade>(
            "upgrade",
            "Name the dependency updates that break the tests of the server's project, and the part of the upgrade that breaks nothing.",
        ),
        tool::<Wait>(
            "wait",
            "Take up a call that answered with `running`, and get its result.",
        ),
    ]
}

pub fn read<Arguments: DeserializeOwned>(arguments: Value) -> Result<Arguments> {
    serde_json::from_value(arguments).map_err(|why| {
        usage(
            format!("the arguments are not valid: {why}"),
            "follow the tool's input schema",
        )
    })
}

fn commits_if(wanted: bool) -> Option<CommitRequest> {
    wanted.then_some(CommitRequest { repository: None })
}

fn require_one_release(target: &Target) -> Result<()> {
    match &target.selector {
        Selector::Unspecified | Selector::Latest => Ok(()),
        Selector::List(versions) if versions.len() == 1 => Ok(()),
        _ => Err(usage(
            "this tool takes one release",
            "write name@1.2.0; `bisect` and `diff` take more",
        )),
    }
}

async fn bisect(
    trials: TrialRequest,
    arguments: &Experiment,
    session: &Session,
    bounds: &Bounds,
) -> Result<Value> {
    let oldest = match &trials.target.selector {
        _ if !arguments.fix_only => None,
        Selector::List(versions) if versions.len() == 1 => Some(versions[0].clone()),
        _ => {
            return Err(usage(
                "`fix_only` starts from one release that has the bug",
                "write the target as name@1.2.0",
            ));
        }
    };
    let request = BisectRequest {
        trials,
        pre: false,
        oldest,
        commits: commits_if(arguments.commits),
    };
    let search = crate::ops::releases::bisect::bisect(session.search_parts(), &request);
    match tokio::time::timeout(bounds.budget(arguments.budget)?, search).await {
        Ok(result) => Ok(results::bisect(&result?)),
        Err(_) => {
            let (package, name) = (
                &request.trials.target.package,
                &request.trials.files[0].probe.name,
            );
            let so_far = Conclusion::of(&session.store.history(package, name));
            Ok(results::unfinished_search(name, so_far.as_ref()))
        }
    }
}

async fn reduce(
    trials: TrialRequest,
    arguments: &Experiment,
    session: &Session,
    bounds: &Bounds,
) -> Result<Value> {
    require_one_release(&trials.target)?;
    let good = arguments.good.as_ref().map(|text| parsed("good", text));
    let request = ReduceRequest {
        trials,
        good: good.transpose()?,
        budget: bounds.budget(arguments.budget)?,
    };
    let reduction = RefCell::default();
    crate::ops::reduce::operation::reduce(session.search_parts(), &request, &reduction).await?;
    let reduction = reduction.into_inner();
    let mut shown = within_the_limit(&json!(ReduceKeys::of(&reduction))).0;
    shown["says"] = json!(sentences(&reduction).join(" "));
    Ok(shown)
}

async fn releases(arguments: Releases, session: &Session) -> Result<Value> {
    let target: Target = parsed("package", &arguments.package)?;
    let project = find_project(&session.clients.index, &target.package).await?;
    let versions = match target.selector {
        Selector::Unspecified => {
            Vec::from_iter(project.line(arguments.pre).into_iter().map(|it| it.version))
        }
        Selector::List(versions) => versions,
        _ => target.select(&project, arguments.pre)?.all_versions(),
    };
    results::releases(
        &project,
        versions,
        arguments.start.unwrap_or(1),
        arguments.count,
    )
}

async fn experiment(
    name: &str,
    arguments: Experiment,
    session: &Session,
    bounds: &Bounds,
) -> Result<Value> {
    let parts = session.search_parts();
    let saved = matches!(name, "bisect" | "blame").then_some(&*session.store);
    let mut trials = trial_request(&arguments, bounds, saved, &session.events)?;
    let has_a_budget = arguments.budget.is_some() && name != "reduce";
    if (name != "bisect" && (arguments.commits || arguments.fix_only || has_a_budget))
        || (name != "reduce" && arguments.good.is_some())
    {
        return Err(usage(
            "only `bisect` takes `commits` and `fix_only`, only `reduce` takes `good`, and both take `budget`",
            "leave them out",
        ));
    }
    match name {
        "run" => {
            require_one_release(&trials.target)?;
            let request = RunRequest {
                trials,
                factors: Vec::new(),
                tries_hints: false,
            };
            results::run(
                &crate::ops::releases::run::run(parts, &request).await?,
                &session.store,
            )
        }
        "bisect" => bisect(trials, &arguments, session, bounds).await,
        "reduce" => reduce(trials, &arguments, session, bounds).await,
        "blame" => {
            let from = trials.adjustments.as_of.take();
            let request = BlameRequest::Dates {
                trial: Box::new(trials),
                from,
                to: None,
            };
            Ok(results::blame(
                &crate::ops::causes::blame::blame(parts, &request).await?,
            ))
        }
        _ => Ok(results::diff(
            &crate::ops::releases::diff::diff(parts, &trials).await?,
        )),
    }
}

async fn read_source(arguments: ReadSource, session: &Session, bounds: &Bounds) -> Result<Value> {
    let ReadSource {
        target,
        python,
        as_of,
        path,
        pattern,
        start,
        count,
    } = arguments;
    let release = release_request(
        &Experiment {
            target,
            python,
            as_of,
            ..Experiment::default()
        },
        bounds,
    )?;
    require_one_release(&release.target)?;
    let request = SourceRequest {
        path,
        pattern,
        start: start.unwrap_or(1),
        count: count.unwrap_or(SourceRequest::default().count),
    };
    let page = crate::ops::probes::source::read_source(
        &session.planner,
        &session.runner,
        &release,
        &request,
    );
    Ok(Value::Object(page.await?))
}

async fn triage(arguments: Triage, session: &Session, bounds: &Bounds) -> Result<Value> {
    let example = example_of(&arguments.example, &arguments.files)?;
    let own = example.as_ref().map(|given| &given.file);
    let request = TriageRequest {
        python: own.and_then(|file| file.python),
        target: arguments
            .package
            .as_deref()
            .map(|package| parsed("package", package))
            .transpose()?,
        date: checked("date", &arguments.date, parse_date)?,
        limits: bounds.limits(&own.map(|file| file.sandbox.clone()).unwrap_or_default())?,
        example,
        runs: Some(bounds.runs(None)?).filter(|runs| *runs < DEFAULT_RUNS),
        quick: arguments.quick,
        commits: commits_if(arguments.commits),
        budget: Some(bounds.budget(arguments.budget)?),
        ..TriageRequest::about(thread_of(&arguments.report)?)
    };
    let result = crate::ops::triage::operation::triage(session.search_parts(), &request).await?;
    results::triage(&result, &session.store)
}

fn report(arguments: &Report, store: &Store) -> Result<Value> {
    let package = parsed::<Target>("package", &arguments.package)?.package;
    let Some(conclusion) = store
        .published_conclusions(Some(&package), std::slice::from_ref(&arguments.name))?
        .pop()
    else {
        return Err(usage(
            format!("there is no record of {package} under that name"),
            "give the `name` that `run`, `bisect` or `triage` returned",
        ));
    };
    let load: Load = &|summary| store.published_record(summary);
    let text = match arguments.format {
        Format::Comment => comment(&conclusion, load)?,
        Format::Post => {
            match Post::of(&conclusion, load, &|summary| store.was_run_here(summary))? {
                Some(post) => post.body(&Options {
                    brief: false,
                    notes: None,
                }),
                None => {
                    return Err(usage(
                        "that probe claims no bug, so there is nothing to post",
                        "run it again with `fails_with` or another claim",
                    ));
                }
            }
        }
    };
    Ok(json!({"status": conclusion.status, "text": text}))
}

fn record(arguments: &GetRecord, store: &Store) -> Result<Value> {
    let found = store
        .find(&arguments.id)
        .filter(|_| arguments.id.len() >= SHORTEST_ID);
    let summary = found.ok_or_else(|| {
        usage(
            "no record has that id",
            "give the `record` that another tool returned",
        )
    })?;
    let published = store.published_record(&summary)?;
    if published == *store.record(&summary)? {
        return store.json(&summary);
    }
    let mut shown = json!(published);
    shown["left_out"] = json!(
        "Attached files, credentials and packages that were never installed are left out, \
         so this copy does not verify."
    );
    Ok(shown)
}

pub async fn call(
    name: &str,
    arguments: Value,
    session: &Session,
    bounds: &Bounds,
) -> Result<Value> {
    let work = async {
        match name {
            "read_source" => read_source(read(arguments)?, session, bounds).await,
            "triage" => Box::pin(triage(read(arguments)?, session, bounds)).await,
            "report" => report(&read(arguments)?, &session.store),
            "check" => Box::pin(check(read(arguments)?, session, bounds)).await,
            "upgrade" => Box::pin(upgrade(read(arguments)?, session, bounds)).await,
            "releases" => releases(read(arguments)?, session).await,
            "record" => {
                let arguments: GetRecord = read(arguments)?;
                let whole = record(&arguments, &session.store)?;
                part_of(&whole, arguments.part.as_deref(), arguments.start)
            }
            _ => Box::pin(experiment(name, read(arguments)?, session, bounds)).await,
        }
    };
    // These keep to the budget by themselves, and then have an answer to give.
    if matches!(name, "triage" | "bisect" | "upgrade" | "check" | "reduce") {
        return work.await;
    }
    tokio::time::timeout(bounds.budget, work)
        .await
        .unwrap_or_else(|_| {
            Err(usage(
                format!(
                    "the call was stopped at the server's limit of {} s",
                    bounds.budget.as_secs()
                ),
                "finished trials are kept, so a search goes on if it is called again",
            ))
        })
}
