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


if __name__ == "__main__":
    libc, libc_version = platform.libc_ver()
    facts = {
        "executable": os.path.realpath(sys.executable),
        "version": platform.python_version().rstrip("+"),
        "libc": {"glibc": int(libc_version.split(".")[1])} if libc == "glibc" else "musl",
        "ordinary": sys.implementation.name == "cpython" and "t" not in sys.abiflags,
        "has_compiler": shutil.which("cc") is not None,
        "passwd": read("/etc/passwd"),
        "group": read("/etc/group"),
    }
    print(json.dumps(facts))
