"""Notes warnings, and coroutines that were never awaited, whatever the filters do with them."""

from __future__ import annotations

import _thread
import sys

from _probe import exceptions, notes, sources
from _probe.notes import quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MOST_SEARCHED = 1000


def note_warning(category: type, message: object, silenced: bool) -> None:
    exceptions.note_warning(category, message, silenced, lambda: sources.example_place(sys._getframe(1)))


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


def note_never_awaited(coroutine: Any) -> None:
    notes.remark({"never_awaited": coroutine.__qualname__})


def watch_coroutines(warnings: Any) -> None:
    """A wrapper would become the warning's place. So a copy of the function runs, with globals that listen."""
    original = warnings._warn_unawaited_coroutine

    class Globals(dict):  # type: ignore[type-arg]
        def __missing__(self, name: str) -> object:
            if name == "RuntimeWarning":
                try:
                    note_never_awaited(sys._getframe(1).f_locals["coro"])
                except Exception:
                    pass
            return original.__globals__[name]

    names = Globals({name: original.__globals__[name] for name in ("__builtins__", "__name__")})
    warnings._warn_unawaited_coroutine = type(original)(original.__code__, names, None, None, original.__closure__)


def note_kept_coroutines() -> None:
    """Those that the script's variables still hold are freed too late to be heard of."""
    for value in list(vars(sys.modules["__main__"]).values()):
        is_small_list = type(value) in (list, tuple) and len(value) <= MOST_SEARCHED
        for held in value if is_small_list else [value]:
            is_coroutine = type(held).__name__ == "coroutine"
            if is_coroutine and held.cr_frame is not None and not held.cr_running and held.cr_await is None:
                note_never_awaited(held)
