"""For the watchdog: reads from a stopped Python's memory what it has printed and not yet flushed.

Nothing runs in that process, so it works while C code holds the GIL. The offsets are those of CPython's
structures on 64 bits, and each object's type is checked before it is read.
"""

from __future__ import annotations

import os
import sys

WORD = 8
TYPE, TYPE_NAME, SIZE, LIST_ITEMS, BYTES_DATA, DICTIONARY_KEYS = 8, 24, 16, 24, 32, 32
ASCII_DATA = sys.getsizeof("") - 1
TEXT_BUFFER, TEXT_PENDING = 32, 136
RAW_FILE, BUFFER, WRITE_START, WRITE_END = 16, 56, 88, 96
DESCRIPTOR = 16
# More than the table of `sys` takes, and than any buffer holds.
KEYS_BYTES, MOST_BYTES = 1 << 14, 1 << 23


class Memory:
    def __init__(self, fd: int) -> None:
        self.fd = fd

    def read(self, address: int, length: int) -> bytes:
        return os.pread(self.fd, min(length, MOST_BYTES), address) if length > 0 else b""

    def number(self, address: int, length: int = WORD) -> int:
        return int.from_bytes(self.read(address, length), sys.byteorder, signed=True)

    def type_of(self, address: int) -> bytes:
        return (
            self.read(self.number(self.number(address + TYPE) + TYPE_NAME), 32).partition(b"\0")[0] if address else b""
        )

    def value_in(self, dictionary: int, key: int) -> int:
        """In a dictionary's table, each value follows its key."""
        table = self.read(self.number(dictionary + DICTIONARY_KEYS), KEYS_BYTES)
        at = table.find(key.to_bytes(WORD, sys.byteorder))
        return int.from_bytes(table[at + WORD : at + 2 * WORD], sys.byteorder) if at >= 0 else 0

    def pending_text(self, address: int) -> bytes:
        """A text stream keeps bytes, an ASCII string, or a list of those."""
        kind = self.type_of(address)
        if kind == b"list":
            items, count = self.number(address + LIST_ITEMS), self.number(address + SIZE)
            return b"".join(self.pending_text(self.number(items + WORD * at)) for at in range(count))
        if kind in (b"bytes", b"str"):
            return self.read(address + (BYTES_DATA if kind == b"bytes" else ASCII_DATA), self.number(address + SIZE))
        return b""

    def buffered(self, writer: int) -> bytes:
        start, end = self.number(writer + WRITE_START), self.number(writer + WRITE_END)
        return self.read(self.number(writer + BUFFER) + start, end - start)


def unflushed(pid: int, names: int, keys: list[int]) -> list[tuple[int, bytes]]:
    """Each piece with the descriptor that it was meant for, in order. `names` is the dictionary of `sys`."""
    memory = Memory(os.open(f"/proc/{pid}/mem", os.O_RDONLY))
    pieces = []
    seen: set[int] = set()
    try:
        for stream in (memory.value_in(names, key) for key in keys):
            if stream in seen or memory.type_of(stream) != b"_io.TextIOWrapper":
                continue
            writer = memory.number(stream + TEXT_BUFFER)
            is_buffered = memory.type_of(writer) == b"_io.BufferedWriter"
            file = memory.number(writer + RAW_FILE) if is_buffered else writer
            if memory.type_of(file) == b"_io.FileIO":
                data = memory.buffered(writer) if is_buffered and writer not in seen else b""
                data += memory.pending_text(memory.number(stream + TEXT_PENDING))
                pieces.append((memory.number(file + DESCRIPTOR, 4), data))
            seen.update((stream, writer))
    finally:
        os.close(memory.fd)
    return pieces


def output_of(streams: str) -> list[tuple[int, bytes]]:
    """Gives what was meant for this process's own stdout and stderr, and writes what was meant for a file.

    `streams` has a line from each Python.
    """
    # A process that has started another program is known by its last line.
    rows = {row[0]: row for row in ([*map(int, line.split())] for line in streams.splitlines()) if len(row) > 2}
    output = []
    for pid, names, *keys in rows.values():
        try:
            for descriptor, data in unflushed(pid, names, keys):
                path = f"/proc/{pid}/fd/{descriptor}"
                ours = [own for own in (1, 2) if os.readlink(f"/proc/self/fd/{own}") == os.readlink(path)]
                if ours:
                    output.append((ours[0], data))
                elif data and os.path.isfile(path):
                    with open(path, "ab") as file:
                        file.write(data)
        except (OSError, OverflowError):
            # It has ended, or the kernel does not let its memory be read.
            continue
    return output
