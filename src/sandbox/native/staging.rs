//! The step between the two bubblewraps, for which `probe` starts itself again.
//!
//! It mounts what bubblewrap has no argument for: an overlay of hundreds of folders that names
//! none of them, a `/tmp` that is not executable, and sysfs. Then it starts the inner bubblewrap.

use std::convert::Infallible;
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::io::{stderr, stdin, stdout};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::{fchown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::fs::{FileType, Mode, fstat};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::mount::{MountFlags, mount, mount_bind, mount_bind_recursive};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, umask};
use rustix::thread::{Gid, Uid, set_thread_gid, set_thread_groups, set_thread_uid};
use serde::{Deserialize, Serialize};

use crate::host::cache::owner_is_alive;
use crate::model::limits::MIB;
use crate::sandbox::native::bubblewrap::{PROGRAM, STAGE, inner_arguments};
use crate::sandbox::native::cgroup::Membership;
use crate::sandbox::policy::ISOLATION;
use crate::sandbox::watchdog::KILLED;

/// The first argument of a `probe` that is to do this step. The second is the plan's path, and the rest are the
/// command, which may hold credentials and so is written to no file.
pub const ARGUMENT: &str = "--stage-native-sandbox";
/// An overlay takes 500 folders at most, so more are stacked in groups.
const MOST_LAYERS: usize = 400;
const SHARED_MEMORY_BYTES: u64 = 64 * MIB;
const STACK_BYTES: u64 = 8 * MIB;
const NOT_STARTED: i32 = 125;
const HOSTS: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// Any folder that may be covered. The plan's other paths are not below it.
    pub mount_point: PathBuf,
    /// The lowest first.
    pub layers: Vec<PathBuf>,
    pub tmp_bytes: u64,
    pub executable_tmp: bool,
    pub cgroups: Vec<Membership>,
    pub bubblewrap: PathBuf,
    pub filters: Vec<PathBuf>,
    /// Root has to become the sandbox's user on the host too.
    pub is_root: bool,
    /// Held by the command that wants this sandbox.
    pub owner_lock: PathBuf,
    /// The base's own `PATH`, in which a bare base's Python is looked for.
    pub search_path: String,
    /// Further names for loopback.
    pub hosts: Vec<String>,
}

/// Returns only if this process was not started for the step.
pub fn stage_if_asked() {
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == ARGUMENT) {
        let Err(error) = stage(Path::new(&arguments.next().unwrap_or_default()));
        let _ = rustix::io::write(stderr(), format!("{error:#}\n").as_bytes());
        std::process::exit(NOT_STARTED);
    }
}

fn mount_new(kind: &str, at: &Path, flags: MountFlags, options: &str) -> Result<()> {
    fs::create_dir_all(at)?;
    let (flags, options) = (
        flags | MountFlags::NOSUID | MountFlags::NODEV,
        CString::new(options)?,
    );
    mount(kind, at, kind, flags, &*options).with_context(|| format!("cannot mount {kind}"))
}

fn bind(source: &Path, at: &Path) -> Result<()> {
    fs::create_dir_all(at)?;
    mount_bind(source, at).with_context(|| format!("cannot mount {}", source.display()))
}

fn mount_overlay(lowest_first: &[String], at: &str) -> Result<()> {
    if let [only] = lowest_first {
        return bind(only.as_ref(), at.as_ref());
    }
    let highest_first = Vec::from_iter(lowest_first.iter().rev().map(String::as_str));
    let options = format!("lowerdir={}", highest_first.join(":"));
    mount_new("overlay", at.as_ref(), MountFlags::RDONLY, &options)
}

/// The mount points, and the files that any engine lays over a base.
fn write_top_layer(top: &Path, hosts: &[String]) -> Result<()> {
    for folder in ["dev", "etc", "proc", "sys", "tmp"] {
        fs::create_dir_all(top.join(folder))?;
    }
    let further = String::from_iter(hosts.iter().map(|host| format!("127.0.0.1\t{host}\n")));
    fs::write(top.join("etc/hosts"), format!("{HOSTS}{further}"))?;
    fs::write(
        top.join("etc/hostname"),
        format!("{}\n", ISOLATION.hostname),
    )?;
    Ok(fs::write(top.join("etc/resolv.conf"), "")?)
}

/// Layers go by numbered links: the options have to fit a page, and the sandbox can read them.
fn mount_root(layers: &[PathBuf], hosts: &[String]) -> Result<()> {
    let mut names = Vec::new();
    for (number, layer) in layers.iter().enumerate() {
        symlink(layer, number.to_string())?;
        names.push(number.to_string());
    }
    if names.len() > MOST_LAYERS {
        let mut groups = Vec::new();
        for group in names.chunks(MOST_LAYERS) {
            let name = format!("from{}", group[0]);
            mount_overlay(group, &name)?;
            groups.push(name);
        }
        names = groups;
    }
    write_top_layer("top".as_ref(), hosts)?;
    names.push("top".into());
    mount_overlay(&names, "root")
}

fn mount_all(plan: &Plan) -> Result<()> {
    let (plain, no_exec) = (MountFlags::empty(), MountFlags::NOEXEC);
    mount_new("tmpfs", &plan.mount_point, plain, "mode=755")?;
    env::set_current_dir(&plan.mount_point)?;
    mount_root(&plan.layers, &plan.hosts)?;
    // The inner bubblewrap looks its child up by an ID that only this one has.
    mount_new("proc", "/proc".as_ref(), no_exec, "")?;
    let scratch = if plan.executable_tmp { plain } else { no_exec };
    mount_new(
        "tmpfs",
        "tmp".as_ref(),
        scratch,
        &format!("mode=1777,size={}", plan.tmp_bytes),
    )?;
    mount_new(
        "tmpfs",
        "shm".as_ref(),
        no_exec,
        &format!("mode=1777,size={SHARED_MEMORY_BYTES}"),
    )?;
    mount_new("sysfs", "sys".as_ref(), no_exec | MountFlags::RDONLY, "")?;
    for cgroup in &plan.cgroups {
        bind(&cgroup.folder, &Path::new("cgroup").join(&cgroup.shown_as))?;
    }
    bind(&plan.bubblewrap, "bubblewrap".as_ref())?;
    // Where any user can reach it, as the cache may not be.
    mount_bind_recursive(".", STAGE).context("cannot mount the stage")?;
    Ok(env::set_current_dir("/")?)
}

fn set_limit(resource: Resource, wanted: u64) -> Result<()> {
    let most = Some(
        getrlimit(resource)
            .maximum
            .map_or(wanted, |most| most.min(wanted)),
    );
    Ok(setrlimit(
        resource,
        Rlimit {
            current: most,
            maximum: most,
        },
    )?)
}

/// Whoever started `probe` may have left it files of the host, which must not reach the sandbox.
fn close_inherited_files() -> Result<()> {
    for entry in fs::read_dir("/proc/self/fd")? {
        let number: RawFd = entry?.file_name().to_string_lossy().parse()?;
        if number > 2 {
            // SAFETY: it was just listed as open, and this process has one thread, which closes none.
            fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC)?;
        }
    }
    Ok(())
}

/// A script may open `/dev/stdout` by name, which its owner alone can.
fn hand_over_streams() -> Result<()> {
    for stream in [stdin().as_fd(), stdout().as_fd(), stderr().as_fd()] {
        let is_pipe = FileType::from_raw_mode(fstat(stream)?.st_mode) == FileType::Fifo;
        if is_pipe || rustix::termios::isatty(stream) {
            fchown(stream, Some(ISOLATION.uid), Some(ISOLATION.uid))?;
        }
    }
    Ok(())
}

fn stage(plan: &Path) -> Result<Infallible> {
    let plan: Plan = serde_json::from_slice(&fs::read(plan).context("cannot read the plan")?)?;
    // Had it died just before, no signal would come.
    ensure!(
        owner_is_alive(&plan.owner_lock) == Some(true),
        "the command has ended"
    );
    umask(Mode::from_raw_mode(0o022));
    close_inherited_files()?;
    let mut inner = Command::new(format!("{STAGE}/bubblewrap/{PROGRAM}"));
    inner.args(inner_arguments(!plan.cgroups.is_empty()));
    let mut filters = Vec::new();
    for path in &plan.filters {
        let filter = File::open(path)?;
        fcntl_setfd(&filter, FdFlags::empty())?;
        inner.args(["--add-seccomp-fd", &filter.as_raw_fd().to_string()]);
        filters.push(filter);
    }
    inner
        .args(["--setenv", "PATH", &plan.search_path, "--"])
        .args(std::env::args_os().skip(3));
    mount_all(&plan)?;
    // As in a container, a script may listen on any port of its own loopback.
    let _ = fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    set_limit(Resource::Nofile, ISOLATION.open_files)?;
    set_limit(Resource::Core, 0)?;
    let stack = Rlimit {
        current: Some(STACK_BYTES),
        ..getrlimit(Resource::Stack)
    };
    let _ = setrlimit(Resource::Stack, stack);
    if plan.is_root {
        return run_as_sandbox_user(inner, plan.cgroups);
    }
    plan.cgroups.iter().try_for_each(Membership::join)?;
    Err(inner.exec()).context("cannot start bubblewrap")
}

/// Stays behind as process 1. The outer bubblewrap passes on `probe`'s death as a signal, and
/// has no right to send one to another user.
fn run_as_sandbox_user(mut inner: Command, cgroups: Vec<Membership>) -> Result<Infallible> {
    hand_over_streams()?;
    let become_the_user = move || {
        cgroups
            .iter()
            .try_for_each(Membership::join)
            .map_err(io::Error::other)?;
        set_thread_groups(&[])?;
        set_thread_gid(Gid::from_raw(ISOLATION.uid))?;
        Ok(set_thread_uid(Uid::from_raw(ISOLATION.uid))?)
    };
    // SAFETY: this process has one thread, so its fork holds no other's locks.
    let status = unsafe { inner.pre_exec(become_the_user) }.status();
    std::process::exit(
        status
            .context("cannot start bubblewrap")?
            .code()
            .unwrap_or(KILLED as i32),
    )
}
