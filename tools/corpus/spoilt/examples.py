"""From true reports to examples that work: one call of the package each, with what it needs before it."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from .statements import call_in, needed_for, parse, statements_of
from .survey import Surveyor

# What a package's reporters take for granted.
PREAMBLES = {"sympy": ["from sympy import *", *(f"{name} = Symbol('{name}')" for name in "abcknmtxyz")]}
EXAMPLES_OF_A_REPORT = 3


@dataclass(frozen=True)
class Source:
    """A true report, and the release and date that its spoilt copies will give."""

    id: str
    package: str
    release: str
    date: str


@dataclass(frozen=True)
class Place:
    """Where one of the package's functions is defined."""

    module: str
    # Empty for a function that is no method.
    owner: str
    name: str


@dataclass(frozen=True)
class Example:
    source: Source
    # Tells it from the other examples of its report.
    number: int
    setup: tuple[str, ...]
    call: str
    # The first of the package's functions that the call runs.
    reaches: tuple[Place, ...]

    def script(self, *last_lines: str) -> str:
        return "\n".join([*self.setup, "", *last_lines]) + "\n"

    def unspoilt(self) -> str:
        return self.script(f"print({self.call})")

    def parsed_call(self) -> ast.Call:
        call = call_in(parse(self.call)[0])
        assert call is not None
        return call


def examples_in(source: Source, statements: list[str], outcomes: list[list[list[str]] | None]) -> list[Example]:
    """The last calls that ran the package's code, since a report leads up to its point."""
    examples: dict[str, Example] = {}
    working: list[str] = []
    for code, reached in zip(statements, outcomes):
        if reached is None:
            continue
        call = call_in(parse(code)[0])
        if call is not None and reached and code not in PREAMBLES.get(source.package, []):
            text = ast.unparse(call)
            places = tuple(Place(*place) for place in reached)
            examples[text] = Example(source, len(working), tuple(needed_for(text, working)), text, places)
        working.append(code)
    return list(examples.values())[-EXAMPLES_OF_A_REPORT:]


def find_examples(sources: list[Source], texts: dict[str, str], surveyor: Surveyor) -> list[Example]:
    """The sources are of one release."""
    package, release = sources[0].package, sources[0].release
    statements = [PREAMBLES.get(package, []) + statements_of(texts[source.id]) for source in sources]
    jobs = []
    for codes in statements:
        jobs.append([{"code": code, "is_import": code.startswith(("import ", "from "))} for code in codes])
    (answers,) = surveyor.ask(package, release, jobs).values()
    examples = []
    for source, codes, outcomes in zip(sources, statements, answers):
        examples += examples_in(source, codes, outcomes or [])
    return examples
