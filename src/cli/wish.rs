//! From a target and flags to what the lab is asked for. Mistakes surface here, before anything is built.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::cli::App;
use crate::cli::flags::{OriginFlags, TrialFlags};
use crate::host::catalogue;
use crate::lab::plan::Wish;
use crate::lab::source::Origin;
use crate::model::failure::usage;
use crate::model::package::target::{Selector, Target};
use crate::model::probe::file::ProbeFile;
use crate::model::suggest;
use crate::model::trial::experiment::Adjustments;

const DEFAULT_RUNS: u32 = 3;

fn package_of_wheel(path: &std::path::Path) -> Option<String> {
    crate::model::package::requirement::normalise(path.file_name()?.to_str()?.split('-').next()?)
}

impl OriginFlags {
    pub fn origin(&self) -> Result<Option<Origin>> {
        // Not left to clap, whose error would repeat an address that may hold a token.
        let git = self
            .git
            .as_ref()
            .map(|it| {
                it.parse()
                    .map_err(|why| usage("--git is not understood", why))
            })
            .transpose()?;
        Ok(git
            .map(Origin::Git)
            .or(self.wheel.clone().map(Origin::Wheel)))
    }
}

impl App {
    pub(super) fn wish(
        &self,
        target: Option<Target>,
        flags: &TrialFlags,
        origin: &OriginFlags,
    ) -> Result<Wish> {
        let script = flags.script.as_deref().map(catalogue::script).transpose()?;
        let of_header = script.as_ref().and_then(|file| file.package.as_deref());
        let target = match (target, of_header) {
            (Some(target), Some(package)) if target.package != package => {
                let message = format!(
                    "the script is a probe of {package}, and the target is {}",
                    target.package
                );
                return Err(usage(
                    message,
                    "correct the target, or `package` in the header",
                ));
            }
            (Some(target), _) => target,
            (None, Some(package)) => Target::bare(package),
            (None, None)
                if let Some(package) = origin.wheel.as_deref().and_then(package_of_wheel) =>
            {
                Target::bare(&package)
            }
            (None, None) => {
                return Err(usage(
                    "the script's header names no package",
                    "name one, as in `probe run NAME@VERSION --script FILE`",
                ));
            }
        };
        let files = match script {
            Some(file) => vec![file],
            None => self.probes_of(&target.package, &flags.probe)?,
        };
        wish_for(target, files, flags, origin)
    }

    fn probes_of(&self, package: &str, names: &[String]) -> Result<Vec<ProbeFile>> {
        let all = catalogue::entries(&self.probe_dirs)?;
        let own: Vec<_> = all
            .iter()
            .filter(|entry| entry.package == package)
            .collect();
        if own.is_empty() {
            let near = suggest::nearest(package, all.iter().map(|it| it.package.as_str()))
                .map(|it| format!("did you mean `{it}`? Else "));
            let hint = format!(
                "{}make one with `probe new {package} NAME`, or run any script with --script FILE",
                near.unwrap_or_default()
            );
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
        let chosen = own
            .iter()
            .filter(|entry| names.is_empty() || names.contains(&entry.name.as_str()));
        let files = chosen
            .map(|entry| entry.load())
            .collect::<Result<Vec<_>>>()?;
        let (left_out, files): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|file| file.opt_in && names.is_empty());
        if files.is_empty() {
            return Err(usage(
                format!("every probe of {package} is opt-in"),
                format!("name one with --probe: {}", known.join(", ")),
            ));
        }
        for file in left_out {
            self.output.note(&format!(
                "{0} is opt-in; run it with --probe {0}",
                file.probe.name
            ));
        }
        Ok(files)
    }
}

pub fn wish_for(
    target: Target,
    mut files: Vec<ProbeFile>,
    flags: &TrialFlags,
    origin: &OriginFlags,
) -> Result<Wish> {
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
    if let Some(own) = flags
        .with
        .iter()
        .find(|it| it.name() == target.package && it.unbounded() != it.tidied())
    {
        return Err(usage(
            format!("--with {own} is the package under test"),
            "choose its release in the target",
        ));
    }
    for ProbeFile { probe, .. } in &mut files {
        let workaround = probe.claims.workaround.clone();
        flags.claims.apply(&mut probe.claims);
        if workaround.is_some() && probe.claims.workaround != workaround {
            probe.prose.workaround_note = None;
        }
    }
    let mut pythons = flags.python.clone();
    let mut seen = BTreeSet::new();
    pythons.retain(|python| seen.insert(*python));
    Ok(Wish {
        adjustments: Adjustments {
            extras: target.extras.clone(),
            with: flags.with.clone(),
            as_of: flags.as_of,
            env: flags.env.clone(),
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
