"""Mapping a function over shards or other tasks: on this machine's threads, or on a Dask cluster."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from operator import length_hint
from typing import Any, Protocol, TypeVar
from uuid import uuid4

from zcor.models.errors import InputError
from zcor.models.records.histories import Histories

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 60
"""For a first worker, or for another when the last has died."""
POLL_SECONDS = 1


class Shard(Protocol):
    """Some consecutive patients. It is cheap to hold and to pickle; loading does the work."""

    def load(self) -> Histories: ...


def map_shards(
    function: Callable[[Histories], Result], shards: Iterable[Shard], cluster: str | None = None
) -> Iterator[Result]:
    """Yield `function(shard.load())` in order. Work runs only a little ahead of whoever takes the results."""
    return map_tasks(partial(_apply, function), shards, cluster)


def map_tasks(
    function: Callable[[Item], Result], items: Iterable[Item], cluster: str | None = None
) -> Generator[Result]:
    """As `map_shards`, for items of any kind."""
    if cluster:
        return _on_cluster(function, items, cluster)
    if length_hint(items) == 1:  # Importing joblib would take longer than the work.
        return (function(item) for item in items)
    return on_threads(partial(function, item) for item in items)


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)


def _apply(function: Callable[[Histories], Result], shard: Shard) -> Result:
    return function(shard.load())


def _in_order(
    futures: Iterable[Any], ahead: int, result: Callable[[Any], Any] = Future.result
) -> Iterator[Any]:
    """`futures` submits a task each time it is advanced, so taking it slowly bounds memory."""
    pending: deque[Any] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) > ahead:
                yield result(pending.popleft())
        while pending:
            yield result(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


def on_threads(tasks: Iterable[Callable[[], Result]], most: int | None = None) -> Generator[Result]:
    """Yield each task's result, in order."""
    # joblib knows a container's share of the cores, but its own pool runs ahead of a slow consumer unbounded.
    from joblib import cpu_count

    threads = min(cpu_count(), most or cpu_count())
    pool = ThreadPoolExecutor(threads, "shard")
    try:
        yield from _in_order(map(pool.submit, tasks), threads)
    finally:
        pool.shutdown(wait=False)  # After a fault or a signal, cleaning up must not wait for a long task.


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _is_no_abandoned_fetch(record: logging.LogRecord) -> bool:
    return not record.exc_info or type(record.exc_info[1]).__name__ != "AllExit"


def _on_cluster(function: Callable[[Item], Result], items: Iterable[Item], address: str) -> Generator[Result]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--cluster needs Dask: pip install 'zcor[cluster]'") from None
    from dask.delayed import delayed
    from distributed.comm.core import CommClosedError

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"no Dask scheduler answers at {address}") from None

    def wait_for_worker() -> None:
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no workers") from None

    def result(future: Any) -> Any:
        # A finished task's result can die with its worker too. The waits grow, so that a large one arrives.
        patience = POLL_SECONDS
        while future.status != "error":
            try:
                return future.result(patience)
            except TimeoutError:
                wait_for_worker()
                patience += POLL_SECONDS
        return future.result()

    # Dask would log its attempts to reconnect with a traceback, beside the error that is raised here.
    logging.getLogger("distributed.client").addFilter(_has_no_traceback)
    logging.getLogger("asyncio").addFilter(_is_no_abandoned_fetch)
    with client:
        try:
            wait_for_worker()
            # The function may hold a model, so it is sent once: as a task, which can outlive its worker.
            shared = client.compute(delayed(function, name=f"function-{uuid4().hex}", traverse=False))
            futures = (client.submit(_call, shared, item, key=f"task-{uuid4().hex}") for item in items)
            yield from _in_order(futures, 2 * sum(client.nthreads().values()), result)
        except KilledWorker:
            raise InputError("workers keep dying on one shard or file: they may need more memory") from None
        except Exception as error:
            # Which error Dask raises depends on what it was doing when the scheduler went.
            if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
                raise InputError(f"the Dask scheduler at {address} stopped answering") from None
            raise
