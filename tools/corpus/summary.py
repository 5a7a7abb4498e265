"""Words the results of a set: counts, times, errors, wrong answers and changes. It quotes no report."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from dataclasses import replace
from pathlib import Path

from .reports import Report
from .results import ERROR, NOT_SEEN, SEEN, Result, mistakes

Answered = list[tuple[Report, Result]]


def table(rows: list[list[str]]) -> list[str]:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]


def statuses_in_order(answered: Answered) -> list[str]:
    known = [*SEEN, *NOT_SEEN, ERROR]
    return known + sorted({result.status for _, result in answered} - set(known))


def by_status(answered: Answered) -> list[str]:
    rows = [["status", "reports", "of those", "reason"]]
    for status in statuses_in_order(answered):
        reasons = Counter(result.reason or "" for _, result in answered if result.status == status)
        rows.append([status, str(sum(reasons.values())), "", ""])
        if any(reasons):
            for reason, count in reasons.most_common():
                rows.append(["", "", str(count), reason or "(none given)"])
    return table(rows)


def by_group(answered: Answered) -> list[str]:
    given = {result.status for _, result in answered}
    statuses = [status for status in statuses_in_order(answered) if status in given]
    rows = [["group", "reports", "seen", *statuses]]
    for group in sorted({report.group for report, _ in answered}):
        counts = Counter(result.status for report, result in answered if report.group == group)
        seen = sum(counts[status] for status in SEEN)
        rows.append([group, str(sum(counts.values())), str(seen), *(str(counts[status]) for status in statuses)])
    return table(rows)


def totals(answered: Answered) -> list[str]:
    results = [result for _, result in answered]
    lines = [f"The symptom was seen in {sum(result.status in SEEN for result in results)} of {len(results)}."]
    if any(result.worth_posting is not None for result in results):
        lines.append(f"Worth posting: {sum(bool(result.worth_posting) for result in results)}.")
    seconds = sorted(result.seconds for result in results)
    ninetieth = seconds[math.ceil(0.9 * len(seconds)) - 1]
    lines.append(
        f"Seconds for a report: median {statistics.median(seconds):.1f}, 90th percentile {ninetieth:.1f}, "
        f"total {sum(seconds):.0f}. Out of time: {sum(result.ran_out_of_time for result in results)}."
    )
    return lines


def errors(answered: Answered, out: Path) -> list[str]:
    failed = [result for _, result in answered if result.status == ERROR]
    return [f"  {result.id}: {result.reason}; see {out / result.id / 'stderr.txt'}" for result in failed]


def wrong_answers(answered: Answered) -> list[str]:
    lines = []
    for report, result in answered:
        if found := mistakes(result, report.expected):
            lines.append(f"  {report.id}: {'; '.join(found)}")
    return lines


def changes(answered: Answered, earlier: dict[str, Result], name: Path) -> list[str]:
    pairs = [(earlier[report.id], result) for report, result in answered if report.id in earlier]
    details = []
    moves: Counter[str] = Counter()
    for before, after in pairs:
        # An older binary gives no reasons, which is no change in its answer.
        comparable = after if before.reason else replace(after, reason=None)
        if before.answer() != comparable.answer():
            details.append(f"  {after.id}: {before.answer()} -> {after.answer()}")
        if before.status != after.status:
            moves[f"{before.status} -> {after.status}"] += 1
    lines = [f"Changed since {name}: {len(details)} of the {len(pairs)} that both have."]
    for label, results in [("before", [before for before, _ in pairs]), ("now", [after for _, after in pairs])]:
        seen = sum(result.status in SEEN for result in results)
        lines.append(f"  {label}: seen in {seen}, {sum(result.seconds for result in results):.0f} s in all")
    for move, count in moves.most_common():
        lines.append(f"  {count} {move}")
    return lines + details


def sections(answered: Answered, out: Path) -> list[list[str]]:
    found = [by_status(answered), by_group(answered), totals(answered)]
    if failed := errors(answered, out):
        found.append([f"Errors of probe: {len(failed)}.", *failed])
    if known := sum(bool(report.expected) for report, _ in answered):
        wrong = wrong_answers(answered)
        found.append([f"Wrong answers: {len(wrong)} of {known}.", *wrong])
    return found
