"""Tests of the command, with a script in place of `probe` that does what each report says."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

from .cache_limit import GIB, CacheLimit
from .command import Probe
from .reports import Report
from .results import Result, mistakes
from .sets import choose
from .swe_bench import read_ids

FAKE_PROBE = '#!/bin/sh\necho "$*" >> "$(dirname "$PROBE_CACHE")/calls"\n[ "$1" = gc ] || . ./report.md\n'


def answering(status: str, **further: str) -> str:
    triage = {"status": status, "introduced": None, "fixed": None, "ran_out_of_time": False, "comment": "", **further}
    return f"echo '{json.dumps({'triage': triage, 'culprits': []})}'"


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "probe").write_text(FAKE_PROBE)
        (self.folder / "probe").chmod(0o755)

    def write_set(self, **reports: str) -> None:
        for name, script in reports.items():
            (self.folder / f"{name}.md").write_text(script)
        (self.folder / "expected.json").write_text(json.dumps({f"{name}.md": {"package": "p"} for name in reports}))

    def start(self, *flags: str) -> subprocess.Popen[str]:
        command = [sys.executable, "-m", "corpus", ".", "--binary=probe", "--cache=cache", "--out=out", *flags]
        variables = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
        return subprocess.Popen(
            command, cwd=self.folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def corpus(self, exit_code: int, *flags: str) -> str:
        process = self.start(*flags)
        output, _ = process.communicate()
        self.assertEqual(process.returncode, exit_code, output)
        return output

    def calls(self) -> list[str]:
        return (self.folder / "calls").read_text().splitlines()

    def test_errors_and_crashes_are_rows_of_their_own(self) -> None:
        self.write_set(a="exit 4", b="kill -ABRT $$", c="echo nonsense", d=answering("changed", reason="reworded"))
        output = self.corpus(1, "--jobs=2")
        self.assertRegex(output, r"\nerror +3\n")
        self.assertRegex(output, r"\nchanged +1\n +1 +reworded\n")
        for line in ["a.md: exit_4", "b.md: sigabrt", "c.md: unreadable_json", "seen in 1 of 4"]:
            self.assertIn(line, output)
        self.corpus(1, "--retry-errors")
        self.assertEqual(len(self.calls()), 7)

    def test_it_goes_on_after_ctrl_c_or_a_kill(self) -> None:
        waiting = self.folder / "waiting"
        hang = f"[ -e {self.folder}/go ] || {{ touch {waiting}; exec sleep 60; }}"
        self.write_set(a=answering("fixed"), b=f"{hang}\n{answering('fixed')}")
        for stopping, exit_code in [(signal.SIGTERM, 130), (signal.SIGKILL, -9)]:
            process = self.start()
            while not waiting.exists() and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(stopping)
            process.communicate()
            self.assertEqual(process.returncode, exit_code)
            waiting.unlink()
        (self.folder / "go").touch()
        self.assertIn("seen in 2 of 2", self.corpus(0))
        # The first report once, and the second three times.
        self.assertEqual(len(self.calls()), 4)

    def test_results_of_other_flags_are_not_mixed_in(self) -> None:
        self.write_set(a=answering("fixed"))
        self.corpus(0)
        self.assertIn("--replace", self.corpus(2, "--quick"))
        self.corpus(0, "--quick", "--replace", "--budget=1m")
        self.assertEqual(self.calls()[1], "triage report.md --budget=60s --package=p --quick --json")

    def test_changes_are_listed_but_a_new_reason_alone_is_none(self) -> None:
        self.write_set(a=answering("confirmed"), b=answering("inconclusive"))
        self.corpus(0, "--out=before")
        self.write_set(a=answering("as_described"), b=answering("inconclusive", reason="no_symptom"))
        output = self.corpus(0, "--against=before")
        self.assertIn("1 of the 2 that both have", output)
        self.assertIn("a.md: confirmed -> as_described", output)

    def test_the_cache_is_cut_back_once_the_disk_has_filled_by_enough(self) -> None:
        probe = Probe(self.folder / "probe", self.folder / "copy", self.folder / "cache")
        with mock.patch.object(CacheLimit, "room", return_value=50 * GIB) as room:
            limit = CacheLimit(probe, 8, self.folder / "gc")
            for gibibytes in [49, 47, 47, 4]:
                room.return_value = gibibytes * GIB
                while not limit.is_ready():
                    time.sleep(0.02)
        self.assertEqual(self.calls(), ["gc --max-size=8192m --json", "gc --max-size=2048m --json"])


class SetsTest(unittest.TestCase):
    def test_the_real_sets_share_no_report(self) -> None:
        sets = [{row["id"] for row in read_ids(name)} for name in ["lite", "verified-read", "verified-unread"]]
        self.assertEqual([len(ids) for ids in sets], [300, 204, 203])
        self.assertEqual(len(set().union(*sets)), 707)

    def test_a_sample_depends_on_its_seed_and_is_ordered_by_package(self) -> None:
        reports = [Report(str(number), b"", f"package{number % 3}", None) for number in range(50)]
        sample = choose(reports, [], 10, seed=1)
        self.assertEqual(sample, choose(reports[::-1], [], 10, seed=1))
        self.assertNotEqual(sample, choose(reports, [], 10, seed=2))
        packages = [str(report.package) for report in sample]
        self.assertEqual(packages, sorted(packages))

    def test_each_kind_of_wrong_answer_is_named(self) -> None:
        result = Result("r", "", 1, "fixed", fixed="2", culprits=[["dep", "1", "2"]], comment="It began in 2.")
        right = {"status": ["fixed"], "fixed": "2", "culprit": ["dep", "1", "2"], "never": "began in 3"}
        wrong = {"status": ["changed"], "introduced": "1", "fixed": "3", "culprit": ["dep", "2", "3"], "never": "in 2"}
        self.assertEqual(mistakes(result, right), [])
        self.assertEqual(len(mistakes(result, wrong)), 5)
