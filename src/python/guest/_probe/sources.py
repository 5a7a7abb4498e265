"""Says where an error arose or a run was stopped, from its frames."""

from __future__ import annotations

import sys

from _probe import instructions, owners
from _probe.notes import quietly, read_text
from _probe.owners import DEPENDENCY, EXAMPLE, OURS, PACKAGE, STANDARD_LIBRARY, UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType

MOST_PLACES = 32
STATEMENT_LINES, STATEMENT_LENGTH = 8, 500
MOCK_CALLS = ("_execute_mock_call", "_mock_call")


class Frame:
    """What is needed of a frame, whether it is alive or was read from a printed stack."""

    def __init__(self, owner: str, path: str, line: int | None, function: str) -> None:
        self.owner, self.path, self.line, self.function = owner, path, max(line or 0, 0), function
        self.is_raise = False

    def place(self) -> dict[str, object]:
        return {"file": owners.example_name(self.path), "line": self.line}


def live_frame(frame: FrameType, line: int | None) -> Frame:
    return Frame(owners.owner_of(frame), frame.f_code.co_filename, line, frame.f_code.co_name)


def printed_frames(text: str) -> list[Frame]:
    """From a traceback or from faulthandler, in the order of the text."""
    frames = []
    for line in text.splitlines():
        path, _, rest = line[len('  File "') :].partition('", line ')
        number, _, function = rest.partition(" in ")
        if line.startswith('  File "') and number.rstrip(",").isdigit():
            frames.append(Frame(owners.owner_of_file(path), path, int(number.rstrip(",")), function))
    return frames


def source_lines(path: str) -> list[str]:
    if path.startswith("<step "):
        return [line.rstrip("\n") for line in sys.modules["linecache"].cache[path][2]]
    if path == "<string>":
        return owners.arguments[owners.arguments.index("-c") + 1].split("\n")
    return read_text(path).split("\n")


def bare_code(line: str) -> str:
    """Without its strings and its comment."""
    kept, quote, is_escaped = "", "", False
    for letter in line:
        if quote:
            quote = "" if letter == quote and not is_escaped else quote
            is_escaped = letter == "\\" and not is_escaped
        elif letter == "#":
            break
        else:
            quote = letter if letter in "'\"" else ""
            kept += letter
    return kept.rstrip()


def open_brackets(lines: list[str]) -> int:
    code = "".join(map(bare_code, lines))
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def statement_at(path: str, line: int) -> str | None:
    """By its brackets, since parsing a large module would take longer than many a run."""
    lines = source_lines(path)
    if not 0 < line <= len(lines):
        return None
    first = last = line - 1
    for start in range(last - 1, max(last - STATEMENT_LINES, -1), -1):
        if open_brackets(lines[start:last]) > 0 and open_brackets(lines[start:first]) > 0:
            first = start
        elif start == first - 1 and lines[start].endswith("\\"):
            first = start
    while last - first < STATEMENT_LINES and last + 1 < len(lines):
        if open_brackets(lines[first : last + 1]) <= 0 and not lines[last].endswith("\\"):
            break
        last += 1
    indent = lines[first][: len(lines[first]) - len(lines[first].lstrip())]
    text = "\n".join(text[len(indent) :] if text.startswith(indent) else text for text in lines[first : last + 1])
    return text.rstrip()[:STATEMENT_LENGTH]


def source_of_frames(frames: list[Frame], outer: list[Frame]) -> dict[str, object]:
    """Both are outermost first. `outer` are those that an error never reached, since it was caught."""
    frames = [frame for frame in frames if frame.owner != OURS]
    own = [frame for frame in outer + frames if frame.owner == EXAMPLE]
    places: list[dict[str, object]] = []
    for frame, caller in zip(own, [None, *own]):
        if caller is None or (frame.path, frame.line) != (caller.path, caller.line):
            places.append(frame.place())
    owned = [frame for frame in frames if frame.owner in (EXAMPLE, PACKAGE, DEPENDENCY)]
    last = frames[-1] if frames else Frame(UNKNOWN, "", 0, "")
    is_side_effect = last.is_raise and last.function in MOCK_CALLS and last.path.endswith("/mock.py")
    source: dict[str, object] = {
        "owner": EXAMPLE if is_side_effect else owned[-1].owner if owned else UNKNOWN,
        "through_package": any(frame.owner == PACKAGE for frame in frames),
        "example": places[: MOST_PLACES // 2] + places[MOST_PLACES // 2 :][-MOST_PLACES // 2 :],
        "in_standard_library": last.owner == STANDARD_LIBRARY,
    }
    for frame in (own if is_side_effect else owned)[-1:]:
        source["path"] = owners.example_name(frame.path) if frame.owner == EXAMPLE else owners.below_site(frame.path)
        source["line"] = frame.line
        source["code"] = quietly(statement_at, frame.path, frame.line)
        source["is_raise"] = frame is last and frame.is_raise
    return source


def worker_frames(error: BaseException) -> list[Frame]:
    """A process pool raises a copy of its worker's error, with the frames as the text of its cause."""
    if type(error.__cause__).__name__ not in ("RemoteTraceback", "_RemoteTraceback"):
        return []
    frames = printed_frames(str(error.__cause__).rpartition("Traceback (most recent call last):")[2])
    for frame in frames[-1:]:
        words = (quietly(statement_at, frame.path, frame.line) or "").replace(":", ": ").split()
        frame.is_raise = "raise" in words or words[:1] == ["assert"]
    return frames


def source_of(error: BaseException, traceback: TracebackType | None) -> dict[str, object]:
    frames, outer = [], []
    if traceback is not None and traceback.tb_frame in owners.callers(sys._getframe(1)):
        outer = [live_frame(frame, frame.f_lineno) for frame in reversed(owners.callers(traceback.tb_frame.f_back))]
    while traceback is not None:
        frames.append(live_frame(traceback.tb_frame, traceback.tb_lineno))
        if traceback.tb_next is None:
            frames[-1].is_raise = instructions.name_at(traceback.tb_frame.f_code, traceback.tb_lasti) == "RAISE_VARARGS"
        traceback = traceback.tb_next
    return source_of_frames(frames + worker_frames(error), outer)


def example_place(frame: FrameType | None) -> dict[str, object] | None:
    """The example's innermost line on a stack."""
    for caller in owners.callers(frame):
        if owners.is_example(caller):
            return live_frame(caller, caller.f_lineno).place()
    return None


def innermost_place(traceback: TracebackType | None) -> dict[str, object] | None:
    """The example's innermost line in a traceback."""
    place = None
    while traceback is not None:
        if owners.is_example(traceback.tb_frame):
            place = live_frame(traceback.tb_frame, traceback.tb_lineno).place()
        traceback = traceback.tb_next
    return place
