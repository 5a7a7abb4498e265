"""Spoils an example by calling its right output wrong, and expecting a wrong one.

To expect the true bug's own output would be to report the fix as a regression, which is literally so. The
expected output is therefore one that no release prints.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from .draft import Draft
from .examples import Example
from .survey import Outcome

LONGEST_OUTPUT = 120
EXPECTED_ERROR = "OverflowError"


def settled_output(on_own_release: Outcome, history: Sequence[Outcome | None]) -> str | None:
    """The output, if it is one line and the newest release agrees. It is then not the true bug's, which was fixed."""
    output = on_own_release.stdout.strip()
    is_quotable = 0 < len(output) <= LONGEST_OUTPUT and output != "None" and not re.search(r"\n|`|0x", output)
    return output if is_quotable and None not in history and history[-1] == on_own_release else None


def squeezed(text: str) -> str:
    return re.sub(r"[\s'\"()]", "", text).lower()


def no_release_prints(expected: str, history: Sequence[Outcome | None]) -> bool:
    """Not even within its output or with other spaces, quotes or brackets, which a loose comparison might accept."""
    return all(outcome is not None and squeezed(expected) not in squeezed(outcome.stdout) for outcome in history)


def wrong_outputs(example: Example, output: str, another_output: str) -> dict[str, str]:
    opposite = {"True": "False", "False": "True"}.get(output, f"-{output}".replace("--", ""))
    wrong = {
        "off-by-one": re.sub(r"\d+", lambda number: str(int(number[0]) + 1), output, count=1),
        "opposite": output.replace(" + ", " - ", 1) if " + " in output else opposite,
        "another-result": another_output,
    }
    if arguments := example.parsed_call().args:
        wrong["input-unchanged"] = ast.unparse(arguments[0])
    return wrong


def drafts(example: Example, output: str, another_output: str, history: Sequence[Outcome | None]) -> list[Draft]:
    found = []
    for variant, expected in wrong_outputs(example, output, another_output).items():
        if no_release_prints(expected, history) and squeezed(output) != squeezed(expected):
            found.append(Draft("swap", variant, example, example.unspoilt(), expected_output=expected))
    if found:
        expected = found[0].expected_output
        script = example.script(f"result = {example.call}", f"assert str(result) == {expected!r}, result")
        found.append(Draft("swap", "assertion", example, script, error_holds="AssertionError"))
    if all(outcome is not None and EXPECTED_ERROR not in outcome.error for outcome in history):
        found.append(Draft("swap", "error-expected", example, example.unspoilt(), expected_error=EXPECTED_ERROR))
    return found
