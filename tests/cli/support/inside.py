"""What a script can see of its sandbox, found without the watchdog's help."""

import json
import os
import resource
import subprocess


def first(*paths):
    return next((open(path).read().split()[0] for path in paths if os.path.exists(path)), None)


def can_write(folder):
    try:
        open(f"{folder}/written", "x").close()
    except OSError:
        return False
    return True


status = dict(line.split(":\t", 1) for line in open("/proc/self/status").read().splitlines() if ":\t" in line)
cgroup = "/sys/fs/cgroup"
seen = {
    "interfaces": [line.split(":")[0].strip() for line in open("/proc/net/dev").readlines()[2:]],
    "user": [os.getuid(), os.getgid()],
    "capabilities": [int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")],
    "no_new_privileges": status["NoNewPrivs"],
    "read_only_root": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
    "writable": [folder for folder in ("/", "/fixture", "/opt/probe", "/run", "/var/tmp", "/tmp") if can_write(folder)],
    "tmp": [oct(os.stat("/tmp").st_mode & 0o7777), os.statvfs("/tmp").f_blocks * os.statvfs("/tmp").f_frsize],
    "memory": first(f"{cgroup}/memory.max", f"{cgroup}/memory/memory.limit_in_bytes"),
    "pids": first(f"{cgroup}/pids.max", f"{cgroup}/pids/pids.max"),
    "cpu": first(f"{cgroup}/cpu.max", f"{cgroup}/cpu/cpu.cfs_quota_us"),
    "core": resource.getrlimit(resource.RLIMIT_CORE),
    "env": sorted(os.environ),
    "leaked": b"host-secret" in open("/proc/1/environ", "rb").read(),
    "shell": subprocess.run("echo $HOME", shell=True, capture_output=True, text=True).stdout,
}
print(json.dumps(seen))
