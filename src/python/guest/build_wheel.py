"""Builds /fixture/source into a wheel through its PEP 517 backend.

The argument is JSON: `backend`, `backend_path`, `subdirectory` and `ask`. stdout is a line of
JSON and then the wheel. With `ask`, a backend that wants more packages names them instead.
"""

from __future__ import annotations

import importlib
import importlib.metadata
import json
import os
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import Any

SOURCE = "/fixture/source"
TREE = Path("/tmp/tree")
WHEELS = Path("/tmp/wheels")


def unpack() -> Path:
    """Gives the one top folder of the archive, or the folder of all its files."""
    if tarfile.is_tarfile(SOURCE):
        with tarfile.open(SOURCE) as tar:
            tar.extractall(TREE)
    else:
        with zipfile.ZipFile(SOURCE) as archive:
            archive.extractall(TREE)
    entries = list(TREE.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else TREE


def load_backend(name: str, paths: list[str]) -> Any:
    sys.path[:0] = [os.path.abspath(path) for path in paths]
    module, _, attributes = name.partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    return backend


def is_installed(requirement: str) -> bool:
    name = re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0]
    return any(True for _ in importlib.metadata.distributions(name=name))


def main() -> None:
    settings = json.loads(sys.argv[1])
    # Backends and compilers print freely, so the result keeps the real stdout to itself.
    result = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.chdir(unpack() / settings["subdirectory"])
    backend = load_backend(settings["backend"], settings["backend_path"])
    wanted: list[str] = getattr(backend, "get_requires_for_build_wheel", list)() if settings["ask"] else []
    with result:
        if not all(map(is_installed, wanted)):
            result.write(json.dumps({"needs": wanted}).encode() + b"\n")
            return
        WHEELS.mkdir()
        name = backend.build_wheel(str(WHEELS))
        result.write(json.dumps({"wheel": name}).encode() + b"\n")
        with open(WHEELS / name, "rb") as wheel:
            shutil.copyfileobj(wheel, result)


if __name__ == "__main__":
    main()
