"""What the benchmarks share: a clock, a table, and the way to the real recordings."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def cpu_s(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several runs, which other work on the machine disturbs least."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def data_folder() -> Path | None:
    """The real recordings, or None, with a notice, in a clone that has none."""
    if folder := os.environ.get("SPALLWATCH_DATA"):
        return Path(folder)
    print("Real recordings are left out: SPALLWATCH_DATA is not set.\n")
    return None
