//! The real index and resolver, set up from the user's uv and pip settings when first needed.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use crate::host::cache::Cache;
use crate::host::http::Http;
use crate::host::lazy::Lazy;
use crate::host::notices::Notices;
use crate::python::index::client::HttpIndex;
use crate::python::index::config::Config;
use crate::python::index::interface::{Index, LazyIndex};
use crate::python::resolver::interface::{LazyResolver, Resolver};
use crate::python::resolver::solve::UvResolver;
use crate::python::resolver::uv::Uv;

#[derive(Clone)]
pub struct Clients {
    pub http: Lazy<Arc<Http>>,
    pub index: LazyIndex,
    pub resolver: LazyResolver,
}

impl Clients {
    /// `index_url`, if given, is the only index.
    pub fn new(index_url: Option<String>, cache: &Arc<Cache>, notices: Notices) -> Self {
        let uv = Lazy::new(find_uv(index_url.clone(), cache.clone()));
        let http = Lazy::new(open_http(index_url.clone(), cache.clone(), notices));
        let index = Lazy::new(open_index(
            index_url,
            uv.clone(),
            http.clone(),
            cache.clone(),
        ));
        let resolver = Lazy::new(open_resolver(uv, index.clone(), cache.clone()));
        Self {
            http,
            index,
            resolver,
        }
    }
}

async fn find_uv(index_url: Option<String>, cache: Arc<Cache>) -> Result<Rc<Uv>> {
    Ok(Rc::new(Uv::find(&cache, index_url.as_deref()).await?))
}

async fn open_http(
    index_url: Option<String>,
    cache: Arc<Cache>,
    notices: Notices,
) -> Result<Arc<Http>> {
    let mut config = Config::read(index_url.as_deref())?;
    if config.has_a_folder {
        notices.warn("an index in uv's or pip's settings is a folder, and is passed over; --wheel tests a local wheel".into());
    }
    config.http.notices = notices;
    Ok(Arc::new(Http::new(config.http, cache)?))
}

async fn open_index(
    index_url: Option<String>,
    uv: Lazy<Rc<Uv>>,
    http: Lazy<Arc<Http>>,
    cache: Arc<Cache>,
) -> Result<Arc<dyn Index>> {
    let mut config = Config::read(index_url.as_deref())?;
    let default = match config.default.take() {
        Some(url) => url,
        None => config.address(&uv.get().await?.default_index(&cache).await?)?,
    };
    config.extra.push(default);
    Ok(Arc::new(HttpIndex::new(
        config.extra,
        config.pooled,
        http.get().await?,
        cache,
    )))
}

async fn open_resolver(
    uv: Lazy<Rc<Uv>>,
    index: LazyIndex,
    cache: Arc<Cache>,
) -> Result<Rc<dyn Resolver>> {
    Ok(Rc::new(UvResolver {
        uv: uv.get().await?,
        index,
        cache,
    }))
}
