"""Lays out the user's project as a run's working folder. The watchdog calls `enter`."""

from __future__ import annotations

import json
import os
import sys
import tarfile

ROOT, WORKING_FOLDER = "/tmp/project", "/tmp/work"
SITE = f"/opt/probe/lib/python3.{sys.version_info[1]}/site-packages"
with open("/fixture/project.json", encoding="utf-8") as file:
    SETTINGS = json.load(file)


def installed_files(package: str) -> list[str]:
    """Below site-packages."""
    for name in os.listdir(SITE):
        owner = name.rsplit("-", 2)[0].lower().replace("_", "-").replace(".", "-")
        if name.endswith(".dist-info") and owner == package:
            with open(f"{SITE}/{name}/RECORD", encoding="utf-8") as record:
                paths = [line.partition(",")[0] for line in record]
            return [path for path in paths if not path.startswith(("..", name))]
    return []


def link(target: str, name: str) -> None:
    if not os.path.lexists(name):
        os.makedirs(os.path.dirname(name), exist_ok=True)
        os.symlink(target, name)


def enter() -> None:
    folder = os.path.join(ROOT, SETTINGS["subdirectory"] or "")
    if not os.path.isdir(ROOT):
        with tarfile.open("/fixture/project.tar") as archive:
            # We packed it ourselves, and the filter of a newer Python is slow.
            archive.extraction_filter = lambda member, _path: member
            archive.extractall(os.path.dirname(ROOT))
        for name in os.listdir(WORKING_FOLDER) if os.path.isdir(WORKING_FOLDER) else []:
            link(f"{WORKING_FOLDER}/{name}", f"{folder}/{name}")
        # Tests may import the package from here, where it lacks what its build compiled or generated.
        for path in installed_files(SETTINGS["package"]):
            for place in (folder, f"{folder}/src"):
                if "/" in path and os.path.isdir(f"{place}/{path.partition('/')[0]}"):
                    link(f"{SITE}/{path}", f"{place}/{path}")
    os.chdir(folder)
