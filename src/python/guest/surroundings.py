"""Starts a run's services and stand-ins, says when they are ready, and keeps serving.

The watchdog starts it. It reads /fixture/surroundings.json, writes a byte to READY once all is
up, and writes its notes to NOTES as lines of JSON.
"""

from __future__ import annotations

import json
import os
import socket
import sys
import threading
import time
from typing import Any

FIXTURE = os.path.dirname(os.path.abspath(__file__))
NOTES, READY = 103, 104
MOST_NOTE_BYTES = 4 << 20
LOG_BYTES = 4000
LOGS = "/tmp/.services"


class Notes:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.room = MOST_NOTE_BYTES

    def add(self, note: object) -> None:
        line = f"\n{json.dumps(note)}\n".encode()
        with self.lock:
            if self.room >= 0:
                self.room -= len(line)
                os.write(NOTES, line if self.room >= 0 else b'\n"requests_cut"\n')


def accepts_connections(port: int) -> bool:
    try:
        socket.create_connection(("localhost", port), timeout=1).close()
    except OSError:
        return False
    return True


class Service:
    def __init__(self, settings: dict[str, Any], number: int) -> None:
        import subprocess

        self.name, self.port, self.check = settings["name"], settings["port"], settings["check"]
        self.log = f"{LOGS}/{number}.log"
        os.makedirs(LOGS, exist_ok=True)
        with open(self.log, "wb") as log:
            command = ["sh", "-c", settings["command"]]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def is_ready(self) -> bool:
        return accepts_connections(self.port) and (not self.check or os.system(self.check) == 0)

    def wait(self, deadline: float) -> str | None:
        """Gives why it did not start. One that exits 0 may have left a daemon behind."""
        while not self.is_ready():
            if self.process.poll():
                return f"it ended with exit code {self.process.returncode}"
            if time.monotonic() > deadline:
                return f"nothing answered on port {self.port} in time"
            time.sleep(0.02)
        return None

    def end_of_log(self) -> str:
        with open(self.log, "rb") as log:
            log.seek(max(0, os.path.getsize(self.log) - LOG_BYTES))
            return log.read().decode("utf-8", "replace")


def give_up(notes: Notes, name: str, why: str, log: str) -> None:
    notes.add({"service_failed": {"name": name, "why": why, "log": log}})
    sys.exit(f"{name} did not start: {why}\n{log}")


def main() -> None:
    with open(f"{FIXTURE}/surroundings.json", encoding="utf-8") as file:
        settings = json.load(file)
    notes, deadline = Notes(), time.monotonic() + settings["seconds"]
    if settings["listeners"]:
        sys.path.append(FIXTURE)
        import stand_ins

        try:
            stand_ins.start(settings, f"{FIXTURE}/server.pem", notes.add)
        except OSError as error:
            give_up(notes, "a stand-in", str(error), "")
    # One at a time, since one may need another.
    for number, wanted in enumerate(settings["services"]):
        if accepts_connections(wanted["port"]):
            give_up(notes, wanted["name"], f"port {wanted['port']} is taken", "")
        service = Service(wanted, number)
        why = service.wait(deadline)
        if why is not None:
            give_up(notes, service.name, why, service.end_of_log())
    os.write(READY, b"1")
    threading.Event().wait()


if __name__ == "__main__":
    main()
