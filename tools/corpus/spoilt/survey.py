"""Finds out what code really does on a package's releases, by `probe sweep`. Only raw output is used, no verdict."""

from __future__ import annotations

import hashlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..command import Probe, stop
from ..reports import CorpusError
from ..results import write_whole

# One Python for all, so that the reports share the cache. It runs old and new releases alike.
PYTHON = "3.9"
GUEST = Path(__file__).with_name("guest.py")


@dataclass(frozen=True)
class Outcome:
    """Of one script on one release."""

    stdout: str
    # The traceback's last line, or "" if the script ran to its end.
    error: str = ""
    traceback: str = ""


@dataclass
class Surveyor:
    probe: Probe
    # Each answer is kept here under a hash of its question.
    home: Path

    def ask(self, package: str, releases: str, jobs: list[Any]) -> dict[str, list[Any]]:
        """For each release, what guest.py printed for each job."""
        request = json.dumps({"package": package, "jobs": jobs})
        key = hashlib.sha256(f"{releases} {PYTHON} {request} {GUEST.read_text()}".encode()).hexdigest()
        folder = self.home / f"{package}-{key[:16]}"
        if not (folder / "answers.json").exists():
            print(f"making the spoilt set: {len(jobs)} scripts on {package}@{releases}", file=sys.stderr)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "jobs.json").write_text(request)
            write_whole(folder / "answers.json", json.dumps(self.sweep(f"{package}@{releases}", len(jobs), folder)))
        answers: dict[str, list[Any]] = json.loads((folder / "answers.json").read_bytes())
        return answers

    def sweep(self, target: str, job_count: int, folder: Path) -> dict[str, list[Any]]:
        flags = ["--file=jobs.json", f"--python={PYTHON}", "--as-of=release", "--runs=1", "--timeout=900"]
        process = self.probe.start(["sweep", target, f"--script={GUEST}", "--form=script", *flags], folder)
        try:
            process.wait()
        finally:
            stop(process)
        if process.returncode not in (0, 3):
            raise CorpusError(f"cannot survey {target}; see {folder / 'stderr.txt'}")
        answers = {}
        for record in json.loads((folder / "stdout.json").read_bytes())["records"]:
            lines = []
            for run in record["runs"]:
                lines = record["outputs"][run["stdout_sha256"]]["text"].splitlines()
            # A release that was not seen might be the one on which a claim is true.
            if len(lines) != job_count:
                raise CorpusError(
                    f"cannot survey release {record['version']} of {target}; see {folder / 'stdout.json'}"
                )
            answers[record["version"]] = [json.loads(line) for line in lines]
        return answers

    def run(self, package: str, releases: str, scripts: list[str]) -> dict[str, list[Outcome | None]]:
        """For each script, its outcome on each release from the oldest up. None where it was stopped."""
        distinct = sorted(set(scripts))
        outcomes: dict[str, list[Outcome | None]] = {script: [] for script in distinct}
        if distinct:
            for answers in self.ask(package, releases, distinct).values():
                for script, answer in zip(distinct, answers):
                    outcomes[script].append(Outcome(**answer) if answer else None)
        return outcomes
