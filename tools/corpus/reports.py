"""A report of a set, and what is known of its right answer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


class CorpusError(Exception):
    """Something that the user can put right. It is printed with no traceback."""


@dataclass(frozen=True)
class Report:
    id: str
    content: bytes
    package: str | None
    date: str | None
    # Tells `probe` the format.
    suffix: str = ".md"
    # Its entry in an expected.json. Empty where the right answer is not known.
    expected: dict[str, Any] = field(default_factory=dict)

    @property
    def group(self) -> str:
        """The folder that it is in, or else its package."""
        folder, slash, _ = self.id.partition("/")
        return folder if slash else self.package or "other"
