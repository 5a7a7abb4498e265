//! The ends of an upgrade, and the command that takes its safe part.

use serde_json::json;

use crate::folders::project_table;
use crate::support::project::{FLIT, uv_lock};
use crate::support::{Run, World, fields, picked};
use crate::upgrade::{culprits, upgraded};

fn library(needs: &str) -> World {
    let world = World::with_packages("a b");
    world.write("app/pyproject.toml", project_table("own", needs) + FLIT);
    world.write("app/own.py", "import a, b");
    world.write(
        "app/test_own.py",
        "import own\ndef test_a(): assert own.a.N < 3",
    );
    world
}

#[test]
fn a_changed_lock_is_compared_with_the_committed_one_even_where_a_bound_was_raised() {
    let world = library("'a>=1', 'b'");
    world.write("app/uv.lock", uv_lock("a==1 b==1"));
    world.commit_project();
    world.write(
        "app/pyproject.toml",
        project_table("own", "'a>=3', 'b'") + FLIT,
    );
    world.write("app/uv.lock", uv_lock("a==3 b==2"));
    let found = upgraded(&world, "");
    assert_eq!(culprits(&found), json!([["a", "2", "3"]]));
    assert!(
        found["upgrade"]["comment"]
            .to_string()
            .contains("so put that back first")
    );
    assert_eq!(
        picked(&found["upgrade"], "from to commands"),
        json!(["HEAD", "uv.lock", ["uv lock -P 'a<=2'"]])
    );
}

#[test]
fn a_widened_bound_with_no_lock_is_compared_with_a_ref() {
    let world = library("'a<3', 'b'");
    world.commit_project();
    world.write(
        "app/pyproject.toml",
        project_table("own", "'a<4', 'b'") + FLIT,
    );
    world.commit_project();
    let found = upgraded(&world, "--from HEAD~1");
    assert_eq!(
        fields(&found["upgrade"]["changes"], &["name", "from", "to"]),
        json!([["a", "2", "3"]])
    );
}

#[test]
fn the_newest_releases_are_those_that_the_project_allows() {
    let world = library("'a<3', 'b'");
    world.write("app/uv.lock", uv_lock("a==1 b==1"));
    let found = upgraded(&world, "");
    assert_eq!(found["upgrade"]["status"], "breaks_nothing");
    assert_eq!(
        fields(&found["upgrade"]["safe"], &["name", "to"]),
        json!([["a", "2"], ["b", "3"]])
    );
}

#[test]
fn dates_are_ends_and_anything_else_is_refused() {
    let world = library("'a', 'b'");
    let found = upgraded(&world, "--from 2021-06-01 --to 2022-06-01 --python 3.12");
    assert_eq!(
        fields(&found["upgrade"]["safe"], &["from", "to"]),
        json!([["1", "2"], ["1", "2"]])
    );
    world
        .probe("upgrade app --from mian")
        .exits(2)
        .says("no file, git ref or date");
    world.probe("upgrade app").exits(2).says("--from");
}

#[test]
fn uv_takes_the_rest_by_the_command_that_is_printed() {
    let world = library("'a', 'b'");
    let uv = |line: &str| {
        let mut command = world.command_of("sh", "-c");
        command.arg(line).current_dir(world.path("app"));
        command
            .envs([
                ("UV_DEFAULT_INDEX", world.index.url()),
                ("UV_NO_CACHE", "1".into()),
            ])
            .ran()
            .exits(0)
    };
    uv("uv lock -P a==1 -P b==1");
    let found = upgraded(&world, "");
    uv(found["upgrade"]["commands"][0].as_str().unwrap());
    uv("uv export --frozen --no-hashes")
        .says("a==2")
        .says("b==3");
}

#[test]
fn a_compiled_file_keeps_its_hashes_and_takes_no_other_word_from_its_heading() {
    let world = World::with_packages("a");
    world.write_application("a", &[]);
    world.write("app/requirements.in", "a<3");
    world.write(
        "app/requirements.txt",
        "# pip-compile --allow-unsafe ; rm x\na==1 \\\n  --hash=sha256:00",
    );
    assert_eq!(
        upgraded(&world, "")["upgrade"]["commands"],
        json!([
            "pip-compile --generate-hashes --allow-unsafe requirements.in -o requirements.txt -P 'a<=2'"
        ])
    );
}
