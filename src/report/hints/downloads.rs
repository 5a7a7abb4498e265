//! The flag that would answer a request for a file.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::trial::failure_text::passages;
use crate::model::trial::record::Record;
use crate::model::trial::refusal;
use crate::report::escape::shell;

/// As urllib3 tells of a request that it could not send.
static UNSENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(HTTPS?)ConnectionPool\(host='([\w.-]+)', port=(\d+)\): Max retries exceeded with url: (/\S*)").unwrap()
});
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"https?://[\w.:-]+/[^\s'"`<>)]+"#).unwrap());

fn address_asked_for(record: &Record) -> Option<String> {
    let run = record.telling_run()?;
    let mut requests = run.facts.iter().flat_map(|facts| &facts.requests);
    if let Some(request) =
        requests.rfind(|request| !request.matched && matches!(&*request.method, "GET" | "HEAD"))
    {
        let mark = if request.query.is_empty() { "" } else { "?" };
        let host = request.headers.get("host").unwrap_or(&request.host);
        return Some(format!(
            "https://{host}{}{mark}{}",
            request.path, request.query
        ));
    }
    refusal::find(&run, true).filter(|refusal| refusal.rule.contains("network"))?;
    let context = run
        .exception()
        .map(|exception| exception.context.join("\n"));
    let said = passages(&run).join("\n") + &context.unwrap_or_default();
    if let Some(found) = UNSENT.captures(&said) {
        let port = Some(&found[3])
            .filter(|port| !["80", "443"].contains(port))
            .map(|port| format!(":{port}"));
        return Some(format!(
            "{}://{}{}{}",
            found[1].to_lowercase(),
            &found[2],
            port.unwrap_or_default(),
            &found[4]
        ));
    }
    let code = crate::model::probe::script::code(&record.probe.script);
    Some(
        ADDRESS
            .find(&code)
            .map_or("URL", |address| address.as_str())
            .into(),
    )
}

pub fn flag_for(record: &Record) -> Option<String> {
    Some(format!("--download {}", shell(&address_asked_for(record)?)))
}
