//! The official base and the user's own, against a real registry.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::support::{Run, World, assert_factors_take_effect, docker, servers::Server};

const RUN: &str = "run tiny@1.0 --script p.py --runs 1 --json";
/// The bcrypt hash of "sesame".
const HTPASSWD: &str = "user:$2b$05$abcdefghijklmnopqrstuuKcS.CYWVYVaLiiCKrrc0A5s3mGesJ9O\n";

/// Removes image names that a test made, even if it fails.
struct Names(Vec<String>);

impl Drop for Names {
    fn drop(&mut self) {
        let _ = std::process::Command::new("docker")
            .arg("rmi")
            .args(&self.0)
            .output();
    }
}

fn local_base(world: &World, python: &str) -> String {
    let record = world
        .probe(&format!("{RUN} --python {python}"))
        .exits(0)
        .record();
    format!(
        "localhost/probe-test:base-{}",
        &record["base"]["digest"].as_str().unwrap()[7..47]
    )
}

fn start_registry(world: &World) -> Server {
    world.write("htpasswd", HTPASSWD);
    Server::start(|port| {
        let settings = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": world.path("registry")}},
            "auth": {"htpasswd": {"realm": "test", "path": world.path("htpasswd")}},
            "http": {"addr": format!("127.0.0.1:{port}")},
        });
        world.write("registry.yml", settings.to_string());
        world.command_of("docker-registry", "serve registry.yml")
    })
}

/// One test, because filling a registry is slow.
#[test]
fn a_registry_serves_the_official_base_and_the_users_own() {
    let world = World::with("X");
    let registry = start_registry(&world);
    let host = format!("127.0.0.1:{}", registry.port);
    world.write(
        "login/config.json",
        json!({"auths": {&host: {"auth": BASE64_STANDARD.encode("user:sesame")}}}).to_string(),
    );
    let (repository, mut names) = (format!("{host}/library/python"), Names(Vec::new()));
    let mut publish = |image: &str, tag: &str| {
        docker(&format!("tag {image} {repository}:{tag}"));
        let pushed = docker(&format!(
            "--config {} push {repository}:{tag}",
            world.path("login").display()
        ));
        let digest = pushed
            .split_whitespace()
            .find(|word| word.starts_with("sha256:"))
            .unwrap()
            .to_owned();
        docker(&format!("rmi {repository}:{tag}"));
        names.0.extend([
            format!("{repository}:{tag}"),
            format!("{repository}@{digest}"),
        ]);
        digest
    };
    let probe = |arguments: &str| {
        world
            .command(arguments)
            .env("DOCKER_CONFIG", world.path("login"))
            .env("PROBE_REGISTRY", &host)
            .ran()
    };

    // A minor with no pin is pulled by tag once, and then held though the tag moves.
    let digest = publish(&local_base(&world, "3.10"), "3.10-slim");
    let official = format!("{RUN} --python 3.10 --base auto");
    world
        .probe(&format!("{official} --registry {host}"))
        .exits(4)
        .says("docker login");
    let ran = probe(&official).exits(0);
    assert_eq!(
        (
            &ran.record()["base"]["kind"],
            &ran.record()["base"]["digest"]
        ),
        (&json!("official"), &json!(digest))
    );
    assert!(!ran.stdout.contains(&host));
    world.write(
        "moved/Dockerfile",
        format!("FROM {repository}@{digest}\nONBUILD RUN false"),
    );
    let moved = docker(&format!("build --quiet {}", world.path("moved").display()));
    docker(&format!("tag {moved} probe-test-onbuild"));
    publish(&moved, "3.10-slim");
    let _built = Names(vec!["probe-test-onbuild".into()]);
    assert_eq!(probe(&official).exits(0).record()["base"]["digest"], digest);
    probe(&format!("verify {}", ran.json()["paths"][0]))
        .exits(0)
        .says("same bytes");
    probe(&format!("verify {} --base local", ran.json()["paths"][0]))
        .exits(0)
        .says("base: official base")
        .says("→ local base");
    assert_factors_take_effect(&world, |arguments| {
        probe(&format!("{arguments} --python 3.10 --base official"))
    });

    // A registry that answers without the pinned digest is not passed over, and a pin can be
    // replaced.
    probe(&format!("{RUN} --base auto"))
        .exits(4)
        .says("--base-pin 3.12=");
    probe(&format!("{RUN} --base official --base-pin 3.12={digest}"))
        .exits(2)
        .says("has Python 3.10, not 3.12");

    let own = probe(&format!("{RUN} --base {repository}@{digest}"))
        .exits(0)
        .record();
    assert_eq!(
        (&own["base"]["kind"], &own["base"]["name"], &own["python"]),
        (&json!("image"), &json!("library/python"), &json!("3.10"))
    );
    probe(&format!("{RUN} --base probe-test-onbuild"))
        .exits(2)
        .says("ONBUILD");

    // The native engine pulls the same images for itself.
    let native = |base: &str| probe(&format!("{RUN} --engine native --base {repository}{base}"));
    world
        .probe(&format!(
            "{RUN} --engine native --base {repository}@{digest}"
        ))
        .exits(2)
        .says("docker login");
    assert_eq!(
        native(&format!("@{digest}")).exits(0).record()["base"],
        own["base"]
    );
    native(":3.10-slim").exits(2).says("ONBUILD");
    probe(&format!(
        "verify {} --engine native",
        ran.json()["paths"][0]
    ))
    .exits(0)
    .says("same bytes");
}
