//! What is known of a reduced script.

use crate::ops::reduce::shrinking::Reduction;
use crate::report::wording::range_words::shortfall;
use crate::report::wording::words::{count, list};

pub fn sentences(reduction: &Reduction) -> Vec<String> {
    let (Some(best), Some(affected)) = (reduction.best(), &reduction.affected) else {
        return Vec::new();
    };
    let (before, runs) = (
        count(reduction.steps[0].lines(), "line"),
        count(reduction.runs, "run"),
    );
    let mut all = vec![format!(
        "From {before} to {}, in {runs}. It fails in the same way on {affected}.",
        best.lines()
    )];
    let proper = Vec::from_iter(
        reduction
            .clean
            .iter()
            .filter(|it| it.1.is_none())
            .map(|it| &it.0),
    );
    match proper.is_empty() {
        true => all.push("No release is known to run it properly, so only its error was kept. Check that it is still a fair use.".into()),
        false => all[0] += &format!(" It runs properly on {}.", list(proper)),
    }
    for (version, why) in &reduction.clean {
        all.extend(why.map(|why| {
            format!(
                "On {version} the problem does not show, but {}.",
                shortfall(why)
            )
        }));
    }
    all.extend(
        (!best.files.is_empty())
            .then(|| format!("It needs these files: {}.", list(best.files.keys()))),
    );
    all.extend(
        (!reduction.is_finished).then(|| "The search was cut short, so it may get smaller.".into()),
    );
    all.extend((!reduction.is_confirmed).then(|| "It has been run only once on each side.".into()));
    all
}
