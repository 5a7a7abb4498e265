//! What one would do by hand: `docker build` with pip, then three `docker run`.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::measure::{docker, text};

const SANDBOX: &str = "--network none --read-only --tmpfs /tmp:size=64m,mode=1777 --cap-drop ALL \
    --pids-limit 128 --security-opt no-new-privileges --memory 1g --memory-swap 1g --cpus 1 \
    --user 65532:65532 --env HOME=/tmp";

pub struct Recipe {
    context: TempDir,
    /// `probe`'s own runtime image.
    pub runtime: String,
    /// The same, with pip compiled and the machine's CAs.
    pub base: String,
    /// Newest last.
    built: Vec<String>,
}

/// Gives the script's exit code.
pub fn run_container(image: &str) -> Option<i64> {
    let line = format!("run --rm {SANDBOX} {image} python -B -W ignore /fixture/probe.py");
    let output = Command::new("docker")
        .args(line.split_whitespace())
        .output();
    output.unwrap().status.code().map(i64::from)
}

/// The megabytes in the layers of `images`, each counted once, beyond those of `base`.
pub fn added_megabytes(images: &[String], base: &str) -> f64 {
    let layers = |image: &str| -> Vec<(String, f64)> {
        let history = docker(&format!(
            "history --human=false --no-trunc --format {{{{.ID}}}},{{{{.Size}}}} {image}"
        ));
        history
            .lines()
            .filter_map(|line| line.split_once(','))
            .map(|(id, size)| (id.into(), size.parse().unwrap()))
            .collect()
    };
    let mut all: BTreeMap<_, _> = images.iter().flat_map(|image| layers(image)).collect();
    for (id, _) in layers(base) {
        all.remove(&id);
    }
    all.values().sum::<f64>() / 1e6
}

impl Recipe {
    /// On the runtime below a record's image, which has to have no dependencies.
    pub fn below(record: &Value) -> Self {
        let parent = docker(&format!(
            "inspect --format {{{{.Parent}}}} {}",
            text(&record["image"])
        ));
        let mut recipe = Self {
            context: TempDir::new().unwrap(),
            runtime: parent.trim().to_owned(),
            base: String::new(),
            built: Vec::new(),
        };
        let authorities =
            std::env::var("SSL_CERT_FILE").unwrap_or("/etc/ssl/certs/ca-certificates.crt".into());
        fs::copy(authorities, recipe.context.path().join("ca.pem")).unwrap();
        let steps = "USER 0\nCOPY ca.pem /\nENV PATH=/usr/local/bin PIP_CERT=/ca.pem\n\
            RUN python -m compileall -q /usr/local/lib/python*/site-packages";
        recipe.base = recipe.build(&format!("FROM {}\n{steps}", recipe.runtime));
        recipe
    }

    fn build(&mut self, dockerfile: &str) -> String {
        let context = self.context.path();
        fs::write(context.join("Dockerfile"), dockerfile).unwrap();
        let printed = docker(&format!(
            "build --quiet --no-cache --network host {}",
            context.display()
        ));
        self.built.push(printed.trim().to_owned());
        printed.trim().to_owned()
    }

    /// Tests a record's release with its script, and gives the image.
    pub fn repeat(&mut self, package: &str, record: &Value) -> String {
        fs::write(
            self.context.path().join("probe.py"),
            text(&record["probe"]["script"]),
        )
        .unwrap();
        let (base, version) = (&self.base, text(&record["version"]));
        let image = self.build(&format!(
            "FROM {base}\nRUN python -m pip install --no-cache-dir '{package}=={version}'\n\
             COPY probe.py /fixture/"
        ));
        for _ in 0..3 {
            assert_eq!(
                run_container(&image),
                record["runs"][0]["exit_code"].as_i64()
            );
        }
        image
    }
}

impl Drop for Recipe {
    fn drop(&mut self) {
        let _ = Command::new("docker")
            .arg("rmi")
            .args(self.built.iter().rev())
            .output();
    }
}
