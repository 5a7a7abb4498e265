//! A file tree running as a system on this kernel, in namespaces and cgroups of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::support::wait_until;

#[derive(PartialEq)]
pub enum Network {
    OfThisMachine,
    /// With no way out.
    Own,
}

const JOIN_CGROUPS: &str =
    r#"while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@""#;

/// One in each hierarchy, below the one that this process is in.
struct Cgroups(Vec<PathBuf>);

/// Killing it kills the host's first process, and so all the others.
struct Unshare(Child);

/// Its parts have to be dropped in this order.
pub struct Namespaces {
    unshare: Unshare,
    cgroups: Cgroups,
}

impl Cgroups {
    fn named(name: &Path) -> Self {
        assert!(
            Path::new("/sys/fs/cgroup/memory").exists(),
            "a private host needs cgroup v1 here; skip the modules that use one"
        );
        let mut made = Self(Vec::new());
        for line in fs::read_to_string("/proc/self/cgroup").unwrap().lines() {
            let [_, controllers, own] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
                panic!("{line} names no cgroup");
            };
            let hierarchy = match controllers.trim_start_matches("name=") {
                "" => "unified",
                named => named,
            };
            let parent = PathBuf::from(format!("/sys/fs/cgroup/{hierarchy}{own}"));
            let folder = parent.join(name);
            fs::create_dir(&folder).unwrap();
            made.0.push(folder.clone());
            // A new cpuset has no CPUs and no memory.
            for file in ["cpuset.cpus", "cpuset.mems"] {
                if hierarchy == "cpuset" {
                    fs::write(folder.join(file), fs::read(parent.join(file)).unwrap()).unwrap();
                }
            }
        }
        made
    }

    /// Whatever is added to this command runs in them.
    fn command(&self) -> Command {
        let mut command = Command::new("sh");
        command
            .args(["-ec", JOIN_CGROUPS, "sh"])
            .args(&self.0)
            .arg("--");
        command.stdin(Stdio::null());
        command
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        for cgroup in &self.0 {
            wait_until("the host's cgroups are empty", || {
                let walk = walkdir::WalkDir::new(cgroup).contents_first(true);
                for entry in walk.into_iter().flatten() {
                    let _ = fs::remove_dir(entry.path());
                }
                !cgroup.exists()
            });
        }
    }
}

impl Namespaces {
    /// The cgroups take the name of the folder above `root`.
    pub fn start(root: &Path, network: Network) -> Self {
        let cgroups = Cgroups::named(root.parent().unwrap().file_name().unwrap().as_ref());
        let unshare = cgroups
            .command()
            .args("unshare --mount --pid --uts --ipc --cgroup --fork --kill-child".split(' '))
            .args((network == Network::Own).then_some("--net"))
            .args(["sh", "-c", include_str!("namespaces.sh")])
            .current_dir(root)
            .spawn()
            .unwrap();
        let started = Self {
            unshare: Unshare(unshare),
            cgroups,
        };
        wait_until("the private host has started", || {
            let root = started
                .first_process()
                .map(|pid| format!("/proc/{pid}/root"));
            root.is_some_and(|root| Path::new(&root).join("run/ready").exists())
        });
        started
    }

    fn first_process(&self) -> Option<i32> {
        let children = format!("/proc/{0}/task/{0}/children", self.unshare.0.id());
        fs::read_to_string(children).ok()?.trim().parse().ok()
    }

    /// The file by which its network is joined.
    pub fn network(&self) -> String {
        format!("/proc/{}/ns/net", self.first_process().unwrap())
    }

    pub fn shell(&self, user: &str, script: &str) -> Command {
        let line = format!(
            "nsenter --target {} --mount --pid --uts --ipc --cgroup --net \
             setpriv --reuid {user} --regid {user} --init-groups --reset-env sh -c",
            self.first_process().unwrap()
        );
        let mut command = self.cgroups.command();
        command.args(line.split_whitespace()).arg(script);
        command
    }
}

impl Drop for Unshare {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
