"""Lists, shows or searches the files that are installed, and imports none of them.

It reads `request.json`, which has the `package`, and may have a `path` below site-packages, a
`pattern`, the `start` line and a `count` of lines. It prints one JSON object.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

LONGEST_LINE = 400
MOST_CHARACTERS = 40_000


def installed_files() -> dict[str, tuple[str, Path]]:
    """By its path below site-packages: the package that it came with, and where it is."""
    files = {}
    for folder in map(Path, sys.path):
        for record in folder.glob("*.dist-info/RECORD"):
            package = re.sub(r"[-_.]+", "-", record.parent.name.rsplit("-", 2)[0]).lower()
            for line in record.read_text(encoding="utf-8").splitlines():
                path = line.rsplit(",", 2)[0].strip('"')
                if not path.startswith("..") and not path.endswith(".pyc") and (folder / path).is_file():
                    files[path] = (package, folder / path)
            # Some wheels list no files.
            own = package.replace("-", "_")
            for file in (*folder.glob(f"{own}.py"), *folder.glob(f"{own}/**/*.py")):
                files.setdefault(str(file.relative_to(folder)), (package, file))
    return files


def lines_of(file: Path) -> list[str]:
    content = file.read_bytes()
    return [] if b"\0" in content else content.decode("utf-8", "replace").splitlines()


def page(kind: str, lines: list[str], start: int, count: int) -> dict[str, object]:
    shown, size = [], 0
    for line in lines[start - 1 : start - 1 + count]:
        shown.append(line[:LONGEST_LINE])
        size += len(shown[-1])
        if size > MOST_CHARACTERS:
            break
    following = start + len(shown)
    next_start = following if following <= len(lines) else None
    return {"kind": kind, "text": "\n".join(shown), "start": start, "total": len(lines), "next_start": next_start}


def answer(request: dict[str, Any]) -> dict[str, object]:
    files, path = installed_files(), (request["path"] or "").strip("/")
    start, count = request["start"], request["count"]
    if path:
        chosen = sorted(name for name in files if name == path or name.startswith(path + "/"))
    else:
        chosen = sorted(name for name, (package, _) in files.items() if package == request["package"])
    if not chosen:
        return {"error": f"nothing is installed at `{path}`"}
    if request["pattern"]:
        pattern, found = re.compile(request["pattern"]), []
        for name in chosen:
            for number, line in enumerate(lines_of(files[name][1]), 1):
                if pattern.search(line):
                    found.append(f"{name}:{number}: {line.strip()}")
        return page("matches", found, start, count)
    if chosen == [path]:
        return page("file", lines_of(files[path][1]), start, count)
    return page("listing", chosen, start, count)


def main() -> None:
    request = json.loads(Path("request.json").read_text(encoding="utf-8"))
    try:
        print(json.dumps(answer(request)))
    except re.error as error:
        print(json.dumps({"error": f"`pattern` is not a regular expression: {error}"}))


if __name__ == "__main__":
    main()
