"""Shows that the simulator has teeth: with each fault put back, in a copy of the source, it must fail.

Arguments, if any, are words of the faults to try.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
COPY = TARGET / "faults"
NEEDED = [
    "Cargo.toml",
    "Cargo.lock",
    "build.rs",
    "Dockerfile.template",
    "README.md",
    "benches",
    "probes",
    "src",
    "tests",
]


class Fault(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str


FAULTS = [
    Fault(
        "a bound is the package's, whatever its dependencies did",
        "model/evidence/crossing.rs",
        "if crossing.differences.is_empty() {",
        "if true {",
    ),
    Fault(
        "a namesake is taken for a sister",
        "python/sisters.rs",
        " && pinned.contains(&entry.name)",
        "",
    ),
    Fault(
        "three clean runs bound a flaky bug",
        "model/evidence/ranges.rs",
        "RUNS_FOR_A_BOUND: u32 = 20",
        "RUNS_FOR_A_BOUND: u32 = 1",
    ),
    Fault(
        "a later environment replaces an earlier one",
        "model/evidence/cell.rs",
        "let (summary, state) = match",
        "readings.drain(..readings.len().saturating_sub(1)); let (summary, state) = match",
    ),
    Fault(
        "reused records leave the report on another script",
        "trial/focus.rs",
        "if used.is_empty() ||",
        "if true ||",
    ),
    Fault(
        "a blame changes the range",
        "model/trial/record.rs",
        "Self::Blame | Self::Vary | Self::Verify",
        "Self::Vary | Self::Verify",
    ),
    Fault(
        "another limit starts a new range",
        "model/evidence/identity.rs",
        "&sandbox.warnings,",
        "sandbox,",
    ),
    Fault(
        "a mended indentation is the same script",
        "model/evidence/identity.rs",
        "lines.push(line);",
        "lines.push(line.trim());",
    ),
    Fault(
        "a script displaces another unannounced",
        "trial/focus.rs",
        "if runner.store.saves &&",
        "if false &&",
    ),
    Fault(
        "a coin is taken for a factor",
        "model/evidence/variation.rs",
        "self.confirmed = is_confirmed(&affected) && is_confirmed(&clean);",
        "self.confirmed = true;",
    ),
    Fault(
        "a deleted release hides the change after it",
        "model/evidence/stretch.rs",
        "for release in line",
        "releases.clear(); for release in line",
    ),
    Fault(
        "an interrupted recheck never tells its news",
        "ops/recheck.rs",
        "recheck.settle_old_debts().await;",
        "",
    ),
]


def make_copy() -> None:
    COPY.mkdir(parents=True, exist_ok=True)
    for name in NEEDED:
        if (ROOT / name).is_dir():
            shutil.rmtree(COPY / name, ignore_errors=True)
            shutil.copytree(ROOT / name, COPY / name, copy_function=shutil.copy)
        else:
            shutil.copy(ROOT / name, COPY / name)
    # Under a name of its own, so that it shares compiled dependencies and nothing else.
    for name in ["Cargo.toml", "Cargo.lock"]:
        text = (COPY / name).read_text()
        (COPY / name).write_text(text.replace('name = "probe"', 'name = "probe-with-a-fault"', 1))


def first_broken_law() -> str | None:
    command = ["cargo", "test", "--locked", "--lib", "--target-dir", str(TARGET), "no_history_breaks_a_law"]
    env = {**os.environ, "PROBE_SIMULATE_UNTIL": "1"}
    ran = subprocess.run(command, cwd=COPY, env=env, capture_output=True, text=True, check=False)
    if "running 1 test" not in ran.stdout:
        sys.exit(f"the simulator did not run:\n{ran.stderr}")
    broken = re.search(r"^seed \d+: .{0,90}", ran.stdout, re.MULTILINE)
    return broken[0] if broken else None


def is_caught(fault: Fault) -> bool:
    path = COPY / "src" / fault.file
    source = path.read_text()
    if source.count(fault.right) != 1:
        sys.exit(f"src/{fault.file} must hold `{fault.right}` once; bring this fault up to date")
    path.write_text(source.replace(fault.right, fault.wrong))
    broken = first_broken_law()
    path.write_text(source)
    print(f"{'caught' if broken else 'MISSED'}: {fault.name}\n    {broken or ''}", flush=True)
    return broken is not None


def main() -> None:
    make_copy()
    chosen = [fault for fault in FAULTS if all(word in fault.name for word in sys.argv[1:])]
    missed = [fault for fault in chosen if not is_caught(fault)]
    print(f"faults: {len(chosen) - len(missed)} passed, {len(missed)} failed")
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
