"""Compiles modules, since a read-only root would compile them again on every run.

With `stdlib`, compiles the standard library; with a count, that many modules from stdin. Both
streams are frames of a four-byte length and the bytes: a path, then its source or bytecode.
"""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER, source_hash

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
    """Empty for a module that does not compile, which is left to fail on import."""
    try:
        code = compile(source, os.fsdecode(path), "exec", dont_inherit=True)
        return MAGIC_NUMBER + UNCHECKED_HASH + source_hash(source) + marshal.dumps(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return b""


def main() -> None:
    if sys.argv[1] == "stdlib":
        modules = standard_library()
    else:
        modules = ((read_frame(), read_frame()) for _ in range(int(sys.argv[1])))
    for path, source in modules:
        for frame in (path, compiled(path, source)):
            sys.stdout.buffer.write(len(frame).to_bytes(4, "big") + frame)


if __name__ == "__main__":
    main()
