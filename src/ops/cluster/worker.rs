//! The two processes of a worker's pod: one that lasts as long as the pod should, and one for
//! each connection from the client.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::host::cluster::memory_kills;
use crate::host::link;
use crate::host::link::{Reader, Writer};
use crate::host::notices::Notices;
use crate::host::store::{Storage, Store};
use crate::ops::session::{Session, SessionSettings};
use crate::trial::remote::serving::{Served, Server};

/// The file by which the second process tells the first that the worker's share is done.
fn finished_mark(cache: &Path) -> PathBuf {
    cache.join("worker-finished")
}

/// Only this end counts as success, so the cluster replaces a pod that ends in any other way.
pub async fn wait_until_finished(cache: &Path) {
    while !finished_mark(cache).exists() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

pub async fn serve(
    mut settings: SessionSettings,
    storage: Rc<dyn Storage>,
    reader: Reader,
    writer: Writer,
) -> Result<()> {
    let (sender, mut receiver) = link::open(reader, writer);
    let server = Server::new(sender, memory_kills::count);
    let (events, (notices, mut listener)) = (server.events(), Notices::channel());
    settings.notices = notices;
    let store = Rc::new(Store::new(storage, false, events.clone()));
    let session = Session::open(settings, store, events.clone())?;
    let serving = Box::pin(server.serve(&session.runner, &mut receiver));
    let served = listener.during(&events, serving).await;
    session.close().await;
    if served == Served::Finished {
        fs::write(finished_mark(session.cache.root()), "").context("cannot write to the cache")?;
    }
    Ok(())
}
