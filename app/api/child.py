"""The process that works on large bodies. It is killed if its client hangs up or it takes too much memory."""

import asyncio
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from typing import IO, Any, TypeVar

import psutil

from zcor.app.api.problems import Problem, as_problem
from zcor.app.logs import log, trace
from zcor.app.settings import MEGABYTE, Settings

Result = TypeVar("Result")

MEMORY_BYTES = 320 * MEGABYTE
"""What one request may take, or ten times the largest body if that is more."""
POLL_SECONDS = 0.01


class Child:
    """Started when first needed. It does one piece of work at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._allowance = max(MEMORY_BYTES, 10 * settings.max_body_bytes)
        self._process: subprocess.Popen[bytes] | None = None
        self._idle_bytes = 0

    async def run(self, work: Callable[[], Result], threads: Executor) -> Result:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = await asyncio.to_thread(_start)
        process = self._process
        running = asyncio.get_running_loop().run_in_executor(threads, self._exchange, process, work)
        result: Result
        try:
            while not (await asyncio.wait([running], timeout=POLL_SECONDS))[0]:
                if self._growth() > self._allowance:
                    limit = self._allowance // MEGABYTE
                    raise Problem(413, f"this request needs over {limit:,} MB of memory: send less at once")
            result, problem, failure = running.result()
        except BaseException:
            process.kill()
            await asyncio.gather(running, return_exceptions=True)
            self.stop()
            raise
        if self._growth() > self._allowance // 2:  # What it keeps would count against the next request.
            await asyncio.to_thread(self.stop)
        if failure:
            log("work failed", "error", trace=failure)
        if problem:
            raise problem
        return result

    def stop(self) -> None:
        process, self._process, self._idle_bytes = self._process, None, 0
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()

    def _exchange(self, process: subprocess.Popen[bytes], work: Callable[[], Any]) -> Any:
        assert process.stdin and process.stdout
        if not self._idle_bytes:
            _send((self._settings.mrconso, self._settings.snomed_map), process.stdin)
            self._idle_bytes = pickle.load(process.stdout)
        _send(work, process.stdin)
        return pickle.load(process.stdout)

    def _growth(self) -> int:
        return _memory(self._process.pid) - self._idle_bytes if self._process and self._idle_bytes else 0


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # A library's dying words could quote the data.
        process_group=0,  # Ctrl-C is for the server, which lets requests finish.
    )


def _memory(pid: int) -> int:
    """Resident bytes, less those of the libraries' files where the system tells them apart."""
    with suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0


def _send(value: Any, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe)
    pipe.flush()


def _outcome(work: Callable[[], Any]) -> tuple[Any, Problem | None, Any]:
    try:
        return work(), None, None
    except Exception as error:
        problem = as_problem(error)
        return None, problem, trace(error) if problem.status >= 500 else None


def _serve() -> None:
    """Ends with an EOFError when the server does."""
    from zcor.app.api.ehr.screening import snomed_map
    from zcor.models.notes.vocabulary import load_vocabulary

    os.nice(5)
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # So that nothing printed can get among the answers.
    mrconso, snomed = pickle.load(requests)
    if mrconso:  # A site's tables can be large, and are not held against a request.
        load_vocabulary(mrconso)
    snomed_map(snomed)
    _send(_memory(os.getpid()), answers)
    while True:
        _send(_outcome(pickle.load(requests)), answers)


if __name__ == "__main__":
    _serve()
