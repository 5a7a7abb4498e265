//! Dependencies from a path, a repository or a private index, which have namesakes on the public one.

use crate::folders::{printed, project_table, record};
use crate::support::index::Index;
use crate::support::project::FLIT;
use crate::support::{Run, World, sha256, wheel};

const SHOW: &str = "--command 'python -c \"import a; print(a.N)\"' --prints 0";

fn write_own_a(world: &World, folder: &str) {
    world.write(
        &format!("{folder}/pyproject.toml"),
        project_table("a", "") + FLIT,
    );
    world.write(&format!("{folder}/a.py"), "N = 'own'");
}

#[test]
fn a_workspaces_member_gets_its_sibling_and_the_workspaces_lock() {
    let world = World::with_packages("a b");
    let workspace =
        "[tool.uv.workspace]\nmembers = ['packages/*']\n[tool.uv.sources]\na = {workspace = true}";
    world.write("app/pyproject.toml", workspace);
    world.write("app/uv.lock", crate::support::project::uv_lock("b==2"));
    write_own_a(&world, "app/packages/a");
    world.write(
        "app/packages/web/pyproject.toml",
        project_table("web", "'a', 'b'") + FLIT,
    );
    world.write("app/packages/web/web.py", "import a, b");
    world.write(
        "app/packages/web/test_web.py",
        "import web\ndef test_it(): assert (web.a.N, web.b.N) == ('own', 2)",
    );
    assert_eq!(
        printed(&record(&world, "./app/packages/web")),
        "passed test_web.py::test_it\n"
    );
    assert_eq!(record(&world, "./app")["outcome"], "not_reproduced");
}

#[test]
fn a_path_is_followed_however_it_is_written() {
    let poetry = "[tool.poetry]\nname = 'app'\n[tool.poetry.dependencies]\na = {path = 'libs/a'}";
    for (name, text) in [
        ("requirements.txt", "-e ./libs/a".into()),
        (
            "pyproject.toml",
            project_table("app", "'a'") + "[tool.uv.sources]\na = {path = 'libs/a'}",
        ),
        ("pyproject.toml", poetry.into()),
    ] {
        let world = World::with_packages("a");
        write_own_a(&world, "app/libs/a");
        world.write(&format!("app/{name}"), &text);
        assert_eq!(
            printed(&record(&world, &format!("./app {SHOW}"))),
            "own\n",
            "{text}"
        );
    }
}

#[test]
fn what_cannot_be_followed_is_refused_by_name_and_never_asked_of_the_index() {
    let with_source =
        |source: &str| project_table("app", "'a'") + "[tool.uv.sources]\na = " + source;
    let private = "{index = 'own'}\n[[tool.uv.index]]\nname = 'own'\nurl = 'https://u:hunter2@example.org/s'\nexplicit = true";
    for (name, text, words) in [
        (
            "requirements.txt",
            "a @ git+https://u:hunter2@example.org/a".into(),
            "`a` comes from a repository",
        ),
        (
            "requirements.txt",
            "a\n--extra-index-url https://u:hunter2@example.org/s".into(),
            "from https://example.org,",
        ),
        (
            "pyproject.toml",
            with_source("{path = '../../../elsewhere'}"),
            "`a` comes from a folder",
        ),
        (
            "pyproject.toml",
            with_source("{workspace = true}"),
            "`a` comes from a folder",
        ),
        (
            "pyproject.toml",
            with_source(private),
            "`a` comes from https://example.org,",
        ),
    ] {
        let world = World::with_packages("a");
        world.write(&format!("app/{name}"), text);
        world
            .probe("run ./app")
            .exits(2)
            .says(words)
            .never_says("hunter2");
        assert!(
            !world
                .index
                .state()
                .requests
                .iter()
                .any(|path| path.contains("/a/")),
            "{words}"
        );
    }
}

fn lock_on(url: &str, hash: &str) -> String {
    format!(
        "[[package]]\nname = 'a'\nversion = '1'\nsource = {{registry = '{url}'}}\nwheels = [{{hash = 'sha256:{hash}'}}]"
    )
}

#[test]
fn a_private_index_is_used_once_it_is_named_and_a_mirror_is_known_by_its_hashes() {
    let (world, private) = (World::with_packages("a"), Index::start());
    let own = wheel("a", "1", "N = 'private'", &[], &[]);
    world.write("app/pyproject.toml", project_table("app", "'a'"));
    world.write("app/uv.lock", lock_on(&private.url(), &sha256(&own.bytes)));
    private.add(own);
    world.probe("run ./app").exits(2).says("set UV_INDEX");
    // The namesake's index comes first.
    let mut both = world.command(&format!("run ./app --json {SHOW}"));
    both.env_remove("PROBE_INDEX_URL").envs([
        ("UV_INDEX", world.index.url()),
        ("UV_DEFAULT_INDEX", private.url()),
    ]);
    assert_eq!(printed(&both.ran().record()), "private\n");

    let public = wheel("a", "1", "N = 1", &[], &[]);
    world.write(
        "app/uv.lock",
        lock_on("https://mirror.example.org/s", &sha256(public.bytes)),
    );
    assert_eq!(printed(&record(&world, &format!("./app {SHOW}"))), "1\n");
}

#[test]
fn no_file_outside_the_project_is_read() {
    let world = World::with("");
    world.write("secret.txt", "hunter2 is the word");
    world.write("app/requirements.txt", "-r ../secret.txt");
    world
        .probe("run ./app")
        .exits(2)
        .says("outside the project")
        .never_says("hunter2");
}
