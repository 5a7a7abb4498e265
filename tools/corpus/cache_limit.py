"""Keeps the cache from filling the disk, by `probe gc` between reports."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

from .command import Probe

GIB = 1 << 30
# `gc` walks the whole cache, so it waits until the disk has lost this much room.
GROWTH = 2 * GIB
# With less room than this, the cache is cut to a quarter of its limit.
LITTLE_ROOM = 5 * GIB


class CacheLimit:
    def __init__(self, probe: Probe, gibibytes: int, folder: Path) -> None:
        probe.cache.mkdir(parents=True, exist_ok=True)
        self.probe = probe
        self.limit = gibibytes * GIB
        self.folder = folder
        self.most_room = self.room()
        self.freeing: subprocess.Popen[bytes] | None = None

    def room(self) -> int:
        return shutil.disk_usage(self.probe.cache).free

    def is_ready(self) -> bool:
        """Whether a report may start. `gc` spares only the commands that began before it."""
        if self.freeing is not None:
            if self.freeing.poll() is None:
                return False
            if self.freeing.returncode != 0:
                print(f"probe gc failed; see {self.folder / 'stderr.txt'}", file=sys.stderr)
            self.freeing = None
            self.most_room = self.room()
            return True
        room = self.room()
        self.most_room = max(self.most_room, room)
        is_nearly_full = room < LITTLE_ROOM
        if self.most_room - room < (GROWTH // 8 if is_nearly_full else GROWTH):
            return True
        limit = self.limit // 4 if is_nearly_full else self.limit
        self.freeing = self.probe.start(["gc", f"--max-size={limit >> 20}m"], self.folder)
        return False
