"""Tests of the rules that spoil an example. The code that they run is their own, and no report's."""

from __future__ import annotations

import contextlib
import io
import sys
import unittest
from types import ModuleType
from unittest import mock

from . import guest, misuse, patching, raising, swap
from .draft import Draft
from .examples import Example, Place, Source, examples_in
from .statements import needed_for, statements_of
from .survey import Outcome
from .writing import report_text, shows_its_symptom

TINY = """
__version__ = "1.1"
def divide(n, by):
    return n // by
def half(n):
    return abs(divide(n, 2))
"""
SOURCE = Source("a__tiny-1", "tiny", "1.1", "2024-01-01")
EXAMPLE = Example(SOURCE, 1, ("from tiny import half",), "half(14)", (Place("tiny", "", "divide"),))


def with_tiny() -> contextlib.AbstractContextManager[object]:
    tiny = ModuleType("tiny")
    exec(TINY, vars(tiny))
    return mock.patch.dict(sys.modules, tiny=tiny)


def run(script: str) -> Outcome:
    with with_tiny(), contextlib.redirect_stdout(io.StringIO()) as stdout:
        return Outcome(**guest.run_script(script, stdout))


def failing_variants(drafts: list[Draft]) -> list[str]:
    return [draft.variant for draft in drafts if not shows_its_symptom(draft, run(draft.script))]


class ExamplesTest(unittest.TestCase):
    def test_a_transcript_gives_its_statements_and_not_its_output(self) -> None:
        report = "So:\r\n>>> x = 1\r\n>>> f(x,\r\n...   2)\r\ng(3)\r\nIn [4]: print(h(x))\r\n>>> not python !"
        self.assertEqual(statements_of(report), ["x = 1", "f(x, 2)", "print(h(x))"])

    def test_only_what_a_call_needs_is_kept(self) -> None:
        earlier = ["from tiny import *", "import os", "a = 1", "a = 2", "b = 3", "c = half(a)"]
        self.assertEqual(needed_for("half(c)", earlier), ["from tiny import *", "a = 2", "c = half(a)"])

    def test_a_call_that_fails_or_runs_none_of_the_package_is_no_example(self) -> None:
        statements = ["from tiny import half", "half(14)", "half('x')", "len([])"]
        with with_tiny():
            outcomes = guest.explore("tiny", [{"code": code, "is_import": False} for code in statements])
        (example,) = examples_in(SOURCE, statements, outcomes)
        self.assertEqual(example.unspoilt(), EXAMPLE.unspoilt())
        self.assertEqual([place.name for place in example.reaches], ["half", "divide"])


class WaysTest(unittest.TestCase):
    def test_every_draft_shows_its_symptom_where_the_example_works(self) -> None:
        self.assertEqual(run(EXAMPLE.unspoilt()), Outcome("7\n"))
        swapped = swap.drafts(EXAMPLE, "7", "x + 1", [Outcome("7\n")])
        for drafts in [misuse.drafts(EXAMPLE), swapped, raising.drafts(EXAMPLE), patching.drafts(EXAMPLE, "7")]:
            self.assertGreaterEqual(len(drafts), 6)
            self.assertEqual(failing_variants(drafts), [])

    def test_a_patch_that_does_nothing_makes_no_report(self) -> None:
        example = Example(SOURCE, 1, ("from tiny import divide",), "divide(14, 2)", (Place("tiny", "", "half"),))
        drafts = patching.drafts(example, "7")
        self.assertEqual(len(failing_variants(drafts)), len(drafts))

    def test_a_call_that_some_release_accepts_or_hangs_on_is_no_misuse(self) -> None:
        refused = Outcome("", "TypeError: no")
        self.assertTrue(misuse.no_release_accepts([refused, Outcome("", "ValueError: other words")]))
        self.assertFalse(misuse.no_release_accepts([Outcome("7\n"), refused]))
        self.assertFalse(misuse.no_release_accepts([None, refused]))

    def test_a_swap_never_expects_what_a_release_printed(self) -> None:
        history = [Outcome("8\n"), Outcome("[x+1]\n"), Outcome("7\n")]
        expected = {draft.expected_output for draft in swap.drafts(EXAMPLE, "7", "x + 1", history)}
        self.assertEqual(expected - {""}, {"-7", "14"})

    def test_an_output_that_was_later_changed_is_not_called_right(self) -> None:
        self.assertEqual(swap.settled_output(Outcome("7\n"), [Outcome("0\n"), Outcome("7\n")]), "7")
        self.assertIsNone(swap.settled_output(Outcome("0\n"), [Outcome("0\n"), Outcome("7\n")]))

    def test_a_report_holds_its_script_its_symptom_and_its_release(self) -> None:
        for draft in raising.drafts(EXAMPLE):
            outcome = run(draft.script)
            for part in [draft.script, outcome.error, "tiny 1.1, Python 3.9"]:
                self.assertIn(part, report_text(draft, outcome))
