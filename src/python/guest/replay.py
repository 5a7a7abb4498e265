"""Types the steps of a transcript into a Python prompt or a shell, and prints what happens.

Its argument is a JSON list of steps, each with `prompt` (python, ipython or shell), the `code`
to run, and what was `typed`.
On stdout each step is echoed behind its prompt, and followed by all that it printed on either
stream. Lines that start with `!!! ` then give its exception or its exit code. A printed line that
could be taken for one of those has a backslash put in front.
"""

from __future__ import annotations

import ast
import json
import linecache
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
import types
from typing import Any

MARKED = re.compile(rb"^(?=>>> |\$ |\.\.\. |!!! |\\)", re.MULTILINE)
# What differs in every run, and what is printed in its place.
with open(os.path.join(os.path.dirname(__file__), "masks.json"), encoding="utf-8") as table:
    MASKS = [
        (re.compile(row["printed"].replace("TODAY", time.strftime("%Y-%m-%d")).encode()), row["mask"].encode())
        for row in json.load(table)
    ]
# The descriptor from which output is read, whose position says how much has been shown.
SCREEN = 1001
# What is shown of a step that never ended.
MOST_LEFT = 1 << 20
# Bound now, since a transcript may replace what is in `os`.
read, write = os.read, os.write
# An exported kit has none.
witness = sys.modules.get("_probe_witness")


def masked(data: bytes) -> bytes:
    for pattern, replacement in MASKS:
        data = pattern.sub(replacement, data)
    return data


def as_output(printed: bytes) -> bytes:
    output = MARKED.sub(rb"\\", printed)
    return output if output.endswith(b"\n") or not output else output + b"\n"


def rest_of_screen(pid: int) -> bytes:
    """For the watchdog: what the step that met the time limit in that process has printed."""
    with open(f"/proc/{pid}/fdinfo/{SCREEN}") as about, open(f"/proc/{pid}/fd/{SCREEN}", "rb") as file:
        file.seek(int(about.readline().split()[1]))
        return masked(as_output(file.read(MOST_LEFT)))


class Screen:
    """Takes both streams into one file, so that they keep their order as on a terminal."""

    def __init__(self) -> None:
        self.stdout, self.stderr = os.dup(1), os.dup(2)
        with tempfile.NamedTemporaryFile("rb") as reader, open(reader.name, "ab") as writer:
            os.dup2(reader.fileno(), SCREEN, inheritable=False)
            os.dup2(writer.fileno(), 1)
            os.dup2(writer.fileno(), 2)

    def show(self, data: bytes) -> None:
        data = masked(data)
        while data:
            data = data[write(self.stdout, data) :]

    def show_lines(self, first: str, rest: str, text: str) -> None:
        self.show((first + text.replace("\n", "\n" + rest) + "\n").encode("utf-8", "backslashreplace"))

    def show_output(self) -> None:
        self.show(as_output(b"".join(iter(lambda: read(SCREEN, 1 << 20), b""))))

    def show_traceback(self, error: BaseException) -> None:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        text = "".join(traceback.format_exception(type(error), error, frames))
        write(self.stderr, text.encode("utf-8", "backslashreplace"))


class Shell:
    """One process for all steps, so that `cd`, `export` and `$?` carry over."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self.status = 0

    def run(self, code: str) -> int:
        if self.process is None or self.process.poll() is not None:
            program = shutil.which("bash") or "sh"
            env = {**os.environ, "PYTHONUNBUFFERED": "1"}
            self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        assert self.process.stdin is not None and self.process.stdout is not None
        line = f"(exit {self.status}); eval {shlex.quote(code)} </dev/null >&2; echo $?\n"
        self.process.stdin.write(line.encode())
        self.process.stdin.flush()
        answer = self.process.stdout.readline()
        self.status = int(answer) if answer else self.process.wait()
        return self.status

    def close(self) -> None:
        if self.process is not None:
            with self.process:
                self.process.kill()


def run_code(tree: Any, name: str, mode: str, namespace: dict[str, Any], may_await: bool) -> Any:
    flags = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0) if may_await else 0
    code = compile(tree, name, mode, flags, dont_inherit=True)
    if witness is not None:
        witness.begin_step()
    value = eval(code, namespace)
    is_coroutine = code.co_flags & 0x80
    if is_coroutine:
        import asyncio

        value = asyncio.new_event_loop().run_until_complete(value)
    return value


def show_as_ipython(value: object, namespace: dict[str, Any]) -> None:
    if value is None:
        return
    namespace["_"] = value
    if type(value) is type:
        print(f"{value.__module__}.{value.__qualname__}".replace("builtins.", "", 1))
    else:
        print(repr(value))


def run_python(code: str, name: str, namespace: dict[str, Any], is_ipython: bool) -> None:
    """`>>>` shows the value of every expression, and IPython that of a cell's last."""
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    tree = ast.parse(code + "\n", name)
    if not is_ipython:
        run_code(ast.Interactive(tree.body), name, "single", namespace, may_await=False)
        return
    last = tree.body[-1] if tree.body and not code.rstrip().endswith(";") else None
    if isinstance(last, ast.Expr):
        tree.body.pop()
    run_code(tree, name, "exec", namespace, may_await=True)
    if isinstance(last, ast.Expr):
        show_as_ipython(run_code(ast.Expression(last.value), name, "eval", namespace, may_await=True), namespace)


def headline(error: BaseException) -> str:
    kind = type(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    try:
        message = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        message = ""
    return module + kind.__qualname__ + (f": {message}" if message else "")


def is_mistyped(error: BaseException, name: str) -> bool:
    return isinstance(error, SyntaxError) and error.filename == name


def tell_witness(error: BaseException, name: str) -> None:
    if witness is not None:
        witness.note_failed_step(error, None if is_mistyped(error, name) else error.__traceback__)


def status_of(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return request.code or 0
    print(request.code, file=sys.stderr)
    return 1


def main() -> int:
    with open(sys.argv[1], encoding="utf-8") as file:
        steps = json.load(file)
    screen, shell, exit_code = Screen(), Shell(), 0
    # As at a prompt. The real one stays referred to, or its names would be cleared.
    own, typed = sys.modules["__main__"], types.ModuleType("__main__")
    sys.modules.update({"_probe_replay": own, "__main__": typed})
    sys.argv[:] = [""]
    sys.path[0] = ""
    for number, step in enumerate(steps, 1):
        name, status, error = f"<step {number}>", 0, None
        screen.show_lines("$ " if step["prompt"] == "shell" else ">>> ", "... ", step["typed"])
        if step["prompt"] == "shell":
            status = shell.run(step["code"])
        else:
            try:
                run_python(step["code"], name, vars(typed), step["prompt"] == "ipython")
            except SystemExit as request:
                status = status_of(request)
            except BaseException as raised:
                status, error = 1, raised
        screen.show_output()
        exit_code = status or exit_code
        if error is not None:
            screen.show_lines("!!! ", "!!! ", headline(error))
            screen.show_traceback(error)
            tell_witness(error, name)
            if is_mistyped(error, name):
                break
        elif status:
            screen.show_lines("!!! ", "", f"exit code {status}")
    shell.close()
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
