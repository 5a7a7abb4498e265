//! Asks a reporter for what is missing.

use crate::model::evidence::triaged::Missing;
use crate::report::escape::{code, markdown};

const MOST_NAMES: usize = 8;

/// A phrase that completes "Could you add".
pub fn wanted(missing: &Missing, package: Option<&str>) -> String {
    let package = markdown(package.unwrap_or("the package"));
    match missing {
        Missing::Package => "the name and version of the package".into(),
        Missing::Reproduction => {
            "a short, complete script or command that shows the problem".into()
        }
        Missing::Version => format!("the version of {package} that you use"),
        Missing::Symptom => {
            "the full error, or the output that you got and the one that you expected".into()
        }
        Missing::Check => "a line to the example that fails on the problem, such as an `assert` of the right result".into(),
        Missing::Error => "the command that you ran, and the whole error that you get".into(),
        Missing::Definitions { names } => {
            let quoted = Vec::from_iter(names.iter().take(MOST_NAMES).map(|name| code(name)));
            format!("the lines that define {}", quoted.join(", "))
        }
        Missing::WorkingVersion => {
            format!("a version of {package} in which the example works, if there is one")
        }
        Missing::Files => "the files or modules that the example reads".into(),
        Missing::OfflineReproduction => {
            "an example that needs no network and no special rights".into()
        }
        Missing::Environment => {
            "the output of `python -VV` and `pip freeze`, and your operating system".into()
        }
    }
}

/// Empty if nothing is missing.
pub fn request(missing: &[Missing], package: Option<&str>) -> String {
    let phrases = Vec::from_iter(missing.iter().map(|asked| wanted(asked, package)));
    match &phrases[..] {
        [] => String::new(),
        [only] => format!("Could you add {only}?\n"),
        all => format!("Could you add these?\n\n- {}\n", all.join("\n- ")),
    }
}

/// The whole comment for a report of which nothing was run.
pub fn with_nothing_run(
    missing: &[Missing],
    package: Option<&str>,
    ran_out_of_time: bool,
) -> String {
    if ran_out_of_time {
        return "**I could not tell.** The time ran out before the example had been run.\n\
                That says nothing about the report, and more time may settle it.\n"
            .into();
    }
    format!(
        "**Thanks for the report.** I could not check it yet, as it lacks something that I need.\n{}",
        request(missing, package)
    )
}
