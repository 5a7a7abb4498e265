"""Reads bytecode in the same terms on every Python, without the cost of importing `dis`."""

from __future__ import annotations

import sys
from opcode import opname

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

VERSION = sys.version_info[:2]
# They do nothing that matters here.
PASSED_OVER = {"CACHE", "NOP", "NOT_TAKEN", "PUSH_NULL", "PRECALL"}
SYNONYMS = {
    "LOAD_METHOD": "LOAD_ATTR",
    "CALL_FUNCTION": "CALL",
    "CALL_METHOD": "CALL",
    "LOAD_FAST_BORROW": "LOAD_FAST",
    "LOAD_FAST_CHECK": "LOAD_FAST",
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": "LOAD_FAST_LOAD_FAST",
}
SUBSCRIPT_OPERATOR = 26


class Instruction:
    __slots__ = ("argument", "name", "offset")

    def __init__(self, offset: int, name: str, argument: Any) -> None:
        self.offset, self.name, self.argument = offset, name, argument


def name_at(code: CodeType, offset: int) -> str:
    data = code.co_code
    return opname[data[offset]] if 0 <= offset < len(data) else ""


def lines_of(code: CodeType) -> dict[int, int]:
    """The line of each instruction that has one, by its offset."""
    lines, starts, data, line = {}, line_starts(code), code.co_code, 0
    for offset in range(0, len(data), 2):
        line = starts.get(offset, line)
        if line and opname[data[offset]] not in ("CACHE", "RESUME"):
            lines[offset] = line
    return lines


def line_starts(code: Any) -> dict[int, int]:
    """The line from each offset on. 0 where there is none."""
    if VERSION >= (3, 10):
        return {start: line or 0 for start, _, line in code.co_lines()}
    offset, line = 0, code.co_firstlineno
    starts = {0: line}
    for step, lines in zip(code.co_lnotab[::2], code.co_lnotab[1::2]):
        offset, line = offset + step, line + (lines if lines < 128 else lines - 256)
        starts[offset] = line
    return starts


def variable(code: Any, number: int, is_cell: bool) -> str:
    if VERSION >= (3, 11):
        return str(code._varname_from_oparg(number))
    return str((code.co_cellvars + code.co_freevars if is_cell else code.co_varnames)[number])


def meaning(code: CodeType, name: str, number: int) -> list[tuple[str, object]]:
    """One instruction as one or two plain ones, with the names and constants that their numbers stand for."""
    if name == "LOAD_GLOBAL":
        return [(name, code.co_names[number >> (VERSION >= (3, 11))])]
    if name == "LOAD_ATTR":
        return [(name, code.co_names[number >> (VERSION >= (3, 12))])]
    if name in ("LOAD_NAME", "STORE_ATTR", "DELETE_ATTR"):
        return [(name, code.co_names[number])]
    if name in ("LOAD_FAST", "LOAD_DEREF"):
        return [("LOAD_FAST", variable(code, number, name == "LOAD_DEREF"))]
    if name in ("LOAD_FAST_LOAD_FAST", "STORE_FAST_LOAD_FAST"):
        return meaning(code, name[: -len("_LOAD_FAST")], number >> 4) + meaning(code, "LOAD_FAST", number & 15)
    if name == "LOAD_CONST":
        return [(name, code.co_consts[number])]
    if name == "BINARY_OP" and number == SUBSCRIPT_OPERATOR:
        return [("BINARY_SUBSCR", 0)]
    return [(name, number)]


def decode(code: CodeType) -> list[Instruction]:
    """An instruction with a prefix has the prefix's offset, which is the one that a tracer hears of."""
    found, data = [], code.co_code
    number, prefix = 0, None
    for offset in range(0, len(data), 2):
        name = opname[data[offset]]
        number = number << 8 | data[offset + 1]
        if name == "EXTENDED_ARG":
            prefix = offset if prefix is None else prefix
            continue
        if name not in PASSED_OVER:
            for plain, argument in meaning(code, SYNONYMS.get(name, name), number):
                found.append(Instruction(offset if prefix is None else prefix, plain, argument))
        number, prefix = 0, None
    return found


def guarded_ranges(code: Any, instructions: list[Instruction]) -> list[range]:
    """The offsets that are inside a `try` or a `with`, before Python 3.12."""
    if VERSION < (3, 11):
        unit = 2 if VERSION == (3, 10) else 1
        blocks = ("SETUP_EXCEPT", "SETUP_FINALLY", "SETUP_WITH", "SETUP_ASYNC_WITH")
        return [range(at.offset, at.offset + 2 + at.argument * unit) for at in instructions if at.name in blocks]
    numbers, number = [], 0
    for byte in code.co_exceptiontable:
        number = number << 6 | byte & 63
        if not byte & 64:
            numbers.append(number)
            number = 0
    return [range(2 * start, 2 * (start + length)) for start, length in zip(numbers[::4], numbers[1::4])]
