//! Runs `probe` beside the plain recipe and prints the ratios. docs/performance.md gives the
//! method.
//!
//! `./dev bench [WORD...]` runs the rows whose name holds a word, or all of them.

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../tests/cli/support/index.rs"]
mod index;

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;

use self::index::{Index, sha256, wheel};

const NAMESPACE: &str = "probe-bench";
const SANDBOX: &str = "--network none --read-only --tmpfs /tmp:size=64m,mode=1777 --cap-drop ALL \
    --pids-limit 128 --security-opt no-new-privileges --memory 1g --memory-swap 1g --cpus 1 \
    --user 65532:65532 --env HOME=/tmp";
const SMOLAGENTS: (&str, &str) = ("smolagents", "dropped-tool-call");
const PYDANTIC_AI: (&str, &str) = (
    "pydantic-ai-slim[huggingface]",
    "huggingface-tool-arguments",
);

struct Bench {
    folder: tempfile::TempDir,
    index: Index,
    /// The recipe's images, newest last.
    built: Vec<String>,
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let began = Instant::now();
    let value = work();
    (began.elapsed().as_secs_f64(), value)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn stdout(command: &mut Command) -> String {
    let output = command.output().expect("the program starts");
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn docker(arguments: &str) -> String {
    stdout(
        Command::new("docker")
            .args(arguments.split_whitespace())
            .env("DOCKER_BUILDKIT", "0"),
    )
}

fn run_once(image: &str) {
    docker(&format!(
        "run --rm {SANDBOX} {image} python -B -W ignore /fixture/probe.py"
    ));
}

fn run_three_at_once(image: &str) {
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| run_once(image));
        }
    });
}

fn run_three_in_turn(image: &str) {
    for _ in 0..3 {
        run_once(image);
    }
}

/// The megabytes in the layers of `images`, each counted once, beyond those of `base`.
fn added_megabytes(images: &[String], base: &str) -> f64 {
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

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

impl Bench {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_probe"));
        command
            .args(arguments.split(' '))
            .args(["--quiet", "--cache=cache", "--namespace", NAMESPACE])
            .current_dir(&self.folder);
        command
    }

    fn records(&self, arguments: &str) -> Vec<Value> {
        let printed: Value =
            serde_json::from_str(&stdout(self.command(arguments).arg("--json"))).unwrap();
        printed["records"].as_array().unwrap().clone()
    }

    fn on_tiny(&self, arguments: &str) -> String {
        format!("{arguments} --index-url {}", self.index.url())
    }

    /// Drops dependency layers, downloads, metadata and bytecode. The base stays, as the recipe's
    /// does.
    fn go_cold(&self) {
        let tags = docker(&format!(
            "images localhost/{NAMESPACE} --format {{{{.Repository}}}}:{{{{.Tag}}}}"
        ));
        for tag in tags.lines() {
            if tag.contains(":env-") || tag.contains(":deps-") {
                docker(&format!("rmi {tag}"));
            }
        }
        for folder in [
            "cache/files",
            "cache/notes/metadata",
            "cache/notes/bytecode",
            "cache/notes/dependencies",
            "evidence",
        ] {
            let _ = fs::remove_dir_all(self.path(folder));
        }
    }

    fn build(&mut self, dockerfile: &str) -> String {
        fs::write(self.path("context/Dockerfile"), dockerfile).unwrap();
        let image = docker(&format!(
            "build --quiet --no-cache --network host {}",
            self.path("context").display()
        ))
        .trim()
        .to_owned();
        self.built.push(image.clone());
        image
    }

    /// probe's runtime image, and the recipe's base: the same, with pip compiled and the machine's
    /// CAs.
    fn bases(&mut self, python: &str) -> (String, String) {
        let record = self
            .records(&self.on_tiny(&format!("run tiny@1.0 --script tiny.py --python {python}")))
            .remove(0);
        let runtime = docker(&format!(
            "inspect --format {{{{.Parent}}}} {}",
            text(&record["image"])
        ))
        .trim()
        .to_owned();
        let authorities =
            std::env::var("SSL_CERT_FILE").unwrap_or("/etc/ssl/certs/ca-certificates.crt".into());
        fs::copy(authorities, self.path("context/ca.pem")).unwrap();
        let steps = "USER 0\nCOPY ca.pem /\nENV PATH=/usr/local/bin PIP_CERT=/ca.pem\n\
            RUN python -m compileall -q /usr/local/lib/python*/site-packages";
        (
            runtime.clone(),
            self.build(&format!("FROM {runtime}\n{steps}")),
        )
    }

    /// Times `probe`, and then the recipe on the same releases and script.
    fn compare(
        &mut self,
        command: &str,
        (package, probe): (&str, &str),
        range: &str,
        (runtime, base): &(String, String),
    ) -> String {
        self.go_cold();
        let (ours, records) =
            timed(|| self.records(&format!("{command} {package}@{range} --probe {probe}")));
        for record in &records {
            assert_eq!(record["runs"].as_array().unwrap().len(), 3);
        }
        fs::write(
            self.path("context/probe.py"),
            text(&records[0]["probe"]["script"]),
        )
        .unwrap();
        let (plain, images) = timed(|| {
            let recipe = |record: &Value| {
                let install = format!(
                    "RUN python -m pip install --no-cache-dir '{package}=={}'",
                    text(&record["version"])
                );
                let image = self.build(&format!("FROM {base}\n{install}\nCOPY probe.py /fixture/"));
                for _ in 0..3 {
                    let mut run = Command::new("docker");
                    run.args(
                        format!("run --rm {SANDBOX} {image} python -B -W ignore /fixture/probe.py")
                            .split_whitespace(),
                    );
                    assert_eq!(
                        run.output().unwrap().status.code().map(i64::from),
                        record["runs"][0]["exit_code"].as_i64()
                    );
                }
                image
            };
            records.iter().map(recipe).collect::<Vec<_>>()
        });
        let own_images: Vec<_> = records
            .iter()
            .map(|record| text(&record["image"]))
            .collect();
        let (our_bytes, plain_bytes) = (
            added_megabytes(&own_images, runtime),
            added_megabytes(&images, base),
        );
        format!(
            "probe {ours:.1} s, recipe {plain:.1} s, {:.2}× faster; \
             {our_bytes:.0} MB against {plain_bytes:.0} MB, {:.2} of the bytes",
            plain / ours,
            our_bytes / plain_bytes,
        )
    }

    fn warm(&self) -> String {
        let run = "run smolagents@1.26.0 --probe dropped-tool-call";
        let image = text(&self.records(run)[0]["image"]);
        let (mut ours, mut together, mut in_turn) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..5 {
            ours.push(timed(|| self.records(run)).0);
            together.push(timed(|| run_three_at_once(&image)).0);
            in_turn.push(timed(|| run_three_in_turn(&image)).0);
        }
        let [ours, together, in_turn] = [ours, together, in_turn].map(median);
        format!(
            "probe {ours:.2} s; its containers alone {together:.2} s at once ({:.2}×), \
             {in_turn:.2} s in turn ({:.2}×)",
            ours / together,
            ours / in_turn
        )
    }

    /// Seconds for each cell, and the peak memory of `probe` itself in MiB.
    fn cells(&self, count: usize) -> (f64, f64) {
        self.go_cold();
        let sweep = self.on_tiny(&format!(
            "sweep tiny@1.0..1.{} --script tiny.py --bug bug --json",
            count - 1
        ));
        let mut peak = 0.0;
        let (seconds, ()) = timed(|| {
            let mut child = self.command(&sweep).stdout(Stdio::null()).spawn().unwrap();
            while child.try_wait().unwrap().is_none() {
                let status =
                    fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
                let high = status.lines().find_map(|line| {
                    line.strip_prefix("VmHWM:")?
                        .split_whitespace()
                        .next()?
                        .parse::<f64>()
                        .ok()
                });
                peak = high.map_or(peak, |kib| kib / 1024.0);
                std::thread::sleep(Duration::from_millis(20));
            }
            assert!(child.wait().unwrap().success());
        });
        (seconds / count as f64, peak)
    }

    /// Seconds for `list`, `report` and `recheck` on copies of one record: probes of 500 releases
    /// each.
    fn store(&self, count: usize) -> [f64; 3] {
        let mut record = self
            .records(&self.on_tiny("run tiny@1.0 --script tiny.py --bug bug"))
            .remove(0);
        fs::create_dir(self.path(&format!("store-{count}"))).unwrap();
        for at in 0..count {
            record["probe"]["name"] = format!("probe-{}", at / 500).into();
            record["version"] = format!("1.{}", at % 500).into();
            record.as_object_mut().unwrap().remove("id");
            record["id"] = sha256(serde_json_canonicalizer::to_vec(&record).unwrap()).into();
            fs::write(
                self.path(&format!("store-{count}/{at}.json")),
                record.to_string(),
            )
            .unwrap();
        }
        ["list", "report", "recheck"].map(|command| {
            let arguments = self.on_tiny(&format!("{command} --store store-{count}"));
            median(
                (0..3)
                    .map(|_| timed(|| stdout(&mut self.command(&arguments))).0)
                    .collect(),
            )
        })
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = Command::new("docker")
            .arg("rmi")
            .args(self.built.iter().rev())
            .output();
        let _ = self.command("gc").output();
    }
}

fn main() {
    let words: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let mut bench = Bench {
        folder: tempfile::tempdir().unwrap(),
        index: Index::start(),
        built: Vec::new(),
    };
    for at in 0..500 {
        let (version, code) = (format!("1.{at}"), format!("BUG = {at} > 20"));
        bench.index.add(wheel("tiny", &version, &code, &[], &[]));
    }
    fs::create_dir(bench.path("context")).unwrap();
    fs::write(
        bench.path("tiny.py"),
        "import json, tiny; print(json.dumps({'bug': tiny.BUG}))",
    )
    .unwrap();
    let bases = bench.bases("3.12");
    let mut row = |name: &str, measure: &dyn Fn(&mut Bench) -> String| {
        if words.is_empty() || words.iter().any(|word| name.contains(word)) {
            println!("{name}: {}", measure(&mut bench));
        }
    };
    row("cold", &|bench| {
        bench.compare("run", SMOLAGENTS, "1.26.0", &bases)
    });
    row("warm", &|bench| bench.warm());
    row("smolagents", &|bench| {
        bench.compare("sweep", SMOLAGENTS, "1.18.0..1.26.0", &bases)
    });
    row("pydantic-ai-slim", &|bench| {
        let bases = bench.bases("3.13");
        bench.compare("sweep", PYDANTIC_AI, "2.55.0..2.64.0", &bases)
    });
    row("records", &|bench| {
        let (small, large) = (bench.store(1000), bench.store(10_000));
        let each = ["list", "report", "recheck"].iter().enumerate();
        each.map(|(at, name)| {
            format!(
                "{name} {:.2} s → {:.2} s ({:.1}×); ",
                small[at],
                large[at],
                large[at] / small[at]
            )
        })
        .collect()
    });
    row("cells", &|bench| {
        let ((few, _), (many, peak)) = (bench.cells(50), bench.cells(500));
        format!(
            "{few:.2} s a cell of 50, {many:.2} s a cell of 500 ({:.2}×); \
             peak memory {peak:.0} MiB",
            many / few
        )
    });
}
