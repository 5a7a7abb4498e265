//! `--requirements`.

use serde_json::{Value, json};

use crate::support::{Ran, World, fields, wheel};

/// tiny needs dep. Each package has the releases 1 and 2.
fn world() -> World {
    let world = World::with("");
    for version in ["1", "2"] {
        world.index.add(wheel("tiny", version, "", &["dep"], &[]));
        for name in ["dep", "other"] {
            world.index.add(wheel(name, version, "", &[], &[]));
        }
    }
    world
}

fn run(world: &World, code: &str, list: impl AsRef<[u8]>) -> Ran {
    world.write("s.py", code);
    world.write("lists/list", list);
    world.probe("run tiny@2 --script s.py --requirements lists/list --runs 1 --json")
}

fn lock(ran: &Ran) -> Value {
    fields(&ran.record()["lock"], &["name", "version"])
}

#[test]
fn it_holds_other_packages_and_installs_no_more() {
    let ran = run(
        &world(),
        "import tiny",
        "tiny==1\ndep==1 --hash=sha256:00  # why\nother==1\nabsent==9",
    )
    .exits(0);
    assert_eq!(lock(&ran), json!([["dep", "1"], ["tiny", "2"]]));
}

#[test]
fn what_the_script_imports_is_installed() {
    let ran = run(&world(), "import other, tiny", "other==1").exits(0);
    assert_eq!(
        lock(&ran),
        json!([["dep", "2"], ["other", "1"], ["tiny", "2"]])
    );
}

#[test]
fn markers_choose_for_the_sandbox() {
    let ran = run(
        &world(),
        "import tiny",
        "dep==1 ; sys_platform == 'linux'\ndep==2 ; sys_platform == 'win32'",
    )
    .exits(0);
    assert_eq!(lock(&ran)[0], json!(["dep", "1"]));
}

#[test]
fn includes_are_followed_from_their_own_folder_and_only_once() {
    let world = world();
    world.write("lists/more/base.txt", "-r ../list\ndep==1");
    assert_eq!(
        lock(&run(&world, "import tiny", "-r more/base.txt").exits(0))[0],
        json!(["dep", "1"])
    );
}

#[test]
fn utf16_from_powershell_is_read() {
    let bytes = Vec::from_iter(
        "\u{feff}dep==1\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    assert_eq!(
        lock(&run(&world(), "import tiny", bytes).exits(0))[0],
        json!(["dep", "1"])
    );
}

#[test]
fn a_lock_file_is_read() {
    let text = "version = 1\n[[package]]\nname = \"dep\"\nversion = \"1\"\nsource = { registry = \"https://example.org\" }";
    assert_eq!(
        lock(&run(&world(), "import tiny", text).exits(0))[0],
        json!(["dep", "1"])
    );
}

#[test]
fn addresses_are_skipped_with_a_note_and_never_shown() {
    let text = "--index-url https://me:secret@example.org\n-e .\ndep @ https://example.org/dep.zip";
    run(&world(), "import tiny", text)
        .exits(0)
        .says("skipped line 1, line 2, line 3")
        .never_says("example.org");
}

#[test]
fn a_mistake_is_named_by_file_and_line() {
    run(&world(), "import tiny", "dep==1\nother=1")
        .exits(2)
        .says("lists/list:2: `other=1`");
}
