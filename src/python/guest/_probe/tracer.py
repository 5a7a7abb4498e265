"""Follows the example before Python 3.12, with `sys.settrace`.

A tracer slows down all code, so it is off during imports and rests during long work: see rests.py.
Before 3.10 a frame that has `f_trace` gives the line that a tracer last saw, so none keeps it when we stop.
"""

from __future__ import annotations

import _thread
import sys

from _probe import endings, example, exceptions, hooks, instructions, owners, rests
from _probe.notes import quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType
    from typing import Any

set_trace, get_trace, get_frame = sys.settrace, sys.gettrace, sys._getframe
# How many events pass between two looks at the depth of the stack and at the time spent.
INTERVAL = 16
# They set a tracer from C, where it cannot be heard.
COMPILED_TRACERS = ("coverage.tracer", "line_profiler")
# Where a frame stands when it awaits. Before 3.11 that is the instruction before its YIELD_FROM.
PAUSES = ("YIELD", "LOAD_CONST")

# The files whose calls tell nothing more.
passed_over: set[str] = set()
has_given_way = is_auditing = False


class Tracer:
    """That of one thread."""

    def __init__(self) -> None:
        self.pace = rests.Pace()
        self.rest: rests.Rest | None = None
        self.is_on = self.has_stopped = False
        # By the id of the frame that it has reached, each error's id and description. Holding it would keep it alive.
        self.errors: dict[int, tuple[int, object]] = {}
        # Who exits and where, while a SystemExit is on its way.
        self.exit: tuple[str, object] | None = None
        # The id of a frame whose variables were copied, which on 3.11 only reading them again renews.
        self.copied = 0
        self.on_call, self.on_event = self.listeners()

    def listeners(self) -> tuple[Any, Any]:
        """Closures, since they are the quickest."""
        countdown, codes = INTERVAL, example.codes

        def on_call(frame: FrameType, _event: str, _argument: object) -> Any:
            nonlocal countdown
            countdown -= 1
            if countdown < 0:
                countdown = INTERVAL
                if quietly(self.look_around, frame):
                    return None
            if frame.f_code.co_filename in passed_over:
                return None
            return on_event if quietly(self.enter, frame) else None

        def on_event(frame: FrameType, event: str, argument: Any) -> None:
            nonlocal countdown
            countdown -= 1
            code, line = codes[id(frame.f_code)], frame.f_lineno
            is_known = event == "line" and line in code.reached and line not in code.watched_lines
            if not is_known or frame.f_trace_opcodes or self.copied:
                quietly(self.follow, frame, code, event, argument)
            if countdown < 0 and event == "line":
                countdown = INTERVAL
                quietly(self.look_around, frame)

        return on_call, on_event

    def enter(self, frame: FrameType) -> bool:
        """Gives whether the frame is to be followed."""
        path = frame.f_code.co_filename
        if owners.is_example(frame):
            if id(frame.f_code) not in example.codes:
                rests.learn(frame.f_code)
                self.pace.expects_example = False
            if rests.counts_references:
                give_way()
            # A generator that is resumed goes on in the middle of a line.
            is_watched = frame.f_lineno in example.codes[id(frame.f_code)].watched_lines
            frame.f_trace_opcodes = is_watched or id(frame) in self.errors
            return not has_given_way
        if not example.has_package_run and owners.owner_of(frame) == owners.PACKAGE:
            example.note_package_ran()
        if owners.owner_of_file(path) != owners.UNKNOWN:
            passed_over.add(path)
        return False

    def follow(self, frame: FrameType, code: example.Code, event: str, argument: Any) -> None:
        if event == "line":
            self.see_line(frame, code)
        elif event == "exception":
            self.see_exception(frame, code, argument[1], argument[2])
        elif event == "opcode":
            self.see_instruction(frame, code)
        else:
            self.leave(frame)

    def see_line(self, frame: FrameType, code: example.Code) -> None:
        if frame.f_lineno not in code.reached:
            self.pace.find_news()
            code.reach(frame.f_lineno)
        is_over = id(frame) in self.errors and not self.is_handling(frame)
        if is_over and instructions.name_at(frame.f_code, frame.f_lasti) != "PUSH_EXC_INFO":
            self.settle(frame)
        if self.copied == id(frame):
            _ = frame.f_locals
        frame.f_trace_opcodes = id(frame) in self.errors or frame.f_lineno in code.watched_lines

    def see_exception(self, frame: FrameType, code: example.Code, error: Any, traceback: Any) -> None:
        # A tracer hears of one at the end of each `await`.
        if isinstance(error, StopIteration):
            return
        self.exit = quietly(endings.exit_of, traceback) if isinstance(error, SystemExit) else None
        self.errors.pop(id(frame), None)
        if not exceptions.is_error(error) or not rests.is_guarded(frame):
            return
        # Negative, so that no instruction's count is touched.
        key = -1 - frame.f_lasti
        code.visits[key] = code.visits.get(key, 0) + 1
        if code.visits[key] <= example.MOST_VISITS:
            self.errors[id(frame)] = (id(error), exceptions.describe_error(error, traceback))
            frame.f_trace_opcodes = True

    def see_instruction(self, frame: FrameType, code: example.Code) -> None:
        offset = frame.f_lasti
        if offset in code.actions and code.visit(frame, offset) and instructions.VERSION == (3, 11):
            self.copied = id(frame)
        if code.handlers.get(offset) in (example.caught, example.swallowed) and self.is_handling(frame):
            self.settle(frame)

    def is_handling(self, frame: FrameType) -> bool:
        return id(frame) in self.errors and self.errors[id(frame)][0] == id(sys.exc_info()[1])

    def settle(self, frame: FrameType) -> None:
        """The error has gone no further than this frame."""
        exceptions.note_handled("caught", self.errors.pop(id(frame))[1])

    def leave(self, frame: FrameType) -> None:
        frame.f_trace = None
        last = instructions.name_at(frame.f_code, frame.f_lasti)
        if last == "RETURN_VALUE" and id(frame) in self.errors:
            self.settle(frame)
        elif last != "RETURN_VALUE" and self.exit is not None and endings.is_outermost(frame):
            endings.note_exit(self.exit)
        # A coroutine may await something while an error is on its way through it.
        if not (frame.f_code.co_flags & rests.IS_RESUMABLE and self.is_handling(frame) and last.startswith(PAUSES)):
            self.errors.pop(id(frame), None)
        if self.copied == id(frame):
            self.copied = 0

    def look_around(self, frame: FrameType) -> bool:
        """Gives whether a rest has begun."""
        self.rest = self.pace.consider_rest(frame, INTERVAL, self.wake)
        if self.rest is not None:
            self.update()
            if rests.is_run_by_a_tool():
                watch_exec()
        return self.rest is not None

    def wake(self, rest: rests.Rest | None, traceback: TracebackType | None = None) -> None:
        if rest is not None and rest is self.rest and threads.tracer is self:
            self.rest = None
            rest.end(get_frame(), traceback)
            self.update()

    def update(self) -> None:
        """Turns tracing on or off, as it should now be."""
        was_taken = self.is_on and get_trace() is not self.on_call
        if was_taken and not has_given_way:
            example.lose_track()
        self.has_stopped |= was_taken or has_given_way
        is_following = self.rest is None and not self.has_stopped
        should_be_on = is_following and not hooks.imports.is_under_way
        if should_be_on != self.is_on and not was_taken:
            set_trace(self.on_call if should_be_on else None)
        self.is_on = should_be_on
        for frame in owners.callers(get_frame()):
            if is_following and frame.f_trace is None and id(frame.f_code) in example.codes:
                frame.f_trace = self.on_event
            elif not is_following and frame.f_trace is self.on_event:
                frame.f_trace = None


class Threads(_thread._local):
    tracer: Tracer | None = None


threads = Threads()


def start_thread(_thread_object: object = None) -> None:
    # A thread of which the script's own tracer has taken charge is none of ours.
    if threads.tracer is None and get_trace() is None and not has_given_way:
        threads.tracer = Tracer()
        threads.tracer.update()


def resume(traceback: TracebackType | None = None) -> None:
    """Ends any rest, since the example's code is about to run, or has ended with this traceback."""
    if threads.tracer is not None:
        threads.tracer.pace.find_news()
        threads.tracer.wake(threads.tracer.rest, traceback)


def expect_example() -> None:
    if threads.tracer is not None:
        threads.tracer.pace.expects_example = True
        resume()


def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and quietly(lambda: owners.owner_of_file(arguments[0].co_filename)) == owners.EXAMPLE:
        quietly(resume)


def watch_exec() -> None:
    global is_auditing
    if not is_auditing and hasattr(sys, "addaudithook"):
        is_auditing = True
        sys.addaudithook(on_audit)


def on_import(is_under_way: bool) -> None:
    tracer = threads.tracer
    if tracer is None:
        return
    if not is_under_way and tracer.rest is not None and rests.may_package_run():
        resume()
    tracer.update()


def stop() -> None:
    """For good, in this thread."""
    tracer = threads.tracer
    if tracer is not None:
        rest, tracer.rest, tracer.has_stopped = tracer.rest, None, True
        tracer.update()
        if rest is not None:
            rest.end(get_frame(), None)


def give_way(_module: object = None) -> None:
    global has_given_way
    has_given_way = True
    sys.settrace = set_trace
    example.lose_track()
    stop()


def set_own_trace(function: Any) -> None:
    # Some tools save the tracer and put it back, and we showed them none.
    if function is not None and not has_given_way:
        quietly(give_way)
    if has_given_way:
        quietly(stop)
        set_trace(function)


def get_own_trace() -> Any:
    function = get_trace()
    return None if threads.tracer is not None and function is threads.tracer.on_call else function


def watch_threads(threading: Any) -> None:
    """Each new thread calls this first."""
    hooks.before_call(threading.Thread, "_set_tstate_lock", start_thread)


def start() -> None:
    sys.settrace, sys.gettrace = hooks.named_like(set_trace, set_own_trace), hooks.named_like(get_trace, get_own_trace)
    hooks.Imports.on_change = on_import
    hooks.Imports.on_example = expect_example
    hooks.after_import("threading", watch_threads)
    for name in COMPILED_TRACERS:
        hooks.after_import(name, give_way)
    exceptions.traceback_listeners.append(resume)
    endings.last_tasks.append(stop)
    start_thread()
