"""What is noted of the example's code: its lines, and the instructions at which it catches or replaces something.

monitor.py and tracer.py call in here as that code runs.
"""

from __future__ import annotations

import _thread
import sys

from _probe import exceptions, instructions, notes, operands, owners, replacements
from _probe.instructions import VERSION
from _probe.notes import quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from _probe.instructions import Instruction

    Action = Callable[[FrameType], None]

# How often one instruction is looked at. The control has to undo every replacement.
MOST_VISITS = sys.maxsize if replacements.IS_UNPATCHED else 50
ARGUMENT_INSTRUCTIONS = 16
STATEMENT_ENDS = ("STORE_SUBSCR", "POP_TOP", "PRINT_EXPR", "CALL_INTRINSIC_1")

codes: dict[int, Code] = {}
reached: dict[str, set[int]] = {}
has_package_run = False


class Pending(_thread._local):
    """What one thread is in the middle of."""

    # The description of the error that a `with` has been given.
    error: object = None
    afterwards: Callable[[], None] | None = None


pending = Pending()


def note_package_ran() -> None:
    global has_package_run
    notes.remark("package_ran")
    has_package_run = True


def lose_track() -> None:
    notes.send(notes.NOTES, "lines_lost")
    if not has_package_run:
        notes.send(notes.NOTES, "package_unseen")


def caught(_frame: FrameType) -> None:
    exceptions.note_handled("caught", exceptions.describe_error(*sys.exc_info()[1:]))


def before_exit_of_with(_frame: FrameType) -> None:
    """Describes the error at once, since `assertRaises` takes away the traceback of what it swallows."""
    pending.error = exceptions.describe_error(*sys.exc_info()[1:])


def swallowed(_frame: FrameType) -> None:
    exceptions.note_handled("caught", pending.error)


def finish(_frame: FrameType) -> None:
    afterwards, pending.afterwards = pending.afterwards, None
    if afterwards is not None:
        afterwards()


def assignment(target: list[Instruction], name: str) -> Action:
    def look(frame: FrameType) -> None:
        pending.afterwards = replacements.before_assignment(frame, operands.evaluate(frame, target, 1)[0], name)

    return look


def item_assignment(table_and_key: list[Instruction]) -> Action:
    """As in `pkg.__dict__["f"] = ...`."""

    def look(frame: FrameType) -> None:
        table, key = operands.evaluate(frame, table_and_key, 2)
        module = sys.modules.get(table.get("__name__", "")) if type(table) is dict else None
        if module is not None and operands.own_names(module) is table:
            pending.afterwards = replacements.before_assignment(frame, module, key)

    return look


def call_of_setattr(arguments: list[Instruction]) -> Action:
    def look(frame: FrameType) -> None:
        replacements.note_replacement(frame, *operands.evaluate(frame, arguments, 2))

    return look


def use_of_modules(frame: FrameType) -> None:
    pending.afterwards = replacements.before_changing_modules(frame)


class Code:
    """One function, class body or module of the example."""

    def __init__(self, code: CodeType) -> None:
        # Held, so that no other gets its id.
        self.code = code
        self.file = owners.example_name(code.co_filename)
        self.reached = reached.setdefault(self.file, set())
        self.instructions = instructions.decode(code)
        self.lines = instructions.lines_of(code)
        self.actions: dict[int, list[Action]] = {}
        self.visits: dict[int, int] = {}
        for at in range(len(self.instructions) - 1):
            self.find_replacement(at)
        self.watched_lines = self.find_watched_lines()
        # Before 3.12 a tracer hears of exceptions, and needs these only while one is on its way.
        self.handlers = dict(self.find_handlers())
        if VERSION >= (3, 12):
            for offset, action in self.handlers.items():
                self.actions.setdefault(offset, []).append(action)

    def watch(self, at: int, action: Action) -> None:
        self.actions.setdefault(self.instructions[at].offset, []).append(action)

    def find_replacement(self, at: int) -> None:
        listed = self.instructions
        name, argument = listed[at].name, listed[at].argument
        if name in ("STORE_ATTR", "DELETE_ATTR"):
            start = operands.start_of(listed, at - 1)
            if start is not None:
                self.watch(at, assignment(listed[start:at], argument))
                self.watch(at + 1, finish)
        elif name == "STORE_SUBSCR" and not {"__dict__", "vars"}.isdisjoint(self.code.co_names):
            key = operands.start_of(listed, at - 1)
            start = None if key is None else operands.start_of(listed, key - 1)
            if start is not None:
                self.watch(at, item_assignment(listed[start:at]))
                self.watch(at + 1, finish)
        elif name in ("LOAD_NAME", "LOAD_GLOBAL") and argument in ("setattr", "delattr"):
            self.watch(at, call_of_setattr(listed[at + 1 : at + ARGUMENT_INSTRUCTIONS]))
        elif name in ("LOAD_ATTR", "LOAD_NAME", "LOAD_GLOBAL") and argument == "modules":
            for end in range(at, len(listed) - 1):
                if listed[end].name in STATEMENT_ENDS:
                    self.watch(at, use_of_modules)
                    self.watch(end + 1, finish)
                    break

    def find_handlers(self) -> list[tuple[int, Action]]:
        """The start of each `except` block's body, and each place where a `with` has swallowed an error."""
        found: list[tuple[int, Action]] = []
        names = [instruction.name for instruction in self.instructions]
        for at, instruction in enumerate(self.instructions):
            name, following = names[at], names[at + 1 : at + 3]
            if VERSION < (3, 11):
                # It takes the error's type, value and traceback off the stack.
                if name == "POP_TOP" and following[1:] == ["POP_TOP"] and following[0].startswith(("POP_TOP", "STORE")):
                    found.append((instruction.offset, caught))
            elif name == "CHECK_EG_MATCH" or (name == "POP_TOP" and names[at - 1] == "PUSH_EXC_INFO"):
                found.append((instruction.offset, caught))
            elif name == "CHECK_EXC_MATCH":
                found.append((self.instructions[at + 2].offset, caught))
            elif name == "WITH_EXCEPT_START":
                end = names.index("POP_EXCEPT", at)
                # That one cleans up after an `__exit__` that raises.
                end = names.index("POP_EXCEPT", end + 1) if names[end + 1] == "RERAISE" else end
                found += [(instruction.offset, before_exit_of_with), (self.instructions[end].offset, swallowed)]
        return found

    def find_watched_lines(self) -> set[int]:
        return {self.lines.get(offset, 0) for offset in self.actions if self.visits.get(offset, 0) <= MOST_VISITS}

    def reach(self, line: int) -> None:
        if line > 0 and line not in self.reached:
            note_line(self.file, line, "")
            self.reached.add(line)

    def unreached(self) -> set[int]:
        return set(self.lines.values()) - self.reached

    def visit(self, frame: FrameType, offset: int) -> bool:
        """Gives whether the instruction is worth another visit."""
        visits = self.visits[offset] = self.visits.get(offset, 0) + 1
        if visits == MOST_VISITS + 1:
            self.watched_lines = self.find_watched_lines()
        if visits > MOST_VISITS:
            return False
        for action in self.actions[offset]:
            quietly(action, frame)
        return True


def note_line(file: str, line: int, mark: str) -> None:
    """Not as JSON, so that the pipe holds more. The mark `?` is for a line that may have run unseen."""
    if not notes.write_line(notes.LINES, f"{mark}{line} {file}"):
        notes.send(notes.NOTES, "lines_lost")


def code_of(code: Any) -> Code:
    if id(code) not in codes:
        codes[id(code)] = Code(code)
    return codes[id(code)]
