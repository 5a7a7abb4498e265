//! A package that has to be built from source.

use super::{
    index::{sdist, wheel},
    world::World,
};

/// A backend with no dependencies of its own, which first asks for `helper`.
pub const BACKEND: &str = r#"
import os, zipfile
def get_requires_for_build_wheel(config_settings=None): return ["helper"]
def build_wheel(folder, config_settings=None, metadata_directory=None):
    import helper
    version = os.environ.get("SETUPTOOLS_SCM_PRETEND_VERSION", "1.0")
    name = f"tiny-{version}-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write("tiny.py")
        wheel.writestr(f"tiny-{version}.dist-info/METADATA",
            f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\nRequires-Dist: dep\n")
        wheel.writestr(f"tiny-{version}.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"tiny-{version}.dist-info/RECORD", "")
    assert len(open("/proc/net/dev").readlines()) == 3, "the build has a network"
    return name
"#;
pub const PYPROJECT: &str =
    "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";

/// `tiny` 1.0 as an sdist, with what it needs to build and to run.
pub fn publish_sdist(world: &World, comment: &str) {
    world.index.add(sdist(
        "tiny",
        "1.0",
        &[
            ("pyproject.toml", PYPROJECT),
            ("backend.py", BACKEND),
            ("tiny.py", &format!("import dep\nBUG = True # {comment}")),
        ],
    ));
    for name in ["helper", "dep"] {
        world.index.add(wheel(name, "1.0", "", &[], &[]));
    }
}
