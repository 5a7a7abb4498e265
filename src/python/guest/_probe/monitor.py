"""Follows the example from Python 3.12 on, with `sys.monitoring`. A place is heard once, then runs at full speed.

Exceptions are not listened to: at the recursion limit a listener would fail, and its error take their place.
"""

from __future__ import annotations

import sys

from _probe import endings, example, hooks, owners
from _probe.notes import quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

monitoring: Any = vars(sys)["monitoring"]
events, DISABLE = monitoring.events, monitoring.DISABLE
use_tool_id, get_tool = monitoring.use_tool_id, monitoring.get_tool
# No kind of tool has a claim to this one.
TOOL = 4
EXITS = (sys.exit, SystemExit)
Quitter = sys.modules["_sitebuiltins"].Quitter
get_frame, owners_by_file = sys._getframe, owners.owners
NOT_OF_INTEREST = (owners.STANDARD_LIBRARY, owners.DEPENDENCY, owners.OURS)

is_running = False
# Whether some of the package's code ran during an import, and has to be listened to again.
has_passed_over = False
# The frame of the script's top level, until the process ends.
outermost: list[FrameType] = []
# The file and the line that were last reached for the first time.
latest: list[object] = []


def start_code(frame: FrameType) -> None:
    global has_passed_over
    if owners.is_example(frame):
        code = example.code_of(frame.f_code)
        wanted = events.INSTRUCTION if code.actions else events.LINE
        monitoring.set_local_events(TOOL, frame.f_code, wanted | events.CALL)
        if not outermost and frame.f_code.co_name == "<module>" and endings.is_outermost(frame):
            outermost.append(frame)
        # `raise SystemExit` calls nothing.
        pairs = zip(code.instructions, code.instructions[1:])
        if any(then.name == "RAISE_VARARGS" and first.argument == "SystemExit" for first, then in pairs):
            watch_for_exit()
    elif not example.has_package_run and owners.owner_of(frame) == owners.PACKAGE:
        if hooks.imports.is_under_way:
            has_passed_over = True
        else:
            example.note_package_ran()


def on_start(code: CodeType, _offset: int) -> object:
    global has_passed_over
    try:
        owner = owners_by_file.get(code.co_filename)
        # Imports generate much code, as for dataclasses, and it takes long to say whose that is.
        if owner == owners.UNKNOWN and hooks.imports.is_under_way and id(code) not in owners.typed_in:
            has_passed_over = True
        elif owner not in NOT_OF_INTEREST:
            start_code(get_frame(1))
    except RecursionError:
        return None
    except Exception:
        quietly(example.lose_track)
    return DISABLE


def reach(known: example.Code, line: int) -> None:
    if line and line not in known.reached:
        latest[:] = known.file, line
    known.reach(line)


def on_line(code: CodeType, line: int) -> object:
    try:
        reach(example.codes[id(code)], line)
    except RecursionError:
        return None
    except Exception:
        quietly(example.lose_track)
    return DISABLE


def on_instruction(code: CodeType, offset: int) -> object:
    try:
        known = example.codes[id(code)]
        reach(known, known.lines.get(offset, 0))
        if offset in known.actions and known.visit(get_frame(1), offset):
            return None
    except RecursionError:
        return None
    except Exception:
        quietly(example.lose_track)
    return DISABLE


def on_call(_code: CodeType, _offset: int, called: object, _argument: object) -> object:
    if called is EXITS[0] or called is EXITS[1] or type(called) is Quitter:
        quietly(watch_for_exit)
    return DISABLE


def watch_for_exit() -> None:
    monitoring.set_events(TOOL, events.PY_START | events.PY_UNWIND)


def on_unwind(_code: CodeType, _offset: int, error: BaseException) -> None:
    if isinstance(error, SystemExit) and endings.is_outermost(get_frame(1)):
        quietly(endings.note_exit, quietly(endings.exit_of, error.__traceback__))


def note_exit_of_a_library() -> None:
    """Nothing listens for one, but the top level has then neither returned nor failed."""
    frame = outermost.pop()
    last = next(it for it in example.code_of(frame.f_code).instructions if it.offset >= frame.f_lasti)
    if is_running and not (last.name.startswith("RETURN_") or hasattr(sys, "last_value") or endings.exits):
        endings.note_exit(("ended_at", {"file": latest[0], "line": latest[1]}))


def on_import(is_under_way: bool) -> None:
    global has_passed_over
    if has_passed_over and not is_under_way and not example.has_package_run:
        has_passed_over = False
        monitoring.restart_events()


LISTENERS = {
    events.PY_START: on_start,
    events.LINE: on_line,
    events.INSTRUCTION: on_instruction,
    events.CALL: on_call,
    events.PY_UNWIND: on_unwind,
}


def stop() -> None:
    global is_running
    if not is_running:
        return
    is_running = False
    monitoring.set_events(TOOL, 0)
    for known in list(example.codes.values()):
        monitoring.set_local_events(TOOL, known.code, 0)
    for event in LISTENERS:
        monitoring.register_callback(TOOL, event, None)
    monitoring.free_tool_id(TOOL)


def give_way(tool: int, _name: str) -> None:
    if tool == TOOL and is_running:
        example.lose_track()
        stop()


def get_other_tool(tool: int) -> object:
    return None if tool == TOOL and is_running else get_tool(tool)


def start() -> None:
    global is_running
    use_tool_id(TOOL, "probe")
    is_running = True
    for event, listener in LISTENERS.items():
        monitoring.register_callback(TOOL, event, listener)
    hooks.Imports.on_change = on_import
    hooks.before_call(monitoring, "use_tool_id", give_way)
    monitoring.get_tool = hooks.named_like(get_tool, get_other_tool)
    endings.last_tasks += [note_exit_of_a_library, stop]
    monitoring.set_events(TOOL, events.PY_START)
