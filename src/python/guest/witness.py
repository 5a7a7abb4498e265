"""Tells the watchdog what happens inside a script's Python, and leaves the script as it was.

A .pth file imports it into every Python of an environment. It does nothing unless the watchdog
was given --watch=PACKAGE. Each note is a line of JSON, written to one of the watchdog's pipes.
No function here is on the stack while the script's code runs, so tracebacks never show it.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found,unused-ignore]
import _thread
import atexit
import faulthandler
import os
import sys

# Bound now, since scripts replace what is in `os` with mocks.
from os import _exit, close, getpid, listdir, read, write
from os import open as open_fd

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import TracebackType
    from typing import Any

# The watchdog's descriptors and signal.
NOTES, WARNINGS, STACKS = 100, 101, 102
SHOW_STACKS = _signal.SIGRTMAX - 1
# High, so that a script's own files get the numbers that they would have had.
OWN_STACKS = 1000
ENDING_SIGNALS = ("SIGALRM", "SIGHUP", "SIGQUIT", "SIGSYS", "SIGTERM", "SIGTRAP", "SIGXCPU")

MESSAGE_LENGTH = 4000
WARNING_LENGTH = 1000
MOST_LINKED = 16
MOST_NOTES = {NOTES: 32, WARNINGS: 200}
SITE = os.path.dirname(__file__)
ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}

sent: dict[int, set[str]] = {NOTES: set(), WARNINGS: set()}
script_pid = 0
package = ""


def to_json(value: object) -> str:
    """By hand: importing the module would cost more than all the rest."""
    if isinstance(value, dict):
        return "{" + ",".join(f'"{key}":{to_json(item)}' for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    if isinstance(value, str):
        return '"' + value.translate(ESCAPES) + '"'
    return "null" if value is None else str(value).lower()


def open_pipe(pipe: int) -> int:
    return open_fd(f"/proc/1/fd/{pipe}", os.O_WRONLY | os.O_NONBLOCK)


def send(pipe: int, note: object) -> None:
    """Opens the pipe for each note, since a script may close any descriptor."""
    line = to_json(note)
    if line in sent[pipe]:
        return
    sent[pipe].add(line)
    fd = open_pipe(pipe)
    try:
        # The first newline ends any note that a full pipe cut short.
        write(fd, f"\n{line}\n".encode("utf-8", "replace"))
    finally:
        close(fd)


def has_room(pipe: int) -> bool:
    return len(sent[pipe]) < MOST_NOTES[pipe]


def quietly(action: Any, *arguments: object) -> Any:
    """Whatever goes wrong in here is no business of the script's."""
    try:
        return action(*arguments)
    except Exception:
        return None


def read_text(path: str) -> str:
    fd = open_fd(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: read(fd, 1 << 16), b"")).decode("utf-8", "replace")
    finally:
        close(fd)


def normalised(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def records() -> dict[str, str]:
    """The path of each installed package's list of files."""
    folders = (name for name in listdir(SITE) if name.endswith(".dist-info"))
    return {normalised(name.rsplit("-", 2)[0]): f"{SITE}/{name}/RECORD" for name in folders}


def owner(path: str) -> str:
    """The package that installed a file."""
    inside = path[len(SITE) + 1 :]
    top_name = normalised(inside.split("/")[0].split(".")[0])
    installed = records()
    if top_name not in installed:
        for name, record in installed.items():
            if f"\n{inside}," in "\n" + (quietly(read_text, record) or ""):
                return name
    return top_name


def importable_names() -> set[str]:
    """The package's top-level modules. Empty where it can be used without importing one."""
    names = set()
    for line in read_text(records()[package]).splitlines():
        path = line.split(",")[0]
        if path.endswith(".pth") or (path.startswith("../") and "=" in line):
            return set()
        if path.endswith((".py", ".so")) and not path.startswith("../"):
            names.add(path.split("/")[0].split(".")[0])
    if package.replace("-", "_") + ".py" in listdir(SITE):
        names.add(package.replace("-", "_"))
    return names


class ImportWatch:
    """Listens to the finder of site-packages until the package is asked for."""

    def __init__(self) -> None:
        finders: dict[str, Any] = sys.path_importer_cache
        self.finder = finders[SITE]
        self.find_spec = self.finder.find_spec
        self.names: set[str] | None = None
        self.loaded = False
        self.finder.find_spec = self.listen

    def listen(self, name: str, *rest: object, **named: object) -> object:
        quietly(self.note, [name])
        return self.find_spec(name, *rest, **named)

    def note(self, asked: list[str]) -> None:
        if self.loaded:
            return
        if package.replace("-", "_") not in asked:
            if self.names is None:
                self.names = quietly(importable_names) or set()
            if self.names and self.names.isdisjoint(asked):
                return
        self.loaded = True
        del self.finder.find_spec
        send(NOTES, "loaded")


def message_of(error: BaseException) -> str:
    # A SyntaxError's own text holds a file name.
    message = quietly(str, error.msg if isinstance(error, SyntaxError) else error)
    return message or ""


def headline(error: BaseException) -> str:
    """What a traceback says of one exception, below its frames."""
    kind, message = type(error), message_of(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    lines = [module + kind.__qualname__ + (f": {message}" if message else "")]
    notes = error.__dict__.get("__notes__")
    lines.extend(map(str, notes) if isinstance(notes, list) else ())
    return "\n".join(lines)[:MESSAGE_LENGTH]


def linked(error: BaseException, with_context: bool) -> list[BaseException]:
    """An exception with its explicit causes and, for a group, its members."""
    found = [error]
    for known in found:
        links = [known.__cause__, known.__context__ if with_context else None]
        if any(kind.__name__ == "BaseExceptionGroup" for kind in type(known).__mro__):
            links.extend(getattr(known, "exceptions", ()))
        for link in links:
            if link is not None and len(found) < MOST_LINKED and not any(link is other for other in found):
                found.append(link)
    return found


def program_output(errors: list[BaseException]) -> str | None:
    """Where a program that the script ran has failed, the end of what was captured from it."""
    for error in errors:
        if type(error).__name__ == "CalledProcessError":
            streams = filter(None, (getattr(error, "output", None), getattr(error, "stderr", None)))
            texts = (text.decode("utf-8", "replace") if isinstance(text, bytes) else str(text) for text in streams)
            return "\n".join(text[-MESSAGE_LENGTH:] for text in texts)
    return None


def describe(error: BaseException, traceback: TracebackType | None) -> dict[str, object]:
    file = function = line = installed_file = None
    if traceback is None and isinstance(error, SyntaxError):
        file, line = error.filename, error.lineno
    while traceback is not None:
        code = traceback.tb_frame.f_code
        file, function, line = code.co_filename, code.co_name, traceback.tb_lineno
        if file.startswith(SITE):
            installed_file = file
        elif traceback.tb_frame.f_globals.get("__name__") == "__main__":
            installed_file = None
        traceback = traceback.tb_next
    causes = linked(error, with_context=False)
    context = [link for link in linked(error, with_context=True) if not any(link is cause for cause in causes)]
    return {
        "type": type(error).__name__,
        "message": message_of(error)[:MESSAGE_LENGTH],
        "package": quietly(owner, installed_file) if installed_file else None,
        "file": file,
        "function": function,
        "line": line,
        "says": [headline(cause) for cause in causes],
        "context": [headline(link)[:WARNING_LENGTH] for link in context],
        "program_output": program_output(causes),
    }


def note_warning(category: type, message: object, silenced: bool) -> None:
    if has_room(WARNINGS):
        warning = {"category": category.__name__, "message": str(message)[:WARNING_LENGTH], "silenced": silenced}
        send(WARNINGS, {"warning": warning})


def note_exception(kind: str, error: BaseException, traceback: TracebackType | None) -> None:
    if getpid() != script_pid:
        kind = "child_exception"
    if kind == "exception" or has_room(NOTES):
        send(NOTES, {kind: describe(error, traceback)})
    if isinstance(error, Warning):
        note_warning(type(error), error, silenced=False)


def note_uncaught() -> None:
    """Python leaves an uncaught exception in `sys`, whichever hook then shows it."""
    error, traceback = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
    if error is None or isinstance(error, SystemExit):
        return
    # Test runners and consoles leave there what they caught.
    if traceback is None:
        is_uncaught = isinstance(error, SyntaxError) and error.filename == sys.argv[0]
    else:
        frame = traceback.tb_frame
        is_outermost = frame.f_code.co_name in ("<module>", "_run_module_as_main") and frame.f_back is None
        is_uncaught = is_outermost and frame.f_globals.get("__name__") in ("__main__", "runpy")
    if is_uncaught:
        note_exception("exception", error, traceback)


def watch_exits(imports: ImportWatch | None) -> None:
    show = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        show(kind, error, traceback)
        quietly(note_uncaught)

    def at_exit() -> None:
        quietly(note_uncaught)
        if imports is not None:
            quietly(imports.note, list(sys.modules))

    def exit_now(status: int) -> None:
        quietly(at_exit)
        _exit(status)

    # Libraries compare the two to learn whether anyone has set a hook.
    sys.excepthook = sys.__excepthook__ = excepthook  # type: ignore[misc,unused-ignore]
    atexit.register(at_exit)
    # Under its own name, by which a process pool pickles it.
    exit_now.__module__, exit_now.__name__, exit_now.__qualname__ = "os", "_exit", "_exit"
    os._exit = exit_now  # type: ignore[assignment]


def watch_threads() -> None:
    """`threading` makes one of these for each thread that dies, whichever hook then gets it."""
    real: Any = getattr(_thread, "_ExceptHookArgs", None)
    # Python 3.7 has none, and its threads' deaths are read from stderr.
    if real is None:
        return

    class Listening(type):
        def __call__(cls, fields: Any) -> Any:
            if sys._getframe(1).f_code.co_name == "invoke_excepthook" and not isinstance(fields[1], SystemExit):
                quietly(note_exception, "thread_exception", fields[1], fields[2])
            return real(fields)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real)

    stand_in = Listening("_ExceptHookArgs", (), {"__module__": "_thread"})
    setattr(_thread, "_ExceptHookArgs", stand_in)  # noqa: B010
    if "threading" in sys.modules:
        setattr(sys.modules["threading"], "ExceptHookArgs", stand_in)  # noqa: B010


def listening_filter(plain: tuple[Any, ...]) -> tuple[Any, ...]:
    """A filter that acts and reads as `plain` does, and notes each warning that it takes.

    The interpreter reads a filter's slots directly, and asks first of the message and then of
    the category. Python code goes through the methods, which show `plain`.
    """
    action, pattern, category, module, line = plain
    matched: dict[int, str | None] = {}
    thread = _thread.get_ident

    class Message:
        def match(self, text: str) -> bool:
            fits = pattern is None or bool(pattern.match(text))
            matched[thread()] = text if fits else None
            return fits

    class Category(type):
        def __subclasscheck__(cls, raised: type) -> bool:
            fits, text = issubclass(raised, category), matched.pop(thread(), None)
            if fits and text is not None:
                quietly(note_warning, raised, text, action == "ignore")
            return fits

    class Filter(tuple):  # type: ignore[type-arg]
        def __iter__(self) -> Iterator[Any]:
            return iter(plain)

        def __reduce_ex__(self, _protocol: object) -> tuple[Any, ...]:
            return tuple, (plain,)

    for name in ("__getitem__", "__contains__", "__eq__", "__ne__", "__hash__", "__repr__"):
        setattr(Filter, name, staticmethod(getattr(plain, name)))
    return Filter((action, Message(), Category("Warning", (), {}), module, line))


def watch_warnings() -> None:
    import warnings

    filters: Any = warnings.filters
    for at, entry in enumerate(filters):
        if entry[0] in ("ignore", "error") and entry[3:] == (None, 0):
            filters[at] = listening_filter(entry)
    # Every warning that is shown or recorded becomes one of these first.
    shown: Any = warnings.WarningMessage
    initialise = shown.__init__

    def listen(self: Any, *arguments: object, **named: object) -> None:
        initialise(self, *arguments, **named)
        quietly(note_warning, self.category, self.message, False)

    shown.__init__ = listen


def watch_stacks() -> None:
    fd = open_pipe(STACKS)
    try:
        os.dup2(fd, OWN_STACKS, inheritable=False)
    finally:
        close(fd)
    faulthandler.enable(OWN_STACKS)
    faulthandler.register(SHOW_STACKS, OWN_STACKS)
    for name in ENDING_SIGNALS:
        faulthandler.register(getattr(_signal, name), OWN_STACKS, chain=True)
    # A forked child's stacks are not the script's.
    os.register_at_fork(after_in_child=lambda: quietly(discard_stacks))


def discard_stacks() -> None:
    if getpid() != script_pid and os.path.samefile(f"/proc/self/fd/{OWN_STACKS}", f"/proc/1/fd/{STACKS}"):
        close(OWN_STACKS)


def start() -> None:
    global package, script_pid
    package = read_text("/proc/1/cmdline").partition("\0--watch=")[2].partition("\0")[0]
    if not package:
        return
    # The watchdog's first child. An orphan also has it for a parent, but was started later.
    if os.getppid() == 1 and is_first_child():
        script_pid = getpid()
    watch_exits(quietly(ImportWatch))
    watch_threads()
    if script_pid:
        send(NOTES, "started")
        quietly(watch_stacks)
        watch_warnings()


def is_first_child() -> bool:
    children = quietly(read_text, "/proc/1/task/1/children")
    return not children or int(children.split()[0]) == getpid()


quietly(start)
