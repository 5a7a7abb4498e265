//! What an experiment was run with, as phrases.

use std::fmt;

use crate::model::privacy::detection::is_placeholder;
use crate::model::probe::services::Service;
use crate::model::trial::experiment::Experiment;
use crate::model::trial::record::Record;
use crate::report::wording::words::{self, brief_list};

fn variable(name: &str, value: &str) -> String {
    match is_placeholder(value) {
        true => format!("a credential in {name}"),
        false => format!("{name}={value}"),
    }
}

pub fn how_it_differs(other: &Experiment, current: &Experiment) -> String {
    fn or_none<T: fmt::Display>(items: impl IntoIterator<Item = T>, what: &str) -> String {
        match brief_list(items) {
            listed if listed.is_empty() => format!("no {what}"),
            listed => listed,
        }
    }
    let mut parts = Vec::new();
    if other.as_of != current.as_of {
        parts.push(match other.as_of {
            Some(moment) => format!("dependencies as of {moment}"),
            None => "the dependencies of the day checked".into(),
        });
    }
    if (&other.requirements, &other.constraints) != (&current.requirements, &current.constraints) {
        parts.push(or_none(
            other.requirements.iter().chain(&other.constraints),
            "further requirements",
        ));
    }
    if other.system != current.system {
        parts.push(or_none(&other.system, "system packages"));
    }
    if other.extras != current.extras {
        parts.push(or_none(
            other.extras.iter().map(|extra| format!("[{extra}]")),
            "extras",
        ));
    }
    if other.env != current.env {
        parts.push(or_none(
            other.env.iter().map(|(name, value)| variable(name, value)),
            "variables",
        ));
    }
    if other.sandbox.warnings != current.sandbox.warnings {
        parts.push(format!("--warnings {}", other.sandbox.warnings));
    }
    if other.base != current.base {
        parts.push(format!("the {} base", other.base));
    }
    if parts.is_empty() {
        // They differ only in what a published record leaves out.
        return "with other pins, of packages that were not installed".into();
    }
    format!("with {}", parts.join(" and "))
}

pub fn environment(record: &Record) -> String {
    let experiment = &record.experiment.inputs;
    let engine = format!(
        "{} container on the {}, no network, non-root, read-only root",
        record.tool.engine, record.base
    );
    let date = words::dependencies_date(record)
        .unwrap_or_else(|| "dependencies as resolved on the day checked".into());
    let mut parts = vec![engine, date];
    if !experiment.extras.is_empty() {
        parts.push(format!("installed as {}", experiment.package_with_extras()));
    }
    let asked: Vec<_> = experiment
        .requirements
        .iter()
        .chain(&experiment.constraints)
        .collect();
    if !asked.is_empty() {
        parts.push(format!("with {}", words::brief_list(asked)));
    }
    for (name, value) in &experiment.env {
        parts.push(variable(name, value));
    }
    let workload = &experiment.workload;
    if !workload.services.is_empty() {
        let services = workload.services.iter().map(Service::flag_value);
        parts.push(format!("running {}", words::list(services)));
    }
    if workload.model.is_some() {
        parts.push("the language model was a stand-in with scripted replies".into());
    }
    if !workload.http.is_empty() {
        let routes = workload.http.iter().map(|route| &route.url);
        parts.push(format!(
            "scripted replies stood in for {}",
            words::brief_list(routes)
        ));
    }
    if !workload.downloads.is_empty() {
        let urls = workload.downloads.iter().map(|download| &download.url);
        parts.push(format!("with a pinned copy of {}", words::brief_list(urls)));
    }
    parts.join("; ")
}
