//! `verify`, `export` and `sign`.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::support::{
    ROOT, Ran, Run, World, assert_fits_schema, docker, publish_sdist, read_json, remove_kit_image,
    run_kit, sha256, tool, wheel,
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

fn released_records() -> Vec<PathBuf> {
    let mut fixtures = Vec::new();
    for name in ["schema-1", "store-87473af"] {
        let folder = fs::read_dir(format!("{ROOT}/tests/fixtures/{name}")).unwrap();
        fixtures.extend(folder.map(|entry| entry.unwrap().path()));
    }
    fixtures.retain(|path| path.extension().unwrap() == "json");
    assert!(fixtures.len() >= 15);
    fixtures
}

#[test]
fn a_released_store_gives_its_answer_and_its_records_give_the_same_bytes() {
    let (world, store) = (
        World::with(""),
        format!("{ROOT}/tests/fixtures/store-87473af"),
    );
    world
        .probe(&format!("report --store {store} --format comment"))
        .exits(0)
        .says("It began in 8.3.0.\nIt is fixed in 8.3.2.")
        .says("- The example lacks imports, so it gets `import click`.");
    world
        .real(&format!("verify {store}/8.3.1-py3.12-7b58446301c8.json"))
        .exits(0)
        .says("same bytes");
}

#[test]
fn every_released_record_fits_the_schema() {
    for path in released_records() {
        assert_fits_schema(&read_json(path));
    }
}

#[test]
fn every_released_record_verifies_offline() {
    let world = World::with("");
    for path in released_records() {
        let record = world
            .command("verify --no-run --json --cache /dev/null/none")
            .arg(&path)
            .env("DOCKER_HOST", "unix:///nonexistent")
            .ran()
            .exits(0)
            .record();
        assert_eq!(record, read_json(&path));
    }
    assert!(world.index.state().requests.is_empty());
}

#[test]
fn every_released_record_is_reported_in_every_format() {
    let world = World::with("");
    for path in released_records() {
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
}

fn honest_record(world: &World) -> Value {
    world
        .probe("run tiny@1.0 --script p.py --runs 1 --json")
        .exits(0)
        .record()
}

/// A record of the bug, whose output is replaced by one without it.
fn with_forged_output(world: &World) -> Value {
    let mut forged = honest_record(world);
    let stdout = "{\"ok\": true, \"bug\": false}\n";
    forged["outputs"][sha256(stdout)] = json!({"text": stdout});
    forged["runs"][0]["stdout_sha256"] = sha256(stdout).into();
    forged
}

/// The same, with a verdict to match.
fn with_forged_verdict(world: &World) -> Value {
    let mut forged = with_forged_output(world);
    forged["outcome"] = json!("not_reproduced");
    forged["observation"] = json!({"ok": true, "bug": false});
    forged["symptoms"] = json!({"bug": false});
    forged["symptom_runs"] = json!({"bug": 0});
    forged["workaround"] = json!({"status": "not_needed", "detail": null});
    forged
}

#[test]
fn a_verdict_has_to_follow_from_the_output() {
    let world = World::with("X");
    world.write("forged.json", resealed(with_forged_output(&world)));
    world
        .probe("verify forged.json")
        .exits(1)
        .says("the verdict does not follow");
}

#[test]
fn a_forgery_that_agrees_with_itself_does_not_survive_a_run() {
    let world = World::with("X");
    world.write("forged.json", resealed(with_forged_verdict(&world)));
    world.probe("verify forged.json --no-run").exits(0);
    world
        .probe("verify forged.json")
        .exits(1)
        .says("different verdict");
}

#[test]
fn an_edited_record_no_longer_has_its_id() {
    let world = World::with("X");
    world.write("edited.json", with_forged_verdict(&world).to_string());
    world
        .probe("verify edited.json --no-run")
        .exits(1)
        .says("the id is not the hash");
}

fn verify_as_a_strangers(world: &World, record: Value, flags: &str) -> Ran {
    world.write("stranger.json", resealed(record));
    world.probe(&format!("verify stranger.json --json {flags}"))
}

fn with_changes(original: &Value, changes: &[(&str, Value)]) -> Value {
    let mut record = original.clone();
    for (pointer, value) in changes {
        *record.pointer_mut(pointer).unwrap() = value.clone();
    }
    record
}

/// Asks for more memory, a network, and a place outside the store.
fn greedy(original: &Value) -> Value {
    let changes = [
        ("/experiment/sandbox/memory", json!(2_u64 << 30)),
        ("/sandbox/network", json!("host")),
        ("/probe/name", json!("../../escaped")),
    ];
    with_changes(original, &changes)
}

fn from_another_platform(original: &Value) -> Value {
    let other = if original["platform"] == "linux/amd64" {
        "linux/arm64"
    } else {
        "linux/amd64"
    };
    with_changes(original, &[("/platform", json!(other))])
}

#[test]
fn a_record_cannot_widen_the_sandbox_or_choose_where_things_go() {
    let world = World::with("X");
    let original = honest_record(&world);
    let record = verify_as_a_strangers(&world, greedy(&original), "")
        .exits(0)
        .says("--memory=2048m")
        .record();
    assert_eq!(record["sandbox"], original["sandbox"]);
    assert_eq!(
        record["verifies"],
        read_json(world.path("stranger.json"))["id"]
    );
    assert_eq!(world.record_paths().len(), 2);
}

#[test]
fn a_flag_grants_the_memory_that_a_record_asks_for() {
    let world = World::with("X");
    let original = honest_record(&world);
    let ran = verify_as_a_strangers(&world, greedy(&original), "--memory 2g").exits(0);
    assert_eq!(ran.record()["sandbox"]["memory"], 2_u64 << 30);
}

#[test]
fn a_record_cannot_lock_a_url() {
    let world = World::with("X");
    let original = honest_record(&world);
    let url = json!("http://127.0.0.1:1/x.whl");
    let record = with_changes(&original, &[("/lock/0/file", url)]);
    verify_as_a_strangers(&world, record, "").exits(2);
}

#[test]
fn a_record_from_another_platform_needs_a_base() {
    let world = World::with("X");
    let record = from_another_platform(&honest_record(&world));
    verify_as_a_strangers(&world, record, "")
        .exits(2)
        .says("--base");
}

#[test]
fn a_record_from_another_platform_verifies_on_a_named_base() {
    let world = World::with("X");
    let record = from_another_platform(&honest_record(&world));
    let change = format!("platform: {} →", record["platform"].as_str().unwrap());
    verify_as_a_strangers(&world, record, "--base local")
        .exits(0)
        .says(&change);
}

/// With a record in `r.json`, a key pair, and another key.
fn with_keys() -> World {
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
}

#[test]
fn a_key_fails_a_record_that_is_not_signed() {
    let world = with_keys();
    world
        .probe("verify r.json --no-run --key public.pem")
        .exits(1)
        .says("not signed");
}

#[test]
fn a_public_key_cannot_sign() {
    let world = with_keys();
    world
        .probe("sign r.json --key public.pem")
        .exits(2)
        .says("openssl genpkey");
}

fn with_a_signed_record() -> World {
    let world = with_keys();
    world
        .probe("sign r.json --key key.pem")
        .exits(0)
        .says("r.dsse.json");
    world
}

#[test]
fn a_signature_checks_with_its_key() {
    let world = with_a_signed_record();
    for file in ["r.dsse.json", "r.json"] {
        world
            .probe(&format!("verify {file} --no-run --key public.pem"))
            .exits(0)
            .says("signature");
    }
}

#[test]
fn a_signature_fails_with_another_key() {
    let world = with_a_signed_record();
    for file in ["r.dsse.json", "r.json"] {
        world
            .probe(&format!("verify {file} --no-run --key other.pem"))
            .exits(1)
            .says("not this key's");
    }
}

#[test]
fn with_no_key_a_signature_is_said_to_be_unchecked() {
    let world = with_a_signed_record();
    world
        .probe("verify r.dsse.json --no-run")
        .exits(0)
        .says("the signature was not checked");
}

#[test]
fn a_signature_checks_in_securesystemslib() {
    let world = with_a_signed_record();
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
}

#[test]
fn a_signature_does_not_cover_a_reworded_record() {
    let world = with_a_signed_record();
    let mut reworded = read_json(world.path("r.json"));
    reworded["probe"]["title"] = "Reworded".into();
    world.write("r.json", resealed(reworded));
    world
        .probe("verify r.json --no-run --key public.pem")
        .exits(1)
        .says("other content");
}

mod slow {
    use super::*;

    #[test]
    fn a_kit_gives_the_records_hash_with_none_of_our_images() {
        let world = World::with("");
        publish_sdist(&world, &world.marked());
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
        let script = "import os, sys, tiny\n\
        print(tiny.__file__, sorted(os.environ.items()), \
        open(sys.prefix + '/share/note').read(), flush=True)\nos.system('hello; raw')";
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
}
