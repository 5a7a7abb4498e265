//! Debian on this kernel, in namespaces and cgroups of its own, so that its engines run at full speed
//! and never meet this machine's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::account::Account;
use super::disk::Disk;
use crate::support::{Run, wait_until};

pub const REGISTRY: &str = "127.0.0.1:5000";
const JOIN_CGROUPS: &str =
    r#"while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@""#;

/// One in each hierarchy, below the one that this process is in.
struct Cgroups(Vec<PathBuf>);

/// Killing it kills the host's first process, and so all the others.
struct Unshare(Child);

/// Its parts have to be dropped in this order.
pub struct PrivateHost {
    unshare: Unshare,
    cgroups: Cgroups,
    disk: Disk,
}

impl Cgroups {
    fn named(name: &Path) -> Self {
        assert!(
            Path::new("/sys/fs/cgroup/memory").exists(),
            "a private host needs cgroup v1 here; `./dev matrix -- --skip private_host` runs the rest"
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

impl PrivateHost {
    pub fn start() -> Self {
        let disk = Disk::new();
        disk.set_up("cp --archive /home/tester/cache /root");
        disk.set_up("chown --recursive --no-dereference root: /root");
        let cgroups = Cgroups::named(disk.folder().file_name().unwrap().as_ref());
        let unshare = cgroups
            .command()
            .args("unshare --mount --pid --uts --ipc --cgroup --fork --kill-child sh -c".split(' '))
            .arg(include_str!("private_host.sh"))
            .current_dir(disk.root())
            .spawn()
            .unwrap();
        let host = Self {
            unshare: Unshare(unshare),
            cgroups,
            disk,
        };
        wait_until("the private host has started", || {
            let root = host.first_process().map(|pid| format!("/proc/{pid}/root"));
            root.is_some_and(|root| Path::new(&root).join("run/ready").exists())
        });
        host
    }

    fn first_process(&self) -> Option<i32> {
        let children = format!("/proc/{0}/task/{0}/children", self.unshare.0.id());
        fs::read_to_string(children).ok()?.trim().parse().ok()
    }

    fn shell(&self, user: &str, script: &str) -> Command {
        let line = format!(
            "nsenter --target {} --mount --pid --uts --ipc --cgroup \
             setpriv --reuid {user} --regid {user} --init-groups --reset-env sh -c",
            self.first_process().unwrap()
        );
        let mut command = self.cgroups.command();
        command.args(line.split_whitespace()).arg(script);
        command
    }

    /// In a network namespace of its own, or it would remove the bridge of this machine's Docker.
    /// All that it can reach there is an empty registry, at [`REGISTRY`].
    pub fn start_docker(&self) {
        let registry = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": "/var/lib/docker-registry"}},
            "http": {"addr": REGISTRY},
        });
        self.disk.write("etc/registry.yml", registry.to_string());
        // With a containerd beside it, as under systemd, so that a virtual machine finds the same images.
        let start = "setsid --fork unshare --net sh -c \
            'ip link set lo up; docker-registry serve /etc/registry.yml & containerd & \
             dockerd --containerd=/run/containerd/containerd.sock' >/var/log/dockerd 2>&1";
        self.shell("root", start).ran().exits(0);
        wait_until("Docker answers", || {
            self.shell("root", "docker info").ran().code == 0
        });
    }

    /// Gives its files, for another machine to start from.
    pub(super) fn stop(self) -> Disk {
        self.disk
    }

    /// Where a file of the host is on this machine.
    pub fn path(&self, path: &str) -> PathBuf {
        self.disk.root().join(path)
    }

    pub fn account(&self, user: &'static str, engine: &'static str) -> Account<'_> {
        Account::new(Box::new(move |script| self.shell(user, script)), "", engine)
    }
}

impl Drop for Unshare {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
