"""Runs `probe triage` on reports, a few at a time, and saves each result as it comes."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from . import results
from .cache_limit import CacheLimit
from .command import Probe, stop
from .reports import CorpusError, Report

# A trial that is under way when the budget ends may still finish.
SECONDS_OF_GRACE = 600


@dataclass
class Started:
    report: Report
    process: subprocess.Popen[bytes]
    began: float


@dataclass
class Runner:
    probe: Probe
    out: Path
    budget_seconds: int
    flags: list[str]

    def arguments(self, report: Report) -> list[str]:
        words = ["triage", f"report{report.suffix}", f"--budget={self.budget_seconds}s"]
        if report.package:
            words.append(f"--package={report.package}")
        if report.date:
            words.append(f"--date={report.date}")
        return words + self.flags

    def made_with(self, report: Report) -> str:
        settings = json.dumps([self.probe.sha256, self.arguments(report)])
        return hashlib.sha256(settings.encode() + report.content).hexdigest()

    def unfinished(self, reports: list[Report], replace: bool, retry_errors: bool) -> list[Report]:
        waiting = []
        for report in reports:
            saved = results.load(self.out / report.id)
            if saved is None or (retry_errors and saved.status == results.ERROR):
                waiting.append(report)
            elif saved.made_with != self.made_with(report):
                if not replace:
                    raise CorpusError(
                        f"{self.out} has a result for {report.id} from another binary, other flags or another text; "
                        "name a new folder with --out, or give --replace"
                    )
                waiting.append(report)
        return waiting

    def start(self, report: Report) -> Started:
        # With an empty store, since trials that were reused would flatter the time.
        folder = self.out / report.id
        if folder.exists():
            (folder / results.RESULT_FILE).unlink(missing_ok=True)
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
        (folder / f"report{report.suffix}").write_bytes(report.content)
        return Started(report, self.probe.start(self.arguments(report), folder), time.monotonic())

    def finish(self, started: Started) -> results.Result | None:
        """None while it is still running."""
        report, seconds = started.report, round(time.monotonic() - started.began, 1)
        folder, exit_code = self.out / report.id, started.process.poll()
        if exit_code is not None:
            stdout = (folder / "stdout.json").read_bytes()
            result = results.read_answer(report.id, self.made_with(report), seconds, exit_code, stdout)
        elif seconds > self.budget_seconds + SECONDS_OF_GRACE:
            stop(started.process)
            result = results.Result(report.id, self.made_with(report), seconds, results.ERROR, "overran_its_budget")
        else:
            return None
        results.save(result, folder)
        return result

    def run(self, reports: list[Report], jobs: int, cache_limit: CacheLimit) -> None:
        waiting = list(reports)
        running: list[Started] = []
        try:
            while waiting or running:
                if waiting and len(running) < jobs and cache_limit.is_ready():
                    running.append(self.start(waiting.pop(0)))
                time.sleep(0.05)
                for started in list(running):
                    result = self.finish(started)
                    if result is not None:
                        running.remove(started)
                        count = f"{len(reports) - len(waiting) - len(running)}/{len(reports)}"
                        print(f"{count} {result.id}: {result.answer()}, {result.seconds} s", file=sys.stderr)
        finally:
            for started in running:
                stop(started.process)
