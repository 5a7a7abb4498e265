//! A loopback index that shows uv the real one through an [`IndexFilter`].
//!
//! uv sees only wheel names and metadata, never a file. So it cannot build an sdist on the host,
//! needs no login, and an outage cannot pass for an unresolvable release.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use pep440_rs::Version;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::host::system::random_token;
use crate::model::package::project::Project;
use crate::model::package::requirement::normalise;
use crate::python::index::interface::Index;
use crate::python::resolver::filter::{IndexFilter, Withheld};
use crate::python::resolver::interface::no_upload_times;
use crate::python::wheel::Metadata;

pub struct Mirror {
    pub url: String,
    pub state: Arc<State>,
    _server: AbortOnDropHandle<()>,
}

pub struct State {
    index: Arc<dyn Index>,
    filter: IndexFilter,
    /// Keeps other users of this machine from reading a private index through us.
    secret: String,
    pub consulted: Mutex<BTreeMap<String, Arc<Project>>>,
    pub failure: Mutex<Option<anyhow::Error>>,
}

impl Mirror {
    pub async fn start(index: Arc<dyn Index>, filter: IndexFilter) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")
            .await
            .context("cannot listen on loopback for the resolver")?;
        let secret = random_token();
        let url = format!("http://{}/{secret}/", listener.local_addr()?);
        let state = Arc::new(State {
            index,
            filter,
            secret,
            consulted: Mutex::default(),
            failure: Mutex::default(),
        });
        Ok(Self {
            url,
            state: state.clone(),
            _server: AbortOnDropHandle::new(tokio::spawn(serve(listener, state))),
        })
    }
}

async fn serve(listener: TcpListener, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let state = state.clone();
        let service =
            service_fn(move |request| state.clone().respond(request.uri().path().to_owned()));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl State {
    async fn respond(self: Arc<Self>, path: String) -> Result<Response<Full<Bytes>>, Infallible> {
        let path = percent_encoding::percent_decode_str(&path).decode_utf8_lossy();
        let answer = match path.split('/').collect::<Vec<_>>()[..] {
            ["", secret, name, ""] if secret == self.secret => self.page(name).await,
            ["", secret, name, file] if secret == self.secret && file.ends_with(".metadata") => {
                self.metadata(name, file).await
            }
            _ => Ok(None),
        };
        let (status, body) = match answer {
            Ok(Some(body)) => (StatusCode::OK, body),
            Ok(None) => (StatusCode::NOT_FOUND, String::new()),
            Err(error) => {
                self.failure.lock().unwrap().get_or_insert(error);
                // A status that uv does not retry: the retries have been made.
                (StatusCode::UNPROCESSABLE_ENTITY, String::new())
            }
        };
        let response = Response::builder()
            .status(status)
            .header(header::CONTENT_TYPE, "application/vnd.pypi.simple.v1+json")
            .header(header::CACHE_CONTROL, "no-store");
        Ok(response.body(body.into()).expect("fixed headers"))
    }

    async fn on_the_index(&self, name: &str) -> Result<Option<Arc<Project>>> {
        let Some(Withheld {
            failure,
            unless_it_has,
        }) = self.filter.withheld.get(name)
        else {
            return self.index.project(name).await;
        };
        if !unless_it_has.is_empty()
            && let Some(project) = self.index.project(name).await?
            && project
                .files
                .values()
                .flatten()
                .flat_map(|file| &file.sha256)
                .any(|it| unless_it_has.contains(it))
        {
            return Ok(Some(project));
        }
        Err(failure.clone().into())
    }

    async fn project(&self, name: &str) -> Result<Option<Arc<Project>>> {
        let Some(name) = normalise(name) else {
            return Ok(None);
        };
        let project = match self.filter.stand_ins.get(&name) {
            Some(stand_in) => Some(stand_in.clone()),
            None => self.on_the_index(&name).await?,
        };
        if let Some(project) = &project {
            self.consulted.lock().unwrap().insert(name, project.clone());
        }
        Ok(project)
    }

    async fn page(&self, name: &str) -> Result<Option<String>> {
        let Some(project) = self.project(name).await? else {
            return Ok(None);
        };
        let is_dated = project
            .files
            .keys()
            .any(|version| self.filter.cutoff_for(name, version).is_some());
        if is_dated && !project.has_upload_times() {
            return Err(no_upload_times(name));
        }
        let mut offered = Vec::new();
        for (version, files) in &project.files {
            if let Some(offer) = self.filter.offer(name, version, files) {
                let file = format!("{}-{version}-py3-none-any.whl", name.replace('-', "_"));
                offered.push(json!({
                    "filename": file,
                    "url": file,
                    "hashes": {},
                    "core-metadata": true,
                    "yanked": offer.yanked,
                }));
            }
        }
        let page = json!({"meta": {"api-version": "1.0"}, "name": name, "files": offered});
        Ok(Some(page.to_string()))
    }

    async fn metadata(&self, name: &str, file: &str) -> Result<Option<String>> {
        let version = file
            .split('-')
            .nth(1)
            .unwrap_or_default()
            .parse::<Version>();
        let (Some(project), Ok(version)) = (self.project(name).await?, version) else {
            return Ok(None);
        };
        let files = project
            .files
            .get(&version)
            .map(Vec::as_slice)
            .unwrap_or_default();
        let Some(file) = self.filter.offer(name, &version, files) else {
            return Ok(None);
        };
        let metadata = match self.filter.metadata.get(&file.name) {
            Some(known) => known.clone(),
            None if file.tags().is_some() => self.index.metadata(file).await?,
            None => Metadata::default(),
        };
        let mut text = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n");
        if let Some(pythons) = &metadata.requires_python {
            text += &format!("Requires-Python: {pythons}\n");
        }
        for extra in &metadata.extras {
            text += &format!("Provides-Extra: {extra}\n");
        }
        for requirement in &metadata.requires {
            text += &format!("Requires-Dist: {}\n", without_url(requirement));
        }
        Ok(Some(text))
    }
}

/// Turns a dependency on a URL into one that cannot be met, so that uv never follows it.
fn without_url(requirement: &str) -> String {
    let (head, marker) = requirement.split_at(requirement.find(';').unwrap_or(requirement.len()));
    match head.split_once('@') {
        Some((name, _)) => format!("{}==0+url.not.accepted {marker}", name.trim()),
        None => requirement.to_owned(),
    }
}
