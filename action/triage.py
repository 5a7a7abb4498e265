"""Runs `probe triage` on the issue of a workflow's event, and sets the action's outputs."""

from __future__ import annotations

import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

# A conclusive status, and one that is not. Both have a comment.
ANSWERED = (0, 3)
STATUSES = [
    "confirmed",
    "fixed",
    "changed",
    "as_described",
    "not_the_package",
    "not_reproduced",
    "inconclusive",
    "needs_info",
]


def labels_by_status(text: str) -> dict[str, str]:
    labels = {}
    for line in filter(str.strip, text.splitlines()):
        status, equals, label = (part.strip() for part in line.partition("="))
        if not equals or status not in [*STATUSES, "*"]:
            raise ValueError(f"`labels` has the line {line!r}; write status=label, with * or {', '.join(STATUSES)}")
        labels[status] = label
    return labels


def arguments(created_at: str) -> list[str]:
    words = ["probe", "triage", "-", "--json", f"--date={created_at}", f"--budget={os.environ['BUDGET']}"]
    if os.environ.get("PACKAGE"):
        words.append(f"--package={os.environ['PACKAGE']}")
    if os.environ.get("COMMITS") == "true":
        words.append("--commits")
    return words


def main() -> int:
    when_to_post = os.environ.get("POST") or "useful"
    if when_to_post not in ("useful", "always", "never"):
        print(f"`post` is {when_to_post!r}; write useful, always or never", file=sys.stderr)
        return 2
    try:
        labels = labels_by_status(os.environ.get("LABELS", ""))
    except ValueError as error:
        print(error, file=sys.stderr)
        return 2
    issue = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8")).get("issue")
    if issue is None:
        print("the event has no issue; start the workflow `on: issues`", file=sys.stderr)
        return 2
    folder = Path(tempfile.mkdtemp(prefix="triage-", dir=os.environ["RUNNER_TEMP"]))
    report = f"# {issue['title']}\n\n{issue['body'] or ''}".encode("utf-8", "replace")
    without_tokens = {name: value for name, value in os.environ.items() if not name.endswith("_TOKEN")}
    # The runner obeys lines of output that start with `::`, and an error may quote the report.
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}", flush=True)
    command = arguments(issue["created_at"])
    ran = subprocess.run(command, input=report, stdout=subprocess.PIPE, cwd=folder, env=without_tokens)
    print(f"::{resume}::", flush=True)
    if ran.returncode not in ANSWERED:
        return ran.returncode
    triage = json.loads(ran.stdout)["triage"]
    (folder / "result.json").write_bytes(ran.stdout)
    (folder / "comment.md").write_text(triage["comment"], encoding="utf-8")
    status = triage["status"]
    # An older probe, which may be on the PATH, does not say.
    post = when_to_post == "always" or (when_to_post == "useful" and triage.get("worth_posting", True))
    label = labels.get(status, labels.get("*", "")).replace("{status}", status)
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        outputs.write(f"status={status}\npost={json.dumps(post)}\nlabel={label}\nfolder={folder}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
