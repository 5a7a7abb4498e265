//! A project in a world's folder `app`, and the real test tools on that world's index.

use std::fs;
use std::sync::LazyLock;

use super::index::{File, wheel};
use super::process::tool;
use super::world::World;

const TOOLS: &str = "pytest==8.3.5 pluggy==1.5.0 iniconfig==2.0.0 packaging==24.2 flit-core==3.10.1 setuptools==75.3.0 wheel==0.44.0";
pub const FLIT: &str =
    "[build-system]\nrequires = ['flit-core']\nbuild-backend = 'flit_core.buildapi'\n";

static WHEELS: LazyLock<Vec<File>> = LazyLock::new(|| {
    let (folder, mut wheels) = (tempfile::tempdir().unwrap(), Vec::new());
    tool(
        &folder,
        &format!("python3 -m pip download --quiet --no-deps --only-binary=:all: {TOOLS}"),
    );
    for entry in fs::read_dir(&folder).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        let package = name.split('-').next().unwrap().replace('_', "-");
        wheels.push(File::new(&package, name, fs::read(entry.path()).unwrap()));
    }
    wheels
});

/// A uv.lock, from `name==version` parted by spaces.
pub fn uv_lock(pins: &str) -> String {
    let entry = |pin: &str| {
        let (name, version) = pin.split_once("==").unwrap();
        format!("[[package]]\nname = '{name}'\nversion = '{version}'\n")
    };
    pins.split(' ').map(entry).collect()
}

impl World {
    /// Each of `packages` has the releases 1, 2 and 3, of 2021, 2022 and 2023, whose `N` is that number.
    pub fn with_packages(packages: &str) -> Self {
        let world = Self::with("");
        WHEELS.iter().for_each(|file| world.index.add(file.clone()));
        for name in packages.split_whitespace() {
            for number in 1..=3 {
                world.publish(name, number, &[]);
            }
        }
        world
    }

    pub fn publish(&self, name: &str, number: u32, requires: &[&str]) {
        let release = wheel(
            name,
            &number.to_string(),
            &format!("N = {number}"),
            requires,
            &[],
        );
        self.index.add(release.on(&format!("202{number}-01-01")));
    }

    /// An application on release 1 of `packages`, with a test for each condition.
    pub fn write_application(&self, packages: &str, conditions: &[&str]) {
        let names = Vec::from_iter(packages.split(' '));
        self.write("app/requirements.txt", names.join("==1\n") + "==1\n");
        let mut tests = format!("import sys, {}\ndef test_fine(): pass\n", names.join(", "));
        for (at, condition) in conditions.iter().enumerate() {
            tests += &format!("def test_{at}():\n    assert {condition}\n");
        }
        self.write("app/tests/test_app.py", tests);
    }

    pub fn commit_project(&self) {
        for line in [
            "init --quiet",
            "add --all",
            "-c user.name=n -c user.email=n@example.org commit --quiet --message m",
        ] {
            tool(self.path("app"), &format!("git {line}"));
        }
    }
}
