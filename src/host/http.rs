//! HTTP with retries, the user's proxies and CAs, and logins that are never shown.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;
use reqwest::{Certificate, Client, Identity, Proxy, Response, StatusCode, header};
use tokio::sync::Semaphore;
use url::{Origin, Url};

use crate::host::cache::{Blob, Cache};
use crate::host::tasks::blocking;
use crate::model::failure::{outside, usage};
use crate::model::limits::DOWNLOAD_BYTES;
use crate::model::units::show_size;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const REQUESTS_AT_ONCE: usize = 32;

#[derive(Clone, Default)]
pub struct Settings {
    pub authorities: Vec<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub proxy: Option<String>,
    pub logins: Vec<Login>,
}

#[derive(Clone)]
pub struct Login {
    pub origin: Origin,
    pub user: String,
    pub password: Option<String>,
}

pub struct Http {
    client: Client,
    logins: Vec<Login>,
    netrc: netrc::Netrc,
    slots: Semaphore,
    cache: Arc<Cache>,
}

/// Why one attempt failed.
pub enum Miss {
    Retry(String),
    Fatal(anyhow::Error),
}

impl Login {
    /// Takes the login out of a URL, so that the URL is safe to pass around.
    pub fn take_from(url: &mut Url) -> Option<Self> {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = Self {
            origin: url.origin(),
            user: decode(url.username()),
            password: url.password().map(decode),
        };
        let _ = (url.set_username(""), url.set_password(None));
        Some(login).filter(|it| !it.user.is_empty() || it.password.is_some())
    }
}

impl From<reqwest::Error> for Miss {
    fn from(error: reqwest::Error) -> Self {
        Self::Retry(
            anyhow::Error::from(error.without_url())
                .root_cause()
                .to_string(),
        )
    }
}

/// Scheme, host and port only: a path can hold a token too.
pub fn shown(url: &Url) -> String {
    url.origin().ascii_serialization()
}

#[allow(
    deprecated,
    reason = "bollard brings ring, and a second TLS provider would double the C to compile"
)]
pub fn use_ring_for_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A whole body, of at most `limit` bytes.
pub async fn body(mut response: Response, limit: u64) -> Result<Vec<u8>, Miss> {
    let mut bytes = Vec::new();
    copy_body(&mut response, limit, &mut bytes).await?;
    Ok(bytes)
}

async fn copy_body(response: &mut Response, limit: u64, sink: &mut impl Write) -> Result<(), Miss> {
    let (declared, mut received) = (response.content_length().unwrap_or(0), 0);
    while let Some(chunk) = response.chunk().await? {
        received += chunk.len() as u64;
        if declared.max(received) > limit {
            let message = format!(
                "{} sent a file over the limit of {}",
                shown(response.url()),
                show_size(limit)
            );
            return Err(Miss::Fatal(usage(
                message,
                "leave that package out, or choose a smaller release with --with",
            )));
        }
        sink.write_all(&chunk)
            .context("cannot write to the cache")
            .map_err(Miss::Fatal)?;
    }
    Ok(())
}

impl Http {
    pub fn new(settings: Settings, cache: Arc<Cache>) -> Result<Self> {
        use_ring_for_tls();
        let bad_file = |path: &PathBuf| {
            usage(
                format!("cannot read the certificate file {}", path.display()),
                "correct the setting that names it; it must be PEM",
            )
        };
        let mut builder = Client::builder()
            .user_agent(concat!("probe/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_secs(60));
        for path in &settings.authorities {
            let bundle = fs::read(path)
                .ok()
                .and_then(|pem| Certificate::from_pem_bundle(&pem).ok());
            builder = builder.tls_certs_merge(bundle.ok_or_else(|| bad_file(path))?);
        }
        if let Some(path) = &settings.client_certificate {
            let identity = fs::read(path)
                .ok()
                .and_then(|pem| Identity::from_pem(&pem).ok());
            builder = builder.identity(identity.ok_or_else(|| bad_file(path))?);
        }
        if let Some(proxy) = &settings.proxy {
            let proxy = Proxy::all(proxy).map_err(|_| {
                usage(
                    "pip's `proxy` setting is not a URL",
                    "write it as http://host:port",
                )
            })?;
            builder = builder.proxy(proxy.no_proxy(reqwest::NoProxy::from_env()));
        }
        let client = builder.build().context("cannot set up TLS")?;
        let netrc = netrc::Netrc::new().unwrap_or_default();
        Ok(Self {
            client,
            logins: settings.logins,
            netrc,
            slots: Semaphore::new(REQUESTS_AT_ONCE),
            cache,
        })
    }

    fn request(&self, url: &Url) -> reqwest::RequestBuilder {
        let mut url = url.clone();
        let own = Login::take_from(&mut url);
        let login = own.as_ref().or_else(|| {
            self.logins
                .iter()
                .find(|login| login.origin == url.origin())
        });
        let from_netrc = url.host_str().and_then(|host| self.netrc.hosts.get(host));
        let request = self.client.get(url.clone());
        match (login, from_netrc) {
            (Some(login), _) => request.basic_auth(&login.user, login.password.as_ref()),
            (None, Some(entry)) => request.basic_auth(&entry.login, Some(&entry.password)),
            (None, None) => request,
        }
    }

    /// Fetches `url` and reads it, with back-off when either fails. `None` if it is not there.
    pub async fn get<T, F: Future<Output = Result<T, Miss>>>(
        &self,
        url: &Url,
        what: &str,
        headers: &[(header::HeaderName, String)],
        read: impl Fn(Response) -> F,
    ) -> Result<Option<T>> {
        let _slot = self.slots.acquire().await?;
        let failed = |why: &str, hint: &str| {
            outside(
                format!("cannot get {what} from {}: {why}", shown(url)),
                hint,
            )
        };
        let mut why = String::new();
        let mut pause = Duration::ZERO;
        for attempt in 0..ATTEMPTS {
            tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
            pause = FIRST_PAUSE * 2_u32.pow(attempt);
            let request = headers
                .iter()
                .fold(self.request(url), |request, (name, value)| {
                    request.header(name, value)
                });
            let miss = match request.send().await {
                Err(error) => error.into(),
                Ok(response) => match response.status() {
                    status if status.is_success() => match read(response).await {
                        Ok(value) => return Ok(Some(value)),
                        Err(miss) => miss,
                    },
                    StatusCode::NOT_FOUND | StatusCode::GONE => return Ok(None),
                    status if status.is_server_error() || [408, 429].contains(&status.as_u16()) => {
                        let asked = response
                            .headers()
                            .get(header::RETRY_AFTER)
                            .and_then(|it| it.to_str().ok()?.parse().ok());
                        pause = pause.max(Duration::from_secs(asked.unwrap_or(0)));
                        Miss::Retry(format!("it answered {status}"))
                    }
                    status => Miss::Fatal(failed(
                        &format!("it answered {status}"),
                        "check the index's address, and its login in the URL, in ~/.netrc or in uv's or pip's configuration",
                    )),
                },
            };
            match miss {
                Miss::Fatal(error) => return Err(error),
                Miss::Retry(reason) if reason.contains("certificate") => {
                    return Err(failed(
                        &reason,
                        "for a private CA, name its PEM file in SSL_CERT_FILE or in pip's `cert`",
                    ));
                }
                Miss::Retry(reason) => why = reason,
            }
        }
        Err(failed(
            &format!("{why} ({ATTEMPTS} tries)"),
            "check the network and any proxy, try again later, or name another index with --index-url",
        ))
    }

    /// A file from the cache, or else downloaded and checked against `sha256`.
    pub async fn download(&self, url: &Url, name: &str, sha256: Option<&str>) -> Result<Blob> {
        let _only = self.cache.exclusive(sha256.unwrap_or(name)).await?;
        if let Some(blob) = self.cached(sha256).await {
            return Ok(blob);
        }
        let save = |mut response: Response| async move {
            let mut file = self.cache.temporary().map_err(Miss::Fatal)?;
            copy_body(&mut response, DOWNLOAD_BYTES, &mut file).await?;
            let cache = self.cache.clone();
            let blob = blocking(move || cache.keep(file))
                .await
                .map_err(Miss::Fatal)?;
            match sha256.filter(|expected| *expected != blob.sha256) {
                Some(expected) => Err(Miss::Retry(format!(
                    "its SHA-256 is {}, not {expected}",
                    blob.sha256
                ))),
                None => Ok(blob),
            }
        };
        // Some servers label a .tar.gz as gzip-encoded when asked, and it would arrive unpacked.
        let headers = [(header::ACCEPT_ENCODING, "identity".to_owned())];
        self.get(url, name, &headers, save).await?.ok_or_else(|| {
            outside(
                format!("{} does not have {name}", shown(url)),
                "try again later, or use a mirror that has the file",
            )
        })
    }

    pub async fn cached(&self, sha256: Option<&str>) -> Option<Blob> {
        let (cache, sha256) = (self.cache.clone(), sha256?.to_owned());
        blocking(move || cache.blob(&sha256)).await
    }
}
