"""One function over many inputs: in order, on every core when that pays, with a progress bar."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from spallwatch.errors import InputError
from spallwatch_services.cli.terminal import progress

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# A worker takes about a second to start, which only this much work pays back.
_MANY_ITEMS = 300
_LONG_S = 3.0
_MAX_WORKERS = 16
_MAX_CHUNK = 16


def run_batch(
    work: Callable[[Item], Outcome],
    items: Sequence[Item],
    description: str,
    workers: int | None = None,
) -> Iterator[Outcome | InputError]:
    """Yields `work(item)`, or the `InputError` that it raised, for each item in turn.

    `work` is a module's function or a `partial` of one; it, items and outcomes must pickle.
    `workers` fixes the number of processes; 1 keeps the work in this one.
    """
    with progress(description, len(items)) as show:
        for done, outcome in enumerate(_outcomes(work, items, workers), 1):
            show(done)
            yield outcome


def _outcomes(
    work: Callable[[Item], Outcome], items: Sequence[Item], workers: int | None
) -> Iterator[Outcome | InputError]:
    count = workers or min(_cores(), _MAX_WORKERS)
    spread = workers is not None or len(items) >= _MANY_ITEMS
    spent_s = 0.0
    for index, item in enumerate(items):
        left = len(items) - index
        # The first item also pays for imports and the model, so it counts only if it was slow.
        spread = spread or spent_s * left > _LONG_S * max(1, index - 1)
        if spread and min(count, left) > 1:
            yield from _in_workers(work, items[index:], min(count, left))
            return
        started = time.process_time()
        outcome = _attempt(work, item)
        taken_s = time.process_time() - started
        spent_s += taken_s if index or taken_s > _LONG_S else 0
        yield outcome


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _attempt(work: Callable[[Item], Outcome], item: Item) -> Outcome | InputError:
    try:
        return work(item)
    except InputError as error:
        # The traceback would keep the failed input's arrays alive.
        return InputError(str(error))


def _attempt_all(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list:
    return [_attempt(work, item) for item in items]


def _in_workers(
    work: Callable[[Item], Outcome], items: Sequence[Item], workers: int
) -> Iterator[Outcome | InputError]:
    size = min(_MAX_CHUNK, 1 + len(items) // (16 * workers))
    pending: deque[Future] = deque()
    # Forking is unsafe once ONNX Runtime or the progress bar has started a thread.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    before = set(multiprocessing.active_children())
    try:
        for start in range(0, len(items), size):
            pending.append(pool.submit(_attempt_all, work, items[start : start + size]))
            if len(pending) > 4 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except BrokenProcessPool:
        raise InputError("a worker was killed, probably for want of memory: try --jobs 1") from None
    finally:
        # After Ctrl-C or a closed pipe, nobody wants what the workers are still doing.
        for process in set(multiprocessing.active_children()) - before if pending else ():
            process.terminate()
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
