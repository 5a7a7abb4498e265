//! Images: inspecting, pulling, importing, building and removing.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use bollard::auth::DockerCredentials;
use bollard::errors::Error;
use bollard::query_parameters::{
    BuildImageOptionsBuilder, CreateImageOptionsBuilder, ListImagesOptionsBuilder,
};
use docker_credential::DockerCredential;
use futures_util::{Stream, StreamExt};
use tokio_util::io::ReaderStream;

use crate::host::tasks::blocking;
use crate::model::failure::is_disk_full;
use crate::sandbox::bases::{BaseImage, Pulled};
use crate::sandbox::docker::api::client::Engine;
use crate::sandbox::docker::api::errors::{cause, is_not_found, while_};
use crate::sandbox::fault::engine_failed;
use crate::sandbox::login;
use crate::sandbox::pull_errors::failed_pull;

/// How long a build, import or pull may stay silent.
const SILENCE: Duration = Duration::from_secs(900);
const REGISTRY_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Image {
    pub base: BaseImage,
    pub size: u64,
    pub layers: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Tagged {
    pub tag: String,
    pub created: i64,
}

fn stored_login(server: &str) -> Option<DockerCredentials> {
    let mut credentials = DockerCredentials {
        serveraddress: Some(server.to_owned()),
        ..Default::default()
    };
    match login::stored_for(server)? {
        DockerCredential::IdentityToken(token) => credentials.identitytoken = Some(token),
        DockerCredential::UsernamePassword(user, password) => {
            (credentials.username, credentials.password) = (Some(user), Some(password))
        }
    }
    Some(credentials)
}

async fn upload(path: &Path) -> Result<ReaderStream<tokio::fs::File>> {
    Ok(ReaderStream::with_capacity(
        tokio::fs::File::open(path).await?,
        1 << 18,
    ))
}

/// Errors arrive inside these streams, after a successful status.
async fn follow<T>(stream: impl Stream<Item = Result<T, Error>>) -> Result<(), String> {
    let mut stream = std::pin::pin!(stream);
    while let Some(message) = tokio::time::timeout(SILENCE, stream.next())
        .await
        .map_err(|_| "it stopped answering")?
    {
        message.map_err(cause)?;
    }
    Ok(())
}

impl Engine {
    pub async fn image(&self, reference: &str) -> Result<Option<Image>> {
        let image = match self.docker.inspect_image(reference).await {
            Err(error) if is_not_found(&error) => return Ok(None),
            result => result.map_err(while_("looking for an image"))?,
        };
        let config = image.config.unwrap_or_default();
        let has_steps = !config.on_build.unwrap_or_default().is_empty();
        let has_volumes = !config.volumes.unwrap_or_default().is_empty();
        Ok(Some(Image {
            base: BaseImage {
                id: image.id.unwrap_or_default(),
                architecture: image.architecture.unwrap_or_default(),
                repo_digests: image.repo_digests.unwrap_or_default(),
                env: config.env.unwrap_or_default(),
                has_side_effects: has_steps || has_volumes,
            },
            size: image.size.unwrap_or(0) as u64,
            layers: image
                .root_fs
                .and_then(|root| root.layers)
                .unwrap_or_default(),
        }))
    }

    async fn just_made(&self, tag: &str, doing: &str, made: Result<(), String>) -> Result<Image> {
        made.map_err(|why| engine_failed(doing, why))?;
        self.image(tag)
            .await?
            .ok_or_else(|| engine_failed(doing, "it ended without an image"))
    }

    /// `reference` needs a tag or digest: without one an engine pulls every tag.
    pub async fn pull(&self, reference: &str) -> Result<Pulled> {
        let options = CreateImageOptionsBuilder::new()
            .from_image(reference)
            .build();
        let server = login::server_for(reference, self.default_registry.as_deref());
        let login = blocking(move || stored_login(&server?));
        let mut progress = self
            .docker
            .create_image(Some(options), None, login.await)
            .boxed()
            .peekable();
        if tokio::time::timeout(REGISTRY_PATIENCE, std::pin::Pin::new(&mut progress).peek())
            .await
            .is_err()
        {
            return Ok(Pulled::Unreachable("no answer".into()));
        }
        if let Err(why) = follow(progress).await {
            return Ok(failed_pull(why));
        }
        let image = self
            .just_made(reference, "pulling an image", Ok(()))
            .await?;
        Ok(Pulled::Image(image.base))
    }

    pub async fn import(&self, tar: &Path, tag: &str, path_variable: &str) -> Result<Image> {
        let options = CreateImageOptionsBuilder::new()
            .from_src("-")
            .repo(tag)
            .changes(vec![format!("ENV PATH={path_variable}")]);
        let body = bollard::body_try_stream(upload(tar).await?);
        let imported = follow(
            self.docker
                .create_image(Some(options.build()), Some(body), None),
        )
        .await;
        self.just_made(tag, "importing the base", imported).await
    }

    /// Builds that run side by side can trip over each other's layers, so one gets a second try.
    pub async fn build(&self, context: &Path, tag: &str) -> Result<Image> {
        match self.build_once(context, tag).await {
            Err(error) if !is_disk_full(&error.to_string()) => self.build_once(context, tag).await,
            built => built,
        }
    }

    /// With the network off. The tag is new, so it cannot name an older image.
    async fn build_once(&self, context: &Path, tag: &str) -> Result<Image> {
        // Podman reads "none" as its default, which is the host's network.
        let network = if self.is_podman {
            "NetworkDisabled"
        } else {
            "none"
        };
        let options = BuildImageOptionsBuilder::new()
            .t(tag)
            .networkmode(network)
            .nocache(true)
            .rm(true)
            .forcerm(true);
        let body = bollard::body_try_stream(upload(context).await?);
        let built = follow(self.docker.build_image(options.build(), None, Some(body))).await;
        self.just_made(tag, "building an image", built).await
    }

    async fn all_images(&self) -> Result<Vec<bollard::models::ImageSummary>> {
        let options = ListImagesOptionsBuilder::new().filters(&HashMap::<&str, Vec<&str>>::new());
        self.docker
            .list_images(Some(options.build()))
            .await
            .map_err(while_("listing images"))
    }

    /// The image with this ID or repository digest, under whatever name it is held.
    pub async fn image_by_digest(&self, digest: &str) -> Result<Option<Image>> {
        for image in self.all_images().await? {
            if image.id == digest || image.repo_digests.iter().any(|name| name.ends_with(digest)) {
                return self.image(&image.id).await;
            }
        }
        Ok(None)
    }

    pub async fn tagged(&self, repository: &str) -> Result<Vec<Tagged>> {
        let prefix = format!("{repository}:");
        let mut tagged = Vec::new();
        for image in self.all_images().await? {
            for tag in image.repo_tags {
                if tag.starts_with(&prefix) {
                    tagged.push(Tagged {
                        tag,
                        created: image.created,
                    });
                }
            }
        }
        Ok(tagged)
    }

    /// The images with `label` that a build made and was stopped before it could name. Each has its
    /// ID for a tag.
    pub async fn unnamed(&self, label: &str) -> Result<Vec<Tagged>> {
        let filters = HashMap::from([("dangling", vec!["true"]), ("label", vec![label])]);
        let options = ListImagesOptionsBuilder::new().filters(&filters).build();
        let images = self
            .docker
            .list_images(Some(options))
            .await
            .map_err(while_("listing images"))?;
        let mut unnamed = Vec::new();
        for image in images {
            unnamed.push(Tagged {
                tag: image.id,
                created: image.created,
            });
        }
        Ok(unnamed)
    }

    /// Never by force. Gives `false` if a container still needs the image.
    pub async fn remove_image(&self, tag: &str) -> Result<bool> {
        match self
            .docker
            .remove_image(
                tag,
                None::<bollard::query_parameters::RemoveImageOptions>,
                None,
            )
            .await
        {
            Err(Error::DockerResponseServerError {
                status_code: 409, ..
            }) => Ok(false),
            Err(error) if !is_not_found(&error) => {
                Err(engine_failed("removing an image", cause(error)))
            }
            _ => Ok(true),
        }
    }
}
