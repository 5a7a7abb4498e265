//! The files from which a sandbox starts its services and stand-ins.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::limits::SERVICE_SECONDS;
use crate::model::probe::download::Download;
use crate::model::probe::services::Service;
use crate::model::probe::stand_ins::{Address, Route};
use crate::model::probe::workload::{AUTHORITY_FILE, FIXTURE_FOLDER, Workload};
use crate::python::certificates::certificates_for;
use crate::python::guest::{MODEL_FORMATS, STAND_INS, SURROUNDINGS};

fn route_settings(route: &Route) -> Option<Value> {
    let Address {
        scheme,
        host,
        port,
        path,
    } = Address::of(&route.url).ok()?;
    Some(json!({
        "origin": format!("{scheme}://{host}:{port}"),
        "path": path,
        "method": route.method.as_deref().map(str::to_uppercase),
        "replies": route.all_replies(),
    }))
}

fn route_to(download: &Download) -> Route {
    // Hugging Face's client refuses a file with no commit.
    let headers =
        json!({"ETag": format!("\"{}\"", download.sha256), "X-Repo-Commit": "0".repeat(40)});
    let file = format!("{FIXTURE_FOLDER}/{}", download.fixture_path());
    Route {
        url: download.url.clone(),
        method: None,
        replies: Vec::new(),
        reply: [("file".into(), json!(file)), ("headers".into(), headers)].into(),
    }
}

/// By name in /fixture.
pub fn surrounding_files(workload: &Workload) -> Vec<(&'static str, String)> {
    if !workload.has_surroundings() {
        return Vec::new();
    }
    let addresses = workload.addresses();
    let mut listeners = BTreeSet::from_iter(addresses.iter().map(|address| address.port));
    // So that a request under the other scheme is noted, and not just refused.
    for port in [80, 443] {
        let is_taken = workload
            .services
            .iter()
            .any(|service| service.start().port == port);
        if workload.has_stand_ins() && !is_taken {
            listeners.insert(port);
        }
    }
    let routes = workload
        .http
        .iter()
        .cloned()
        .chain(workload.downloads.iter().map(route_to));
    let mut settings = json!({
        "seconds": SERVICE_SECONDS,
        "services": Vec::from_iter(workload.services.iter().map(Service::start)),
        "listeners": listeners,
        "routes": Vec::from_iter(routes.filter_map(|route| route_settings(&route))),
        "model": workload.model,
    });
    // A record's id does not cover the order of keys, so a reply must not depend on it.
    settings.sort_all_objects();
    let mut files = vec![
        ("surroundings.json", format!("{settings:#}\n")),
        ("surroundings.py", SURROUNDINGS.into()),
    ];
    if workload.has_stand_ins() {
        let certificates = certificates_for(workload.hosts()).expect("the hosts have been checked");
        files.extend([
            ("stand_ins.py", STAND_INS.into()),
            ("model_formats.py", MODEL_FORMATS.into()),
            (AUTHORITY_FILE, certificates.authority),
            ("server.pem", certificates.server),
        ]);
    }
    files
}
