//! Runs a report's server and its client together.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;
use url::Url;

use crate::model::evidence::assumption::Assumption;
use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::report::BugReport;
use crate::model::intake::readings::reading::Reading;
use crate::model::probe::workload::Form;

const DRIVER: &str = r#"import socket
import subprocess
import sys
import tempfile
import time

with tempfile.TemporaryFile("w+") as log:
    server = subprocess.Popen([sys.executable, "-u", SERVER], stdout=log, stderr=log)
    while server.poll() is None:
        with socket.socket() as knock:
            if knock.connect_ex(("127.0.0.1", PORT)) == 0:
                break
        time.sleep(0.05)
    client = subprocess.run([sys.executable, CLIENT])
    time.sleep(0.3)
    server.kill()
    server.wait()
    log.seek(0)
    logged = log.read()

has_failed = "Traceback" in logged
sys.stderr.write(logged * has_failed)
sys.exit(client.returncode or has_failed)"#;

static SERVES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.listen\(|\b(?:uvicorn|app|mcp)\.run\(|serve_forever\(|run_app\(|\bserve\(")
        .unwrap()
});
pub static WEB_APP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(\w+) *= *(?:\w+\.)?(FastAPI|Starlette|Flask)\(").unwrap());
static LOCAL_PORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:localhost|127\.0\.0\.1|0\.0\.0\.0)["']?(?::|, *(?:port *= *)?)(\d{4,5})"#)
        .unwrap()
});
static CURL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(?:^[\s$]*|`)curl ((?:\\\n|[^`\n])+)").unwrap());

/// The base has no curl, and a plain request needs none.
fn as_python(curl_arguments: &str) -> Option<String> {
    let mut words = shlex::split(curl_arguments)?
        .into_iter()
        .take_while(|word| word != "|");
    let (mut method, mut address, mut body, mut headers) =
        (None, None, None, serde_json::Map::new());
    while let Some(word) = words.next() {
        match word.as_str() {
            "-X" | "--request" => method = words.next(),
            "-H" | "--header" => {
                let header = words.next()?;
                let (name, value) = header.split_once(':')?;
                headers.insert(name.to_lowercase(), value.trim().into());
            }
            "-d" | "--data" | "--data-raw" | "--data-binary" | "--json" => {
                let kind = if word == "--json" {
                    "json"
                } else {
                    "x-www-form-urlencoded"
                };
                headers
                    .entry("content-type")
                    .or_insert(format!("application/{kind}").into());
                body = words.next();
            }
            "-F" | "--form" | "-T" | "-u" | "-b" => return None,
            _ if LOCAL_PORT.is_match(&word) => address = Some(word),
            _ => {}
        }
    }
    let url = Url::parse(&format!(
        "http://{}",
        address?.trim_start_matches("http://")
    ))
    .ok()?;
    let method = method.unwrap_or(if body.is_some() { "POST" } else { "GET" }.into());
    let (path, port) = (&url[url::Position::BeforePath..], url.port()?);
    let body = body.map_or("None".into(), |body| format!("{}.encode()", json!(body)));
    Some(format!(
        "import http.client\n\nconnection = http.client.HTTPConnection(\"127.0.0.1\", {port})\n\
         connection.request({}, {}, {body}, {})\nprint(connection.getresponse().read().decode())",
        json!(method),
        json!(path),
        json!(headers)
    ))
}

fn is_a_server(block: &Block) -> bool {
    block.content == Content::Python
        && (SERVES.is_match(&block.text) || WEB_APP.is_match(&block.text))
}

fn client_in(block: &Block) -> Option<String> {
    match block.content {
        Content::Python => (!is_a_server(block)).then(|| block.text.clone()),
        _ => as_python(&CURL.captures(&block.text)?[1]),
    }
}

pub fn server_and_client(report: &BugReport) -> Option<Reading> {
    let server = report.blocks.iter().find(|block| is_a_server(block))?;
    let mut clients = report
        .blocks
        .iter()
        .enumerate()
        .filter(|(_, block)| LOCAL_PORT.is_match(&block.text));
    let (position, client) =
        clients.find_map(|(position, block)| Some((position, client_in(block)?)))?;
    let port = &LOCAL_PORT.captures(&client)?[1];
    let server_path = server.file.clone().unwrap_or("server.py".into());
    let client_path = report.blocks[position]
        .file
        .clone()
        .unwrap_or("client.py".into());
    let mut reading = Reading::new(Form::Script, String::new(), position);
    let start = match WEB_APP
        .captures(&server.text)
        .filter(|_| !SERVES.is_match(&server.text))
    {
        None => vec![server_path.clone()],
        Some(app) => {
            let name = format!(
                "{}:{}",
                server_path.trim_end_matches(".py").replace('/', "."),
                &app[1]
            );
            let words = if &app[2] == "Flask" {
                reading.variables.insert("FLASK_APP".into(), name);
                ["-m", "flask", "run", "--port", port]
            } else {
                reading.installs.insert("uvicorn".into());
                ["-m", "uvicorn", &name, "--port", port]
            };
            words.map(String::from).into()
        }
    };
    let start = Vec::from_iter(start.iter().map(|word| json!(word).to_string()));
    reading.code = DRIVER
        .replacen("CLIENT", &json!(client_path).to_string(), 1)
        .replacen("PORT", port, 1)
        .replacen("SERVER", &start.join(", "), 1);
    reading.files = report.files();
    reading
        .files
        .insert(server_path, format!("{}\n", server.text));
    reading.files.insert(client_path, format!("{client}\n"));
    Some(reading.assuming(Assumption::ServerAndClient))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curl_command_is_the_client_of_an_app_that_is_only_defined() {
        let text =
            "```\napi = FastAPI()\n```\n```\n$ curl -s localhost:8000/a?b=1 \\\n  --json '{}'\n```";
        let reading = server_and_client(&BugReport::read(text)).unwrap();
        assert!(
            reading
                .code
                .contains(r#""uvicorn", "server:api", "--port", "8000""#)
        );
        let request = r#""POST", "/a?b=1", "{}".encode(), {"content-type":"application/json"}"#;
        assert!(reading.files["client.py"].contains(request));
    }
}
