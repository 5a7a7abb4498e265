//! Puts the files of one package in a layer.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};

use anyhow::Result;
use memchr::memmem;
use rattler_conda_types::package::{FileMode, PathsJson, PrefixPlaceholder};
use rattler_package_streaming::read::stream_tar_bz2;
use rattler_package_streaming::seek::{stream_conda_content, stream_conda_info};
use tar::{Archive, EntryType};

use crate::host::blob::Blob;
use crate::host::tree_tar::TreeTar;

/// Where a package's file goes, or `None` if it is left out.
pub type Destination<'a> = &'a dyn Fn(&str) -> Option<String>;
/// The files that hold the prefix that their package was built under, by path.
type Placeholders = HashMap<String, PrefixPlaceholder>;

fn placeholders(mut info: Archive<impl Read>) -> Result<Placeholders> {
    let mut placeholders = HashMap::new();
    let mut entries = info.entries()?.flatten();
    let Some(listing) = entries.find(|entry| entry.path_bytes().as_ref() == b"info/paths.json")
    else {
        return Ok(placeholders);
    };
    for entry in serde_json::from_reader::<_, PathsJson>(BufReader::new(listing))?.paths {
        if let Some(path) = entry.relative_path.to_str()
            && let Some(placeholder) = entry.prefix_placeholder
        {
            placeholders.insert(path.to_owned(), placeholder);
        }
    }
    Ok(placeholders)
}

/// `prefix` is where its programs will find themselves installed.
pub fn add_package(
    package: &Blob,
    prefix: &str,
    destination: Destination,
    layer: &mut TreeTar<impl Write>,
) -> Result<()> {
    let open = || File::open(&package.path);
    if BufReader::new(open()?).fill_buf()?.starts_with(b"BZh") {
        let placeholders = placeholders(stream_tar_bz2(BufReader::new(open()?)))?;
        let content = stream_tar_bz2(BufReader::new(open()?));
        add_files(content, &placeholders, prefix, destination, layer)?;
    } else {
        let placeholders = placeholders(stream_conda_info(open()?)?)?;
        let content = stream_conda_content(open()?)?;
        add_files(content, &placeholders, prefix, destination, layer)?;
    }
    Ok(package.ensure_intact()?)
}

fn add_files(
    mut content: Archive<impl Read>,
    placeholders: &Placeholders,
    prefix: &str,
    destination: Destination,
    layer: &mut TreeTar<impl Write>,
) -> Result<()> {
    for entry in content.entries()? {
        let mut entry = entry?;
        let source = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let Some(path) = destination(&source) else {
            continue;
        };
        let executable = entry.header().mode()? & 0o111 != 0;
        let target = entry.link_name_bytes().unwrap_or_default();
        let target = String::from_utf8_lossy(&target).into_owned();
        match (entry.header().entry_type(), placeholders.get(&source)) {
            (EntryType::Symlink, _) => layer.link(&path, &target)?,
            (EntryType::Link, _) => {
                if let Some(target) = destination(&target) {
                    layer.link(&path, &format!("/{target}"))?;
                }
            }
            (EntryType::Regular, None) => layer.stream(&path, executable, entry.size(), entry)?,
            (EntryType::Regular, Some(placeholder)) => {
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                layer.file(&path, executable, &relocated(&content, placeholder, prefix))?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Puts our prefix in place of the one that the package was built under.
fn relocated(content: &[u8], placeholder: &PrefixPlaceholder, prefix: &str) -> Vec<u8> {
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
        relocated.extend(with_our_prefix(&content[start..end], old, prefix));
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

fn with_our_prefix(string: &[u8], old: &[u8], prefix: &str) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(string.len());
    let mut copied = 0;
    for start in memmem::find_iter(string, old) {
        replaced.extend_from_slice(&string[copied..start]);
        replaced.extend_from_slice(prefix.as_bytes());
        copied = start + old.len();
    }
    replaced.extend_from_slice(&string[copied..]);
    replaced
}
