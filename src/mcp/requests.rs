//! From a client's arguments to requests. Nothing that a client says names a file of the host.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use anyhow::Result;

use crate::host::folder::project::UserProject;
use crate::host::store::Store;
use crate::mcp::arguments::Experiment;
use crate::mcp::bounds::Bounds;
use crate::mcp::saved_probes::{SavedProbe, saved_probe};
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::intake::sources::thread::Thread;
use crate::model::limits::{ATTACHED_BYTES, ATTACHED_FILES, REPORT_BYTES, SCRIPT_BYTES};
use crate::model::package::requirement::normalise;
use crate::model::package::target::Target;
use crate::model::probe::claims::{self, Claims};
use crate::model::probe::file::ProbeFile;
use crate::model::probe::paths::check_path;
use crate::model::probe::symptom::{SymptomChoices, parse_text};
use crate::model::probe::workload::parse_command;
use crate::model::probe::{header, script};
use crate::model::trial::experiment::Adjustments;
use crate::model::units::{parse_size, show_size};
use crate::model::{digest, signal};
use crate::ops::probes::complete::{Additions, complete};
use crate::ops::probes::new::{command_probe, is_probe_name};
use crate::ops::session::Session;
use crate::ops::triage::request::GivenExample;
use crate::trial::planner::TrialRequest;

fn invalid(field: &str, why: impl Display) -> anyhow::Error {
    usage(
        format!("`{field}` is not valid: {why}"),
        "correct it, and call the tool again",
    )
}

pub fn checked<T>(
    field: &str,
    text: &Option<String>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>> {
    text.as_deref()
        .map(parse)
        .transpose()
        .map_err(|why| invalid(field, why))
}

pub fn parsed<T: FromStr<Err: Display>>(field: &str, text: &str) -> Result<T> {
    text.parse().map_err(|why| invalid(field, why))
}

fn cel(text: &str) -> Result<String, String> {
    claims::check(text).map(|()| text.to_owned())
}

/// They replace the header's symptoms.
fn apply_claims(arguments: &Experiment, claims: &mut Claims) -> Result<()> {
    let choices = SymptomChoices {
        fails_with: checked("fails_with", &arguments.fails_with, parse_text)?,
        warns: checked("warns", &arguments.warns, parse_text)?,
        prints: checked("prints", &arguments.prints, parse_text)?,
        should_print: checked("should_print", &arguments.should_print, parse_text)?,
        hangs: arguments.hangs,
        exhausts_memory: arguments.exhausts_memory,
        dies_of: checked("dies_of", &arguments.dies_of, signal::parse)?,
    };
    let ready_made = choices
        .symptoms()
        .map_err(|why| invalid("should_print", why))?;
    let named =
        checked("bug", &arguments.bug, cel)?.map(|claim| (claims::SINGLE.to_owned(), claim));
    if named.is_some() || !ready_made.is_empty() {
        claims.set_symptoms(named.into_iter().collect(), ready_made);
    }
    claims.control = checked("control", &arguments.control, cel)?.or(claims.control.take());
    Ok(())
}

fn attach_files(files: &BTreeMap<String, String>, file: &mut ProbeFile) -> Result<()> {
    if !file.attachments.is_empty() {
        return Err(usage(
            "the header names files, and the server reads none from its host",
            "give their text in `files`",
        ));
    }
    let bytes: usize = files.values().map(String::len).sum();
    if bytes as u64 > ATTACHED_BYTES || files.len() > ATTACHED_FILES {
        let most = show_size(ATTACHED_BYTES);
        return Err(invalid(
            "files",
            format!("there may be {ATTACHED_FILES}, of {most} in all"),
        ));
    }
    for (path, text) in files {
        check_path(path).map_err(|why| invalid("files", format!("`{path}` {why}")))?;
        file.attach(path.clone(), text.as_bytes(), text.starts_with("#!"));
    }
    Ok(())
}

fn probe_of(arguments: &Experiment, package: &str, events: &Events) -> Result<ProbeFile> {
    let mut file = match (
        &arguments.script,
        checked("command", &arguments.command, parse_command)?,
    ) {
        (Some(text), None) => script_in("script", text)?,
        (None, Some(command)) => command_probe(&command)?,
        _ => {
            return Err(usage(
                "give either `script` or `command`",
                "put the code to run in `script`",
            ));
        }
    };
    if file.package.as_ref().is_some_and(|own| own != package) {
        return Err(invalid(
            "target",
            "the script's header names another package",
        ));
    }
    attach_files(&arguments.files, &mut file)?;
    apply_claims(arguments, &mut file.probe.claims)?;
    let question = digest::of_json(&(
        script::code(&file.probe.script),
        &file.workload,
        &file.probe.claims,
    ));
    file.probe.name = match &arguments.name {
        Some(name) if is_probe_name(name) && name.len() <= 100 => name.clone(),
        Some(_) => return Err(invalid("name", "use up to 100 letters, digits and hyphens")),
        None => format!("probe-{}", digest::short(&question)),
    };
    complete(&mut file, package, &Additions::default(), events)?;
    Ok(file)
}

fn script_in(field: &str, text: &str) -> Result<ProbeFile> {
    if text.len() as u64 > SCRIPT_BYTES {
        return Err(invalid(
            field,
            format!("it is over {}", show_size(SCRIPT_BYTES)),
        ));
    }
    let file = header::parse(field, "", text.as_bytes())?;
    match file.workload.downloads.is_empty() {
        true => Ok(file),
        false => Err(usage(
            "the script's header has `downloads`, which only the user can ask for",
            "give the content in `files` or as an `http` route, or ask the user to save a probe with `probe new --download`",
        )),
    }
}

pub fn thread_of(report: &str) -> Result<Thread> {
    if report.len() as u64 > REPORT_BYTES {
        return Err(usage(
            format!("the report is over {}", show_size(REPORT_BYTES)),
            "cut its longest log down to the traceback",
        ));
    }
    Thread::read(report)
}

/// The one that the server was started with.
pub fn project_of(groups: &[String], session: &Session, bounds: &Bounds) -> Result<UserProject> {
    let folder = bounds.project.as_ref().ok_or_else(|| {
        usage(
            "this server has no project",
            "whoever starts `probe mcp` can name its folder",
        )
    })?;
    let groups = Vec::from_iter(groups.iter().filter_map(|name| normalise(name)));
    UserProject::read(
        folder,
        &groups,
        &[session.store.root().into(), session.cache.root().into()],
    )
}

pub fn example_of(
    example: &Option<String>,
    files: &BTreeMap<String, String>,
) -> Result<Option<GivenExample>> {
    let Some(text) = example else {
        return match files.is_empty() {
            true => Ok(None),
            false => Err(invalid("files", "they are for an `example`")),
        };
    };
    if !text.trim().contains(char::is_whitespace)
        && [".py", ".sh", ".txt"].iter().any(|it| text.ends_with(it))
    {
        return Err(usage(
            "`example` is a file's name, and the server reads no file",
            "give its text",
        ));
    }
    let mut file = script_in("example", text)?;
    attach_files(files, &mut file)?;
    let additions = Additions::default();
    Ok(Some(GivenExample { file, additions }))
}

/// With no probe.
pub fn release_request(arguments: &Experiment, bounds: &Bounds) -> Result<TrialRequest> {
    let target: Target = parsed("target", &arguments.target)?;
    let with = arguments.with.iter().map(|wanted| parsed("with", wanted));
    Ok(TrialRequest {
        adjustments: Adjustments {
            extras: target.extras.clone(),
            with: with.collect::<Result<_>>()?,
            as_of: checked("as_of", &arguments.as_of, str::parse)?,
            env: Vec::new(),
            sandbox: bounds.limits(&Default::default())?,
        },
        target,
        files: Vec::new(),
        pythons: Vec::from_iter(checked("python", &arguments.python, str::parse)?),
        origin: None,
        runs: bounds.runs(arguments.runs)?,
        reuse: true,
    })
}

/// `saved` is where a probe that is only named is looked for, if the tool takes one. Those that
/// show a run's output do not, since a saved probe may have private files.
pub fn trial_request(
    arguments: &Experiment,
    bounds: &Bounds,
    saved: Option<&Store>,
    events: &Events,
) -> Result<TrialRequest> {
    let mut request = release_request(arguments, bounds)?;
    let package = &request.target.package;
    let has_no_code = arguments.script.is_none() && arguments.command.is_none();
    let file = match (&arguments.name, saved) {
        (Some(name), Some(store)) if has_no_code => {
            let SavedProbe { mut file, as_of } =
                saved_probe((package, name), store, &bounds.probe_folders, events)?;
            let claims = file.probe.claims.clone();
            apply_claims(arguments, &mut file.probe.claims)?;
            if claims != file.probe.claims || !arguments.files.is_empty() {
                return Err(invalid(
                    "name",
                    "a saved probe keeps its own claims and files",
                ));
            }
            request.adjustments.as_of = request.adjustments.as_of.or(as_of);
            file
        }
        _ => probe_of(arguments, package, events)?,
    };
    let mut asked = file.sandbox.clone();
    asked.timeout = arguments.timeout.or(asked.timeout);
    asked.memory = checked("memory", &arguments.memory, parse_size)?.or(asked.memory);
    request.adjustments.sandbox = bounds.limits(&asked)?;
    request.files.push(file);
    Ok(request)
}
