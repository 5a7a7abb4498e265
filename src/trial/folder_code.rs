//! The user's folder as code to be tested: its files, and the packages in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use pep440_rs::Version;

use crate::host::blob::Blob;
use crate::host::cache::Cache;
use crate::host::folder::archives::{application_wheel, archive, is_needed_to_build};
use crate::host::folder::project::UserProject;
use crate::model::digest::short;
use crate::model::folder::source::Source;
use crate::model::package::lock::TREE_ENDING;
use crate::model::probe::workload::PROJECT_FOLDER;
use crate::model::trial::record::{SourceTree, Unreleased};

/// A wheel, or a tree to be built.
#[derive(Clone)]
pub struct OwnPackage {
    pub file: String,
    pub content: Blob,
}

#[derive(Clone)]
pub struct FolderCode {
    /// What a run starts in.
    pub tree: Blob,
    pub packages: BTreeMap<String, OwnPackage>,
    /// Where the project says that its other dependencies come from.
    pub sources: BTreeMap<String, Source>,
    pub indexes: BTreeSet<String>,
    /// The dependencies on which the folder's own bounds give way to the experiment's.
    pub loosened: BTreeSet<String>,
}

fn below(root: &Path, folder: &Path) -> Option<String> {
    let inside = folder.strip_prefix(root).ok()?.to_string_lossy();
    (!inside.is_empty()).then(|| inside.into())
}

pub fn pack(project: &UserProject, cache: &Cache) -> Result<(Unreleased, FolderCode)> {
    let in_tree = project.files_in(&project.root)?;
    let (mut packages, mut trees) = (BTreeMap::new(), BTreeMap::new());
    for (name, (folder, declared)) in &project.packages {
        let described = || project.checkout.as_ref()?.described_version(name);
        let version = declared.version.clone();
        if !declared.is_package {
            let place = format!(
                "{PROJECT_FOLDER}/{}",
                below(&project.root, folder).unwrap_or_default()
            );
            let version = version.unwrap_or(Version::new([0]));
            let (file, content) = application_wheel((name, &version), declared, &place, cache)?;
            packages.insert(name.clone(), OwnPackage { file, content });
            continue;
        }
        let (root, mut paths) = match folder.starts_with(&project.root) {
            true => (&project.root, in_tree.clone()),
            false => (folder, project.files_in(folder)?),
        };
        let others = project.packages.values().map(|other| &other.0);
        let nested = Vec::from_iter(others.filter(|it| *it != folder && it.starts_with(folder)));
        // A member's build may read the workspace's README or licence.
        paths.retain(|path| match path.strip_prefix(folder) {
            Ok(inside) => {
                is_needed_to_build(inside) && !nested.iter().any(|it| path.starts_with(it))
            }
            Err(_) => path.parent() == Some(root) && is_needed_to_build(path),
        });
        let content = archive(root, &paths, "source", cache)?;
        let file = format!("{name}-{}{TREE_ENDING}", short(&content.sha256));
        packages.insert(name.clone(), OwnPackage { file, content });
        let tree = SourceTree {
            subdirectory: below(root, folder),
            described_version: version.or_else(described).unwrap_or(Version::new([0])),
        };
        trees.insert(name.clone(), tree);
    }
    let tree = archive(&project.root, &in_tree, "project", cache)?;
    let unreleased = Unreleased::Folder {
        sha256: tree.sha256.clone(),
        subdirectory: below(&project.root, &project.folder),
        packages: trees,
    };
    let code = FolderCode {
        sources: project.needs.sources.clone(),
        indexes: project.needs.indexes.clone(),
        loosened: BTreeSet::new(),
        tree,
        packages,
    };
    Ok((unreleased, code))
}
