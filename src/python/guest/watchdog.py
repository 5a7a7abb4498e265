"""Process 1 of every container: checks the sandbox, runs one command and ends all it left.

Arguments: UID SECONDS MARK [--watch=PACKAGE] [--patient] [--pids=N] [--harden] KEY=VALUE... -- COMMAND...

With a MARK, the first line of stderr is what the sandbox has in force, and both streams end
with the mark and one letter for how the command ended. Output without it was cut short.
Before its mark, stderr has the facts of the run and then their length in eight digits.

--watch gathers those facts. --patient adds to the time limit what was spent waiting for a CPU.
--pids limits processes where no cgroup does, and --harden forbids new namespaces and core dumps where
the engine does not. If the environment has surroundings.py, the command waits until that has started
its services, and so does the time limit.
"""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    # The module around it only adds enums, and they take longer to import than Python to start.
    import _signal as signal

UNLIMITED = 1 << 60
CGROUP = "/sys/fs/cgroup/"
FIXTURE, TO_COPY, WORKING_FOLDER = "/fixture", "/fixture/work", "/tmp/work"
ISOLATION_MISSING = 125
NOT_STARTED = 127
# The pipes that the witness writes to, where its parts are, and the signal at which it shows the stacks.
NOTES, WARNINGS, STACKS = 100, 101, 102
CHILD_STACKS, LINES, HANDLED, STREAMS = 105, 106, 107, 108
SITE = f"/opt/probe/lib/python3.{sys.version_info[1]}/site-packages"
# The file that surroundings.py keeps its notes in, and the pipe on which it says that all is up.
SURROUNDINGS, ITS_NOTES, READY = "/fixture/surroundings.py", 103, 104
SHOW_STACKS = signal.SIGRTMAX - 1
PIPE_BYTES = 1 << 18
MOST_CHILD_STACKS = 4
SET_PIPE_SIZE = 1031
# Less than the host waits past the limit.
MOST_EXTRA_SECONDS = 15
SETPCAP, DROP_FROM_BOUNDING_SET, CAPSET_VERSION = 8, 24, 0x20080522
SET_SECCOMP, SECCOMP_FILTER, NEW_USER_NAMESPACE = 22, 2, 0x10000000
# For each machine, the kernel's number for it, and those of the calls clone and unshare.
NAMESPACE_CALLS = {"x86_64": (0xC000003E, 56, 272), "aarch64": (0xC00000B7, 220, 97)}
CLONE3, FIRST_X32_CALL = 435, 0x40000000


def read(*paths: str) -> str:
    """The text of the first path that can be read."""
    for path in paths:
        try:
            with open(path, "rb") as file:
                return file.read().decode("utf-8", "replace")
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


def drop_last_capability() -> None:
    """The native engine leaves one: that to empty the bounding set, of which bubblewrap knows only a part."""
    if field(read("/proc/self/status"), "CapEff:") != f"{1 << SETPCAP:016x}":
        return
    import ctypes

    libc = ctypes.CDLL(None)
    for capability in range(64):
        libc.prctl(DROP_FROM_BOUNDING_SET, capability, 0, 0, 0)
    libc.capset((ctypes.c_uint32 * 2)(CAPSET_VERSION, 0), (ctypes.c_uint32 * 6)())


def forbid_namespaces() -> bool:
    """Gives whether it could. Every other kind needs a capability, which only a new user namespace would give."""
    import ctypes
    import struct

    load, if_equal, if_at_least, if_any_bit, answer = 0x20, 0x15, 0x35, 0x45, 0x06
    call, machine, first_argument = 0, 4, 16
    allowed, not_permitted, no_such_call = 0x7FFF0000, 0x50001, 0x50026
    own_machine, clone, unshare = NAMESPACE_CALLS[os.uname().machine]
    # A step, how many to skip if it holds and if it does not, and its value.
    steps = [
        (load, 0, 0, machine),
        (if_equal, 0, 9, own_machine),
        (load, 0, 0, call),
        (if_at_least, 7, 0, FIRST_X32_CALL),
        # Its flags are out of a filter's sight. A C library then falls back on clone.
        (if_equal, 6, 0, CLONE3),
        (if_equal, 1, 0, clone),
        (if_equal, 0, 2, unshare),
        (load, 0, 0, first_argument),
        (if_any_bit, 1, 0, NEW_USER_NAMESPACE),
        (answer, 0, 0, allowed),
        (answer, 0, 0, not_permitted),
        (answer, 0, 0, no_such_call),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    return bool(ctypes.CDLL(None).prctl(SET_SECCOMP, SECCOMP_FILTER, program, 0, 0) == 0)


def forbid_core_dumps() -> None:
    """Rootless Podman takes a hard limit of 0 to mean the user's own."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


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


def limit_processes(settings: list[str]) -> dict[str, int]:
    """Gives the limit if one was asked for, and counts this sandbox alone, as it does since Linux 5.14."""
    asked = [int(setting[len("--pids=") :]) for setting in settings if setting.startswith("--pids=")]
    if not asked:
        return {}
    import resource

    try:
        resource.setrlimit(resource.RLIMIT_NPROC, (asked[0], asked[0]))
    except ValueError:
        return {}
    major, minor = os.uname().release.replace("-", ".").split(".")[:2]
    return {"pids": asked[0]} if (int(major), int(minor)) >= (5, 14) else {}


def take_terminal() -> None:
    """Ctrl-C and job control need the terminal to be this session's own."""
    import fcntl
    import termios

    try:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    except OSError:
        pass


def enter_working_folder() -> None:
    """Makes it afresh, where the environment has one to copy."""
    if os.path.isdir(TO_COPY) and not os.path.isdir(WORKING_FOLDER):
        import shutil

        shutil.copytree(TO_COPY, WORKING_FOLDER)
        os.chdir(WORKING_FOLDER)
    if os.path.exists(f"{FIXTURE}/project.tar"):
        import_from(FIXTURE, "_probe_project").enter()


def become(command: list[str], env: dict[str, str]) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        # At the memory limit the kernel should take the command and leave its watchdog.
        with open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
            file.write(b"1000")
    except OSError:
        pass
    try:
        enter_working_folder()
        os.execvpe(command[0], command, env)
    except OSError as error:
        os.write(2, f"cannot run {command[0]}: {error.strerror or error}\n".encode())
        os._exit(NOT_STARTED)


def start_surroundings(env: dict[str, str]) -> bool:
    """Gives whether they came up."""
    notes = os.open("/dev/shm/notes", os.O_RDWR | os.O_CREAT | os.O_APPEND)
    os.unlink("/dev/shm/notes")
    os.dup2(notes, ITS_NOTES)
    os.close(notes)
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.dup2(writer, READY)
        # Out of reach of a Ctrl-C in `probe shell`.
        os.setsid()
        become([sys.executable, "-I", "-S", "-B", SURROUNDINGS], env)
    os.close(writer)
    return bool(os.read(reader, 1))


def start(command: list[str], env: dict[str, str]) -> int:
    """The command is the first child even where it has to wait, since the witness knows it by that."""
    if not os.path.exists(SURROUNDINGS):
        child = os.fork()
        if child == 0:
            become(command, env)
        return child
    enter_working_folder()
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        if os.read(reader, 1) != b"1":
            os._exit(NOT_STARTED)
        become(command, env)
    os.write(writer, b"1" if start_surroundings(env) else b"0")
    return child


def kill_all() -> None:
    try:
        os.kill(-1, signal.SIGKILL)
    except ProcessLookupError:
        pass


def open_pipes() -> None:
    """Nothing reads them until the end, so their size bounds the facts."""
    import fcntl

    for number in (NOTES, WARNINGS, STACKS, CHILD_STACKS, LINES, HANDLED, STREAMS):
        reader, writer = os.pipe()
        os.dup2(reader, number, inheritable=False)
        os.set_blocking(number, False)
        os.close(reader)
        os.close(writer)
        try:
            if number != CHILD_STACKS:
                fcntl.fcntl(number, SET_PIPE_SIZE, PIPE_BYTES)
        except OSError:
            pass


def drain(pipe: int) -> bytes:
    try:
        return os.read(pipe, PIPE_BYTES)
    except OSError:
        return b""


def shows_stacks(pid: int) -> bool:
    """The signal would end any program but a watched Python."""
    return bool(int(field(read(f"/proc/{pid}/status"), "SigCgt:") or "0", 16) >> (SHOW_STACKS - 1) & 1)


def stacks_of(pid: int, pipe: int) -> bytes:
    if not shows_stacks(pid):
        return b""
    try:
        os.kill(pid, SHOW_STACKS)
    except ProcessLookupError:
        return b""
    stacks = b""
    for _ in range(25):
        time.sleep(0.02)
        more = drain(pipe)
        if stacks and not more:
            break
        stacks += more
    return stacks[:PIPE_BYTES]


def import_from(folder: str, name: str) -> Any:
    """For what few runs need."""
    sys.dont_write_bytecode = True
    sys.path.append(folder)
    try:
        __import__(name)
    finally:
        sys.path.remove(folder)
    return sys.modules[name]


def freeze(pids: list[int]) -> None:
    os.kill(-1, signal.SIGSTOP)
    for _ in range(100):
        if all(field(read(f"/proc/{pid}/status"), "State:") not in ("R", "S") for pid in pids):
            return
        time.sleep(0.005)


def look_at_hang(child: int) -> tuple[bytes, bytes]:
    """Gives the stacks of the command and of what it started, and writes out what they have held back."""
    pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit() and name != "1")
    # Those of a child that crashed earlier are not about this.
    drain(CHILD_STACKS)
    stacks, others = stacks_of(child, STACKS), [pid for pid in pids if pid != child and shows_stacks(pid)]
    child_stacks = b"".join(stacks_of(pid, CHILD_STACKS) for pid in others[-MOST_CHILD_STACKS:])
    try:
        freeze(pids)
        for stream, data in import_from(SITE, "_probe.unflushed").output_of(drain(STREAMS).decode()):
            write_all(stream, data)
        if os.path.exists(f"{FIXTURE}/replay.py"):
            write_all(1, import_from(FIXTURE, "replay").rest_of_screen(child))
    except Exception:
        # Whatever the script has made of its streams, it has to end.
        pass
    return stacks, child_stacks


def where_stopped(stacks: bytes, child_stacks: bytes, is_timeout: bool) -> bytes:
    try:
        texts = (dump.decode("utf-8", "replace") for dump in (stacks, child_stacks))
        return bytes(import_from(SITE, "_probe.stopped").note_of(*texts, is_timeout).encode("utf-8", "replace"))
    except Exception:
        # The package may have put anything in the witness's place.
        return b""


def seconds_without_cpu(child: int) -> float:
    return int([*read(f"/proc/{child}/schedstat").split(), "0", "0"][1]) / 1e9


def usage() -> str:
    """The CPU seconds and peak bytes of the processes that have been waited for."""
    import resource

    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return f"{used.ru_utime + used.ru_stime:.3f} {used.ru_maxrss * 1024}"


def facts(status: int, used: str, at_timeout: tuple[bytes, bytes] | None) -> bytes:
    """What was measured, the notes and the stacks, parted by NUL."""
    number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
    notes = b"".join(map(drain, (NOTES, WARNINGS, LINES, HANDLED)))
    stacks, child_stacks = at_timeout or (drain(STACKS), drain(CHILD_STACKS))
    if stacks or child_stacks:
        notes += where_stopped(stacks, child_stacks, at_timeout is not None)
    if os.path.exists(SURROUNDINGS):
        notes += os.pread(ITS_NOTES, os.fstat(ITS_NOTES).st_size, 0)
    return b"\0".join([f"{number} {used}".encode(), notes, stacks])


def supervise(
    child: int, seconds: int, is_watched: bool, is_patient: bool
) -> tuple[int, str, str, tuple[bytes, bytes] | None]:
    """Waits for the command. Gives its status, the letter for how it ended, its usage, and its stacks at a timeout."""
    ending, stacks, extra = "e", None, 0.0

    def on_timeout(_number: int, _frame: object) -> None:
        nonlocal ending, stacks, extra
        owed = min(seconds_without_cpu(child), 3 * seconds, MOST_EXTRA_SECONDS) - extra if is_patient else 0
        if owed > 0.1:
            extra += owed
            signal.setitimer(signal.ITIMER_REAL, owed)
            return
        ending = "t"
        if is_watched:
            stacks = look_at_hang(child)
        kill_all()

    signal.signal(signal.SIGALRM, on_timeout)
    signal.alarm(seconds)
    pid, status = 0, 0
    while pid != child:
        pid, status = os.wait()
    signal.alarm(0)
    # What the services used is not the command's.
    used = usage() if os.path.exists(SURROUNDINGS) else ""
    kill_all()
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass
    if limit(field(cgroup("memory.events", "memory/memory.oom_control"), "oom_kill")):
        ending = "m"
    return signal.SIGKILL if ending == "t" else status, ending, used or usage(), stacks


def write_all(stream: int, data: bytes) -> None:
    os.set_blocking(stream, True)
    while data:
        data = data[os.write(stream, data) :]


def main() -> None:
    uid, seconds, mark, *rest = sys.argv[1:]
    settings, command = rest[: rest.index("--")], rest[rest.index("--") + 1 :]
    variables = [setting for setting in settings if not setting.startswith("--")]
    is_watched = any(setting.startswith("--watch=") for setting in settings)
    drop_last_capability()
    missing = missing_isolation(int(uid))
    if "--harden" in settings:
        forbid_core_dumps()
        if not forbid_namespaces():
            missing.append("a ban on new namespaces")
    own_limits = limit_processes(settings)
    if mark or missing:
        # JSON by hand: importing the module would cost every run more than all the checks.
        report = repr({"missing": missing, **limits(), **own_limits})
        os.write(2, report.replace("'", '"').replace("None", "null").encode() + b"\n")
    if missing:
        os._exit(ISOLATION_MISSING)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.isatty(0):
        take_terminal()
    if is_watched:
        open_pipes()
    child = start(command, dict(variable.split("=", 1) for variable in variables))
    status, ending, used, stacks = supervise(child, int(seconds), is_watched, "--patient" in settings)
    if mark:
        gathered = facts(status, used, stacks) if is_watched else b""
        write_all(1, (mark + ending).encode())
        write_all(2, gathered + f"{len(gathered):08}{mark}{ending}".encode())
    os._exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


if __name__ == "__main__":
    main()
