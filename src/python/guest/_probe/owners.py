"""Says whose a file or a frame is: the example's, the package's, a dependency's or Python's."""

from __future__ import annotations

import os
from os import listdir

from _probe.notes import quietly, read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

EXAMPLE, PACKAGE, DEPENDENCY, UNKNOWN = "example", "package", "dependency", "unknown"
STANDARD_LIBRARY, OURS = "standard library", "ours"

SITE = os.path.dirname(os.path.dirname(__file__))
COMMANDS = SITE.rsplit("/", 3)[0] + "/bin/"
SCRIPT, WORKING_FOLDER, SISTERS = "/fixture/probe.py", "/tmp/work/", "/fixture/sisters.txt"
# Where one of its files has the script's usual name.
RENAMED_SCRIPT = WORKING_FOLDER + "__probe__.py"
PROJECT_FOLDER = "/tmp/project/"
TEST_DRIVER = "/fixture/run_tests.py"
OUR_FILES = (f"{SITE}/_probe/", f"{SITE}/_probe_witness.py", TEST_DRIVER, "/fixture/replay.py")
LIBRARY_FILES = (os.path.dirname(os.__file__) + "/", "<frozen ")
# What Python calls the code that it gets with `-c`, and on stdin.
TYPED_IN = ("<string>", "<stdin>")
# What `multiprocessing` gives its own Pythons with `-c`.
POOL_STARTS = [f"from multiprocessing.{name}" for name in ("spawn ", "forkserver ", "resource_tracker ", "semaphore_")]
RANDOM_LETTERS = 8

# The name of the package under test.
package = read_text("/proc/1/cmdline").partition("\0--watch=")[2].partition("\0")[0]
arguments = read_text("/proc/self/cmdline").split("\0")[1:]
is_pool_worker = any(start in argument for argument in arguments for start in POOL_STARTS)
owners: dict[str, str] = {}
# By id, since equal code may be someone else's.
typed_in: dict[int, CodeType] = {}


def normalised(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def records() -> dict[str, str]:
    """The path of each installed package's list of files."""
    folders = (name for name in listdir(SITE) if name.endswith(".dist-info"))
    return {normalised(name.rsplit("-", 2)[0]): f"{SITE}/{name}/RECORD" for name in folders}


def installer_of(path: str) -> str:
    """The package that installed a file."""
    inside = path[len(SITE) + 1 :]
    top_name = normalised(inside.split("/")[0].split(".")[0])
    installed = records()
    if top_name not in installed:
        for name, record in installed.items():
            if f"\n{inside}," in "\n" + (quietly(read_text, record) or ""):
                return name
    return top_name


def is_python_script(path: str) -> bool:
    with open(path, "rb") as file:
        return file.readline(200).rstrip().endswith(b"/python")


class Contents:
    """What the package and its sisters installed."""

    def __init__(self) -> None:
        # Dotted names. In a namespace that others share, they are those of its own parts.
        self.modules: set[str] = set()
        self.commands: set[str] = set()
        self.has_compiled_code = False
        # Whether it can be used without importing a module.
        self.works_unimported = False
        installed, present = records(), listdir(SITE)
        for name in (package, *(quietly(read_text, SISTERS) or "").split()):
            self.add(quietly(read_text, installed.get(name)) or "")
            module = name.replace("-", "_")
            if f"{module}.py" in present or (module in present and not self.modules):
                self.modules.add(module)

    def add(self, record: str) -> None:
        lines = "\n" + record
        self.has_compiled_code |= ".so," in lines
        self.works_unimported |= ".pth," in lines
        known = "\0"
        for line in record.splitlines():
            if line.startswith(known):
                continue
            path = line.partition(",")[0]
            if path.startswith("../"):
                self.add_outside(path, was_shipped="=" in line)
            elif path.endswith((".py", ".so")):
                parts = path.split("/")
                depth = 1
                while depth < len(parts) and "\n" + "/".join(parts[:depth]) + "/__init__.py," not in lines:
                    depth += 1
                known = "/".join(parts[:depth]) + "/"
                self.modules.add(".".join([*parts[: depth - 1], parts[depth - 1].partition(".")[0]]))

    def add_outside(self, path: str, was_shipped: bool) -> None:
        self.works_unimported |= was_shipped
        if path.startswith("../../../bin/"):
            command = COMMANDS + path.rpartition("/")[2]
            self.commands.add(command)
            self.has_compiled_code |= was_shipped and not quietly(is_python_script, command)

    def has_module(self, name: object) -> bool:
        while isinstance(name, str) and name:
            if name in self.modules:
                return True
            name = name.rpartition(".")[0]
        return False


contents = Contents()


def below_site(path: str) -> str:
    return path.rpartition("/site-packages/")[2]


def find_owner(path: str) -> str:
    if path.startswith(OUR_FILES):
        return OURS
    if "/site-packages/" in path:
        module = below_site(path).partition(".")[0].replace("/", ".")
        return PACKAGE if contents.has_module(module) else DEPENDENCY
    if path.startswith(PROJECT_FOLDER) and not os.path.realpath(path).startswith(WORKING_FOLDER):
        return PACKAGE
    if path.startswith(LIBRARY_FILES):
        return STANDARD_LIBRARY
    if path.startswith(COMMANDS):
        return PACKAGE if path in contents.commands else DEPENDENCY
    is_source = path.endswith(".py") or path in arguments
    if path.startswith("<step ") or (is_source and quietly(os.stat, path)):
        return EXAMPLE
    return UNKNOWN


def owner_of_file(path: str) -> str:
    if path not in owners:
        owners[path] = find_owner(path)
    return owners[path]


def nested(code: CodeType) -> list[CodeType]:
    """The code, and that of all its functions and classes."""
    found = [code]
    for known in found:
        found.extend(constant for constant in known.co_consts if isinstance(constant, type(code)))
    return found


def is_example(frame: FrameType) -> bool:
    """Whether it runs the example's own text, and so has lines to name."""
    code = frame.f_code
    if not code.co_filename.startswith(TYPED_IN):
        return owner_of_file(code.co_filename) == EXAMPLE
    if id(code) not in typed_in and frame.f_back is None and code.co_name == "<module>" and not is_pool_worker:
        typed_in.update((id(inner), inner) for inner in nested(code))
    return id(code) in typed_in


def owner_of(frame: FrameType) -> str:
    """Generated code, such as a dataclass's or Cython's, is that of the module whose names it uses."""
    if is_example(frame):
        return EXAMPLE
    owner = owner_of_file(frame.f_code.co_filename)
    module_file = frame.f_globals.get("__file__") if owner == UNKNOWN else None
    if isinstance(module_file, str) and owner_of_file(module_file) != EXAMPLE:
        return owner_of_file(module_file)
    return owner


def example_name(path: str) -> str:
    """What one of the example's files is called in the facts: the same in every run."""
    if path.startswith(TYPED_IN):
        return path[: path.index(">") + 1]
    if path.startswith("<"):
        return path
    path = os.path.abspath(path)
    if path in (SCRIPT, RENAMED_SCRIPT):
        return "probe.py"
    if path == WORKING_FOLDER + "probe.py" and os.path.exists(RENAMED_SCRIPT):
        return "./probe.py"
    if path.startswith(WORKING_FOLDER):
        return path[len(WORKING_FOLDER) :]
    start = len("tmp") + RANDOM_LETTERS
    names = path.split("/")
    return "/".join("tmp..." + name[start:] if name[:3] == "tmp" and len(name) >= start else name for name in names)


def callers(frame: FrameType | None) -> list[FrameType]:
    """The frame and those that called it, innermost first."""
    found = []
    while frame is not None:
        found.append(frame)
        frame = frame.f_back
    return found
