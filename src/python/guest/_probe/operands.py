"""Finds what an expression such as `pkg.Client` stands for in a frame, and runs no code to do so."""

from __future__ import annotations

import sys

from _probe.instructions import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from _probe.instructions import Instruction

MISSING = object()
Module = type(sys)
LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_CONST")
# Code that has one of these may hold the dictionary of its frame's variables.
READS_LOCALS = {"locals", "vars", "eval", "exec", "f_locals"}
IS_FUNCTION = 0x1


def is_a(value: object, kind: Any) -> bool:
    """`isinstance` would ask a proxy for its class."""
    return issubclass(type(value), kind)


def own_names(value: Any) -> Any:
    if is_a(value, type):
        return type.__dict__["__dict__"].__get__(value)
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def defining_class(kind: type, name: str) -> type | None:
    return next((base for base in kind.__mro__ if name in own_names(base)), None)


def attribute(value: Any, name: str) -> Any:
    if name == "__class__":
        return type(value)
    if name == "__dict__":
        return own_names(value)
    if not is_a(value, type) and name in own_names(value):
        return own_names(value)[name]
    base = defining_class(value if is_a(value, type) else type(value), name)
    return MISSING if base is None else own_names(base)[name]


def load(frame: FrameType, instruction: Instruction) -> Any:
    name, code = instruction.argument, frame.f_code
    if instruction.name == "LOAD_CONST":
        return name
    scopes = [frame.f_globals, frame.f_builtins]
    if instruction.name == "LOAD_FAST":
        variables = frame.f_locals
        value = variables.get(name, MISSING)
        # Reading made a copy, which would keep the variables' objects alive. Before 3.12 it is written back.
        if VERSION == (3, 12) and code.co_flags & IS_FUNCTION and READS_LOCALS.isdisjoint(code.co_names):
            variables.clear()
        return value
    if instruction.name == "LOAD_NAME" and type(frame.f_locals) is dict:
        scopes.insert(0, frame.f_locals)
    return next((scope[name] for scope in scopes if name in scope), MISSING)


def call(function: Any, argument: Any) -> Any:
    if function is type:
        return type(argument)
    if function is vars:
        return own_names(argument)
    if function is own_names(sys.modules.get("importlib")).get("import_module") and type(argument) is str:
        return sys.modules.get(argument, MISSING)
    return MISSING


def start_of(instructions: list[Instruction], last: int) -> int | None:
    """Where the expression that ends at `last` begins, if it is one that `evaluate` knows."""
    wanted = 1
    for at in range(last, -1, -1):
        name, argument = instructions[at].name, instructions[at].argument
        if name in LOADS:
            wanted -= 1
        elif name == "BINARY_SUBSCR" or (name, argument) == ("CALL", 1):
            wanted += 1
        elif name != "LOAD_ATTR":
            return None
        if not wanted:
            return at
    return None


def evaluate(frame: FrameType, instructions: list[Instruction], most: int) -> list[Any]:
    """The first values that the instructions leave on the stack, with MISSING for what cannot be told."""
    stack: list[Any] = []
    for instruction in instructions:
        if instruction.name in LOADS:
            stack.append(load(frame, instruction))
        elif instruction.name == "LOAD_ATTR" and stack:
            stack.append(attribute(stack.pop(), instruction.argument))
        elif instruction.name == "BINARY_SUBSCR" and len(stack) > 1:
            key, table = stack.pop(), stack.pop()
            stack.append(table.get(key, MISSING) if type(table) is dict and type(key) is str else MISSING)
        elif (instruction.name, instruction.argument) == ("CALL", 1) and len(stack) > 1:
            argument = stack.pop()
            stack.append(call(stack.pop(), argument))
        else:
            break
    return (stack + [MISSING] * most)[:most]
