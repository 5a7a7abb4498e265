"""Notes how a process or a thread ends: of an uncaught exception, or because the example says so."""

from __future__ import annotations

import _thread
import atexit
import os
import sys
from os import _exit

from _probe import hooks, notes, owners, sources
from _probe.exceptions import note_exception
from _probe.notes import quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType, TracebackType
    from typing import Any

# Called as the process ends, after the example's own exit handlers.
last_tasks: list[Callable[[], object]] = []
exits: list[object] = []
MAIN_THREAD, this_thread = _thread.get_ident(), _thread.get_ident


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


def is_outermost(frame: FrameType) -> bool:
    """Whether an exception that leaves it ends the process."""
    outer = owners.callers(frame.f_back)
    return this_thread() == MAIN_THREAD and all(caller.f_globals.get("__name__") == "runpy" for caller in outer)


def exit_of(traceback: TracebackType | None) -> tuple[str, object]:
    """Of a SystemExit: whether the example raised it or a library did, and the example's innermost line."""
    kind, innermost = "ended_at", traceback
    while innermost is not None:
        # That is where `exit` and `quit` are.
        if innermost.tb_frame.f_globals.get("__name__") != "_sitebuiltins":
            kind = "exit" if owners.is_example(innermost.tb_frame) else "ended_at"
        innermost = innermost.tb_next
    return kind, sources.innermost_place(traceback)


def note_exit(ending: tuple[str, object] | None) -> None:
    if ending is not None and ending[1] is not None and notes.is_main_process():
        exits.append(ending)
        notes.remark(dict([ending]))


def watch_exits() -> None:
    show = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        show(kind, error, traceback)
        quietly(note_uncaught)

    def at_exit() -> None:
        quietly(note_uncaught)
        for task in last_tasks:
            quietly(task)

    def exit_now(status: int) -> None:
        caller = quietly(sys._getframe, 2)
        if caller is not None:
            kind = "exit" if quietly(owners.is_example, caller) else "ended_at"
            quietly(note_exit, (kind, quietly(sources.example_place, caller)))
        quietly(at_exit)
        _exit(status)

    # Libraries compare the two to learn whether anyone has set a hook.
    sys.excepthook = sys.__excepthook__ = excepthook  # type: ignore[misc,unused-ignore]
    atexit.register(at_exit)
    # Under its own name, by which a process pool pickles it.
    exit_now.__module__, exit_now.__name__, exit_now.__qualname__ = "os", "_exit", "_exit"
    os._exit = exit_now  # type: ignore[assignment]


def note_death_in(function: str, depth: int, kind: str) -> None:
    """Notes the exception that is being handled, if the caller at that depth is the function which reports deaths."""
    _, error, traceback = sys.exc_info()
    if error is not None and not isinstance(error, SystemExit) and sys._getframe(depth + 1).f_code.co_name == function:
        note_exception(kind, error, traceback)


def watch_workers(process: Any) -> None:
    """`multiprocessing` prints a process's uncaught exception itself, after asking for the process's name."""
    name = process.BaseProcess.name

    def listen(self: object) -> object:
        try:
            note_death_in("_bootstrap", 1, "child_exception")
        except Exception:
            pass
        return name.fget(self)

    process.BaseProcess.name = name.getter(listen)


def watch_old_threads(threading: Any) -> None:
    hooks.before_call(threading, "_format_exc", lambda: note_death_in("_bootstrap_inner", 2, "thread_exception"))


def watch_threads() -> None:
    """`threading` makes one of these for each thread that dies, whichever hook then gets it."""
    real: Any = getattr(_thread, "_ExceptHookArgs", None)
    # Python 3.7 has none.
    if real is None:
        hooks.after_import("threading", watch_old_threads)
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
