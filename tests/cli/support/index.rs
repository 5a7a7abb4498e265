//! A package index on loopback, with tiny wheels and faults on demand.

use std::{
    collections::VecDeque,
    io::{Cursor, Write},
    net::TcpStream,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use serde_json::json;
use sha2::{Digest, Sha256};
use tiny_http::{Header, Request, Response, Server};

pub const LONG_AGO: &str = "2020-01-01";

pub struct Index {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
    host: &'static str,
    pub port: u16,
}

#[derive(Default)]
pub struct State {
    pub files: Vec<File>,
    /// HTML pages with relative links, and no hashes or upload times.
    pub bare_html: bool,
    /// The `Authorization` header that every request needs.
    pub login: Option<String>,
    /// Statuses for the next requests.
    pub statuses: VecDeque<u16>,
    /// Requests whose path holds this get a 503.
    pub outage: Option<String>,
    /// A package whose page is answered with 200 and this text.
    pub wrong_page: Option<(&'static str, &'static str)>,
    /// What happens to the next downloads.
    pub damage: VecDeque<Damage>,
    pub requests: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Damage {
    Truncated,
    Altered,
}

#[derive(Clone)]
pub struct File {
    pub package: String,
    pub name: String,
    pub bytes: Vec<u8>,
    pub day: String,
    pub yanked: bool,
    pub requires_python: Option<String>,
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A pure wheel of one module, with any further `members`.
pub fn wheel(
    package: &str,
    version: &str,
    code: &str,
    requires: &[&str],
    members: &[(&str, &[u8])],
) -> File {
    let module = package.replace('-', "_");
    let requires: String = requires
        .iter()
        .map(|requirement| format!("Requires-Dist: {requirement}\n"))
        .collect();
    let info = format!("{module}-{version}.dist-info");
    let texts = [
        (format!("{module}.py"), code.to_owned()),
        (
            format!("{info}/METADATA"),
            format!("Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n{requires}"),
        ),
        (
            format!("{info}/WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
        ),
        (format!("{info}/RECORD"), String::new()),
    ];
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default()
        .compression_method(zip::CompressionMethod::Stored)
        .last_modified_time(zip::DateTime::default());
    for (name, bytes) in texts
        .iter()
        .map(|(name, text)| (name.as_str(), text.as_bytes()))
        .chain(members.iter().copied())
    {
        let mode = if bytes.starts_with(b"#!") {
            0o755
        } else {
            0o644
        };
        zip.start_file(name, options.unix_permissions(mode))
            .unwrap();
        zip.write_all(bytes).unwrap();
    }
    File::new(
        package,
        format!("{module}-{version}-py3-none-any.whl"),
        zip.finish().unwrap().into_inner(),
    )
}

pub fn sdist(package: &str, version: &str, members: &[(&str, &str)]) -> File {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(1_600_000_000);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(
            &mut header,
            format!("{package}-{version}/{name}"),
            text.as_bytes(),
        )
        .unwrap();
    }
    File::new(
        package,
        format!("{package}-{version}.tar.gz"),
        tar.into_inner().unwrap().finish().unwrap(),
    )
}

impl File {
    pub fn new(package: &str, name: String, bytes: Vec<u8>) -> Self {
        Self {
            package: package.into(),
            name,
            bytes,
            day: LONG_AGO.into(),
            yanked: false,
            requires_python: None,
        }
    }

    pub fn on(self, day: &str) -> Self {
        Self {
            day: day.into(),
            ..self
        }
    }

    pub fn tagged(self, tags: &str) -> Self {
        Self {
            name: self.name.replace("py3-none-any", tags),
            ..self
        }
    }
}

impl Index {
    pub fn start() -> Self {
        Self::start_at("127.0.0.1")
    }

    pub fn start_at(host: &'static str) -> Self {
        let server = Arc::new(Server::http((host, 0)).unwrap());
        let state = Arc::new(Mutex::new(State::default()));
        let index = Self {
            port: server.server_addr().to_ip().unwrap().port(),
            host,
            server: server.clone(),
            state: state.clone(),
        };
        let port = index.port;
        std::thread::spawn(move || {
            let mut knocks_left = 0;
            while Arc::strong_count(&server) > 1 {
                if let Ok(Some(request)) = server.recv_timeout(Duration::from_millis(100)) {
                    state.lock().unwrap().answer(request);
                    knocks_left = 64;
                } else if knocks_left > 0 {
                    // After a burst, tiny_http can leave a connection with no thread until another closes.
                    let _ = TcpStream::connect((host, port));
                    knocks_left -= 1;
                }
            }
        });
        index
    }

    pub fn url(&self) -> String {
        format!("http://{}:{}/simple", self.host, self.port)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn add(&self, file: File) {
        self.state().files.push(file);
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl State {
    fn answer(&mut self, request: Request) {
        // A request through a proxy carries the whole URL.
        let path = request.url().to_owned();
        self.requests.push(path.clone());
        let login = request
            .headers()
            .iter()
            .find(|header| header.field.equiv("Authorization"))
            .map(|header| header.value.to_string());
        let (status, kind, body) = match self.statuses.pop_front() {
            Some(status) => (status, "text/plain", Vec::new()),
            None if self.outage.as_ref().is_some_and(|part| path.contains(part)) => {
                (503, "text/plain", Vec::new())
            }
            None if self.login.is_some() && login != self.login => (401, "text/plain", Vec::new()),
            None => self
                .content(&path)
                .map_or((404, "text/plain", Vec::new()), |(kind, body)| {
                    (200, kind, body)
                }),
        };
        let _ = request.respond(
            Response::from_data(body)
                .with_status_code(status)
                .with_header(Header::from_bytes("Content-Type", kind).unwrap()),
        );
    }

    fn content(&mut self, path: &str) -> Option<(&'static str, Vec<u8>)> {
        if let Some((_, name)) = path.split_once("/files/") {
            let mut bytes = self
                .files
                .iter()
                .find(|file| file.name == name)?
                .bytes
                .clone();
            match self.damage.pop_front() {
                Some(Damage::Truncated) => bytes.truncate(bytes.len() / 2),
                Some(Damage::Altered) => bytes[40] ^= 1,
                None => {}
            }
            return Some(("application/octet-stream", bytes));
        }
        let package = path.split_once("/simple/")?.1.trim_end_matches('/');
        let files = Vec::from_iter(self.files.iter().filter(|file| file.package == package));
        if files.is_empty() {
            return None;
        }
        if let Some((_, text)) = self.wrong_page.filter(|(name, _)| *name == package) {
            return Some(("text/html", text.into()));
        }
        if self.bare_html {
            let links: String = files
                .iter()
                .map(|file| format!("<a href=\"../../files/{0}\">{0}</a><br>", file.name))
                .collect();
            return Some((
                "text/html",
                format!("<!DOCTYPE html><html><body>{links}</body></html>").into(),
            ));
        }
        let files = files.iter().map(|file| {
            json!({
                "filename": file.name,
                "url": format!("/files/{}", file.name),
                "hashes": {"sha256": sha256(&file.bytes)},
                "upload-time": format!("{}T12:00:00Z", file.day),
                "requires-python": file.requires_python,
                "yanked": if file.yanked { json!("broken") } else { json!(false) },
            })
        });
        let files = Vec::from_iter(files);
        let page = json!({"meta": {"api-version": "1.1"}, "name": package, "files": files});
        Some((
            "application/vnd.pypi.simple.v1+json",
            page.to_string().into(),
        ))
    }
}
