//! The keys of `new` and `list`.

use jiff::Timestamp;
use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::cell::Cell;
use crate::model::package::python::Python;
use crate::model::trial::caution::Caution;
use crate::model::trial::outcome::Outcome;
use crate::ops::probes::list::ListedProbe;
use crate::ops::probes::new::NewResult;
use crate::report::json::object::JsonObject;

#[derive(Serialize)]
struct NewJson {
    path: String,
}

#[derive(Serialize)]
struct ListJson<'a> {
    probes: Vec<ProbeJson<'a>>,
}

#[derive(Serialize)]
struct ProbeJson<'a> {
    package: &'a str,
    name: &'a str,
    title: Option<&'a str>,
    origin: Option<&'a str>,
    opt_in: bool,
    latest: Option<LatestJson<'a>>,
}

#[derive(Serialize)]
struct LatestJson<'a> {
    version: &'a Version,
    python: Python,
    outcome: Outcome,
    checked_at: Timestamp,
    id: &'a str,
    cautions: &'a [Caution],
    path: Option<String>,
}

pub fn new_probe(result: &NewResult) -> JsonObject<'static> {
    JsonObject::plain(NewJson {
        path: result.path.display().to_string(),
    })
}

pub fn list(listed: &[ListedProbe]) -> JsonObject<'static> {
    let mut probes = Vec::new();
    for probe in listed {
        probes.push(ProbeJson {
            package: &probe.package,
            name: &probe.name,
            title: probe.title.as_deref(),
            origin: probe.origin.as_deref(),
            opt_in: probe.opt_in,
            latest: probe.newest.as_ref().map(latest),
        });
    }
    JsonObject::plain(ListJson { probes })
}

fn latest(cell: &Cell) -> LatestJson<'_> {
    let summary = &cell.summary;
    LatestJson {
        version: &summary.version,
        python: summary.python,
        outcome: cell.outcome(),
        checked_at: summary.checked_at,
        id: &summary.id,
        cautions: &summary.cautions,
        path: summary.saved_at(),
    }
}
