"""A spoilt example that has yet to be run, and so may not show what it is meant to."""

from __future__ import annotations

from dataclasses import dataclass

from .examples import Example


@dataclass(frozen=True)
class Draft:
    way: str
    variant: str
    example: Example
    script: str
    # The output that the report will ask for. With none, its symptom is an error.
    expected_output: str = ""
    # The error that it will ask for, where the script raises none.
    expected_error: str = ""
    # Words that the error must hold to be the one that the spoiling made.
    error_holds: str = ""

    @property
    def id(self) -> str:
        return f"{self.way}/{self.variant}.{self.example.source.id.split('__')[-1]}.{self.example.number}"
