//! Lists the probes in `probes/`, so that they are compiled into the binary.

use std::{env, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=probes");
    let mut paths = Vec::new();
    for package in fs::read_dir("probes")? {
        let files = fs::read_dir(package?.path())
            .into_iter()
            .flatten()
            .flatten();
        paths.extend(
            files
                .map(|file| file.path())
                .filter(|path| path.extension().is_some_and(|it| it == "py")),
        );
    }
    paths.sort();
    let mut list = String::new();
    for path in paths {
        let package = path.parent().and_then(Path::file_name).unwrap_or_default();
        let name = path.file_stem().unwrap_or_default();
        writeln!(
            list,
            r#"({package:?}, {name:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?}))),"#
        )?;
    }
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("built_in.rs"),
        format!("&[{list}]"),
    )?)
}
