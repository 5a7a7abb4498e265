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
use url::Url;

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
    let mut pins = Vec::new();
    for line in PINS.lines() {
        let fields: Vec<_> = line.split(' ').collect();
        let [for_arch, pythons, file, sha256] = fields[..] else {
            continue;
        };
        if for_arch == arch.docker() && pythons.split(',').any(|listed| listed == minor) {
            pins.push(Pin {
                file: file.into(),
                sha256: sha256.into(),
            });
        }
    }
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
    let packages = download_all(http, pins).await?;
    let mut tar = cache.temporary()?;
    blocking(move || {
        let layer = TreeTar::new(BufWriter::new(tar.as_file_mut()));
        write_tree(&packages, python, layer).context("cannot assemble the local base")?;
        let (sha256, _) = hash_file(tar.path())?;
        Ok((tar, format!("sha256:{sha256}")))
    })
    .await
}

pub async fn download_all(http: &Http, pins: &[Pin]) -> Result<Vec<Blob>> {
    let channel = Channel::from_str(CHANNEL, &ChannelConfig::default_with_root_dir("/".into()))?;
    let root = channel.base_url.url();
    try_join_all(pins.iter().map(|pin| download(http, root, pin))).await
}

async fn download(http: &Http, channel: &Url, pin: &Pin) -> Result<Blob> {
    let url = channel.join(&pin.file)?;
    http.download(&url, &pin.file, Some(&pin.sha256)).await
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

/// The package's files that hold the prefix that it was built under, by path.
fn placeholders(package: &Blob) -> Result<HashMap<String, PrefixPlaceholder>> {
    let paths = stream_conda_info(File::open(&package.path)?)?
        .entries()?
        .flatten()
        .find(|entry| entry.path_bytes().as_ref() == b"info/paths.json")
        .map(serde_json::from_reader::<_, PathsJson>)
        .context("a package lists no paths")??;
    let mut placeholders = HashMap::new();
    for entry in paths.paths {
        if let Some(path) = entry.relative_path.to_str()
            && let Some(placeholder) = entry.prefix_placeholder
        {
            placeholders.insert(path.to_owned(), placeholder);
        }
    }
    Ok(placeholders)
}

fn add_package(package: &Blob, python: Python, layer: &mut TreeTar<impl Write>) -> Result<()> {
    let placeholders = placeholders(package)?;
    for entry in stream_conda_content(File::open(&package.path)?)?.entries()? {
        let mut entry = entry?;
        let source = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let Some(path) = destination(&source, python) else {
            continue;
        };
        let executable = entry.header().mode()? & 0o111 != 0;
        let target = entry.link_name_bytes().unwrap_or_default();
        let target = String::from_utf8_lossy(&target).into_owned();
        match (entry.header().entry_type(), placeholders.get(&source)) {
            (EntryType::Symlink, _) => layer.link(&path, &target)?,
            (EntryType::Link, _) => {
                if let Some(target) = destination(&target, python) {
                    layer.link(&path, &format!("/{target}"))?;
                }
            }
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

/// Where a package's file goes in the base, or `None` if it is left out.
fn destination(source: &str, python: Python) -> Option<String> {
    if !stays_inside(source)
        || source.ends_with(".a")
        || LEFT_OUT.iter().any(|part| source.contains(part))
    {
        return None;
    }
    if let Some((_, path)) = source.split_once("-conda-linux-gnu/sysroot/") {
        return sysroot_destination(path);
    }
    if source.starts_with("site-packages/") {
        return Some(format!("usr/local/lib/python{python}/{source}"));
    }
    if KEPT.iter().any(|prefix| source.starts_with(prefix)) {
        return Some(format!("usr/local/{source}"));
    }
    None
}

/// Of the sysroot, only the C.utf8 locale and the shared libraries are kept.
fn sysroot_destination(path: &str) -> Option<String> {
    if let Some((_, file)) = path.split_once("/locale/C.utf8/") {
        return Some(format!("usr/lib/locale/C.utf8/{file}"));
    }
    match path.rsplit_once('/')? {
        ("lib64" | "usr/lib64", file) if file.contains(".so.") => Some(format!("lib64/{file}")),
        _ => None,
    }
}

/// Puts our prefix in place of the one that the package was built under.
fn relocated(content: &[u8], placeholder: &PrefixPlaceholder) -> Vec<u8> {
    let old = placeholder.placeholder.as_bytes();
    if old.is_empty() {
        return content.to_vec();
    }
    let mut relocated = Vec::with_capacity(content.len());
    let mut copied = 0;
    while let Some(offset) = memmem::find(&content[copied..], old) {
        let start = copied + offset;
        let end = end_of_c_string(content, start + old.len());
        relocated.extend_from_slice(&content[copied..start]);
        relocated.extend(with_our_prefix(&content[start..end], old));
        // In a binary each C string keeps its length, so what it loses is padded at its end.
        if placeholder.file_mode == FileMode::Binary {
            relocated.resize(end, 0);
        }
        copied = end;
    }
    relocated.extend_from_slice(&content[copied..]);
    relocated
}

/// The position of the first NUL at or after `from`, or else the end of `content`.
fn end_of_c_string(content: &[u8], from: usize) -> usize {
    match memchr::memchr(0, &content[from..]) {
        Some(offset) => from + offset,
        None => content.len(),
    }
}

fn with_our_prefix(string: &[u8], old: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(string.len());
    let mut copied = 0;
    for start in memmem::find_iter(string, old) {
        replaced.extend_from_slice(&string[copied..start]);
        replaced.extend_from_slice(INSTALLED_AT.as_bytes());
        copied = start + old.len();
    }
    replaced.extend_from_slice(&string[copied..]);
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_python_has_pins_on_both_architectures() {
        for arch in Arch::ALL {
            for python in Python::usual() {
                assert_essentials_pinned_once(python, arch);
            }
        }
    }

    fn assert_essentials_pinned_once(python: Python, arch: Arch) {
        let pins = pins(python, arch).unwrap();
        let interpreter = format!("/python-{python}.");
        for wanted in [&interpreter, "/sysroot_", "/libstdcxx-", "/pip-"] {
            let matching = pins.iter().filter(|pin| pin.file.contains(wanted));
            assert_eq!(matching.count(), 1, "{arch} {wanted}");
        }
    }
}
