"""Notes what test runners keep from the example: the errors that they take, and the tests that they skip."""

from __future__ import annotations

import sys

from _probe import hooks, notes, owners
from _probe.exceptions import note_caught

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def note_skipped(name: str) -> None:
    notes.remark({"skipped_test": name})


def watch_unittest(result: Any) -> None:
    def on_failure(*arguments: Any) -> None:
        """The last is what `sys.exc_info` gave, or None for a subtest that passed."""
        if arguments[-1] is not None:
            note_caught(*arguments[-1][1:])

    def on_skip(_result: object, test: Any, _reason: object) -> None:
        note_skipped(test.id().replace("__main__.", "", 1))

    for name in ("addError", "addFailure", "addExpectedFailure", "addSubTest"):
        hooks.before_call(result.TestResult, name, on_failure)
    hooks.before_call(result.TestResult, "addSkip", on_skip)


def watch_pytest(runner: Any) -> None:
    def on_report(report: Any, outcome: str) -> None:
        if outcome == "skipped":
            note_skipped(report.nodeid)
        # Whoever makes a report has the call that it is about.
        call = sys._getframe(3).f_locals.get("call") if outcome == "failed" else None
        if call is not None and call.excinfo is not None:
            note_caught(call.excinfo.value, call.excinfo.tb)

    for kind in (runner.TestReport, runner.CollectReport):
        hooks.on_attribute(kind, "outcome", on_report)


def watch_click(testing: Any) -> None:
    def on_result(_result: object, raised: Any) -> None:
        if raised is not None:
            note_caught(raised[1], raised[2])

    hooks.on_attribute(testing.Result, "exc_info", on_result)


def watch_runners() -> None:
    hooks.after_import("unittest.result", watch_unittest)
    hooks.after_import("click.testing", watch_click)
    # The driver of the form `tests` tells of its tests itself.
    if owners.TEST_DRIVER not in owners.arguments:
        hooks.after_import("_pytest.runner", watch_pytest)
