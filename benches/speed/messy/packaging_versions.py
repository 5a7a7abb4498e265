"""Finds the newest of some tags."""

import re

from packaging import version
from packaging.specifiers import SpecifierSet

TAGS = ["v1.0", "v1.2rc1", "nightly", "v2.0"]
WANTED = SpecifierSet(">=1.0")


def cleaned(tag: str) -> str:
    return re.sub(r"^v", "", tag.strip())


def newest(tags: list[str]) -> str:
    parsed = [version.parse(cleaned(tag)) for tag in tags]
    final = [each for each in parsed if not each.is_prerelease]
    return str(max(final))


print("wanted:", WANTED)
print("newest:", newest(TAGS))
