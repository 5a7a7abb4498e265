"""From the name of a set to the reports that are to be run, in their order."""

from __future__ import annotations

import hashlib
import json
from fnmatch import fnmatchcase
from pathlib import Path

from .reports import CorpusError, Report
from .swe_bench import FILES_OF_SET, read_ids, read_texts


def load_swe_bench(set_name: str, clone: Path | None) -> list[Report]:
    texts = read_texts(set_name, clone)
    return [Report(row["id"], texts[row["id"]].encode(), row["package"], row["date"]) for row in read_ids(set_name)]


def load_folder(folder: Path) -> list[Report]:
    """The reports that the folder's expected.json names."""
    answers = folder / "expected.json"
    if not answers.is_file():
        raise CorpusError(f"{folder} is neither a folder with an expected.json nor one of {', '.join(FILES_OF_SET)}")
    try:
        entries = json.loads(answers.read_bytes())
    except ValueError as error:
        raise CorpusError(f"{answers} is not JSON: {error}") from None
    reports = []
    for name, expected in entries.items():
        # The name is also that of its folder of results.
        if Path(name).is_absolute() or ".." in Path(name).parts or not (folder / name).is_file():
            raise CorpusError(f"{answers} names {name}, which is no file in that folder")
        content = (folder / name).read_bytes()
        reports.append(
            Report(name, content, expected.get("package"), expected.get("date"), Path(name).suffix, expected)
        )
    return reports


def choose(reports: list[Report], only: list[str], sample: int | None, seed: int) -> list[Report]:
    """Ordered by package and date, since neighbours then need the same releases and dependencies."""
    for pattern in only:
        if not any(fnmatchcase(report.id, pattern) for report in reports):
            raise CorpusError(f"no report of this set is called {pattern}")
    if only:
        reports = [report for report in reports if any(fnmatchcase(report.id, pattern) for pattern in only)]
    if sample is not None:
        # By hash, so that a sample is the same on every Python, and a larger one holds the smaller.
        reports = sorted(reports, key=lambda report: hashlib.sha256(f"{seed} {report.id}".encode()).digest())[:sample]
    return sorted(reports, key=lambda report: (report.package or "", report.date or "", report.id))
