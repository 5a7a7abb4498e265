"""For the watchdog: says what was running at a fatal signal or a timeout, from faulthandler's stacks."""

from __future__ import annotations

from _probe import notes, owners, sources

# A thread that is in one of these is waiting for another thread or process.
WAITING = ("/threading.py", "/subprocess.py", "/selectors.py", "/queue.py", "/multiprocessing/", "/concurrent/")
POOL_MAINS = ("main", "spawn_main")


def threads_in(dump: str) -> list[list[sources.Frame]]:
    """Each thread's frames, outermost first. One that got a signal comes before the others."""
    current: list[list[sources.Frame]] = []
    others: list[list[sources.Frame]] = []
    pieces = dump.split("(most recent call first):")
    for before, text in zip(pieces, pieces[1:]):
        frames = [frame for frame in reversed(sources.printed_frames(text)) if frame.owner != owners.OURS]
        is_pool_worker = any("/multiprocessing/" in frame.path for frame in frames[1:2] if frame.function in POOL_MAINS)
        if frames and frames[0].path in owners.TYPED_IN and not is_pool_worker:
            for frame in frames:
                frame.owner = owners.EXAMPLE if frame.path == frames[0].path else frame.owner
        if frames:
            (current if before.rpartition("\n")[2].startswith("Current") else others).append(frames)
    return current + others


def is_waiting(frames: list[sources.Frame]) -> bool:
    is_in_library = frames[-1].owner == owners.STANDARD_LIBRARY
    return is_in_library and any(part in frames[-1].path for part in WAITING)


def has_package(frames: list[sources.Frame]) -> bool:
    return any(frame.owner == owners.PACKAGE for frame in frames)


def note_of(stacks: str, child_stacks: str, is_timeout: bool) -> str:
    """A script that only waits is passed over for a thread or a child that is in the package, or that works."""
    if not is_timeout:
        # A forked child also shows its stacks when it is told to end, as a pool's workers are.
        child_stacks = child_stacks.partition("Fatal Python error")[2]
    threads = threads_in(stacks) + threads_in(child_stacks)
    if not threads:
        return ""
    chosen = threads[0]
    if is_timeout and is_waiting(chosen) and not has_package(chosen):
        working = [frames for frames in threads if not is_waiting(frames)]
        chosen = [*filter(has_package, working + threads), *working, chosen][0]
    return "\n" + notes.to_json({"stopped_in": sources.source_of_frames(chosen, [])}) + "\n"
