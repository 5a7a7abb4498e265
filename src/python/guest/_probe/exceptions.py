"""Describes exceptions, and notes those that ended something or were caught."""

from __future__ import annotations

from _probe import notes, owners, sources
from _probe.notes import HANDLED, NOTES, WARNINGS, has_room, quietly, send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType

MESSAGE_LENGTH = 4000
WARNING_LENGTH = 1000
MOST_LINKED = 16
MOST_OF_A_KIND = 32
NO_ERRORS = {"StopIteration", "StopAsyncIteration", "CancelledError", "SkipTest"}

# Each is shown the traceback of an error that nothing in the example caught.
traceback_listeners: list[Callable[[TracebackType | None], None]] = []
warned: set[tuple[str, str, bool]] = set()


def message_of(error: BaseException) -> str:
    # A SyntaxError's own text holds a file name.
    message = quietly(str, error.msg if isinstance(error, SyntaxError) else error)
    return message or ""


def headline(error: BaseException) -> str:
    """What a traceback says of one exception, below its frames."""
    kind, message = type(error), message_of(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    lines = [module + kind.__qualname__ + (f": {message}" if message else "")]
    notes = error.__dict__.get("__notes__")
    lines.extend(map(str, notes) if isinstance(notes, list) else ())
    return "\n".join(lines)[:MESSAGE_LENGTH]


def linked(error: BaseException, with_context: bool) -> list[BaseException]:
    """An exception with its explicit causes and, for a group, its members."""
    found = [error]
    for known in found:
        links = [known.__cause__, known.__context__ if with_context else None]
        if any(kind.__name__ == "BaseExceptionGroup" for kind in type(known).__mro__):
            links.extend(getattr(known, "exceptions", ()))
        for link in links:
            if link is not None and len(found) < MOST_LINKED and not any(link is other for other in found):
                found.append(link)
    return found


def program_output(errors: list[BaseException]) -> str | None:
    """Where a program that the script ran has failed, the end of what was captured from it."""
    for error in errors:
        if type(error).__name__ == "CalledProcessError":
            streams = filter(None, (getattr(error, "output", None), getattr(error, "stderr", None)))
            texts = (text.decode("utf-8", "replace") if isinstance(text, bytes) else str(text) for text in streams)
            return "\n".join(text[-MESSAGE_LENGTH:] for text in texts)
    return None


def describe(error: BaseException, traceback: TracebackType | None) -> dict[str, object]:
    source = quietly(sources.source_of, error, traceback)
    file = function = line = installed_file = None
    if traceback is None and isinstance(error, SyntaxError):
        file, line = error.filename, error.lineno
    while traceback is not None:
        code = traceback.tb_frame.f_code
        file, function, line = code.co_filename, code.co_name, traceback.tb_lineno
        if file.startswith(owners.SITE) and owners.owner_of_file(file) != owners.OURS:
            installed_file = file
        elif traceback.tb_frame.f_globals.get("__name__") == "__main__":
            installed_file = None
        traceback = traceback.tb_next
    causes = linked(error, with_context=False)
    context = [link for link in linked(error, with_context=True) if not any(link is cause for cause in causes)]
    return {
        "type": type(error).__name__,
        "message": message_of(error)[:MESSAGE_LENGTH],
        "package": quietly(owners.installer_of, installed_file) if installed_file else None,
        "file": file,
        "function": function,
        "line": line,
        "says": [headline(cause) for cause in causes],
        "context": [headline(link)[:WARNING_LENGTH] for link in context],
        "program_output": program_output(causes),
        "source": source,
    }


def note_warning(category: type, message: object, silenced: bool, place: Callable[[], object]) -> None:
    if not has_room(WARNINGS):
        return
    key = (category.__name__, str(message)[:WARNING_LENGTH], silenced)
    if key not in warned:
        warned.add(key)
        send(WARNINGS, {"warning": {"category": key[0], "message": key[1], "silenced": silenced, "example": place()}})


def left_the_example(traceback: TracebackType | None) -> None:
    for listener in traceback_listeners:
        quietly(listener, traceback)


def note_exception(kind: str, error: BaseException, traceback: TracebackType | None) -> None:
    left_the_example(traceback)
    if not notes.is_main_process():
        kind = "child_exception"
    if kind == "exception" or has_room(NOTES):
        send(NOTES, {kind: describe(error, traceback)})
    if isinstance(error, Warning):
        note_warning(type(error), error, False, lambda: sources.innermost_place(traceback))


def is_error(error: object) -> bool:
    """As against an exception that only steers a program, such as SystemExit."""
    kind = type(error)
    return issubclass(kind, Exception) and NO_ERRORS.isdisjoint(base.__name__ for base in kind.__mro__)


def describe_error(error: BaseException | None, traceback: TracebackType | None) -> dict[str, object] | None:
    """Nothing for what is no error, or once no more can be sent."""
    return describe(error, traceback) if error is not None and is_error(error) and has_room(HANDLED) else None


def note_handled(kind: str, description: object) -> None:
    """Neither kind takes the other's room."""
    of_kind = [line for line in list(notes.sent[HANDLED]) if line.startswith(f'{{"{kind}"')]
    if description is not None and len(of_kind) < MOST_OF_A_KIND:
        send(HANDLED, {kind: description})


def note_caught(error: BaseException, traceback: TracebackType | None) -> None:
    """For an error that left the example, and that a test runner took."""
    left_the_example(traceback)
    note_handled("caught", describe_error(error, traceback))
