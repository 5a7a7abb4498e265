//! Files, folders and modules that come with a probe.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::support::{Ran, World, assert_repeats_on_docker_and_in_a_kit, sha256, wheel};

const LIST: &str = "import json, pathlib, tiny\n\
    print(json.dumps({'files': sorted(str(path) for path in pathlib.Path().rglob('*'))}))";

fn listed(world: &World, flags: &str) -> Value {
    world
        .script(LIST, &format!("{flags} --json"))
        .exits(0)
        .record()["observation"]["files"]
        .take()
}

/// Verifies a record whose one file has been renamed, with a fitting id.
fn verify_renamed(name: &str) -> Ran {
    let world = World::with("X");
    world.write("a", "x");
    let mut record = world
        .script("import tiny", "--file a --json")
        .exits(0)
        .record();
    for part in ["probe", "experiment"] {
        record[part]["files"] = json!({name: record[part]["files"]["a"]});
    }
    record.as_object_mut().unwrap().remove("id");
    record["id"] = sha256(serde_json_canonicalizer::to_vec(&record).unwrap()).into();
    world.write("forged.json", record.to_string());
    world.probe("export forged.json kit")
}

#[test]
fn files_and_folders_go_where_they_are_sent() {
    let world = World::with("X");
    for name in ["data/a", "data/in/b", "c", "unnamed"] {
        world.write(name, name);
    }
    fs::create_dir(world.path("data/empty")).unwrap();
    let expected = [
        "data",
        "data/a",
        "data/empty",
        "data/in",
        "data/in/b",
        "other",
        "other/d",
        "probe.py",
    ];
    assert_eq!(
        listed(&world, "--file data --file c=other/d"),
        json!(expected)
    );
}

#[test]
fn a_changed_file_is_another_experiment() {
    let world = World::with("X");
    world.write("s.py", "import tiny; print(open('a').read())");
    let outcomes = ["1", "2"].map(|content| {
        world.write("a", content);
        world.outcomes("--script s.py --file a --prints 1").concat()
    });
    assert_eq!(outcomes, ["reproduced", "not_reproduced"]);
}

#[test]
fn no_link_is_followed_out_of_a_folder() {
    let world = World::with("X");
    world.write("secret/key", "private");
    world.write("data/a", "");
    for (target, name) in [
        ("../secret/key", "file"),
        ("../secret", "folder"),
        ("a", "inner"),
    ] {
        symlink(target, world.path("data").join(name)).unwrap();
    }
    assert_eq!(
        listed(&world, "--file data=."),
        json!(["a", "inner", "probe.py"])
    );
}

#[test]
fn the_store_is_never_attached() {
    let world = World::with("X");
    assert_eq!(listed(&world, "--file ."), listed(&world, "--file ."));
}

#[test]
fn a_header_can_name_only_what_is_beside_it() {
    let world = World::with("X");
    world.write("secret", "private");
    fs::create_dir(world.path("in")).unwrap();
    symlink("../secret", world.path("in/link")).unwrap();
    for name in ["../secret", "/etc/passwd", "link"] {
        world.write(
            "in/s.py",
            format!("# /// script\n# [tool.probe]\n# files = ['{name}']\n# ///\nimport tiny"),
        );
        world
            .probe("run tiny --script in/s.py")
            .exits(2)
            .says("probe's folder");
    }
}

#[test]
fn no_destination_leaves_the_working_folder() {
    World::with("X")
        .script("1", "--file p.py=../x")
        .exits(2)
        .says("outside the working folder");
}

#[test]
fn no_name_in_a_record_leaves_the_working_folder() {
    for name in ["../../escaped", "/escaped"] {
        verify_renamed(name).exits(2).says("not a plain path");
    }
}

#[test]
fn files_past_the_limit_are_refused() {
    let world = World::with("X");
    for name in ["big/a", "big/b"] {
        world.write(name, vec![0; 9 << 20]);
    }
    world
        .script("1", "--file big")
        .exits(2)
        .says("over the limit of 16 MiB");
}

#[test]
fn imported_modules_come_along_and_are_listed() {
    let world = World::with("X");
    world.write("first.py", "from second.inner import WORD");
    world.write("second/__init__.py", "");
    world.write("second/inner.py", "WORD = 'found'");
    world.write("unused.py", "");
    let ran = world
        .script("import first, tiny; print(first.WORD)", "--prints found")
        .exits(0);
    ran.says("● reproduced")
        .says("first.py, second/__init__.py, second/inner.py")
        .never_says("unused.py");
}

#[test]
fn a_module_that_would_shadow_the_package_is_refused() {
    let world = World::with("X");
    world.write("tiny.py", "BUG = False");
    world
        .script("import tiny", "")
        .exits(2)
        .says("in place of tiny itself");
}

#[test]
fn a_module_that_would_shadow_a_dependency_is_refused() {
    let world = World::with("X");
    world.index.add(wheel("dep", "1.0", "", &[], &[]));
    world.write("dep.py", "");
    world
        .script("import dep", "--with dep")
        .exits(2)
        .says("dep-1.0-py3-none-any.whl");
    assert!(world.record_paths().is_empty());
}

#[test]
fn a_script_named_as_the_package_does_not_shadow_it() {
    let world = World::with("X");
    world.write("tiny.py", "import tiny; print(tiny.BUG)");
    assert_eq!(
        world.outcomes("--script tiny.py --prints True"),
        ["reproduced"]
    );
}

#[test]
fn a_shell_opens_among_the_files() {
    let world = World::with("X");
    world.write("a", "content");
    world
        .probe("shell tiny --file a -- cat a")
        .exits(0)
        .says("content");
}

mod slow {
    use super::*;

    #[test]
    fn binary_data_arrives_whole_and_each_run_has_its_own_copy() {
        let world = World::with("X");
        let bytes = Vec::from_iter(0..=255);
        world.write("data.bin", &bytes);
        let code = "import hashlib, tiny\nprint(hashlib.sha256(open('data.bin', 'rb').read()).hexdigest())\nopen('data.bin', 'a').write('x')";
        let trial = world
            .script(
                code,
                &format!("--file data.bin --prints {} --json", sha256(&bytes)),
            )
            .exits(0);
        assert_eq!(trial.record()["outcome"], "reproduced");
        fs::remove_file(world.path("data.bin")).unwrap();
        assert_repeats_on_docker_and_in_a_kit(&world, &trial);
    }
}
