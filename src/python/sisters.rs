//! Packages that are parts of one release, such as `app` 1.2 and the `app-core==1.2` that it pins.

use anyhow::Result;

use crate::model::package::lock::{Lock, Locked};
use crate::model::package::requirement::Requirement;
use crate::python::index::interface::Index;

/// A like name and an equal version can be chance, so the exact pin is needed too.
pub async fn mark_sisters(index: &dyn Index, lock: &mut Lock, package: &str) -> Result<()> {
    let Some(subject) = lock
        .installed()
        .find(|entry| entry.name == package)
        .cloned()
    else {
        return Ok(());
    };
    let stem = package.split('-').next().unwrap_or(package);
    let could_be_sister = |entry: &Locked| {
        entry.build_for.is_none()
            && !entry.sister
            && entry.name != package
            && entry.version == subject.version
            && entry.name.starts_with(stem)
    };
    let mut unread = vec![subject.clone()];
    while lock.0.iter().any(could_be_sister)
        && let Some(member) = unread.pop()
    {
        let pinned = pinned_by(index, &member).await?;
        for entry in &mut lock.0 {
            if could_be_sister(entry) && pinned.contains(&entry.name) {
                entry.sister = true;
                unread.push(entry.clone());
            }
        }
    }
    Ok(())
}

/// The packages that a wheel on the index pins to its own version.
async fn pinned_by(index: &dyn Index, entry: &Locked) -> Result<Vec<String>> {
    let Some(project) = index.project(&entry.name).await? else {
        return Ok(Vec::new());
    };
    let mut files = project.files.get(&entry.version).into_iter().flatten();
    let Some(wheel) = files.find(|file| file.name == entry.file && entry.is_wheel()) else {
        return Ok(Vec::new());
    };
    let mut names = Vec::new();
    for text in index.metadata(wheel).await?.requires {
        if let Ok(requirement) = text.parse::<Requirement>()
            && requirement.pinned() == Some(&entry.version)
        {
            names.push(requirement.name().to_owned());
        }
    }
    Ok(names)
}
