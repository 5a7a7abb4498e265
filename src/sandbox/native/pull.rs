//! Downloads an image from a registry, with the login that the user has stored for it.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use docker_credential::DockerCredential;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OciImageManifest, OciManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use crate::host::cache::Cache;
use crate::host::http::{is_loopback_host, use_ring_for_tls};
use crate::host::tasks::blocking;
use crate::model::package::base::Arch;
use crate::sandbox::bases::{BaseImage, Pulled, repository_of};
use crate::sandbox::login;
use crate::sandbox::native::unpack::Unpacker;
use crate::sandbox::pull_errors::failed_pull;

const CONNECT_PATIENCE: Duration = Duration::from_secs(15);
const READ_PATIENCE: Duration = Duration::from_secs(60);

/// An image and its layers, lowest first.
type Downloaded = (BaseImage, Vec<NamedTempFile>);

struct Registry {
    client: Client,
    login: RegistryAuth,
    arch: Arch,
}

fn stored_login(reference: &str) -> RegistryAuth {
    // The client knows the registry of a name that has none.
    let default = "name".parse::<Reference>().ok();
    let default = default.map(|bare| format!("https://{}/v1/", bare.resolve_registry()));
    let server = login::server_for(reference, default.as_deref());
    match server.and_then(|server| login::stored_for(&server)) {
        Some(DockerCredential::UsernamePassword(user, password)) => {
            RegistryAuth::Basic(user, password)
        }
        Some(DockerCredential::IdentityToken(token)) => {
            RegistryAuth::Basic("<token>".into(), token)
        }
        None => RegistryAuth::Anonymous,
    }
}

/// The inner error says why the registry gave no image.
pub async fn download(name: &str, arch: Arch, cache: &Cache) -> Result<Result<Downloaded, Pulled>> {
    use_ring_for_tls();
    let reference: Reference = match name.parse() {
        Ok(reference) => reference,
        Err(why) => return Ok(Err(Pulled::Refused(format!("{why}")))),
    };
    let owned = name.to_owned();
    let login = blocking(move || stored_login(&owned)).await;
    let mut protocols = vec![ClientProtocol::Https];
    if is_loopback_host(reference.registry()) {
        protocols.push(ClientProtocol::Http);
    }
    let mut silence = String::new();
    for protocol in protocols {
        let client = Client::try_from(ClientConfig {
            protocol,
            connect_timeout: Some(CONNECT_PATIENCE),
            read_timeout: Some(READ_PATIENCE),
            ..ClientConfig::default()
        })?;
        let registry = Registry {
            client,
            login: login.clone(),
            arch,
        };
        let error = match registry.download(name, &reference, cache).await {
            Ok(downloaded) => return Ok(Ok(downloaded)),
            Err(error) => error,
        };
        match error.downcast_ref() {
            Some(OciDistributionError::RequestError(_)) => {
                match failed_pull(error.root_cause().to_string()) {
                    Pulled::Unreachable(why) => silence = why,
                    refusal => return Ok(Err(refusal)),
                }
            }
            Some(OciDistributionError::IoError(_)) | None => return Err(error),
            Some(refusal) => return Ok(Err(Pulled::Refused(refusal.to_string()))),
        }
    }
    Ok(Err(Pulled::Unreachable(silence)))
}

impl Registry {
    /// The manifest for this CPU, and the digest that the name stands for.
    async fn manifest(
        &self,
        reference: &Reference,
    ) -> Result<(OciImageManifest, String), OciDistributionError> {
        let (manifest, digest) = self.client.pull_manifest(reference, &self.login).await?;
        let index = match manifest {
            OciManifest::Image(manifest) => return Ok((manifest, digest)),
            OciManifest::ImageIndex(index) => index,
        };
        let wanted = format!("linux/{}", self.arch.docker());
        for entry in index.manifests {
            if let Some(platform) = entry.platform
                && format!("{}/{}", platform.os, platform.architecture) == wanted
            {
                let own = reference.clone_with_digest(entry.digest);
                let (manifest, _) = self.client.pull_image_manifest(&own, &self.login).await?;
                return Ok((manifest, digest));
            }
        }
        Err(OciDistributionError::ImageManifestNotFoundError(format!(
            "it has no image for {wanted}"
        )))
    }

    /// The client checks every manifest and blob against its digest.
    async fn download(
        &self,
        name: &str,
        reference: &Reference,
        cache: &Cache,
    ) -> Result<Downloaded> {
        let (manifest, digest) = self.manifest(reference).await?;
        let mut settings = Vec::new();
        self.client
            .pull_blob(reference, &manifest.config, &mut settings)
            .await?;
        let settings: Value =
            serde_json::from_slice(&settings).map_err(OciDistributionError::from)?;
        let mut layers = Vec::new();
        for layer in &manifest.layers {
            let temporary = cache.temporary()?;
            let mut file = tokio::fs::File::from_std(temporary.reopen()?);
            self.client.pull_blob(reference, layer, &mut file).await?;
            file.flush().await?;
            layers.push(temporary);
        }
        let config = &settings["config"];
        let image = BaseImage {
            id: manifest.config.digest,
            architecture: settings["architecture"].as_str().unwrap_or_default().into(),
            repo_digests: vec![format!("{}@{digest}", repository_of(name))],
            env: serde_json::from_value(config["Env"].clone()).unwrap_or_default(),
            has_side_effects: config["OnBuild"].get(0).is_some()
                || config["Volumes"]
                    .as_object()
                    .is_some_and(|volumes| !volumes.is_empty()),
        };
        Ok((image, layers))
    }
}

pub fn unpack(layers: &[NamedTempFile], root: &Path) -> io::Result<()> {
    for layer in layers {
        let mut file = BufReader::with_capacity(1 << 18, File::open(layer.path())?);
        let tar: Box<dyn Read> = match file.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
            _ => Box::new(file),
        };
        Unpacker::of_image(root).unpack(BufReader::with_capacity(1 << 16, tar))?;
    }
    Ok(())
}
