"""Runs a project's tests, or the user's command, and prints what became of each test.

stdout has `passed`, `failed` or `skipped` and a name on each line, and is the same in every run. stderr
has the end of their own output, and then a line of JSON with each failure. It exits 1 if any failed.
A test that hangs or takes its process down has failed, and the rest are run without it.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from typing import Any

from _probe_project import SETTINGS, installed_files

# _probe_listener.py reads the first and adds to the second.
ORDERS, EVENTS, OUTPUT = "/tmp/probe-orders.json", "/tmp/probe-events.jsonl", "/tmp/probe-output.txt"
OUTCOMES = ["passed", "skipped", "failed"]
MOST_RESTARTS = 10
MOST_DETAILS = 2000
KEPT_OUTPUT = 20_000
NO_TESTS = 5
# Those that unittest finds, and pytest does not.
UNITTEST_FILES = ["-o", "python_files=test*.py *tests.py"]


def wait(process: subprocess.Popen[bytes], patience: int) -> int | None:
    """`None` if a test took too long. A command that starts no pytest has all the time there is."""
    size, idle = 0, 0
    while idle < patience:
        try:
            return process.wait(1)
        except subprocess.TimeoutExpired:
            now = os.path.getsize(EVENTS)
            size, idle = now, idle + 1 if now == size > 0 else 0
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return None


def run_once(command: list[str], orders: dict[str, Any]) -> tuple[int | None, list[dict[str, Any]]]:
    with open(ORDERS, "w", encoding="utf-8") as file, open(EVENTS, "w"):
        json.dump(orders, file)
    variables = dict(os.environ)
    for name, joint, own in [("PYTHONPATH", ":", "/fixture/plugin"), ("PYTEST_PLUGINS", ",", "_probe_listener")]:
        variables[name] = joint.join(filter(None, [variables.get(name), own]))
    with open(OUTPUT, "ab") as output:
        process = subprocess.Popen(command, env=variables, stdout=output, stderr=output, start_new_session=True)
    code = wait(process, SETTINGS["suite"]["patience"])
    with open(EVENTS, encoding="utf-8") as file:
        return code, [json.loads(line) for line in file if line.endswith("\n")]


def end_of_output() -> str:
    with open(OUTPUT, "rb") as file:
        file.seek(max(0, os.path.getsize(OUTPUT) - KEPT_OUTPUT))
        return file.read().decode("utf-8", "replace")


def failure_of_the_run(code: int | None, events: list[dict[str, Any]]) -> dict[str, Any]:
    told = [event for event in events if event.get("name") == "" and event.get("error")]
    lines = [line.strip() for line in end_of_output().splitlines() if line.strip()]
    last = next((line for line in reversed(lines[-8:]) if "error" in line.lower()), "".join(lines[-1:]))
    return {"outcome": "failed", "error": last[:300] or f"exit code {code}", **(told[-1] if told else {})}


def run_all() -> dict[str, dict[str, Any]]:
    suite, own_command = SETTINGS["suite"], SETTINGS["command"]
    command = ["sh", "-c", own_command] if own_command else [sys.executable, "-m", "pytest", *suite["arguments"]]
    modules = sorted({path.partition("/")[0] for path in installed_files(SETTINGS["package"])})
    results: dict[str, dict[str, Any]] = {}
    for _ in range(MOST_RESTARTS):
        code, events = run_once(command, {"only": suite["only"], "done": list(results), "modules": modules})
        for event in events:
            known = results.get(event.get("name", ""), {"outcome": OUTCOMES[0]})
            if event.get("name") and "outcome" in event and not known.get("error"):
                results[event["name"]] = max(event, known, key=lambda it: OUTCOMES.index(it["outcome"]))
        unfinished = events[-1].get("running") if events else None
        if unfinished:
            error = f"no end after {suite['patience']} s" if code is None else f"its process ended with code {code}"
            results[unfinished] = {"outcome": "failed", "error": error}
        elif code in (0, NO_TESTS) and not results and not own_command and UNITTEST_FILES[1] not in command:
            command += UNITTEST_FILES
        else:
            break
    has_failures = any(result["outcome"] == "failed" for result in results.values())
    is_cut_short = bool(events) and not events[-1].get("finished")
    if is_cut_short or (code != 0 and not has_failures and (own_command or not events)):
        results["(command)" if own_command else "(pytest)"] = failure_of_the_run(code, events)
    elif own_command and not has_failures:
        results["(command)"] = {"outcome": "passed"}
    return results


def main() -> int:
    results = run_all()
    details: dict[str, dict[str, Any]] = {}
    for name, result in sorted(results.items()):
        line = f"{result['outcome']} {name}".replace("\n", "\\n")
        sys.stdout.buffer.write(line.encode("utf-8", "backslashreplace") + b"\n")
        if result["outcome"] == "failed" and len(details) < MOST_DETAILS:
            details[name] = {key: result[key] for key in ("error", "line", "causes") if key in result}
    sys.stderr.buffer.write(f"{end_of_output()}\n{json.dumps(details)}\n".encode())
    return int(bool(details))


if __name__ == "__main__":
    sys.exit(main())
