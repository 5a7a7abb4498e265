"""Runs in the sandbox only: does each job of jobs.json in a fork, and prints what happened as a line of JSON."""

from __future__ import annotations

import contextlib
import fractions
import importlib
import io
import json
import linecache
import math
import os
import signal
import sys
import traceback
from types import FrameType, FunctionType
from typing import Any

SCRIPT = "/srv/app/example.py"
# Work is counted in calls, so that the same statements are too slow on every machine.
MOST_CALLS = 60_000
MOST_CPU_SECONDS = 10


class TooSlow(BaseException):
    pass


def place_of(frame: FrameType) -> list[str] | None:
    """The module, class (or "") and name under which the function that runs in `frame` could be replaced."""
    code, module = frame.f_code, frame.f_globals["__name__"]
    if code.co_name.startswith(("__", "<")):
        return None
    owners = {"": frame.f_globals}
    if "self" in frame.f_locals:
        for owner in type(frame.f_locals["self"]).__mro__:
            if frame.f_globals.get(owner.__name__) is owner:
                owners[owner.__name__] = dict(vars(owner))
    for owner_name, names in owners.items():
        function = names.get(code.co_name)
        if isinstance(function, FunctionType) and function.__code__ is code:
            return [module, owner_name, code.co_name]
    return None


def explore(package: str, statements: list[dict[str, Any]]) -> list[Any]:
    """For each statement, null if it fails, or else the first few of the package's functions that it ran."""
    names: dict[str, Any] = {"__name__": "__main__"}
    outcomes: list[Any] = []
    reached: list[list[str]] = []
    calls = 0

    def watch(frame: FrameType, event: str, _: Any) -> None:
        nonlocal calls
        if event != "call":
            return
        calls += 1
        if calls > MOST_CALLS:
            raise TooSlow
        if len(reached) < 4 and frame.f_globals.get("__name__", "").split(".")[0] == package:
            place = place_of(frame)
            if place is not None and place not in reached:
                reached.append(place)

    for statement in statements:
        reached, calls = [], 0
        try:
            sys.setprofile(None if statement["is_import"] else watch)
            exec(statement["code"], names)
            sys.setprofile(None)
            outcomes.append(reached)
        except BaseException:
            sys.setprofile(None)
            outcomes.append(None)
    return outcomes


def run_script(script: str, stdout: io.StringIO) -> dict[str, Any]:
    linecache.cache[SCRIPT] = (len(script), None, script.splitlines(keepends=True), SCRIPT)
    try:
        exec(compile(script, SCRIPT, "exec"), {"__name__": "__main__"})
    except BaseException as error:
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        return {
            "stdout": stdout.getvalue(),
            "error": traceback.format_exception_only(type(error), error)[-1].strip(),
            "traceback": "".join(traceback.format_exception(type(error), error, frames, chain=False)),
        }
    return {"stdout": stdout.getvalue(), "error": "", "traceback": ""}


def do_in_a_fork(package: str, job: Any) -> str:
    """A job is a script, or a list of statements to explore. One that is stopped or crashes gives null."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
        with contextlib.redirect_stdout(io.StringIO()) as stdout:
            outcome = run_script(job, stdout) if isinstance(job, str) else explore(package, job)
        with open(writer, "w") as pipe:
            json.dump(outcome, pipe)
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        line = pipe.read()
    _, status = os.waitpid(child, 0)
    return line if status == 0 else "null"


def main() -> None:
    with open("jobs.json") as file:
        request = json.load(file)
    # Three old releases of sympy import this name, which Python 3.9 dropped. They have to be seen too.
    vars(fractions).setdefault("gcd", math.gcd)
    # Once for all jobs.
    importlib.import_module(request["package"])
    for job in request["jobs"]:
        print(do_in_a_fork(request["package"], job), flush=True)


if __name__ == "__main__":
    main()
