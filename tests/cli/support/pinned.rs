//! Real wheels at fixed versions on a world's own index, so that a new release changes no answer.

use std::fs;

use super::{index::File, process::tool, world::World};

const FOR_THE_SANDBOX: &str =
    "--only-binary :all: --python-version 3.12 --platform manylinux2014_x86_64";
/// Late enough for its Python to be 3.12.
pub const DAY: &str = "2024-09-01";

/// Publishes each `name==version` of the list.
pub fn with_real_wheels(pins: &str) -> World {
    let world = World::with("");
    for pin in pins.split_whitespace() {
        let folder = world.path("wheels").join(pin);
        let download = format!("python3 -m pip download -q --no-deps {FOR_THE_SANDBOX} {pin} -d");
        tool("/", &format!("{download} {}", folder.display()));
        let (package, _) = pin.split_once("==").unwrap();
        for found in fs::read_dir(folder).unwrap().flatten() {
            let name = found.file_name().into_string().unwrap();
            world
                .index
                .add(File::new(package, name, fs::read(found.path()).unwrap()).on(DAY));
        }
    }
    world
}
