"""Compiles modules, since a read-only root would compile them again on every run.

Compiles as many modules from stdin as its first argument says, and with `stdlib` after that the
standard library too. Both streams are frames of a four-byte length and the bytes: a path, then
its source or bytecode.
"""

from __future__ import annotations

import marshal
import os
import sys
import warnings
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER, source_hash
from itertools import chain

UNCHECKED_HASH = (1).to_bytes(4, "little")
NOT_LIBRARY = {"site-packages", "dist-packages", "test", "tests", "idlelib", "lib2to3"}


def read_frame() -> bytes:
    return sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(4), "big"))


def standard_library() -> Iterator[tuple[bytes, bytes]]:
    for folder, folders, names in os.walk(os.path.dirname(os.path.realpath(os.__file__))):
        folders[:] = sorted(set(folders) - NOT_LIBRARY)
        for path in (os.path.join(folder, name) for name in sorted(names) if name.endswith(".py")):
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    yield os.fsencode(path), file.read()


def compiled(path: bytes, source: bytes) -> bytes:
    """Empty for a module that does not compile or that warns, which is left to do so on import."""
    try:
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            code = compile(source, os.fsdecode(path), "exec", dont_inherit=True)
        return b"" if raised else MAGIC_NUMBER + UNCHECKED_HASH + source_hash(source) + marshal.dumps(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return b""


def main() -> None:
    given = ((read_frame(), read_frame()) for _ in range(int(sys.argv[1])))
    for path, source in chain(given, standard_library() if "stdlib" in sys.argv else ()):
        for frame in (path, compiled(path, source)):
            sys.stdout.buffer.write(len(frame).to_bytes(4, "big") + frame)


if __name__ == "__main__":
    main()
