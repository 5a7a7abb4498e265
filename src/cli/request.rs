//! From a target and flags to a request for trials. Mistakes surface here, before anything is built.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::flags::{OriginFlags, TrialFlags, parse_variables};
use crate::host::catalogue;
use crate::model::failure::usage;
use crate::model::package::requirement::normalise;
use crate::model::package::target::{Selector, Target};
use crate::model::probe::file::ProbeFile;
use crate::model::trial::experiment::Adjustments;
use crate::ops::probes::choose::choose_probes;
use crate::ops::probes::complete::{Additions, complete};
use crate::ops::probes::new::command_probe;
use crate::trial::planner::{DEFAULT_RUNS, TrialRequest};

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

pub async fn trial_request(
    app: &App,
    target: Option<Target>,
    flags: &TrialFlags,
    origin: &OriginFlags,
) -> Result<TrialRequest> {
    let script = match (&flags.script, &flags.workload.command) {
        (Some(path), _) => Some(catalogue::script(path)?),
        (None, Some(command)) => Some(command_probe(command)?),
        (None, None) => None,
    };
    let target = settle_target(target, script.as_ref(), origin)?;
    let files = match script {
        Some(mut file) => {
            file.probe.name = flags.name.clone().unwrap_or(file.probe.name);
            vec![file]
        }
        None => choose_probes(&app.probe_dirs, &app.events, &target.package, &flags.probe)?,
    };
    request_for_files(app, target, files, flags, origin).await
}

pub async fn request_for_files(
    app: &App,
    target: Target,
    mut files: Vec<ProbeFile>,
    flags: &TrialFlags,
    origin: &OriginFlags,
) -> Result<TrialRequest> {
    let origin = origin.origin()?;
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
        if wanted.name() == target.package && wanted.unbounded() != wanted.tidied() {
            return Err(usage(
                format!("--with {wanted} is the package under test"),
                "choose its release in the target",
            ));
        }
    }
    let additions = Additions {
        requirement_files: flags.requirements.clone(),
        variables: parse_variables(&flags.env)?,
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
