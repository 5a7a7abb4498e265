"""Sends notes to the watchdog. Each is a line of JSON, written to one of its pipes."""

from __future__ import annotations

import os

# Bound now, since scripts replace what is in `os` with mocks.
from os import close, getpid, read, write
from os import open as open_fd

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The watchdog's descriptors.
NOTES, WARNINGS, STACKS = 100, 101, 102
CHILD_STACKS, LINES, HANDLED, STREAMS = 105, 106, 107, 108
MOST_NOTES = {NOTES: 32, WARNINGS: 200, HANDLED: 64}
ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}

sent: dict[int, set[str]] = {NOTES: set(), WARNINGS: set(), HANDLED: set()}
remarks: set[str] = set()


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


def write_line(pipe: int, line: str) -> bool:
    """Gives whether it fitted. Opens the pipe each time, since a script may close any descriptor."""
    # The first newline ends any note that a full pipe cut short.
    data = f"\n{line}\n".encode("utf-8", "replace")
    fd = open_pipe(pipe)
    try:
        return write(fd, data) == len(data)
    except BlockingIOError:
        return False
    finally:
        close(fd)


def send(pipe: int, note: object) -> None:
    line = to_json(note)
    if line not in sent[pipe]:
        sent[pipe].add(line)
        write_line(pipe, line)


def has_room(pipe: int) -> bool:
    return len(sent[pipe]) < MOST_NOTES[pipe]


def remark(note: object) -> None:
    """Sends a short note about the example. The host trusts no lines if one of these is lost."""
    line = to_json(note)
    if line not in remarks:
        if not write_line(LINES, line):
            send(NOTES, "lines_lost")
        remarks.add(line)


def find_script_pid() -> int:
    """The watchdog's first child. An orphan also has it for a parent, but was started later."""
    if os.getppid() != 1:
        return 0
    children = quietly(read_text, "/proc/1/task/1/children")
    return getpid() if not children or int(children.split()[0]) == getpid() else 0


SCRIPT_PID = find_script_pid()


def is_main_process() -> bool:
    return getpid() == SCRIPT_PID
