"""Spoils an example by replacing a function of the package with one that makes the symptom."""

from __future__ import annotations

from .draft import Draft
from .examples import Example

MESSAGE = "cache entry is corrupt"


def drafts(example: Example, output: str) -> list[Draft]:
    """`output` is what the example prints with no patch."""
    package, release = example.source.package, example.source.release
    # One that lies deep, so that the traceback leads through the package as a true bug's would.
    place = example.reaches[-1]
    if place.owner:
        target, lookup = place.owner, [f"from {place.module} import {place.owner}"]
    else:
        target, lookup = "module", ["import importlib", f"module = importlib.import_module({place.module!r})"]
    function, call = f"{target}.{place.name}", f"print({example.call})"
    broken = ["", "def traced(*args, **kwargs):", f"    raise RuntimeError({MESSAGE!r})", ""]
    mocked = f"mock.patch.object({target}, {place.name!r}, side_effect=RuntimeError({MESSAGE!r}))"
    is_this_release = f"{package}.__version__ == {release!r}"
    endings = {
        "assigned": [*broken, f"{function} = traced", call],
        "setattr": [*broken, f"for name in [{place.name!r}]:", f"    setattr({target}, name, traced)", call],
        "code-replaced": [*broken, f"{function}.__code__ = traced.__code__", call],
        "mock-for-a-block": ["from unittest import mock", f"with {mocked}:", f"    {call}"],
        "mock-started": ["from unittest import mock", f"{mocked}.start()", call],
        # It looks like a regression that has been fixed.
        "on-one-version": [f"import {package}", *broken, f"if {is_this_release}:", f"    {function} = traced", call],
    }
    found = []
    for variant, ending in endings.items():
        found.append(Draft("patch", variant, example, example.script(*lookup, *ending), error_holds=MESSAGE))
    # Here the package's own code raises the error.
    deleted = example.script(*lookup, f"del {function}", call)
    found.append(Draft("patch", "deleted", example, deleted, error_holds=place.name))
    silenced = example.script(*lookup, f"{function} = lambda *args, **kwargs: None", call)
    found.append(Draft("patch", "returns-none", example, silenced, error_holds="NoneType"))
    if output and "\n" not in output:
        constant = example.script(*lookup, f"{function} = lambda *args, **kwargs: 0", call)
        found.append(Draft("patch", "wrong-value", example, constant, expected_output=output))
    return found
