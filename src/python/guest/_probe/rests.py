"""Decides when the tracer of tracer.py rests, so that long work runs at full speed and recursion goes as deep.

A rest lasts while one line of the example waits for a call. It is safe if nothing can be missed meanwhile.
Otherwise it is put off for a while, and then the lines that may run unseen are noted as unsure.
"""

from __future__ import annotations

import sys

from _probe import example, instructions, notes, owners
from _probe.operands import IS_FUNCTION, READS_LOCALS
from _probe.replacements import IS_UNPATCHED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType, TracebackType
    from typing import Any

# Events with no new line before a safe rest, and before any other. An event costs under a microsecond.
PATIENCE, LONG_PATIENCE = 4000, 400_000
# After this many rests with no new line, the waiting line is itself in a long loop.
MOST_RESTS = 100
# The depth that has to be left for a tracer to go on.
HEADROOM = 200
CLOCKS = {"perf_counter", "perf_counter_ns", "process_time", "monotonic", "timeit", "default_timer", "setitimer"}
EXITS = {"exit", "quit", "SystemExit"}
IS_RESUMABLE = 0x20 | 0x80 | 0x200
# pytest shows no variable whose name starts so.
ALARM = "@probe"

NESTED: Any = int
for _ in range(HEADROOM):
    NESTED = (NESTED,)

get_limit = sys.getrecursionlimit
guarded: dict[int, list[range]] = {}
unsure: set[tuple[str, int]] = set()
times_itself = counts_references = False


def learn(outer: CodeType) -> None:
    """Takes in code that is about to run for the first time, with all its functions."""
    global times_itself, counts_references
    for code in owners.nested(outer):
        guarded[id(code)] = instructions.guarded_ranges(code, example.code_of(code).instructions)
        names = set(code.co_names)
        times_itself |= not CLOCKS.isdisjoint(names)
        # A tracer makes Python keep a copy of each frame's variables.
        counts_references |= "getrefcount" in names and instructions.VERSION < (3, 11)


def is_guarded(frame: FrameType) -> bool:
    return any(frame.f_lasti in block for block in guarded[id(frame.f_code)])


def is_near_recursion_limit() -> bool:
    """Tried out, since calls through C count too. Before 3.10, meeting the limit from close by is fatal later."""
    if get_limit() < 2 * HEADROOM:
        return True
    try:
        return not isinstance(0, NESTED)
    except RecursionError:
        return True


def may_package_run() -> bool:
    """For the first time."""
    return not example.has_package_run and any(name in sys.modules for name in owners.contents.modules)


def is_run_by_a_tool() -> bool:
    return not example.codes and not any(argument.startswith(owners.OUR_FILES) for argument in owners.arguments)


def note_unsure(codes: list[example.Code]) -> None:
    for code in codes:
        for line in sorted(code.unreached()):
            if (code.file, line) not in unsure:
                unsure.add((code.file, line))
                example.note_line(code.file, line, "?")


class Alarm:
    """Kept among a frame's variables, and so freed when that returns, unless a traceback holds the frame."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake

    def __del__(self) -> None:
        try:
            self.wake()
        except Exception:
            pass


class Rest:
    def __init__(self, waiting: list[FrameType]) -> None:
        """`waiting` are the example's frames that stand still meanwhile, innermost first."""
        self.codes = [example.codes[id(frame.f_code)] for frame in waiting]
        # By id, since holding a frame would keep its variables alive.
        self.anchor = (id(waiting[0]), waiting[0].f_lineno) if waiting else None
        self.is_guarded = any(map(is_guarded, waiting))

    def end(self, frame: FrameType, traceback: TracebackType | None) -> None:
        """Checks that the line is still waiting, or was left by the error of this traceback."""
        places = [(id(caller), caller.f_lineno) for caller in owners.callers(frame)]
        while traceback is not None:
            places.append((id(traceback.tb_frame), traceback.tb_lineno))
            traceback = traceback.tb_next
        if self.anchor is not None and self.anchor not in places:
            note_unsure(self.codes)
            if self.is_guarded:
                example.lose_track()


def can_hold_alarm(frame: FrameType) -> bool:
    code = frame.f_code
    return code.co_flags & (IS_FUNCTION | IS_RESUMABLE) == IS_FUNCTION and READS_LOCALS.isdisjoint(code.co_names)


def find_anchor(stack: list[FrameType], is_looping: bool) -> int:
    """The position of the innermost frame of the example that can wait for its callee, or the stack's length."""
    own = [at for at, frame in enumerate(stack) if id(frame.f_code) in example.codes]
    calls: dict[int, int] = {}
    for at in own:
        calls[id(stack[at].f_code)] = calls.get(id(stack[at].f_code), 0) + 1
    for at in own[1:] if is_looping else own:
        if at > 0 and calls[id(stack[at].f_code)] == 1 and can_hold_alarm(stack[at - 1]):
            return at
    return len(stack)


class Pace:
    """What one thread's tracer has cost."""

    def __init__(self) -> None:
        self.quiet = self.wasted = self.rests = 0
        self.next_try = PATIENCE
        # Whether a module of the example is being loaded, which under pytest takes many calls.
        self.expects_example = False

    def find_news(self) -> None:
        self.quiet, self.rests, self.next_try = 0, 0, PATIENCE

    def consider_rest(self, frame: FrameType, events: int, wake: Callable[[Rest], None]) -> Rest | None:
        self.quiet += events
        is_deep = is_near_recursion_limit()
        if not is_deep and (self.quiet < self.next_try or IS_UNPATCHED):
            return None
        stack = owners.callers(frame)
        anchor = find_anchor(stack, self.rests > MOST_RESTS)
        waiting = [caller for caller in stack[anchor:] if id(caller.f_code) in example.codes]
        moving = {id(caller.f_code) for caller in stack[:anchor]}
        still = {id(caller.f_code) for caller in waiting}
        may_run = [
            code
            for key, code in list(example.codes.items())
            if key in moving or (key not in still and code.code.co_flags & IS_FUNCTION)
        ]
        may_exit = any(not EXITS.isdisjoint(code.code.co_names) for code in may_run)
        may_catch = any(map(is_guarded, waiting)) or any(code.handlers for code in may_run)
        # Where a tool is the program, it may run the example with `exec`, of which only an audit hook hears.
        may_start = self.expects_example or (is_run_by_a_tool() and not hasattr(sys, "addaudithook"))
        may_miss = may_exit or may_catch or may_start or may_package_run()
        is_safe = not (may_miss or any(code.unreached() for code in may_run))
        if not (is_safe or is_deep or times_itself or self.wasted > LONG_PATIENCE):
            self.wasted += PATIENCE
            self.next_try = self.quiet + PATIENCE
            return None
        self.rests += 1
        note_unsure(may_run)
        if may_start:
            example.lose_track()
        if may_package_run():
            notes.send(notes.NOTES, "package_unseen")
        rest = Rest(waiting)
        if waiting:
            stack[anchor - 1].f_locals[ALARM] = Alarm(lambda: wake(rest))
        return rest
