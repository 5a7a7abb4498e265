//! `probe worker`, which a sweep runs in its pods.

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args::WorkerRole;
use crate::ops::cluster::worker;
use crate::report::exit::Exit;

pub async fn worker(app: &App, role: WorkerRole) -> Result<Exit> {
    match role {
        WorkerRole::Wait => worker::wait_until_finished(&app.settings.cache).await,
        WorkerRole::Serve => {
            let (input, output) = (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()));
            worker::serve(app.settings.clone(), app.storage.clone(), input, output).await?
        }
    }
    Ok(Exit::Done)
}
