//! Running an exported kit.

use super::{
    process::{Ran, Run, docker},
    world::World,
};

pub fn run_kit(world: &World) -> Ran {
    world
        .command_of("sh", "kit/run.sh")
        .env("PIP_INDEX_URL", world.index.url())
        .ran()
}

pub fn remove_kit_image(matched: &Ran) {
    let (_, rest) = matched.stdout.rsplit_once("image ").unwrap();
    let image = rest.trim_end_matches([')', '\n']);
    docker(&format!("rmi {image}"));
}

pub fn assert_kit_matches(world: &World, trial: &Ran, flags: &str) {
    world
        .probe(&format!("export {} kit {flags}", trial.json()["paths"][0]))
        .exits(0);
    remove_kit_image(&run_kit(world).exits(0).says("every run matches"));
}

pub fn assert_repeats_on_docker_and_in_a_kit(world: &World, trial: &Ran) {
    world
        .probe(&format!(
            "verify {} --engine docker",
            trial.json()["paths"][0]
        ))
        .exits(0)
        .says("same bytes");
    assert_kit_matches(world, trial, "");
}
