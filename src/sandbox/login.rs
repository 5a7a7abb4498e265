//! The stored login that goes with a pull.

use docker_credential::DockerCredential;
use url::Url;

use crate::model::package::base::split_registry;

/// The name under which `docker login` files the registry of `reference`.
/// `default_registry` is the address that the engine gives for images that name no registry.
pub fn server_for(reference: &str, default_registry: Option<&str>) -> Option<String> {
    match (split_registry(reference).0, default_registry) {
        (Some(host), Some(default)) if !names_default_registry(host, default) => {
            Some(host.to_owned())
        }
        (Some(host), None) => Some(host.to_owned()),
        (_, default) => default.map(String::from),
    }
}

/// References name the default registry with or without the `index.` of its address.
fn names_default_registry(host: &str, default_registry: &str) -> bool {
    let Ok(address) = Url::parse(default_registry) else {
        return false;
    };
    let default_host = address.authority();
    host == default_host || default_host.strip_prefix("index.") == Some(host)
}

pub fn stored_for(server: &str) -> Option<DockerCredential> {
    docker_credential::get_credential(server)
        .or_else(|_| docker_credential::get_podman_credential(server))
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: Option<&str> = Some("https://index.docker.test/v1/");

    #[test]
    fn the_default_registry_gets_its_login_however_it_is_named() {
        for reference in [
            "python:3.12",
            "library/python",
            "docker.test/library/python",
            "index.docker.test/a/b",
        ] {
            assert_eq!(
                server_for(reference, DEFAULT).as_deref(),
                DEFAULT,
                "{reference}"
            );
        }
    }

    #[test]
    fn a_lookalike_registry_gets_only_its_own_login() {
        for host in [
            "docker.corp.test",
            "docker.test.corp.test",
            "index.docker.corp.test",
            "docker.test:5000",
        ] {
            assert_eq!(
                server_for(&format!("{host}/library/python"), DEFAULT).as_deref(),
                Some(host)
            );
        }
    }
}
