//! Reads a bug report from a file, standard input or an issue's address.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use crate::host::files;
use crate::host::github::IssueAddress;
use crate::model::failure::usage;
use crate::model::intake::sources::thread::Thread;
use crate::model::limits::REPORT_BYTES;
use crate::model::text;
use crate::model::units::show_size;
use crate::ops::session::Session;
use crate::ops::triage::request::TriageRequest;

fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut limited = std::io::stdin().take(REPORT_BYTES + 1);
    limited
        .read_to_end(&mut bytes)
        .context("cannot read the report")?;
    if bytes.len() as u64 > REPORT_BYTES {
        return Err(usage(
            format!(
                "the report is over the limit of {}",
                show_size(REPORT_BYTES)
            ),
            "cut its longest log down to the traceback",
        ));
    }
    Ok(bytes)
}

fn text_of(bytes: &[u8], source: &str) -> Result<String> {
    let text = text::decode(bytes).map_err(|why| why.in_file(source))?;
    if text.trim().is_empty() {
        return Err(usage(
            format!("{source} is empty"),
            "paste the report into it, and check that it was saved",
        ));
    }
    Ok(text)
}

pub async fn read_report(source: &str, session: &Session) -> Result<TriageRequest> {
    let thread = if source.starts_with("https://") || source.starts_with("http://") {
        IssueAddress::parse(source)?
            .fetch(&*session.clients.http.get().await?)
            .await?
    } else if source == "-" {
        let bytes = tokio::task::spawn_blocking(read_stdin).await??;
        Thread::read(&text_of(&bytes, "standard input")?)?
    } else {
        Thread::read(&text_of(
            &files::read(Path::new(source), REPORT_BYTES, "report")?,
            source,
        )?)?
    };
    Ok(TriageRequest::about(thread))
}
