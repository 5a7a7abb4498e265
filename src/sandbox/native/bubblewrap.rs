//! The pinned bubblewrap, and the sandbox's policy as its arguments.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use rattler_package_streaming::seek::stream_conda_content;

use crate::host::blob::Blob;
use crate::model::failure::outside;

use crate::model::package::base::{Arch, Pin};
use crate::model::trial::step::or_blocked;
use crate::python::conda::channel::download_all;
use crate::sandbox::fault::engine_failed;
use crate::sandbox::native::trees::{Tree, Trees};
use crate::sandbox::native::unpack::make_folder;
use crate::sandbox::policy::{ISOLATION, LOCALE};
use crate::sandbox::settings::EngineHost;

pub const VERSION: &str = "0.11.1";
/// The packages from conda-forge, which has none for arm64, as file and SHA-256.
const PINS: [(&str, &str); 2] = [
    (
        "linux-64/bubblewrap-0.11.1-h008f793_0.conda",
        "63cba44b69dc6c5685d393b9a9354c775519f9dc5cbf3429e1c5a31350479133",
    ),
    (
        "linux-64/libcap-2.77-hd0affe5_1.conda",
        "37c41b1024d0c75da76822e3c079aabaf121618a32fe05e53a897b35a88008fc",
    ),
];
pub const PROGRAM: &str = "bin/bwrap";

/// Where the outer bubblewrap's mounts are found by the inner.
pub const STAGE: &str = "/tmp";
/// Where the loader and its libraries are, on one system or another.
const SYSTEM_FOLDERS: [&str; 6] = [
    "/usr",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/nix/store",
    "/gnu/store",
];
/// What tells of the host below /proc and /sys.
const HIDDEN: [&str; 14] = [
    "/proc/acpi",
    "/proc/asound",
    "/proc/interrupts",
    "/proc/kcore",
    "/proc/keys",
    "/proc/key-users",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/proc/timer_stats",
    "/sys/devices/virtual/powercap",
    "/sys/firmware",
    "/sys/fs/selinux",
];
const READ_ONLY: [&str; 5] = [
    "/proc/bus",
    "/proc/fs",
    "/proc/irq",
    "/proc/sys",
    "/proc/sysrq-trigger",
];

pub struct Bubblewrap {
    /// The folder that holds [`PROGRAM`].
    pub prefix: PathBuf,
    pub description: String,
    _tree: Option<Rc<Tree>>,
}

fn extract(packages: &[Blob], root: &Path) -> Result<()> {
    make_folder(&root.join("bin"))?;
    make_folder(&root.join("lib"))?;
    for package in packages {
        for entry in stream_conda_content(File::open(&package.path)?)?.entries()? {
            let mut entry = entry?;
            let path = match &*entry.path_bytes() {
                b"bin/bwrap" => root.join(PROGRAM),
                b"lib/libcap.so.2.77" => root.join("lib/libcap.so.2"),
                _ => continue,
            };
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            fs::write(&path, content)?;
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
        }
        package.ensure_intact()?;
    }
    Ok(())
}

impl Bubblewrap {
    pub async fn get(arch: Arch, trees: &Trees, host: &EngineHost) -> Result<Self> {
        if arch != Arch::Amd64 {
            return Self::of_the_system();
        }
        let name = Trees::name("bubblewrap", &PINS);
        let tree = match trees.find(&name).await {
            Some(tree) => tree,
            None => {
                let pins = PINS.map(|(file, sha256)| Pin {
                    file: file.into(),
                    sha256: sha256.into(),
                });
                let packages = download_all(&*host.http.get().await?, &pins).await?;
                let made = trees
                    .make(&name, move |root| Ok(extract(&packages, root)?))
                    .await;
                or_blocked(made)?
                    .map_err(|blocked| engine_failed("unpacking bubblewrap", blocked.detail))?
            }
        };
        Ok(Self {
            prefix: tree.root.clone(),
            description: format!("bubblewrap {VERSION}"),
            _tree: Some(tree),
        })
    }

    fn of_the_system() -> Result<Self> {
        let program = which::which("bwrap").map_err(|_| {
            outside(
                "the native engine needs bubblewrap, and has no build of its own for this CPU",
                "install bubblewrap 0.8 or later",
            )
        })?;
        let prefix = program
            .ancestors()
            .nth(2)
            .context("bwrap is not in a `bin` folder")?;
        Ok(Self {
            prefix: prefix.into(),
            description: "the system's bubblewrap".into(),
            _tree: None,
        })
    }
}

fn words(line: &str) -> impl Iterator<Item = String> {
    line.split_whitespace().map(String::from)
}

/// The folders of the libraries that this process has loaded, which its copy will need too.
fn library_folders() -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::from(SYSTEM_FOLDERS.map(PathBuf::from));
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    for line in maps.lines().filter(|line| line.contains(".so")) {
        let folder = line
            .find('/')
            .and_then(|at| Path::new(&line[at..]).parent());
        if let Some(folder) = folder
            && !folders.iter().any(|known| folder.starts_with(known))
        {
            folders.insert(folder.into());
        }
    }
    folders
}

/// For the outer bubblewrap, in which only [`super::staging`] runs. It gives the empty network,
/// a place for the mounts that bubblewrap has no argument for, and a process 1 whose end is the
/// end of all, even of an inner bubblewrap that is still setting up.
///
/// It sees `needed` and little else: bubblewrap fails if a mount goes while it is copying it.
pub fn outer_arguments(is_root: bool, needed: &[&Path]) -> Vec<OsString> {
    let mut line = format!(
        "--die-with-parent --unshare-pid --as-pid-1 --unshare-net --cap-add ALL \
         --dev-bind /dev /dev --bind /proc /proc --bind /sys /sys --dir {STAGE}"
    );
    if !is_root {
        line += " --unshare-user --uid 0 --gid 0";
    }
    let mut arguments = Vec::from_iter(words(&line).map(OsString::from));
    let libraries = library_folders();
    for path in libraries
        .iter()
        .map(PathBuf::as_path)
        .chain(needed.iter().copied())
    {
        arguments.extend(["--ro-bind-try".into(), path.into(), path.into()]);
    }
    arguments
}

/// For the inner bubblewrap: the sandbox itself. The watchdog drops the one capability.
pub fn inner_arguments(has_cgroups: bool) -> Vec<String> {
    let (uid, hostname, scratch) = (ISOLATION.uid, ISOLATION.hostname, ISOLATION.scratch);
    let mut line = format!(
        "--die-with-parent --new-session --as-pid-1 --cap-drop ALL --cap-add CAP_SETPCAP  \
         --unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try \
         --uid {uid} --gid {uid} --hostname {hostname} --clearenv --setenv LANG {LOCALE} \
         --ro-bind {STAGE}/root / --bind {STAGE}/tmp {scratch} --chdir {scratch} \
         --proc /proc --ro-bind {STAGE}/sys /sys \
         --dev /dev --bind {STAGE}/shm /dev/shm --remount-ro /dev"
    );
    for path in READ_ONLY {
        line += &format!(" --ro-bind-try {path} {path}");
    }
    for path in HIDDEN {
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => line += &format!(" --tmpfs {path} --remount-ro {path}"),
            Ok(_) => line += &format!(" --dev-bind /dev/null {path}"),
            Err(_) => {}
        }
    }
    if has_cgroups {
        line += &format!(" --ro-bind {STAGE}/cgroup /sys/fs/cgroup");
    }
    words(&line).collect()
}
