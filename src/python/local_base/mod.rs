//! Assembles the `local` base from pinned conda-forge packages, with no registry and no root.
//!
//! Records name a base by the hash of this tar. A change to what is kept, or to its order,
//! would stop them from verifying.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Read, Write};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use memchr::memmem;
use rattler_conda_types::package::{FileMode, PathsJson, PrefixPlaceholder};
use rattler_conda_types::{Channel, ChannelConfig};
use rattler_package_streaming::seek::{stream_conda_content, stream_conda_info};
use tar::EntryType;
use tempfile::NamedTempFile;

use crate::host::cache::{Blob, Cache, hash_file};
use crate::host::http::Http;
use crate::host::tasks::blocking;
use crate::host::tree_tar::{TreeTar, stays_inside};
use crate::model::failure::usage;
use crate::model::package::base::{Arch, Pin};
use crate::model::package::python::Python;

const PINS: &str = include_str!("pins.txt");
const CHANNEL: &str = "conda-forge";
const INSTALLED_AT: &str = "/usr/local";
pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Every file slows each later build, so only what a script can use is kept.
const KEPT: [&str; 7] = [
    "bin/",
    "lib/",
    "libexec/",
    "ssl/",
    "share/zoneinfo/",
    "share/terminfo/x/xterm",
    "etc/",
];
const LEFT_OUT: [&str; 9] = [
    "/__pycache__/",
    "/test/",
    "/idlelib/",
    "/turtledemo/",
    "/pkgconfig/",
    "lib/cmake/",
    "lib/terminfo",
    "san.so",
    "etc/conda/",
];
/// Libraries that manylinux wheels expect of the system.
const SYSTEM_LIBRARIES: [&str; 4] = [
    "libstdc++.so.6",
    "libgcc_s.so.1",
    "libz.so.1",
    "libgomp.so.1",
];
const FILES: [(&str, &str); 3] = [
    ("etc/passwd", "root:x:0:0:root:/root:/bin/sh\n"),
    ("etc/group", "root:x:0:\n"),
    (
        "etc/nsswitch.conf",
        "passwd: files\ngroup: files\nhosts: files dns\n",
    ),
];

pub fn pins(python: Python, arch: Arch) -> Result<Vec<Pin>> {
    let minor = python.to_string();
    let pins: Vec<_> = PINS
        .lines()
        .filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            [for_arch, pythons, file, sha256]
                if for_arch == arch.docker() && pythons.split(',').any(|it| it == minor) =>
            {
                Some(Pin {
                    file: file.into(),
                    sha256: sha256.into(),
                })
            }
            _ => None,
        })
        .collect();
    if pins.is_empty() {
        return Err(usage(
            format!("the local base has no Python {python}"),
            "choose one from 3.9 to 3.14, or use --base official",
        ));
    }
    Ok(pins)
}

/// The base as a tar, with its digest.
pub async fn assemble(
    http: &Http,
    cache: &Cache,
    pins: &[Pin],
    python: Python,
) -> Result<(NamedTempFile, String)> {
    let channel = Channel::from_str(CHANNEL, &ChannelConfig::default_with_root_dir("/".into()))?;
    let root = channel.base_url.url();
    let downloads = pins.iter().map(|pin| async {
        http.download(&root.join(&pin.file)?, &pin.file, Some(&pin.sha256))
            .await
    });
    let packages = try_join_all(downloads).await?;
    let mut tar = cache.temporary()?;
    blocking(move || {
        write_tree(
            &packages,
            python,
            TreeTar::new(BufWriter::new(tar.as_file_mut())),
        )
        .context("cannot assemble the local base")?;
        let (sha256, _) = hash_file(tar.path())?;
        Ok((tar, format!("sha256:{sha256}")))
    })
    .await
}

fn write_tree(packages: &[Blob], python: Python, mut layer: TreeTar<impl Write>) -> Result<()> {
    layer.folder("tmp", 0o1777)?;
    for (path, text) in FILES {
        layer.file(path, false, text.as_bytes())?;
    }
    for package in packages {
        add_package(package, python, &mut layer)?;
    }
    for library in SYSTEM_LIBRARIES {
        layer.link(
            &format!("lib64/{library}"),
            &format!("{INSTALLED_AT}/lib/{library}"),
        )?;
    }
    let links = [
        ("lib", "lib64"),
        ("usr/lib64", "/lib64"),
        ("bin", "usr/local/bin"),
        ("usr/bin", "local/bin"),
        ("usr/local/bin/sh", "bash"),
        ("usr/share/zoneinfo", "../local/share/zoneinfo"),
    ];
    for (path, target) in links {
        layer.link(path, target)?;
    }
    Ok(layer.finish()?.flush()?)
}

fn add_package(package: &Blob, python: Python, layer: &mut TreeTar<impl Write>) -> Result<()> {
    let paths = stream_conda_info(File::open(&package.path)?)?
        .entries()?
        .flatten()
        .find(|entry| entry.path_bytes().as_ref() == b"info/paths.json")
        .map(serde_json::from_reader::<_, PathsJson>)
        .context("a package lists no paths")??;
    let placeholders: HashMap<_, _> = paths
        .paths
        .into_iter()
        .filter_map(|it| {
            Some((
                it.relative_path.to_str()?.to_owned(),
                it.prefix_placeholder?,
            ))
        })
        .collect();
    for entry in stream_conda_content(File::open(&package.path)?)?.entries()? {
        let mut entry = entry?;
        let source = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let Some(path) = destination(&source, python) else {
            continue;
        };
        let executable = entry.header().mode()? & 0o111 != 0;
        let target = entry
            .link_name_bytes()
            .map(|it| String::from_utf8_lossy(&it).into_owned())
            .unwrap_or_default();
        match (entry.header().entry_type(), placeholders.get(&source)) {
            (EntryType::Symlink, _) => layer.link(&path, &target)?,
            (EntryType::Link, _) => destination(&target, python)
                .map_or(Ok(()), |it| layer.link(&path, &format!("/{it}")))?,
            (EntryType::Regular, None) => layer.stream(&path, executable, entry.size(), entry)?,
            (EntryType::Regular, Some(placeholder)) => {
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                layer.file(&path, executable, &relocated(&content, placeholder))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn destination(source: &str, python: Python) -> Option<String> {
    if !stays_inside(source)
        || source.ends_with(".a")
        || LEFT_OUT.iter().any(|it| source.contains(it))
    {
        return None;
    }
    if let Some((_, path)) = source.split_once("-conda-linux-gnu/sysroot/") {
        if let Some((_, file)) = path.split_once("/locale/C.utf8/") {
            return Some(format!("usr/lib/locale/C.utf8/{file}"));
        }
        let (folder, file) = path.rsplit_once('/')?;
        return (["lib64", "usr/lib64"].contains(&folder) && file.contains(".so."))
            .then(|| format!("lib64/{file}"));
    }
    if source.starts_with("site-packages/") {
        return Some(format!("usr/local/lib/python{python}/{source}"));
    }
    KEPT.iter()
        .any(|it| source.starts_with(it))
        .then(|| format!("usr/local/{source}"))
}

/// Puts our prefix in place of the one that the package was built under.
fn relocated(content: &[u8], placeholder: &PrefixPlaceholder) -> Vec<u8> {
    let old = placeholder.placeholder.as_bytes();
    let mut relocated = Vec::with_capacity(content.len());
    let mut copied = 0;
    while let Some(start) = memmem::find(&content[copied..], old)
        .map(|at| copied + at)
        .filter(|_| !old.is_empty())
    {
        let end = memchr::memchr(0, &content[start + old.len()..])
            .map_or(content.len(), |at| start + old.len() + at);
        let string = &content[start..end];
        relocated.extend_from_slice(&content[copied..start]);
        let mut done = 0;
        for at in memmem::find_iter(string, old) {
            relocated.extend([&string[done..at], INSTALLED_AT.as_bytes()].concat());
            done = at + old.len();
        }
        relocated.extend_from_slice(&string[done..]);
        // In a binary each C string keeps its length, so what it loses is padded at its end.
        if placeholder.file_mode == FileMode::Binary {
            relocated.resize(end, 0);
        }
        copied = end;
    }
    relocated.extend_from_slice(&content[copied..]);
    relocated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_python_has_pins_on_both_architectures() {
        for (arch, python) in Arch::ALL
            .into_iter()
            .flat_map(|arch| Python::usual().map(move |python| (arch, python)))
        {
            let pins = pins(python, arch).unwrap();
            for wanted in [
                format!("/python-{python}."),
                "/sysroot_".into(),
                "/libstdcxx-".into(),
                "/pip-".into(),
            ] {
                assert_eq!(
                    pins.iter().filter(|pin| pin.file.contains(&wanted)).count(),
                    1,
                    "{arch} {wanted}"
                );
            }
        }
    }
}
