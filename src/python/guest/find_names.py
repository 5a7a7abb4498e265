"""Finds the modules of an installed package that define some names.

It reads `questions.json`, which has the `package`, the `names`, the modules that are `starred`, and the
packages that are `listed`.
It prints one JSON object: the package's top-level `modules`, each name's module in `homes`, the
names that each starred module gives in `starred`, in `is_broken` whether none of it imports, and in
`optional` the listed packages that it would use if they were installed.
"""

from __future__ import annotations

import contextlib
import importlib
import io
import json
import re
import sys
import types
from pathlib import Path

# Their names are for the package's own use, and importing them may start things.
NOT_PUBLIC = re.compile(r"(?:^|\.)(?:_|(?:tests?|conftest|setup|examples?|benchmarks?|externals?|this)(?:\.|$))")
DEEPEST = 4
FOR_AN_EXTRA = re.compile(r"^Requires-Dist: ([\w.-]+).*\bextra *== *['\"]([\w.-]+)", re.MULTILINE)
FOR_DEVELOPERS = re.compile(r"test|dev|doc|lint|bench|example|typ(?:e|ing)|build|maint|install|cover")
TOOLS = {"pip", "setuptools", "wheel", "pytest", "cython", "sphinx", "ipython", "conda"}


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def source_files(package: str) -> dict[str, Path]:
    """By the name of the module."""
    files = {}
    for folder in map(Path, sys.path):
        for record in folder.glob("*.dist-info/RECORD"):
            if normalised(record.parent.name.rsplit("-", 2)[0]) != package:
                continue
            for line in record.read_text(encoding="utf-8").splitlines():
                path = line.split(",")[0]
                if path.endswith((".py", ".so")) and not path.startswith(".."):
                    module = path.split(".")[0].replace("/__init__", "").replace("/", ".")
                    files[module] = folder / path
        # Some wheels list no files.
        own = package.replace("-", "_")
        for file in (folder / f"{own}.py", folder / own / "__init__.py"):
            if file.is_file():
                files[own] = file
    return files


def load(module: str) -> types.ModuleType | None:
    try:
        return importlib.import_module(module)
    except BaseException:
        return None


def is_of(value: object, tops: set[str]) -> bool:
    """Whether the package made it, and did not just import it."""
    if isinstance(value, types.ModuleType):
        return value.__name__.split(".")[0] in tops
    owners = (getattr(value, "__module__", None), type(value).__module__)
    return any(isinstance(owner, str) and owner.split(".")[0] in tops for owner in owners)


def candidates(name: str, texts: dict[str, str]) -> list[str]:
    """The modules that could give `name`, the nearest to the top first."""
    mention = re.compile(rf"^(?:def |class |from \S+ import .*|[\w, ]*|\s+['\"]?)\b{name}\b", re.MULTILINE)
    found = {module for module in texts if module.count(".") < 2}
    for module, text in texts.items():
        if module.endswith("." + name) or (name in text and mention.search(text)):
            parts = module.split(".")
            found.update(".".join(parts[:length]) for length in range(1, len(parts) + 1))
    public = [module for module in found if not NOT_PUBLIC.search(module) and module.count(".") < DEEPEST]
    return sorted(public, key=lambda module: (module.count("."), module))


def home_of(name: str, texts: dict[str, str], tops: set[str]) -> str | None:
    homes: list[str] = []
    for module in candidates(name, texts):
        if homes and module.count(".") > homes[0].count("."):
            break
        if f"{module}.{name}" in texts and not NOT_PUBLIC.search(name):
            load(f"{module}.{name}")
        loaded = load(module)
        value = getattr(loaded, name, None)
        if value is None or not is_of(value, tops):
            continue
        # Of the modules at one depth, the one that defines it outranks those that only use it.
        defined_in = getattr(value, "__module__", None) or ""
        if "." not in module or name in getattr(loaded, "__all__", ()) or f"{defined_in}.".startswith(f"{module}."):
            return module
        homes.append(module)
    return homes[0] if homes else None


def optional_among(listed: list[str], package: str, files: dict[str, Path]) -> list[str]:
    """Those that the package names or imports come before those that its dependencies name."""
    installed = set(TOOLS)
    own: set[str] = set()
    of_others: set[str] = set()
    for folder in map(Path, sys.path):
        for metadata in folder.glob("*.dist-info/METADATA"):
            name = normalised(metadata.parent.name.rsplit("-", 2)[0])
            installed.add(name)
            for wanted, extra in FOR_AN_EXTRA.findall(metadata.read_text(encoding="utf-8", errors="replace")):
                if not FOR_DEVELOPERS.search(extra):
                    (own if name == package else of_others).add(normalised(wanted))
    for module, path in files.items():
        if path.suffix == ".py" and ".test" not in module:
            text = path.read_text(encoding="utf-8", errors="replace")
            own.update(map(normalised, re.findall(r"^[ \t]+(?:import|from) (\w+)", text, re.MULTILINE)))
    absent = [name for name in listed if name not in installed and name in own | of_others]
    return sorted(absent, key=lambda name: name not in own)


def answer(questions: dict[str, list[str]], package: str) -> dict[str, object]:
    files = source_files(package)
    tops = {module.split(".")[0] for module in files}
    starred = {}
    for module in questions["starred"]:
        given: dict[str, object] = {}
        with contextlib.suppress(BaseException):
            exec(f"from {module} import *", given)
        starred[module] = [name for name in questions["names"] if name in given]
    open_names = [name for name in questions["names"] if not any(name in given for given in starred.values())]
    texts = {}
    for module, path in files.items():
        if open_names and ".tests." not in module:
            texts[module] = path.read_text(encoding="utf-8", errors="replace") if path.suffix == ".py" else ""
    # A name that one example has from a star, another may lack.
    homes = {name: module for module, names in starred.items() for name in names}
    for name in open_names:
        home = home_of(name, texts, tops)
        if home is not None:
            homes[name] = home
    # A lone module beside the package proper, such as a launcher, may import when that does not.
    proper = {module.split(".")[0] for module in files if "." in module and not NOT_PUBLIC.search(module)} or tops
    is_broken = bool(open_names) and not any(top in sys.modules for top in proper)
    optional = optional_among(questions["listed"], package, files) if questions["listed"] else []
    return {"modules": sorted(tops), "homes": homes, "starred": starred, "is_broken": is_broken, "optional": optional}


def main() -> None:
    questions = json.loads(Path("questions.json").read_text(encoding="utf-8"))
    with contextlib.redirect_stdout(io.StringIO()):
        found = answer(questions, questions["package"])
    print(json.dumps(found))


if __name__ == "__main__":
    main()
