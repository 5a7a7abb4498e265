"""The controls `inert` and `inert-false`: each import of the package gives a stand-in that has none of its code.

An attribute of a stand-in is the class Inert, so that `except` and `class` take it. A call gives an instance.
"""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import ModuleSpec

from _probe import instructions, owners

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

MARK = "<inert>"
TRUTH = os.environ.get("PROBE_CONTROL") == "inert"
BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or".split()
OTHER_OPERATORS = "neg pos abs invert round trunc floor ceil getitem enter next".split()
# The special names that packages give a meaning. Any other is asked for to learn what kind of object this is.
OWN_DUNDERS = ("__version__", "__version_info__", "__author__")
build_class, Super = builtins.__build_class__, super


def is_special(name: str) -> bool:
    is_dunder = name.startswith("__") and name.endswith("__") and name not in OWN_DUNDERS
    return is_dunder or name.startswith(("_pytest", "pytest_", "pytestmark", "_abc_", "_asyncio_"))


def get_missing(_self: object, name: str) -> Any:
    if is_special(name):
        raise AttributeError(name)
    return Inert


def get_any(self: object, name: str) -> Any:
    """Hides what exceptions and classes have of their own, such as `args`."""
    base: Any = type if issubclass(type(self), type) else object
    return base.__getattribute__(self, name) if is_special(name) else Inert


def another(*_arguments: object, **_named: object) -> Any:
    return Exception.__new__(Inert)


def constant(value: object) -> Callable[..., object]:
    return lambda *_arguments, **_named: value


def is_equal(self: object, other: object) -> bool:
    # `typing` refuses an annotation that equals one of its special forms.
    return self is other if sys._getframe(1).f_globals.get("__name__") == "typing" else TRUTH


def length_wanted(frame: FrameType) -> int:
    """As many as are being unpacked, as in `a, b = stand_in`."""
    name, number = instructions.name_at(frame.f_code, frame.f_lasti), frame.f_code.co_code[frame.f_lasti + 1]
    return number if name == "UNPACK_SEQUENCE" else 2 if name == "UNPACK_EX" else int(TRUTH)


def iterate(_self: object) -> Iterator[Any]:
    return iter([another() for _ in range(length_wanted(sys._getframe(1)))])


async def iterate_later(_self: object) -> Any:
    if TRUTH:
        yield another()


async def another_later(*_arguments: object) -> Any:
    return another()


async def let_errors_pass(*_arguments: object) -> bool:
    return False


def finish(*_arguments: object) -> Any:
    """With `__await__`, this makes it a coroutine for `asyncio.run`."""
    raise StopIteration(another())


def behaviour() -> dict[str, Any]:
    methods: dict[str, Any] = {f"__{name}__": another for name in OTHER_OPERATORS}
    for name in BINARY:
        methods.update({f"__{name}__": another, f"__r{name}__": another})
    answers = {
        "str repr format fspath": MARK,
        "bool lt le gt ge contains": TRUTH,
        "len int index": int(TRUTH),
        "float": float(TRUTH),
        "bytes": MARK.encode(),
        "exit": False,
        "setitem delitem": None,
    }
    for names, answer in answers.items():
        methods.update({f"__{name}__": constant(answer) for name in names.split()})
    return {
        **methods,
        "__eq__": is_equal,
        "__ne__": constant(not TRUTH),
        "__hash__": object.__hash__,
        "__getattr__": get_missing,
        "__iter__": iterate,
        "__aiter__": iterate_later,
        "__anext__": another_later,
        "__aenter__": another_later,
        "__aexit__": let_errors_pass,
        "__await__": lambda _self: another_later().__await__(),
    }


def is_run_as_task() -> bool:
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("asyncio.")


def get_of_instance(self: object, name: str) -> Any:
    return finish if name == "send" and is_run_as_task() else get_any(self, name)


InertType: Any = type(
    "InertType",
    (type,),
    {
        **behaviour(),
        "__getattribute__": lambda kind, name: type.mro.__get__(kind) if name == "mro" else get_any(kind, name),
        "__call__": another,
        "__setattr__": constant(None),
        "__delattr__": constant(None),
        "__instancecheck__": constant(TRUTH),
        "__subclasscheck__": lambda kind, other: other is kind,
    },
)
Inert: Any = InertType(
    "Inert",
    (Exception,),
    {
        **behaviour(),
        **dict.fromkeys(("send", "throw", "close"), finish),
        "__module__": "builtins",
        "__getattribute__": get_of_instance,
        "__next__": lambda _self: finish() if is_run_as_task() else another(),
        "__call__": another,
        "__delattr__": constant(None),
        "__reduce__": lambda _self: (another, ()),
    },
)
# What a subclass gets in a stand-in's place. Its own methods run, and whatever else it is asked for is inert.
Inherited: Any = type(
    "Inherited",
    (),
    {
        **behaviour(),
        "__init__": constant(None),
        "__init_subclass__": classmethod(constant(None)),
        "__class_getitem__": classmethod(lambda kind, _item: kind),
        "__call__": another,
    },
)
InertModule: Any = type("module", (type(sys),), {**behaviour(), "__call__": another, "__delattr__": constant(None)})
metaclasses: dict[type, type] = {}


def is_inert(value: object) -> bool:
    return value is Inert or type(value) is Inert or type(value) is InertModule


def build_subclass(body: Any, name: str, *bases: Any, **named: Any) -> Any:
    """Python would refuse two stand-ins as bases, or one beside a class of another kind."""
    if not any(map(is_inert, (*bases, named.get("metaclass")))):
        return build_class(body, name, *bases, **named)
    real = [base for base in bases if not is_inert(base) and base is not object]
    if not real and name.endswith(("Error", "Exception", "Warning")):
        real = [Exception]
    kinds = [type(base) for base in real if isinstance(base, type)]
    kind = max(kinds, key=lambda kind: len(kind.__mro__), default=type)
    if kind not in metaclasses:
        metaclasses[kind] = kind if "__getattr__" in vars(kind) else type("type", (kind,), {"__getattr__": get_missing})
    if not any(isinstance(base, type) and issubclass(base, Inherited) for base in real):
        real.append(Inherited)
    return build_class(body, name, *real, metaclass=metaclasses[kind])


def get_inherited(self: Any, name: str) -> Any:
    if issubclass(self.__self_class__ or object, Inherited):
        return get_missing(self, name)
    raise AttributeError(f"'super' object has no attribute '{name}'")


def get_of_module(module: object, name: str) -> Any:
    if name != "__all__":
        return get_missing(module, name)
    # `import *` gives the names that the importer uses and does not have.
    frames = (frame for frame in owners.callers(sys._getframe(1)) if "importlib" not in frame.f_code.co_filename)
    importer = next(frames)
    used = {name for code in owners.nested(importer.f_code) for name in code.co_names}
    return sorted(name for name in used - {*vars(builtins), *importer.f_globals} if not name.startswith("_"))


class Finder:
    def find_spec(self, name: str, *_rest: object, **_named: object) -> ModuleSpec | None:
        if not owners.contents.has_module(name):
            return None
        return ModuleSpec(name, self, is_package=not name.endswith(".__main__"))  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> object:
        return InertModule(spec.name)

    def exec_module(self, _module: object) -> None:
        pass

    def get_code(self, _name: str) -> object:
        """For `python -m`."""
        return compile("", MARK, "exec")


def stand_in_for_package() -> None:
    if not owners.contents.commands.isdisjoint(owners.arguments[:2]):
        os._exit(0)
    InertModule.__getattr__ = get_of_module
    sys.meta_path.insert(0, Finder())
    vars(builtins).update(__build_class__=build_subclass, super=type("super", (Super,), {"__getattr__": get_inherited}))
