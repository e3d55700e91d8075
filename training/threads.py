"""Independent fits side by side. Each is single-threaded, so results do not depend on the number of cores."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from zcor.models.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MODELS_AT_ONCE = 3
"""One model leaves cores idle between its parallel steps. Each needs its own memory."""


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with meanwhile() as threads:
        return list(threads.map(function, items))


@contextmanager
def meanwhile(most: int = sys.maxsize) -> Iterator[Executor]:
    """For work that fills the cores while the caller does its own. A fault drops what has not begun."""
    threads = ThreadPoolExecutor(min(cpu_count(), most))
    try:
        yield threads
        threads.shutdown()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


@contextmanager
def side_by_side(
    trainings: Sequence[Callable[[Progress], Result]], progress: Progress
) -> Iterator[Iterable[Callable[[], Result]]]:
    """For each training, a function that waits for its result. Leaving the block stops the others."""
    if len(trainings) == 1:
        with threadpool_limits(1, "blas"):
            yield [partial(trainings[0], progress)]
        return
    stopped = Event()

    def until_stopped(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
        for item in items:
            if stopped.is_set():
                raise CancelledError
            yield item

    # The limit is the process's, so one fit must not lift it while another runs.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(MODELS_AT_ONCE) as threads:
        try:
            waits = [threads.submit(training, until_stopped).result for training in trainings]
            yield progress(waits, "Training the models", len(waits))
        finally:
            stopped.set()
            threads.shutdown(cancel_futures=True)
