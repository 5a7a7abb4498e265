"""Process 1 of every container: checks the sandbox, runs one command and ends all it left.

Arguments: UID SECONDS MARK KEY=VALUE... -- COMMAND...

With a MARK, the first line of stderr is what the sandbox has in force, and both streams end
with the mark and one letter for how the command ended. Output without it was cut short.
"""

from __future__ import annotations

import os
import signal
import sys

UNLIMITED = 1 << 60
CGROUP = "/sys/fs/cgroup/"
ISOLATION_MISSING = 125
NOT_STARTED = 127


def read(*paths: str) -> str:
    """The text of the first path that can be read."""
    for path in paths:
        try:
            with open(path, "rb") as file:
                return file.read().decode()
        except OSError:
            pass
    return ""


def field(text: str, name: str) -> str:
    lines = (line.split() for line in text.splitlines())
    return next((words[1] for words in lines if len(words) > 1 and words[0] == name), "")


def cgroup(version_2: str, version_1: str) -> str:
    own = read("/proc/self/cgroup").rpartition("0::/")[2].strip()
    return read(f"{CGROUP}{own}/{version_2}", CGROUP + version_2, CGROUP + version_1)


def limit(text: str) -> int | None:
    text = text.strip()
    return int(text) if text.isdigit() and int(text) < UNLIMITED else None


def missing_isolation(uid: int) -> list[str]:
    status = read("/proc/self/status")
    names = [line.split(":")[0].strip() for line in read("/proc/net/dev").splitlines()[2:]]
    # Some kernels put dormant tunnel devices in every namespace.
    up = [name for name in names if int(read(f"/sys/class/net/{name}/flags") or "1", 16) & 1]
    checks = {
        "no network": bool(names) and set(up) <= {"lo"},
        "an unprivileged user": (os.getuid(), os.getgid()) == (uid, uid),
        "no capabilities": {field(status, "CapEff:"), field(status, "CapBnd:")} == {"0" * 16},
        "no new privileges": field(status, "NoNewPrivs:") == "1",
        "a read-only root": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
        "its own processes": os.getpid() == 1,
    }
    return [name for name, holds in checks.items() if not holds]


def limits() -> dict[str, float | None]:
    memory = limit(cgroup("memory.max", "memory/memory.limit_in_bytes"))
    swap = limit(cgroup("memory.swap.max", "memory/memory.memsw.limit_in_bytes"))
    if swap and memory and os.path.isdir(CGROUP + "memory"):
        swap -= memory
    if field(read("/proc/meminfo"), "SwapTotal:") == "0":
        swap = 0
    share = cgroup("cpu.max", "cpu/cpu.cfs_quota_us") + read(CGROUP + "cpu/cpu.cfs_period_us")
    quota, period, *_ = (limit(word) for word in [*share.split(), "", ""])
    tmp = os.statvfs("/tmp")
    return {
        "memory": memory,
        "swap": swap,
        "cpus": quota / period if quota and period else None,
        "pids": limit(cgroup("pids.max", "pids/pids.max")),
        "tmp": tmp.f_blocks * tmp.f_frsize,
    }


def become(command: list[str], env: dict[str, str]) -> None:
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        # At the memory limit the kernel should take the command and leave its watchdog.
        with open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
            file.write(b"1000")
    except OSError:
        pass
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        os.write(2, f"cannot run {command[0]}: {error.strerror}\n".encode())
        os._exit(NOT_STARTED)


def kill_all() -> None:
    try:
        os.kill(-1, signal.SIGKILL)
    except ProcessLookupError:
        pass


def supervise(child: int, seconds: int) -> tuple[int, str]:
    """Waits for the command. Gives its exit code and the letter for how it ended."""
    ending = "e"

    def on_timeout(_number: int, _frame: object) -> None:
        nonlocal ending
        ending = "t"
        kill_all()

    signal.signal(signal.SIGALRM, on_timeout)
    signal.alarm(seconds)
    pid, status = 0, 0
    while pid != child:
        pid, status = os.wait()
    signal.alarm(0)
    kill_all()
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass
    if limit(field(cgroup("memory.events", "memory/memory.oom_control"), "oom_kill")):
        ending = "m"
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status), ending


def main() -> None:
    uid, seconds, mark, *rest = sys.argv[1:]
    variables, command = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    missing = missing_isolation(int(uid))
    if mark or missing:
        # JSON by hand: importing the module would cost every run more than all the checks.
        report = repr({"missing": missing, **limits()})
        os.write(2, report.replace("'", '"').replace("None", "null").encode() + b"\n")
    if missing:
        os._exit(ISOLATION_MISSING)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    child = os.fork()
    if child == 0:
        become(command, dict(variable.split("=", 1) for variable in variables))
    code, ending = supervise(child, int(seconds))
    for stream in (1, 2) if mark else ():
        os.set_blocking(stream, True)
        os.write(stream, (mark + ending).encode())
    os._exit(code)


if __name__ == "__main__":
    main()
