"""Notes which of the package's names the example replaces. The control `unpatched` undoes or prevents that."""

from __future__ import annotations

import builtins
import os
import sys

from _probe import hooks, notes, owners
from _probe.notes import quietly
from _probe.operands import MISSING, Module, attribute, defining_class, is_a, own_names
from _probe.owners import contents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

IS_UNPATCHED = os.environ.get("PROBE_CONTROL") == "unpatched"
Function, BuiltIn = type(quietly), type(len)
# They patch only because they were told to, perhaps by a decorator or a fixture of the example's.
TOOLS = ("_pytest", "pytest", "pytest_mock", "pluggy", "mock")
# Bound now, since the control replaces them.
set_attribute, delete_attribute = setattr, delattr


def home_of(value: Any) -> object:
    """The name of the module that a function, a class or a module comes from."""
    if is_a(value, Module):
        return own_names(value).get("__name__")
    if is_a(value, (type, Function, BuiltIn)):
        return value.__module__
    return own_names(value).get("__module__", type(value).__module__)


def is_code_of_package(value: Any) -> bool:
    """As against a setting, or what the package imported from elsewhere."""
    is_code = is_a(value, Module) or callable(value)
    is_compiled = type(value).__name__ in ("ufunc", "cython_function_or_method")
    return is_code and (is_compiled or contents.has_module(home_of(value)))


def replaced_name(target: Any, name: object) -> str | None:
    """The dotted name of the package's code that setting this attribute would replace."""
    if not isinstance(name, str):
        return None
    if is_a(target, Module):
        is_replaced = contents.has_module(home_of(target)) and is_code_of_package(attribute(target, name))
        return f"{home_of(target)}.{name}" if is_replaced else None
    if is_a(target, Function):
        is_replaced = name == "__code__" and is_code_of_package(target)
        return f"{target.__module__}.{target.__qualname__}" if is_replaced else None
    is_class = is_a(target, type)
    base = defining_class(target if is_class else type(target), name)
    if base is None or not contents.has_module(base.__module__):
        return None
    member = type(own_names(base)[name])
    # On an instance, setting a property is using it. A subclass of the example's own may override what it likes.
    is_used = not is_class and (hasattr(member, "__set__") or "propert" in member.__name__.lower())
    if not hasattr(member, "__get__") or is_used or (is_class and not contents.has_module(target.__module__)):
        return None
    holder = target if is_class else base
    return f"{holder.__module__}.{holder.__qualname__}.{name}"


def is_for_example(frame: FrameType) -> bool:
    """Whether the example asked for this, and neither the package nor a library."""
    if hooks.imports.is_under_way:
        return False
    for caller in owners.callers(frame):
        is_tool = str(caller.f_globals.get("__name__")).partition(".")[0] in TOOLS
        owner = owners.owner_of(caller)
        if owner in (owners.EXAMPLE, owners.PACKAGE, owners.DEPENDENCY) and not is_tool:
            return owner == owners.EXAMPLE
    return True


def note_replacement(frame: FrameType, target: object, name: object) -> bool:
    """Gives whether it is one."""
    dotted = replaced_name(target, name)
    if dotted is None or not is_for_example(frame):
        return False
    notes.remark({"replaced": dotted})
    return True


def before_assignment(frame: FrameType, target: Any, name: str) -> Callable[[], None] | None:
    """Gives what to do after it."""
    if not note_replacement(frame, target, name) or not IS_UNPATCHED:
        return None
    old = target.__code__ if is_a(target, Function) else own_names(target).get(name, MISSING)
    return lambda: delete_attribute(target, name) if old is MISSING else set_attribute(target, name, old)


def package_modules() -> dict[str, Any]:
    tops = tuple(contents.modules)
    return {name: module for name, module in list(sys.modules.items()) if str(name).startswith(tops)}


def before_changing_modules(frame: FrameType) -> Callable[[], None] | None:
    """Gives what to do once `sys.modules` may have changed."""
    if not is_for_example(frame):
        return None
    before = package_modules()

    def compare() -> None:
        for name, module in package_modules().items():
            if module is before.get(name, MISSING) or not contents.has_module(name):
                continue
            file = own_names(module).get("__file__")
            was_imported = isinstance(file, str) and owners.owner_of_file(file) == owners.PACKAGE
            if was_imported or contents.has_module(type(module).__module__):
                continue
            notes.remark({"replaced": name})
            if IS_UNPATCHED and name in before:
                sys.modules[name] = before[name]
            elif IS_UNPATCHED:
                del sys.modules[name]

    return compare


def listening(change: Any) -> type:
    """Stands for `setattr` or `delattr` in a patching tool, and is in no traceback if that fails."""

    def listen(kind: type, target: object, name: object, *_value: object) -> object:
        is_prevented = quietly(note_replacement, sys._getframe(1), target, name) and IS_UNPATCHED
        return None if is_prevented else object.__new__(kind)

    # Python calls `__init__` with the same arguments, unless `__new__` gave something else.
    return type(change.__name__, (), {"__new__": listen, "__init__": staticmethod(change)})


def watch_dictionary_patch(kind: type, method: str, dictionary: Callable[..., object]) -> None:
    original = getattr(kind, method)

    def listen(*arguments: object, **named: object) -> object:
        changed = quietly(dictionary, *arguments)
        is_modules = changed is sys.modules or (isinstance(changed, str) and changed == "sys.modules")
        compare = quietly(before_changing_modules, sys._getframe(1)) if is_modules else None
        result = original(*arguments, **named)
        quietly(compare)
        return result

    set_attribute(kind, method, hooks.named_like(original, listen))


def watch_mock(mock: Any) -> None:
    mock.setattr, mock.delattr = listening(set_attribute), listening(delete_attribute)
    watch_dictionary_patch(mock._patch_dict, "_patch_dict", lambda patch: patch.in_dict)


def watch_monkeypatch(monkeypatch: Any) -> None:
    monkeypatch.setattr, monkeypatch.delattr = listening(set_attribute), listening(delete_attribute)
    watch_dictionary_patch(monkeypatch.MonkeyPatch, "setitem", lambda _, dictionary, *__: dictionary)


def unless_replacement(change: Any) -> Any:
    def guarded(target: object, name: object, *value: object) -> None:
        caller = sys._getframe(1)
        if not (owners.is_example(caller) and quietly(note_replacement, caller, target, name)):
            change(target, name, *value)

    # A class that keeps a built-in function does not make a method of it.
    return type(change.__name__, (), {"__call__": staticmethod(guarded)})()


def note_idle_mocks() -> None:
    """A mock that is set to raise has no line of the example's, to show whether it was reached."""
    if "unittest.mock" not in sys.modules:
        return
    import gc

    kind = sys.modules["unittest.mock"].NonCallableMock
    for mock in gc.get_objects():
        if issubclass(type(mock), kind) and not mock.called:
            effect = vars(mock).get("_mock_side_effect")
            if issubclass(effect if isinstance(effect, type) else type(effect), BaseException):
                notes.remark("idle_mock")


def watch_tools() -> None:
    hooks.after_import("unittest.mock", watch_mock)
    hooks.after_import("mock.mock", watch_mock)
    hooks.after_import("_pytest.monkeypatch", watch_monkeypatch)
    if IS_UNPATCHED:
        vars(builtins).update(setattr=unless_replacement(set_attribute), delattr=unless_replacement(delete_attribute))
