"""Has a Python show its stacks at a fatal signal or a timeout, and say where its buffered output is."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found,unused-ignore]
import faulthandler
import os
import sys
from os import close, dup2, getpid

from _probe import notes
from _probe.notes import CHILD_STACKS, STACKS, quietly

# The watchdog's signal.
SHOW_STACKS = _signal.SIGRTMAX - 1
# High, so that a script's own files get the numbers that they would have had.
OWN_STACKS = 1000
ENDING_SIGNALS = ("SIGALRM", "SIGHUP", "SIGQUIT", "SIGSYS", "SIGTERM", "SIGTRAP", "SIGXCPU")
STREAMS = ("__stdout__", "stdout", "__stderr__", "stderr")


def open_stacks(pipe: int) -> None:
    fd = notes.open_pipe(pipe)
    try:
        dup2(fd, OWN_STACKS, inheritable=False)
    finally:
        close(fd)


def leave_main_stacks() -> None:
    """A forked child's stacks are not the script's."""
    if os.path.samefile(f"/proc/self/fd/{OWN_STACKS}", f"/proc/1/fd/{STACKS}"):
        open_stacks(CHILD_STACKS)


def note_streams() -> None:
    """The addresses of the names in `sys`, from which unflushed.py finds the streams."""
    keys = {name: id(name) for name in vars(sys)}
    notes.write_line(notes.STREAMS, " ".join(map(str, [getpid(), id(vars(sys)), *(keys[name] for name in STREAMS)])))


def after_fork() -> None:
    quietly(leave_main_stacks)
    quietly(note_streams)


def watch_stacks() -> None:
    is_main = notes.is_main_process()
    quietly(note_streams)
    os.register_at_fork(after_in_child=after_fork)
    open_stacks(STACKS if is_main else CHILD_STACKS)
    # A child that was started with its own faulthandler prints as it would have.
    if is_main or not faulthandler.is_enabled():
        faulthandler.enable(OWN_STACKS)
    faulthandler.register(SHOW_STACKS, OWN_STACKS)
    for name in ENDING_SIGNALS if is_main else ():
        faulthandler.register(getattr(_signal, name), OWN_STACKS, chain=True)
