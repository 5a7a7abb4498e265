//! Opens an engine's API at a known address.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bollard::{API_DEFAULT_VERSION, Docker};

use crate::host::http::use_ring_for_tls;
use crate::sandbox::docker::api::errors::cause;

/// For a response's headers. Importing or loading a large image is slow to answer.
const TIMEOUT_SECONDS: u64 = 900;

const PATIENCE: Duration = Duration::from_secs(20);

/// Whatever has to keep running for a connection to work.
pub type Helper = Box<dyn Send>;

pub struct Endpoint {
    pub host: String,
    /// The folder of ca.pem, cert.pem and key.pem.
    pub certificates: Option<PathBuf>,
}

pub async fn open_socket(socket: &Path) -> Result<Docker, String> {
    open_endpoint(&Endpoint {
        host: format!("unix://{}", socket.display()),
        certificates: None,
    })
    .await
}

pub async fn open_endpoint(Endpoint { host, certificates }: &Endpoint) -> Result<Docker, String> {
    let docker = match (
        host.split_once("://").map(|(scheme, _)| scheme),
        certificates,
    ) {
        (Some("unix"), _) => Docker::connect_with_unix(host, TIMEOUT_SECONDS, API_DEFAULT_VERSION),
        (Some("tcp" | "https") | None, Some(folder)) => {
            use_ring_for_tls();
            let [key, certificate, authority] =
                ["key.pem", "cert.pem", "ca.pem"].map(|name| folder.join(name));
            Docker::connect_with_ssl(
                host,
                &key,
                &certificate,
                &authority,
                TIMEOUT_SECONDS,
                API_DEFAULT_VERSION,
            )
        }
        (Some("tcp" | "http") | None, None) => {
            Docker::connect_with_http(host, TIMEOUT_SECONDS, API_DEFAULT_VERSION)
        }
        _ => return Err("the address must start with unix://, tcp:// or ssh://".into()),
    };
    let negotiated =
        tokio::time::timeout(PATIENCE, async { docker?.negotiate_version().await }).await;
    negotiated
        .map_err(|_| "it does not reply".to_owned())?
        .map_err(cause)
}
