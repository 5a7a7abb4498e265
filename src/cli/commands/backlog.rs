//! `probe triage` of many reports.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::app::App;
use crate::host::backlog_sources::ListedReport;
use crate::host::files;
use crate::model::failure::{Failure, Fault};
use crate::model::search::shard::Shard;
use crate::ops::backlog::answer::Answer;
use crate::ops::backlog::folder::BacklogFolder;
use crate::ops::backlog::operation::{Backlog, BacklogListener};
use crate::ops::session::Session;
use crate::ops::triage::operation::TriageResult;
use crate::ops::triage::request::TriageRequest;
use crate::report::backlog::rows::status_word;
use crate::report::backlog::{page::page, table::table};
use crate::report::comment::body::of_triage;
use crate::report::exit::Exit;
use crate::report::json::{self, TriageKeys};

pub struct BacklogRequest {
    pub name: String,
    pub reports: Vec<ListedReport>,
    pub shard: Shard,
    pub output: Option<PathBuf>,
    pub settings: TriageRequest,
}

struct Listener<'a> {
    app: &'a App,
    session: &'a Session,
    total: usize,
    answers: RefCell<HashMap<String, Answer>>,
}

impl BacklogListener for Listener<'_> {
    fn describe(&self, result: &TriageResult) -> Result<Value> {
        let comment = of_triage(result, &|it| self.session.store.published_record(it))?;
        Ok(json!(TriageKeys::of(result, Some(&comment)).triage))
    }

    fn began(&self, name: &str) {
        self.app.output.progress_line(&format!("testing {name}"));
    }

    fn answered(&self, answer: Answer, was_tested: bool) {
        let mut answers = self.answers.borrow_mut();
        if was_tested {
            let (done, status) = (answers.len() + 1, status_word(answer.standing.status));
            self.app.output.progress_line(&format!(
                "[{done}/{}] {}: {status}",
                self.total, answer.name
            ));
        }
        answers.insert(answer.name.clone(), answer);
    }
}

/// The page has the answers of other shards too, once their files are there.
fn write_page(folder: &BacklogFolder, request: &BacklogRequest, own: &[Answer]) -> Result<()> {
    let known = |report: &ListedReport| {
        own.iter()
            .find(|it| it.name == report.name)
            .cloned()
            .or_else(|| folder.answer(&report.name))
    };
    let all = Vec::from_iter(request.reports.iter().filter_map(known));
    files::replace(&folder.page(), page(&request.name, &all)?.as_bytes())
}

pub async fn backlog(app: &App, session: &Session, request: BacklogRequest) -> Result<Exit> {
    let usual = session
        .store
        .saves
        .then(|| session.store.root().join("backlogs").join(&request.name));
    let folder = request
        .output
        .clone()
        .or(usual)
        .map(BacklogFolder::open)
        .transpose()?;
    let reports = request.shard.part_of(&request.reports);
    let listener = Listener {
        app,
        session,
        total: reports.len(),
        answers: RefCell::default(),
    };
    let backlog = Backlog {
        parts: session.search_parts(),
        http: &session.clients.http,
        settings: &request.settings,
        folder: folder.as_ref(),
        listener: &listener,
    };
    app.output.leave_out_trials();
    let ended = app
        .until_interrupted(Box::pin(backlog.run(reports)))
        .await
        .transpose()?;
    let mut by_name = listener.answers.take();
    let mut answers = Vec::from_iter(reports.iter().filter_map(|it| by_name.remove(&it.name)));
    let mut failures = Vec::new();
    for Answer {
        name,
        failures: own,
        ..
    } in &answers
    {
        failures.extend(own.iter().map(|it| Failure {
            message: format!("{name}: {}", it.message),
            ..it.clone()
        }));
    }
    match app.output.json {
        true => app.output.result(&json::backlog(&answers, &failures), "")?,
        false => app.output.document(&table(&answers, reports.len()))?,
    }
    app.output.errors(&failures);
    if let Some(folder) = &folder {
        write_page(folder, &request, &answers)?;
        app.output.note(&format!(
            "the page is {}, and the comments are in {}",
            folder.page().display(),
            folder.comments().display()
        ));
        for answer in answers
            .iter_mut()
            .filter(|it| ended.is_some() && it.is_news() && it.standing.status.is_some())
        {
            answer.told = Some(answer.standing.clone());
            folder.save(answer)?;
        }
    }
    Ok(match () {
        () if ended.is_none() => Exit::Interrupted,
        () if failures.iter().any(|it| it.fault == Fault::Outside) => Exit::Outside,
        () => Exit::Inconclusive.when(!failures.is_empty()),
    })
}
