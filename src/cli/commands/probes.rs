//! `probe new` and `probe list`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::commands::report::stored;
use crate::cli::{App, Exit, args};
use crate::host::{catalogue, files};
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::series::Cell;
use crate::model::failure::{Failure, usage};
use crate::model::probe::claims::Claims;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::{header, starter};
use crate::report::escape::{one_line, shell};
use crate::report::{matrix, words};

pub fn new(app: &App, args: &args::New) -> Result<Exit> {
    let (package, name) = (&args.package, args.name.trim_end_matches(".py"));
    if !name.starts_with(char::is_alphanumeric)
        || !name
            .chars()
            .all(|it| it.is_alphanumeric() || "-_.".contains(it))
    {
        return Err(usage(
            format!("`{name}` cannot be a probe's name"),
            "use letters, digits and hyphens, as in dropped-tool-call",
        ));
    }
    let from = args.from.as_deref().map(catalogue::script).transpose()?;
    let mut claims = Claims::default();
    args.claims.apply(&mut claims);
    let text = starter::render(
        package,
        &claims,
        from.as_ref().map(|it| it.probe.script.as_str()),
    );
    let folder = app
        .probe_dirs
        .first()
        .map_or(Path::new(catalogue::DEFAULT_FOLDER), |it| it);
    let path = folder.join(package).join(format!("{name}.py"));
    let shown = path.display().to_string();
    let written = header::parse(name, &shown, text.as_bytes())?;
    if written.package.as_ref().is_some_and(|it| it != package)
        || (claims != Claims::default() && written.probe.claims != claims)
    {
        return Err(usage(
            "the script has its own [tool.probe], which says otherwise",
            "edit its header, or leave out what contradicts it",
        ));
    }
    if !files::create(&path, text.as_bytes())? {
        return Err(usage(
            format!("{shown} already exists"),
            "edit that file, or choose another name",
        ));
    }
    let in_folder: String = app
        .probe_dirs
        .iter()
        .take(1)
        .map(|it| format!(" --probe-dir {}", shell(&it.display().to_string())))
        .collect();
    match app.output.json {
        true => app.output.object([], json!({"path": shown}), &[])?,
        false => app.output.text(&format!(
            "wrote {shown}\ntry it with: probe run {package} --probe {name}{in_folder} --no-save\n"
        ))?,
    }
    Ok(Exit::Done)
}

/// A probe that is in the catalogue, in the store, or both.
#[derive(Default)]
struct Listed {
    origin: Option<String>,
    file: Option<ProbeFile>,
    evidence: Option<Evidence>,
}

impl Listed {
    /// The newest release tested under the latest experiment.
    fn newest(&self) -> Option<Cell> {
        self.evidence
            .as_ref()?
            .cells()
            .into_iter()
            .max_by_key(|it| {
                (
                    !it.summary.unreleased,
                    it.summary.version.clone(),
                    it.summary.checked_at,
                )
            })
    }

    fn title(&self) -> Option<&String> {
        self.file
            .as_ref()
            .and_then(|it| it.probe.prose.title.as_ref())
            .or(self
                .evidence
                .as_ref()
                .and_then(|it| it.latest.title.as_ref()))
    }

    fn is_opt_in(&self) -> bool {
        self.file.as_ref().is_some_and(|it| it.opt_in)
    }
}

pub fn list(app: &App, args: &args::List) -> Result<Exit> {
    let wanted = |package: &String| args.package.as_ref().is_none_or(|it| it == package);
    let mut probes: BTreeMap<(String, String), Listed> = BTreeMap::new();
    for entry in catalogue::entries(&app.probe_dirs)?
        .into_iter()
        .filter(|it| wanted(&it.package))
    {
        let file = entry
            .load()
            .inspect_err(|error| app.output.skipped(&Failure::of(error)))
            .ok();
        probes.insert(
            (entry.package.clone(), entry.name.clone()),
            Listed {
                origin: Some(entry.origin()),
                file,
                evidence: None,
            },
        );
    }
    for evidence in stored(app, |it| wanted(&it.package)) {
        let key = (
            evidence.latest.package.clone(),
            evidence.latest.probe.clone(),
        );
        probes.entry(key).or_default().evidence = Some(evidence);
    }
    if app.output.json {
        let described = probes.iter().map(|((package, name), it)| {
            let latest = it.newest().map(|cell| {
                let summary = &cell.summary;
                json!({"version": summary.version, "python": summary.python, "outcome": cell.outcome(), "checked_at": summary.checked_at, "id": summary.id, "path": summary.path.display().to_string()})
            });
            json!({"package": package, "name": name, "title": it.title(), "origin": it.origin, "opt_in": it.is_opt_in(), "latest": latest})
        });
        return app
            .output
            .object([], json!({"probes": Value::from_iter(described)}), &[])
            .map(|()| Exit::Done);
    }
    let rows = probes.iter().map(|((package, name), it)| {
        let evidence = it.newest().map_or("no evidence".into(), |cell| {
            let day = cell.summary.checked_at.strftime("%Y-%m-%d");
            format!(
                "{} {} on {}, {day}",
                words::mark(cell.outcome()),
                cell.outcome_with_reason(),
                words::release(&cell.summary)
            )
        });
        let name = format!(
            "{package}/{}{}",
            one_line(name),
            if it.is_opt_in() { " (opt-in)" } else { "" }
        );
        vec![
            name,
            evidence,
            it.title().map(|it| one_line(it)).unwrap_or_default(),
        ]
    });
    app.output.text(&matrix::table(&Vec::from_iter(rows)))?;
    if probes.is_empty() {
        app.output
            .note("there is no such probe; `probe new PACKAGE NAME` starts one");
    }
    Ok(Exit::Done)
}
