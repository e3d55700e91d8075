"""Where a request's work runs, so that it holds up neither the event loop nor other callers.

Work queues by the size of its input, and callers take turns within a queue. Up to a megabyte it runs in a
thread. Beyond that, one call to a parser would keep the GIL too long, so it runs in a child process.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from starlette.types import Receive

from zcor.app.api.child import Child
from zcor.app.api.problems import Problem
from zcor.app.settings import MEGABYTE, Settings

Result = TypeVar("Result")

SMALL_BYTES = 64_000
THREAD_BYTES = MEGABYTE


class Lane:
    """A queue that a caller joins with only `share` requests at a time. Its others wait behind those."""

    def __init__(self, places: int, share: int, max_waiting: float) -> None:
        self._places = asyncio.Semaphore(places)
        self._shares = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(share))
        self._waiting, self._max_waiting = Counter[str](), max_waiting

    @asynccontextmanager
    async def turn(self, caller: str) -> AsyncIterator[None]:
        if self._waiting[caller] >= self._max_waiting:
            raise Problem(429, "too many large requests are waiting: try again shortly")
        self._waiting[caller] += 1
        try:
            async with self._shares[caller], self._places:
                yield
        finally:
            self._waiting[caller] -= 1


class Lanes:
    def __init__(self, settings: Settings) -> None:
        self._small = Lane(4, 2, float("inf"))
        self._medium = Lane(2, 1, settings.max_waiting_requests)
        self._large = Lane(1, 1, settings.max_waiting_requests)
        self.batches = Lane(4, 2, settings.max_waiting_requests)
        """Held from a batch's first slice to its last, since its answers pile up meanwhile."""
        self._threads = ThreadPoolExecutor(4 + 2 + 1, "compute")
        self._child = Child(settings)

    async def run(self, caller: str, size: int, work: Callable[[], Result]) -> Result:
        large = size > THREAD_BYTES
        async with (self._large if large else self._medium if size > SMALL_BYTES else self._small).turn(
            caller
        ):
            if large:
                return await self._child.run(work, self._threads)
            running = asyncio.get_running_loop().run_in_executor(self._threads, work)
            try:
                return await asyncio.shield(running)
            except asyncio.CancelledError:  # A thread cannot be stopped, so it keeps its place to the end.
                await asyncio.gather(running, return_exceptions=True)
                raise

    def close(self) -> None:
        self._child.stop()
        self._threads.shutdown(cancel_futures=True)


async def while_connected(receive: Receive, work: Coroutine[Any, Any, Result]) -> Result:
    """Cancel `work` if the client hangs up. The request's body must have been read."""

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        working.cancel()

    working, watching = asyncio.create_task(work), asyncio.create_task(watch())
    try:
        return await working
    except asyncio.CancelledError:
        if watching.done():
            raise Problem(499, "the client hung up") from None
        raise
    finally:
        watching.cancel()
