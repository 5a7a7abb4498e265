"""What `probe` answered to one report: how that is read, saved and held to the right answer."""

from __future__ import annotations

import json
import signal
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .reports import CorpusError

RESULT_FILE = "result.json"
# The statuses that say that the symptom was seen, and then the others.
SEEN = ["confirmed", "fixed", "changed", "as_described", "not_the_package"]
NOT_SEEN = ["not_reproduced", "inconclusive", "needs_info"]
ERROR = "error"
# A conclusive status, and one that is not.
EXITS_WITH_AN_ANSWER = (0, 3)


@dataclass
class Result:
    id: str
    # A hash of the binary, the flags and the report, by which a stale result is known.
    made_with: str
    seconds: float
    status: str
    reason: str | None = None
    introduced: str | None = None
    fixed: str | None = None
    changed_in: str | None = None
    # Each as [name, from, to].
    culprits: list[list[str]] = field(default_factory=list)
    worth_posting: bool | None = None
    ran_out_of_time: bool = False
    comment: str = ""

    def answer(self) -> str:
        """All that counts when two results are compared."""
        parts = [f"{self.status} ({self.reason})" if self.reason else self.status]
        for name, release in [("introduced", self.introduced), ("fixed", self.fixed), ("changed", self.changed_in)]:
            if release:
                parts.append(f"{name} in {release}")
        for name, before, after in self.culprits:
            parts.append(f"{name} {before} to {after}")
        return ", ".join(parts)


def read_answer(report_id: str, made_with: str, seconds: float, exit_code: int, stdout: bytes) -> Result:
    """`exit_code` is below zero for death by a signal."""
    if exit_code not in EXITS_WITH_AN_ANSWER:
        reason = f"exit_{exit_code}" if exit_code > 0 else signal.Signals(-exit_code).name.lower()
        return Result(report_id, made_with, seconds, ERROR, reason)
    try:
        printed = json.loads(stdout)
        triage = printed["triage"]
        return Result(
            report_id,
            made_with,
            seconds,
            # Only --plan gives no status.
            status=triage["status"] or "planned",
            reason=triage.get("reason"),
            introduced=triage["introduced"],
            fixed=triage["fixed"],
            changed_in=triage.get("changed_in"),
            culprits=[[culprit["name"], culprit["from"], culprit["to"]] for culprit in printed["culprits"]],
            worth_posting=triage.get("worth_posting"),
            ran_out_of_time=triage["ran_out_of_time"],
            comment=triage["comment"] or "",
        )
    except (ValueError, KeyError, TypeError):
        return Result(report_id, made_with, seconds, ERROR, "unreadable_json")


def mistakes(result: Result, expected: dict[str, Any]) -> list[str]:
    """How the result differs from an entry of expected.json. A key that the entry lacks is not checked."""
    found = []
    if "status" in expected and result.status not in expected["status"]:
        found.append(f"status is {result.status}, not one of {', '.join(expected['status'])}")
    for key, release in [("introduced", result.introduced), ("fixed", result.fixed)]:
        if key in expected and release != expected[key]:
            found.append(f"{key} is {release or 'null'}, not {expected[key] or 'null'}")
    if "culprit" in expected and expected["culprit"] not in result.culprits:
        found.append(f"no culprit is {' '.join(expected['culprit'])}")
    never = expected.get("never", [])
    for words in [never] if isinstance(never, str) else never:
        if words.lower() in result.comment.lower():
            found.append(f"the comment says {words!r}")
    return found


def write_whole(path: Path, text: str) -> None:
    """By rename, so that a kill leaves no half of a file."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def save(result: Result, folder: Path) -> None:
    (folder / "comment.md").write_text(result.comment, encoding="utf-8")
    write_whole(folder / RESULT_FILE, json.dumps(asdict(result), indent=2) + "\n")


def load(folder: Path) -> Result | None:
    """None for a report that has not been run to its end."""
    try:
        return Result(**json.loads((folder / RESULT_FILE).read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):
        raise CorpusError(f"{folder / RESULT_FILE} is damaged; remove it to run that report again") from None
