"""Tells the watchdog what happens inside a script's Python, and leaves the script as it was.

A .pth file imports it into every Python of an environment. It does nothing unless the watchdog
was given --watch=PACKAGE. Its parts are in _probe/. None of them is on the stack while the script's
code runs, so tracebacks never show them. The drivers of tests and transcripts call the functions here.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType


def begin_step() -> None:
    from _probe import hooks, notes

    notes.quietly(hooks.Imports.on_example)


def note_failed_step(error: BaseException, traceback: TracebackType | None) -> None:
    """With no frames, it takes the step for one that does not compile."""
    from _probe import exceptions, notes

    notes.quietly(exceptions.note_exception, "exception", error, traceback)
    notes.quietly(exceptions.note_caught, error, traceback)


def source_of_failed_test(error: BaseException) -> object:
    from _probe import exceptions, notes, sources

    exceptions.left_the_example(error.__traceback__)
    return notes.quietly(sources.source_of, error, error.__traceback__)


def note_test(test: dict[str, object]) -> None:
    from _probe import notes

    notes.quietly(notes.send, notes.NOTES, {"test": test})


def follow_example() -> None:
    if sys.version_info >= (3, 12):
        from _probe.monitor import start
    else:
        from _probe.tracer import start
    start()


def start() -> None:
    from _probe import endings, futures, hooks, loading, notes, replacements, runners, stacks, warned
    from _probe.notes import NOTES, quietly, send

    imports = quietly(loading.ImportWatch)
    endings.last_tasks += [lambda: imports.note(list(sys.modules)), warned.note_kept_coroutines]
    endings.last_tasks.append(replacements.note_idle_mocks)
    endings.watch_exits()
    endings.watch_threads()
    quietly(stacks.watch_stacks)
    if notes.is_main_process():
        send(NOTES, "started")
        warned.watch_warnings()
    hooks.watch_imports()
    hooks.after_import("warnings", warned.watch_coroutines)
    hooks.after_import("multiprocessing.process", endings.watch_workers)
    futures.watch_futures()
    runners.watch_runners()
    replacements.watch_tools()
    notes.remark("traced")
    if os.environ.get("PROBE_CONTROL") in ("inert", "inert-false"):
        from _probe import inert

        inert.stand_in_for_package()
    try:
        follow_example()
    except Exception:
        send(NOTES, "lines_lost")
        send(NOTES, "package_unseen")


def is_watched() -> bool:
    with open("/proc/1/cmdline", "rb", buffering=0) as file:
        return b"\0--watch=" in file.read()


try:
    if is_watched():
        start()
except Exception:
    # Whatever goes wrong in here is no business of the script's.
    pass
