//! From a target and flags to a request for trials. Mistakes surface here, before anything is built.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::flags::{OriginFlags, TrialFlags, parse_variables};
use crate::cli::subject::Subject;
use crate::host::catalogue;
use crate::host::folder::project::UserProject;
use crate::model::failure::usage;
use crate::model::package::requirement::normalise;
use crate::model::package::target::{Selector, Target};
use crate::model::probe::claims::Claims;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::header;
use crate::model::trial::experiment::Adjustments;
use crate::ops::probes::choose::choose_probes;
use crate::ops::probes::complete::{Additions, complete};
use crate::ops::probes::new::command_probe;
use crate::ops::project::request::{of_project, suite_probe};
use crate::trial::planner::{DEFAULT_RUNS, TrialRequest};
use crate::trial::unreleased::Origin;

fn package_of_wheel(path: &Path) -> Option<String> {
    normalise(path.file_name()?.to_str()?.split('-').next()?)
}

/// The target as given, or else the package that the script or the wheel names.
fn settle_target(
    given: Option<Target>,
    script: Option<&ProbeFile>,
    origin: &OriginFlags,
) -> Result<Target> {
    let of_header = script.and_then(|file| file.package.as_deref());
    match (given, of_header) {
        (Some(target), Some(package)) if target.package != package => Err(usage(
            format!(
                "the script is a probe of {package}, and the target is {}",
                target.package
            ),
            "correct the target, or `package` in the header",
        )),
        (Some(target), _) => Ok(target),
        (None, Some(package)) => Ok(Target::bare(package)),
        (None, None) => match origin.wheel.as_deref().and_then(package_of_wheel) {
            Some(package) => Ok(Target::bare(&package)),
            None => Err(usage(
                "the script's header names no package",
                "name one, as in `probe run NAME@VERSION --script FILE`",
            )),
        },
    }
}

/// What a command does with a folder that is given no script.
pub enum SuiteUse {
    /// Runs its tests on its lock, with these arguments for pytest.
    Locked(Vec<String>),
    Unlocked,
    /// Runs nothing, as for a release.
    Shell,
}

fn script_of(flags: &TrialFlags) -> Result<Option<ProbeFile>> {
    Ok(match (&flags.script, &flags.workload.command) {
        (Some(path), _) => Some(catalogue::script(path)?),
        (None, Some(command)) => Some(command_probe(command)?),
        (None, None) => None,
    })
}

fn files_for_folder(
    app: &App,
    package: &str,
    flags: &TrialFlags,
    usage_of_it: SuiteUse,
) -> Result<Vec<ProbeFile>> {
    let mut claims = Claims::default();
    flags.claims.apply(&mut claims)?;
    let (has_claims, command) = (claims != Claims::default(), flags.workload.command.clone());
    let mut file = match (script_of(flags)?, usage_of_it) {
        _ if !flags.probe.is_empty() => {
            return choose_probes(&app.probe_dirs, &app.events, package, &flags.probe);
        }
        (Some(script), _) if has_claims || command.is_none() => script,
        (_, SuiteUse::Shell) => header::parse("shell", "", b"")?,
        _ if has_claims => {
            return Err(usage(
                "a project's tests bring their own claim, which is that one fails",
                "give the claim to a --script or a --command, or choose tests after --",
            ));
        }
        (_, SuiteUse::Locked(arguments)) => suite_probe(command, arguments)?,
        (_, SuiteUse::Unlocked) => suite_probe(command, Vec::new())?,
    };
    file.probe.name = flags.name.clone().unwrap_or(file.probe.name);
    Ok(vec![file])
}

pub async fn subject_request(
    app: &App,
    subject: Option<Subject>,
    flags: &TrialFlags,
    origin: &OriginFlags,
    suite: SuiteUse,
) -> Result<TrialRequest> {
    let (folder, extras) = match (subject, &origin.folder) {
        (Some(Subject::Folder(..)), _)
            if origin.wheel.is_some() || origin.git.is_some() || origin.folder.is_some() =>
        {
            return Err(usage(
                "the target is a folder, and so unreleased code already",
                "leave out --wheel, --git and --folder",
            ));
        }
        (Some(Subject::Folder(folder, extras)), _) => (folder, extras),
        (Some(Subject::Release(target)), Some(folder)) => (folder.clone(), target.extras),
        (None, Some(folder)) => (folder.clone(), BTreeSet::new()),
        (_, None) if matches!(&suite, SuiteUse::Locked(arguments) if !arguments.is_empty()) => {
            return Err(usage(
                "arguments after -- are for the tests of a folder",
                "write the target as . or ./NAME, or use --command",
            ));
        }
        (Some(Subject::Release(target)), None)
            if matches!(suite, SuiteUse::Shell)
                && flags.probe.is_empty()
                && script_of(flags)?.is_none() =>
        {
            let (files, origin) = (vec![header::parse("shell", "", b"")?], origin.origin(&[])?);
            return request_for_files(app, target, files, flags, origin).await;
        }
        (Some(Subject::Release(target)), None) => {
            return trial_request(app, Some(target), flags, origin).await;
        }
        (None, None) => return trial_request(app, None, flags, origin).await,
    };
    let project = UserProject::read(&folder, &origin.group, &app.own_folders())?;
    let is_locked = !matches!(suite, SuiteUse::Unlocked) && flags.requirements.is_empty();
    let files = files_for_folder(app, &project.name, flags, suite)?;
    let target = Target {
        extras,
        ..Target::bare(&project.name)
    };
    let target = settle_target(Some(target), files.first(), origin)?;
    let origin = Some(Origin::Folder(project.clone().into()));
    let mut request = request_for_files(app, target, files, flags, origin).await?;
    of_project(&mut request, project, is_locked, &app.events);
    Ok(request)
}

pub async fn trial_request(
    app: &App,
    target: Option<Target>,
    flags: &TrialFlags,
    origin: &OriginFlags,
) -> Result<TrialRequest> {
    let script = script_of(flags)?;
    let target = settle_target(target, script.as_ref(), origin)?;
    let files = match script {
        Some(mut file) => {
            file.probe.name = flags.name.clone().unwrap_or(file.probe.name);
            vec![file]
        }
        None => choose_probes(&app.probe_dirs, &app.events, &target.package, &flags.probe)?,
    };
    request_for_files(app, target, files, flags, origin.origin(&[])?).await
}

async fn request_for_files(
    app: &App,
    target: Target,
    mut files: Vec<ProbeFile>,
    flags: &TrialFlags,
    origin: Option<Origin>,
) -> Result<TrialRequest> {
    if origin.is_some()
        && matches!(
            target.selector,
            Selector::Range(..) | Selector::Specifier(_)
        )
    {
        return Err(usage(
            "unreleased code is one version, not a range",
            format!("write the target as `{}`", target.package),
        ));
    }
    for wanted in &flags.with {
        if wanted.name() == target.package && wanted.is_bounded() {
            return Err(usage(
                format!("--with {wanted} is the package under test"),
                "choose its release in the target",
            ));
        }
    }
    let additions = Additions {
        requirement_files: flags.requirements.clone(),
        variables: parse_variables(&flags.env)?,
        project: match &origin {
            Some(Origin::Folder(project)) => Some(project.folder.clone()),
            _ => None,
        },
        ..app.additions(&flags.workload).await?
    };
    for file in &mut files {
        let workaround = file.probe.claims.workaround.clone();
        flags.claims.apply(&mut file.probe.claims)?;
        if workaround.is_some() && file.probe.claims.workaround != workaround {
            file.probe.prose.workaround_note = None;
        }
        file.named_form = flags.workload.form.or(file.named_form);
        complete(file, &target.package, &additions, &app.events)?;
    }
    let mut pythons = flags.python.clone();
    let mut seen = BTreeSet::new();
    pythons.retain(|python| seen.insert(*python));
    Ok(TrialRequest {
        adjustments: Adjustments {
            extras: target.extras.clone(),
            with: flags.with.clone(),
            as_of: flags.as_of,
            env: additions.variables,
            sandbox: flags.limits.overrides()?,
        },
        target,
        files,
        pythons,
        origin,
        runs: flags.limits.runs.unwrap_or(DEFAULT_RUNS),
        reuse: !flags.fresh,
    })
}
