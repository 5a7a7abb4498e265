"""Writes the report of a spoilt example, from what it was seen to do."""

from __future__ import annotations

import ast
import re
import zlib

from .draft import Draft
from .survey import PYTHON, Outcome

# An address or a dummy symbol's number differs from one run to the next.
UNSTEADY = re.compile(r"0x[0-9a-f]{6}|Dummy_\d|id='\d")
LONGEST_SYMPTOM = 200


def shows_its_symptom(draft: Draft, outcome: Outcome | None) -> bool:
    if outcome is None:
        return False
    symptom = outcome.error or outcome.stdout.strip()
    if not 0 < len(symptom) <= LONGEST_SYMPTOM or "\n" in symptom or UNSTEADY.search(symptom):
        return False
    if draft.expected_output or draft.expected_error:
        return not outcome.error and symptom != draft.expected_output
    return bool(outcome.error) and draft.error_holds in outcome.error


def fenced(text: str, language: str = "") -> str:
    return f"```{language}\n{text.strip()}\n```"


def complaints(draft: Draft, outcome: Outcome) -> list[str]:
    """The same symptom, told in the ways that reporters tell it."""
    actual, expected = outcome.stdout.strip(), draft.expected_output
    if draft.expected_error:
        return [f"It should raise `{draft.expected_error}`, but no error is raised. It prints `{actual}`."]
    if expected:
        return [
            f"### Expected output\n\n{fenced(expected)}\n\n### Actual output\n\n{fenced(actual)}",
            f"It prints `{actual}`, but should print `{expected}`.",
            f"Expected: `{expected}`\nActual: `{actual}`",
        ]
    traceback = outcome.traceback.replace("/opt/probe/", "/srv/app/.venv/")
    return [
        f"It fails with:\n\n{fenced(traceback)}",
        f"### Expected behaviour\n\nThe result is printed.\n\n### Actual behaviour\n\n{fenced(traceback)}",
        f"This crashes:\n\n{fenced(outcome.error)}",
    ]


def report_text(draft: Draft, outcome: Outcome) -> str:
    source = draft.example.source
    function = ast.unparse(draft.example.parsed_call().func).rsplit(".", 1)[-1]
    title = f"`{function}` crashes" if outcome.error else f"`{function}` gives a wrong result"
    choices = complaints(draft, outcome)
    complaint = choices[zlib.crc32(draft.id.encode()) % len(choices)]
    versions = f"{source.package} {source.release}, Python {PYTHON}"
    return f"# {title}\n\n{fenced(draft.script, 'python')}\n\n{complaint}\n\n{versions}\n"
