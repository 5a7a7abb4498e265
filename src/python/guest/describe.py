"""Prints what the resolver and the image need to know about a base's Python."""

import json
import os
import platform
import shutil
import sys


def read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def libc() -> object:
    """Before 3.8, `platform` gives the glibc that Python was built for, and not the one that is there."""
    try:
        name, version = (os.confstr("CS_GNU_LIBC_VERSION") or "").split()
    except (OSError, ValueError):
        name, version = platform.libc_ver()
    return {"glibc": int(version.split(".")[1])} if name == "glibc" else "musl"


if __name__ == "__main__":
    facts = {
        "executable": os.path.realpath(sys.executable),
        "version": platform.python_version().rstrip("+"),
        "libc": libc(),
        "ordinary": sys.implementation.name == "cpython" and "t" not in sys.abiflags,
        "has_compiler": shutil.which("cc") is not None,
        "passwd": read("/etc/passwd"),
        "group": read("/etc/group"),
    }
    print(json.dumps(facts))
