"""Notes the errors that ended a task or a future, and that nothing read."""

from __future__ import annotations

import gc
import os
import sys
from _weakref import ref

from _probe import endings, hooks
from _probe.exceptions import describe_error, is_error, note_handled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_UNREAD = 200
# They look at a future's error, and give it to nobody.
ONLOOKERS = ("__repr__", "wait")

# The description of each failed future's error, by the future's id, until it is read.
unread: dict[int, object] = {}
loops: list[Any] = []


def note_unread(error: Any) -> None:
    note_handled("unread", describe_error(error, getattr(error, "__traceback__", None)))


def on_failure(future: object, error: Any) -> None:
    if is_error(error) and len(unread) < MOST_UNREAD:
        # One that had the same id is gone.
        note_handled("unread", unread.get(id(future)))
        unread[id(future)] = describe_error(error, error.__traceback__)


def on_reading(future: object, error: object) -> None:
    try:
        if id(future) in unread and is_error(error):
            reader = sys._getframe(2)
            caller = reader.f_back if reader.f_code.co_name == "exception" else reader
            is_inside = caller is not None and caller.f_globals is reader.f_globals
            if not (is_inside and caller and (caller.f_code.co_name in ONLOOKERS or caller.f_code.co_name[0] == "<")):
                del unread[id(future)]
    except Exception:
        pass


def watch_executors(futures: Any) -> None:
    hooks.on_attribute(futures.Future, "_exception", on_failure, on_reading)


def watch_pools(pool: Any) -> None:
    def on_result(result: Any, value: object) -> None:
        if not result._success:
            on_failure(result, value)

    hooks.on_attribute(pool.ApplyResult, "_value", on_result, on_reading)


def watch_loops(events: Any) -> None:
    def on_complaint(_loop: object, context: dict[str, Any]) -> None:
        if "never retrieved" in context["message"]:
            note_unread(context["exception"])

    def on_new_loop(loop: object) -> None:
        loops[:] = [*(known for known in loops if known() is not None), ref(loop)]

    hooks.before_call(events.BaseEventLoop, "call_exception_handler", on_complaint)
    hooks.before_call(events.BaseEventLoop, "__init__", on_new_loop)


def note_remaining() -> None:
    """asyncio complains only when a task is freed, which may be never."""
    for description in list(unread.values()):
        note_handled("unread", description)
    alive = [loop for loop in (known() for known in loops) if loop is not None]
    for holder in gc.get_referrers(*alive) if alive else ():
        if issubclass(type(holder), sys.modules["asyncio"].Future) and holder._log_traceback:
            note_unread(holder._exception)


def forget_parents() -> None:
    unread.clear()
    loops.clear()


def watch_futures() -> None:
    hooks.after_import("concurrent.futures._base", watch_executors)
    hooks.after_import("multiprocessing.pool", watch_pools)
    hooks.after_import("asyncio.base_events", watch_loops)
    endings.last_tasks.append(note_remaining)
    os.register_at_fork(after_in_child=forget_parents)
