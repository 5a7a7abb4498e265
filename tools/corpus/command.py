"""How `probe` is started: which binary, with which cache, and so that it ends when this tool does."""

from __future__ import annotations

import ctypes
import hashlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

from .reports import CorpusError

PR_SET_PDEATHSIG = 1


def end_with_parent() -> None:
    """Otherwise a kill would leave it writing to a folder that the next run clears."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


class Probe:
    def __init__(self, binary: Path, copy: Path, cache: Path) -> None:
        """Uses a copy of the binary, so that you can build another while a set runs."""
        if not binary.is_file() or not os.access(binary, os.X_OK):
            raise CorpusError(f"{binary} is no program; name a build of probe with --binary")
        copy.unlink(missing_ok=True)
        shutil.copy(binary, copy)
        self.binary = copy
        self.cache = cache
        self.sha256 = hashlib.sha256(copy.read_bytes()).hexdigest()

    def start(self, arguments: list[str], folder: Path) -> subprocess.Popen[bytes]:
        """Runs it in `folder`, which gets its store, and its output as stdout.json and stderr.txt."""
        variables = {
            **os.environ,
            "PROBE_ENGINE": "native",
            "PROBE_BASE": "local",
            "PROBE_CACHE": str(self.cache),
            "PROBE_STORE": "evidence",
        }
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / "stdout.json", "wb") as stdout, open(folder / "stderr.txt", "wb") as stderr:
            return subprocess.Popen(
                [str(self.binary), *arguments, "--json"],
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                # Ctrl-C reaches only this tool, which so never takes an interrupted run for an error.
                start_new_session=True,
                preexec_fn=end_with_parent,
            )


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(timeout=20)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
