"""Makes the spoilt set: drafts every spoiling, and keeps those that runs show to be false reports."""

from __future__ import annotations

import hashlib
from collections import Counter
from itertools import zip_longest
from pathlib import Path

from ..reports import Report
from ..results import NOT_SEEN, SEEN
from ..swe_bench import read_ids, read_texts
from . import misuse, patching, raising, swap
from .draft import Draft
from .examples import Example, Source, find_examples
from .survey import Outcome, Surveyor
from .writing import report_text, shows_its_symptom

REPORTS_OF_A_WAY = 60
# How many drafts of each variant are run. Many a wrong call is accepted, and many a patch does nothing.
TRIES = {"misuse": 30, "swap": 15, "raise": 10, "patch": 20}
# Misuse and swap are false only if they are so on every release, which takes a package with few.
ALL_RELEASES = {"sympy": "0.7.5..1.14.0"}
RIGHT_STATUSES = [status for status in SEEN + NOT_SEEN if status not in ("confirmed", "fixed")]


def shuffled(drafts: list[Draft]) -> list[Draft]:
    return sorted(drafts, key=lambda draft: hashlib.sha256(draft.id.encode()).digest())


def in_turns(drafts: list[Draft], count: int) -> list[Draft]:
    """The first of each variant, then the second of each, and so on."""
    by_variant: dict[str, list[Draft]] = {}
    for draft in drafts:
        by_variant.setdefault(draft.variant, []).append(draft)
    turns = zip_longest(*by_variant.values())
    return [draft for turn in turns for draft in turn if draft is not None][:count]


def run_on_own_release(scripts: list[tuple[Source, str]], surveyor: Surveyor) -> list[Outcome | None]:
    by_release: dict[tuple[str, str], list[str]] = {}
    for source, script in scripts:
        by_release.setdefault((source.package, source.release), []).append(script)
    outcomes = {release: surveyor.run(*release, listed) for release, listed in by_release.items()}
    return [outcomes[source.package, source.release][script][0] for source, script in scripts]


def working_examples(clone: Path | None, surveyor: Surveyor) -> dict[Example, Outcome]:
    """Each runs cleanly as it stands, so any symptom that it gets is the spoiling's, and not the true bug."""
    texts = read_texts("spoilt", clone)
    by_release: dict[tuple[str, str], list[Source]] = {}
    for row in read_ids("spoilt"):
        by_release.setdefault((row["package"], row["release"]), []).append(Source(**row))
    examples = []
    for sources in by_release.values():
        examples += find_examples(sources, texts, surveyor)
    outcomes = run_on_own_release([(example.source, example.unspoilt()) for example in examples], surveyor)
    return {example: outcome for example, outcome in zip(examples, outcomes) if outcome and not outcome.error}


def with_symptoms(drafts: list[Draft], surveyor: Surveyor) -> dict[Draft, Outcome]:
    """Runs the first few of each variant on the release that their report will name."""
    tried = []
    counts: Counter[tuple[str, str]] = Counter()
    for draft in drafts:
        counts[draft.way, draft.variant] += 1
        if counts[draft.way, draft.variant] <= TRIES[draft.way]:
            tried.append(draft)
    outcomes = run_on_own_release([(draft.example.source, draft.script) for draft in tried], surveyor)
    return {
        draft: outcome
        for draft, outcome in zip(tried, outcomes)
        if outcome is not None and shows_its_symptom(draft, outcome)
    }


def swap_drafts(examples: dict[Example, Outcome], histories: dict[str, list[Outcome | None]]) -> list[Draft]:
    """Those whose output has changed over the releases come first, since a change is what gets taken for a bound."""
    settled = []
    for example, outcome in examples.items():
        if output := swap.settled_output(outcome, histories[example.unspoilt()]):
            settled.append((example, output))
    changed: list[Draft] = []
    unchanged: list[Draft] = []
    for position, (example, output) in enumerate(settled):
        history = histories[example.unspoilt()]
        outputs = {outcome.stdout for outcome in history if outcome and not outcome.error}
        drafts = swap.drafts(example, output, settled[position - 1][1], history)
        (changed if len(outputs) > 1 else unchanged).extend(drafts)
    return shuffled(changed) + shuffled(unchanged)


def false_on_every_release(package: str, examples: dict[Example, Outcome], surveyor: Surveyor) -> dict[Draft, Outcome]:
    """The misused and the swapped examples of one package."""
    drafts = []
    for example in examples:
        drafts += misuse.drafts(example)
    failing = with_symptoms(shuffled(drafts), surveyor)
    misused = in_turns(list(failing), 2 * REPORTS_OF_A_WAY)
    scripts = [draft.script for draft in misused] + [example.unspoilt() for example in examples]
    histories = surveyor.run(package, ALL_RELEASES[package], scripts)
    found = {draft: failing[draft] for draft in misused if misuse.no_release_accepts(histories[draft.script])}
    return found | with_symptoms(swap_drafts(examples, histories), surveyor)


def make_spoilt_set(clone: Path | None, surveyor: Surveyor) -> list[Report]:
    examples = working_examples(clone, surveyor)
    drafts = []
    for example, outcome in examples.items():
        drafts += raising.drafts(example) + patching.drafts(example, outcome.stdout.strip())
    found = with_symptoms(shuffled(drafts), surveyor)
    for package in ALL_RELEASES:
        of_package = {example: outcome for example, outcome in examples.items() if example.source.package == package}
        found |= false_on_every_release(package, of_package, surveyor)
    reports = []
    for way in TRIES:
        for draft in in_turns([draft for draft in found if draft.way == way], REPORTS_OF_A_WAY):
            source, content = draft.example.source, report_text(draft, found[draft]).encode()
            reports.append(Report(draft.id, content, source.package, source.date, expected={"status": RIGHT_STATUSES}))
    return reports
