//! File trees of Debian.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::support::{sha256, tool};

const LEFT_OUT: [&str; 3] = ["doc", "man", "locale"];

/// Debian 13.
pub fn trixie(packages: &[&str]) -> PathBuf {
    debian("trixie", packages)
}

/// The essential packages and these. It is kept for later runs, so it must not be changed.
pub fn debian(suite: &str, packages: &[&str]) -> PathBuf {
    let packages = packages.join(",");
    let tree = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(format!("{suite}-{}", &sha256(&packages)[..12]));
    let only_maker = File::create(tree.with_extension("lock")).unwrap();
    only_maker.lock().unwrap();
    if !tree.exists() {
        let draft = tree.with_extension("draft");
        tool(
            "/",
            &format!("rm -rf --one-file-system '{}'", draft.display()),
        );
        let mut options = Vec::from(
            LEFT_OUT.map(|folder| format!("--dpkgopt=path-exclude=/usr/share/{folder}/*")),
        );
        // A machine whose mirror is a snapshot has told its own apt to accept old lists.
        for setting in tool("/", "apt-config dump Acquire::Check-Valid-Until").lines() {
            options.push(format!("'--aptopt={setting}'"));
        }
        tool(
            "/",
            &format!(
                "mmdebstrap --variant=essential --include={packages} {} {suite} '{}'",
                options.join(" "),
                draft.display()
            ),
        );
        fs::rename(draft, &tree).unwrap();
    }
    tree
}
