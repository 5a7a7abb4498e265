"""Runs a file of tests under pytest, and prints a report that is the same in every run.

stdout has each test's outcome and name, and the type of its exception. pytest's own output, with
its timings and addresses, goes to stderr. Exit codes: 0 passed, 1 a test failed, 2 an error
outside a test, 5 no test ran.
"""

from __future__ import annotations

import json
import os
import re
import sys
import unittest
from typing import Any

# The worst comes last, and is the one that a test keeps.
OUTCOMES = ["passed", "xpassed", "skipped", "xfailed", "failed", "error"]
MESSAGE_LENGTH = 4000
NOT_RUN = "async def functions are not natively supported"
STANDARD_LIBRARY = os.path.dirname(os.__file__)
with open(os.path.join(os.path.dirname(__file__), "masks.json"), encoding="utf-8") as table:
    ADDRESS = next(row for row in json.load(table) if row["name"] == "address")
# An exported kit has none.
witness = sys.modules.get("_probe_witness")


class Result:
    def __init__(self, name: str) -> None:
        self.name = name
        self.outcome = "passed"
        self.kind = ""
        self.message = ""
        self.source: object = None


def headline(error: BaseException) -> str:
    kind = type(error)
    module = "" if kind.__module__ in ("builtins", "probe") else f"{kind.__module__}."
    try:
        message = str(error)
    except Exception:
        message = ""
    return module + kind.__qualname__ + (f": {message}" if message else "")


def with_causes(error: BaseException) -> str:
    found = [error]
    for known in found:
        members = getattr(known, "exceptions", ()) if "ExceptionGroup" in type(known).__name__ else ()
        for link in (known.__cause__, *members):
            if link is not None and len(found) < 16:
                found.append(link)
    return "\n".join(map(headline, found))


def is_fault_of_the_test(error: BaseException, path: str) -> bool:
    """Whether the test itself lacks a name, a module, a file or a plugin, and so tested nothing."""
    traceback, innermost = error.__traceback__, ""
    while traceback is not None:
        file = traceback.tb_frame.f_code.co_filename
        if not file.startswith((STANDARD_LIBRARY, "<")):
            innermost = file
        traceback = traceback.tb_next
    lacks_a_method = isinstance(error, AttributeError) and isinstance(getattr(error, "obj", None), unittest.TestCase)
    lacks_something = lacks_a_method or isinstance(error, (NameError, ModuleNotFoundError, FileNotFoundError))
    return (innermost == path and lacks_something) or NOT_RUN in headline(error)


def outcome_of(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return "xfailed" if report.skipped else "xpassed"
    if not report.failed:
        return "skipped" if report.skipped else "passed"
    if isinstance(report.longrepr, str) and report.longrepr.startswith(("[XPASS", "Unexpected success")):
        return "xpassed"
    return "failed" if getattr(report, "when", "") == "call" else "error"


class Listener:
    """A plugin that uses only hooks which every pytest since 3 has."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.results: dict[str, Result] = {}
        self.runners: list[tuple[Any, Any]] = []

    def result(self, node: str) -> Result:
        file = os.path.basename(self.path)
        name = node.replace(f"{file}::", "", 1).replace("::()", "")
        name = re.sub(ADDRESS["printed"], ADDRESS["mask"], name) or file
        return self.results.setdefault(node, Result(name))

    def note(self, report: Any) -> None:
        result, outcome = self.result(report.nodeid), outcome_of(report)
        if OUTCOMES.index(outcome) > OUTCOMES.index(result.outcome):
            crash = getattr(report.longrepr, "reprcrash", None)
            reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else getattr(crash, "message", "")
            result.outcome, result.kind, result.message = outcome, "", str(reason)

    def pytest_sessionstart(self) -> None:
        """A file that starts its own tests as it is imported would end the collection."""
        self.runners = [(module, module.main) for module in (unittest, sys.modules["pytest"])]
        for module, main in self.runners:
            module.main = self.unless_called_on_import(main)

    def unless_called_on_import(self, main: Any) -> Any:
        def start(*arguments: Any, **named: Any) -> Any:
            caller = sys._getframe(1).f_code
            is_on_import = (caller.co_filename, caller.co_name) == (self.path, "<module>")
            return 0 if is_on_import else main(*arguments, **named)

        return start

    def pytest_collection_finish(self) -> None:
        for module, main in self.runners:
            module.main = main

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.note(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A test whose set-up passed has not yet run.
        if report.when == "call" or not report.passed:
            self.note(report)

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        self.note(report)
        result, error = self.result(report.nodeid), call.excinfo.value
        if result.kind or result.outcome not in ("failed", "error"):
            return
        # Its own text is a whole traceback.
        if type(error).__name__ == "CollectError":
            error = error.__cause__ or error.__context__ or error
        result.kind, result.message = type(error).__name__, with_causes(error)
        result.source = witness and witness.source_of_failed_test(error)
        if result.kind == "FixtureLookupError":
            result.message = f"fixture {getattr(error, 'argname', '')!r} not found"
        elif "Unexpected success" in result.message:
            result.outcome, result.kind = "xpassed", ""
        elif is_fault_of_the_test(error, self.path):
            result.outcome = "error"

    def pytest_internalerror(self, excinfo: Any) -> None:
        result = self.result("pytest")
        result.outcome, result.kind, result.message = "error", excinfo.typename, with_causes(excinfo.value)


def tell_witness(results: list[Result]) -> None:
    """The worst go first, since the pipe takes only so much."""
    if witness is None:
        return
    for result in sorted(results, key=lambda result: -OUTCOMES.index(result.outcome)):
        message = result.message[:MESSAGE_LENGTH]
        witness.note_test({"name": result.name, "outcome": result.outcome, "message": message, "source": result.source})


def exit_code(results: list[Result], of_pytest: int) -> int:
    outcomes = {result.outcome for result in results}
    if "error" in outcomes:
        return 2
    if "failed" in outcomes:
        return 1
    if of_pytest not in (0, 1, 5):
        return 2
    return 0 if outcomes & {"passed", "xpassed"} else 5


def main() -> int:
    path = sys.argv[1]
    sys.path[0] = os.getcwd()
    report = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace")
    os.dup2(2, 1)
    import pytest

    listener = Listener(path)
    of_pytest = pytest.main([path], plugins=[listener])
    # By name, since a plugin may shuffle them.
    results = sorted(listener.results.values(), key=lambda result: result.name)
    with report:
        for result in results:
            print(result.outcome, result.name + (f": {result.kind}" if result.kind else ""), file=report)
    tell_witness(results)
    return exit_code(results, of_pytest)


if __name__ == "__main__":
    sys.exit(main())
