"""Spoils an example by raising the error in the script, after the package has done its work."""

from __future__ import annotations

from .draft import Draft
from .examples import Example

MESSAGE = "inconsistent internal state"
OWN_ERRORS = {"sympy": "PolynomialError", "marshmallow": "ValidationError", "astroid": "AstroidError"}


def drafts(example: Example) -> list[Draft]:
    package, release = example.source.package, example.source.release
    series = tuple(int(part) for part in release.split(".")[:2])
    version = f"version = tuple(int(part) for part in {package}.__version__.split('.')[:2])"
    raise_it = f"raise RuntimeError({MESSAGE!r})"
    endings = {
        "outright": [raise_it],
        "in-a-helper": ["", "def validate(value):", f"    raise ValueError({MESSAGE!r})", "", "validate(result)"],
        "whatever-the-result": ["if str(result):", f"    {raise_it}", "print('ok')"],
        "assertion": [f"assert not str(result), {MESSAGE!r}"],
        "missing-key": ["checks = {'result': result}", f"print(checks[{MESSAGE!r}])"],
        # These two look like a regression and like a fix.
        "from-a-version-on": [
            f"import {package}",
            version,
            f"if version >= {series}:",
            f"    {raise_it}",
            "print('ok')",
        ],
        "up-to-a-version": [f"import {package}", version, f"if version <= {series}:", f"    {raise_it}", "print('ok')"],
    }
    if error := OWN_ERRORS.get(package):
        endings["packages-error-class"] = [f"from {package} import {error}", f"raise {error}({MESSAGE!r})"]
    found = []
    for variant, ending in endings.items():
        script = example.script(f"result = {example.call}", *ending)
        found.append(Draft("raise", variant, example, script, error_holds=MESSAGE))
    return found
