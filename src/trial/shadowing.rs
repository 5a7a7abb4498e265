//! A module in the working folder would be imported in place of an installed one of its name.

use crate::host::tasks::blocking;
use crate::model::failure::usage;
use crate::model::hint::{at_terminal, hint};
use crate::model::package::base::site_packages;
use crate::model::package::python::Python;
use crate::model::probe::workload::Workload;
use crate::model::trial::step::StepResult;
use crate::sandbox::environment::EnvironmentSpec;
use crate::sandbox::wheels::{FetchedWheel, fetch_wheels};

pub fn shadows(module: &str, installed: &str) -> anyhow::Error {
    usage(
        format!(
            "the local module `{module}` would be imported in place of {installed}, so the result would not be about the release"
        ),
        hint![
            "rename it",
            at_terminal(
                ", or move the script to a folder without it; to test local code, use --wheel or --git"
            )
        ],
    )
}

fn check_wheels(wheels: &[FetchedWheel], python: Python, modules: &[String]) -> StepResult<()> {
    let site = site_packages(python) + "/";
    for wheel in wheels {
        for member in wheel.read(python, |opened| Ok(std::mem::take(&mut opened.members)))? {
            let is_code = member.path.ends_with(".py") || member.path.ends_with(".so");
            let top = member
                .path
                .strip_prefix(&site)
                .and_then(|path| path.split(['/', '.']).next());
            if let Some(module) = modules
                .iter()
                .find(|module| is_code && top == Some(module.as_str()))
            {
                return Err(shadows(module, &format!("the one in {}", wheel.file)).into());
            }
        }
    }
    Ok(())
}

pub async fn refuse_shadowing(spec: &EnvironmentSpec, workload: &Workload) -> StepResult<()> {
    let modules = Vec::from_iter(workload.modules().into_iter().map(String::from));
    if modules.is_empty() {
        return Ok(());
    }
    let (wheels, python) = (
        fetch_wheels(spec).await?.wheels,
        spec.runtime.machine.python,
    );
    blocking(move || check_wheels(&wheels, python, &modules)).await
}
