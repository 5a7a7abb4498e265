//! `verify`, `export` and `sign`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    ROOT, Ran, Run, World, assert_fits_schema, docker, read_json, sha256, tool, wheel,
};

fn resealed(mut record: Value) -> String {
    let hash = |value: &Value, without: &str| {
        let rest: serde_json::Map<_, _> = value
            .as_object()
            .unwrap()
            .clone()
            .into_iter()
            .filter(|(key, _)| key != without)
            .collect();
        sha256(serde_json_canonicalizer::to_vec(&rest).unwrap())
    };
    record["experiment"]["sha256"] = hash(&record["experiment"], "sha256").into();
    record["id"] = hash(&record, "id").into();
    record.to_string()
}

fn run_kit(world: &World) -> Ran {
    world
        .command_of("sh", "kit/run.sh")
        .env("PIP_INDEX_URL", world.index.url())
        .ran()
}

fn remove_kit_image(matched: &Ran) {
    docker(&format!(
        "rmi {}",
        matched
            .stdout
            .rsplit_once("image ")
            .unwrap()
            .1
            .trim_end_matches([')', '\n'])
    ));
}

pub fn assert_kit_matches(world: &World, trial: &Ran, flags: &str) {
    world
        .probe(&format!("export {} kit {flags}", trial.json()["paths"][0]))
        .exits(0);
    remove_kit_image(&run_kit(world).exits(0).says("every run matches"));
}

#[test]
fn every_released_record_still_opens() {
    let world = World::with("");
    let fixtures: Vec<_> = fs::read_dir(format!("{ROOT}/tests/fixtures/schema-1"))
        .unwrap()
        .map(|it| it.unwrap().path())
        .collect();
    assert!(fixtures.len() >= 10);
    for path in fixtures {
        assert_fits_schema(&read_json(&path));
        let mut offline = world.command("verify --no-run --json --cache /dev/null/none");
        assert_eq!(
            offline
                .arg(&path)
                .env("DOCKER_HOST", "unix:///nonexistent")
                .ran()
                .exits(0)
                .record(),
            read_json(&path)
        );
        for format in ["text", "markdown", "html", "csv", "junit"] {
            world
                .command(&format!("report --format {format}"))
                .arg(&path)
                .ran()
                .exits(0)
                .says(read_json(&path)["package"].as_str().unwrap());
        }
    }
    assert!(world.index.state().requests.is_empty());
}

#[test]
fn verify_tells_other_bytes_from_another_verdict() {
    let world = World::with("X");
    let path = world
        .script(
            "import time; print(time.time_ns())",
            "--runs 1 --bug true --json",
        )
        .exits(0)
        .json()["paths"][0]
        .take();
    world
        .probe(&format!("verify {path}"))
        .exits(0)
        .says("same verdict with different bytes")
        .says("first differs at line 1");

    // A forger can make a record that agrees with itself, but not one that survives a run.
    let mut forged = world
        .probe("run tiny@1.0 --script p.py --runs 1 --json")
        .exits(0)
        .record();
    let stdout = "{\"ok\": true, \"bug\": false}\n";
    forged["outputs"][sha256(stdout)] = json!({"text": stdout});
    forged["runs"][0]["stdout_sha256"] = sha256(stdout).into();
    world.write("forged.json", resealed(forged.clone()));
    world
        .probe("verify forged.json")
        .exits(1)
        .says("the verdict does not follow");
    let verdict = json!({"outcome": "not_reproduced", "observation": {"ok": true, "bug": false}, "symptoms": {"bug": false}, "symptom_runs": {"bug": 0}, "workaround": {"status": "not_needed", "detail": null}});
    forged
        .as_object_mut()
        .unwrap()
        .extend(verdict.as_object().unwrap().clone());
    world.write("forged.json", resealed(forged.clone()));
    world.probe("verify forged.json --no-run").exits(0);
    world
        .probe("verify forged.json")
        .exits(1)
        .says("different verdict");
    world.write("edited.json", forged.to_string());
    world
        .probe("verify edited.json --no-run")
        .exits(1)
        .says("the id is not the hash");
}

#[test]
fn a_record_cannot_widen_the_sandbox_or_choose_where_things_go() {
    let world = World::with("X");
    let original = world
        .probe("run tiny@1.0 --script p.py --runs 1 --json")
        .exits(0)
        .record();
    let verify = |changes: &[(&str, Value)], flags: &str| {
        let mut record = original.clone();
        changes
            .iter()
            .for_each(|(pointer, value)| *record.pointer_mut(pointer).unwrap() = value.clone());
        world.write("stranger.json", resealed(record));
        world.probe(&format!("verify stranger.json --json {flags}"))
    };
    let greedy = [
        ("/experiment/sandbox/memory", json!(2_u64 << 30)),
        ("/sandbox/network", json!("host")),
        ("/probe/name", json!("../../escaped")),
    ];
    let ran = verify(&greedy, "").exits(0).says("--memory=2048m");
    assert_eq!(
        (&ran.record()["sandbox"], &ran.record()["verifies"]),
        (
            &original["sandbox"],
            &read_json(world.path("stranger.json"))["id"]
        )
    );
    assert_eq!(world.record_paths().len(), 2);
    assert_eq!(
        verify(&greedy, "--memory 2g").exits(0).record()["sandbox"]["memory"],
        2_u64 << 30
    );
    verify(&[("/lock/0/file", json!("http://127.0.0.1:1/x.whl"))], "").exits(2);
    let other = if original["platform"] == "linux/amd64" {
        "linux/arm64"
    } else {
        "linux/amd64"
    };
    verify(&[("/platform", json!(other))], "")
        .exits(2)
        .says("--base");
    verify(&[("/platform", json!(other))], "--base local")
        .exits(0)
        .says(&format!("platform: {other} →"));
}

#[test]
fn a_kit_gives_the_records_hash_with_none_of_our_images() {
    let world = World::with("");
    crate::locking::publish_sdist(&world, &world.marked());
    let members: [(&str, &[u8]); 3] = [
        (
            "extra-1.0.dist-info/entry_points.txt",
            b"[console_scripts]\nhello = extra:main\n",
        ),
        ("extra-1.0.data/scripts/raw", b"#!python\nprint('raw')\n"),
        ("extra-1.0.data/data/share/note", b"data"),
    ];
    for arch in ["x86_64", "aarch64"] {
        world.index.add(
            wheel(
                "extra",
                "1.0",
                &format!("def main(): print('hello') # {arch}"),
                &[],
                &members,
            )
            .tagged(&format!("py3-none-manylinux2014_{arch}")),
        );
    }
    // pip installs for the kit, so the same bytes also show that our own layout is pip's.
    let script = "import os, sys, tiny\nprint(tiny.__file__, sorted(os.environ.items()), open(sys.prefix + '/share/note').read(), flush=True)\nos.system('hello; raw')";
    let ran = world
        .script(
            script,
            r#"--with extra --runs 2 --json --env "ODD=it's \"\$(touch owned)\"""#,
        )
        .exits(0)
        .says(r"hello\nraw");
    let export = format!("export {} kit", ran.json()["paths"][0]);
    world.probe(&export).exits(0);
    world.probe(&export).exits(2).says("not an empty folder");
    docker(&format!("rmi {}", ran.record()["image"]));
    assert_eq!(
        fs::read_to_string(world.path("kit/requirements.txt"))
            .unwrap()
            .matches("--hash=")
            .count(),
        3
    );
    assert!(
        fs::read_to_string(world.path("kit/Dockerfile"))
            .unwrap()
            .contains("FROM scratch")
    );

    let matched = run_kit(&world).exits(0).says(&format!(
        "run 2: exit code 0, sha256:{}",
        ran.record()["runs"][0]["stdout_sha256"].as_str().unwrap()
    ));
    world.write("kit/expected.sha256", sha256("other"));
    run_kit(&world).exits(1).says("MISMATCH");
    world.write("kit/Dockerfile", "FROM scratch AS base\nCOPY missing /");
    run_kit(&world)
        .exits(1)
        .says("did not build")
        .never_says("run 1");
    remove_kit_image(&matched);
    assert!(!world.path("kit/owned").exists());
    world
        .probe(&format!("{export}2 --official-base"))
        .exits(0)
        .says("substitute");
}

#[test]
fn a_signature_checks_here_and_in_securesystemslib() {
    let world = World::with("");
    let openssl = |arguments: &str| tool(world.path(""), &format!("openssl {arguments}"));
    for arguments in [
        "genpkey -algorithm ed25519 -out key.pem",
        "pkey -in key.pem -pubout -out public.pem",
        "genpkey -algorithm ed25519 -out other.pem",
    ] {
        openssl(arguments);
    }
    fs::copy(
        format!("{ROOT}/tests/fixtures/schema-1/reproduced.json"),
        world.path("r.json"),
    )
    .unwrap();
    world
        .probe("verify r.json --no-run --key public.pem")
        .exits(1)
        .says("not signed");
    world
        .probe("sign r.json --key public.pem")
        .exits(2)
        .says("openssl genpkey");
    world
        .probe("sign r.json --key key.pem")
        .exits(0)
        .says("r.dsse.json");
    for file in ["r.dsse.json", "r.json"] {
        world
            .probe(&format!("verify {file} --no-run --key public.pem"))
            .exits(0)
            .says("signature");
        world
            .probe(&format!("verify {file} --no-run --key other.pem"))
            .exits(1)
            .says("not this key's");
    }
    world
        .probe("verify r.dsse.json --no-run")
        .exits(0)
        .says("the signature was not checked");
    let statement: Value = serde_json::from_str(&tool(
        world.path(""),
        &format!("python3 {ROOT}/tests/cli/support/check_envelope.py r.dsse.json public.pem"),
    ))
    .unwrap();
    assert_eq!(
        (&statement["_type"], &statement["predicate"]),
        (
            &json!("https://in-toto.io/Statement/v1"),
            &read_json(world.path("r.json"))
        )
    );

    let mut reworded = read_json(world.path("r.json"));
    reworded["probe"]["title"] = "Reworded".into();
    world.write("r.json", resealed(reworded));
    world
        .probe("verify r.json --no-run --key public.pem")
        .exits(1)
        .says("other content");
}
