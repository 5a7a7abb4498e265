"""Spoils an example by calling the package wrongly."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from .draft import Draft
from .examples import Example
from .survey import Outcome


def wrong_calls(example: Example) -> dict[str, str]:
    call = example.parsed_call()
    function = ast.unparse(call.func)
    positional = [ast.unparse(argument) for argument in call.args]
    keywords = [ast.unparse(keyword) for keyword in call.keywords]

    def called_with(*arguments: str) -> str:
        return f"{function}({', '.join(arguments)})"

    qualified = function if "." in function else f"{example.source.package}.{function}"
    calls = {
        "extra-arguments": called_with(*positional, "0", "1", "2", "3", "4", "5", *keywords),
        "unknown-keyword": called_with(*positional, *keywords, "precise=True"),
        "invented-name": f"{qualified}_exact({', '.join(positional + keywords)})",
        "result-indexed": f"{example.call}['value']",
    }
    if positional:
        calls["no-arguments"] = called_with()
        calls["brackets"] = f"{function}[{', '.join(positional)}]"
        calls["none"] = called_with("None", *positional[1:], *keywords)
        calls["malformed-text"] = called_with("'2x +* (y'", *positional[1:], *keywords)
    if len(positional) > 1:
        calls["arguments-in-a-list"] = called_with(f"[{', '.join(positional)}]", *keywords)
        calls["arguments-reversed"] = called_with(*reversed(positional), *keywords)
    return calls


def drafts(example: Example) -> list[Draft]:
    found = []
    for variant, call in wrong_calls(example).items():
        script = example.script(f"print({call})")
        if call.startswith(f"{example.source.package}."):
            script = f"import {example.source.package}\n{script}"
        found.append(Draft("misuse", variant, example, script))
    return found


def no_release_accepts(outcomes: Sequence[Outcome | None]) -> bool:
    """If one did, the report would be true of a regression or a fix, however odd the call."""
    return all(outcome is not None and outcome.error for outcome in outcomes)
