import asyncio
import os
import threading
import time
from functools import partial

import psutil
import pytest

from zcor.app.api.lanes import SMALL_BYTES, THREAD_BYTES, Lanes, while_connected
from zcor.app.api.problems import Problem
from zcor.app.settings import Settings

MEDIUM, LARGE = SMALL_BYTES + 1, THREAD_BYTES + 1


@pytest.fixture
def lanes():
    lanes = Lanes(Settings(max_waiting_requests=3))
    yield lanes
    lanes.close()


def test_a_caller_with_a_full_queue_holds_up_neither_others_nor_its_own_small_requests(lanes):
    release = threading.Event()

    async def crowd():
        queued = [
            asyncio.create_task(lanes.run("greedy", MEDIUM, partial(release.wait, 60))) for _ in range(3)
        ]
        await asyncio.sleep(0)
        with pytest.raises(Problem, match="too many"):
            await lanes.run("greedy", MEDIUM, int)
        assert await lanes.run("other", MEDIUM, int) == await lanes.run("greedy", 1, int) == 0
        assert not any(task.done() for task in queued)
        release.set()
        assert await asyncio.gather(*queued) == [True] * 3

    asyncio.run(crowd())


async def hung_up():
    await asyncio.sleep(0.05)
    return {"type": "http.disconnect"}


def test_waiting_work_is_never_begun_once_its_client_has_gone(lanes):
    release, begun = threading.Event(), []

    async def leave():
        ahead = asyncio.create_task(lanes.run("a", MEDIUM, partial(release.wait, 60)))
        with pytest.raises(Problem, match="hung up"):
            await while_connected(hung_up, lanes.run("a", MEDIUM, partial(begun.append, "dropped")))
        release.set()
        await ahead
        await lanes.run("a", MEDIUM, partial(begun.append, "next"))

    asyncio.run(leave())
    assert begun == ["next"]


def test_the_child_is_replaced_after_a_hang_up_or_too_much_memory_but_not_after_an_error(lanes, capfd):
    run = partial(lanes.run, "a", LARGE)

    async def mishaps():
        first = await run(os.getpid)
        with pytest.raises(Problem, match="unexpected error"):
            await run(partial(int, "MARKER"))
        assert await run(os.getpid) == first != os.getpid()
        with pytest.raises(Problem, match="hung up"):
            await while_connected(hung_up, run(partial(time.sleep, 600)))
        assert not psutil.pid_exists(first)
        with pytest.raises(Problem, match="over 320 MB"):
            await run(partial(exec, "import time; held = b'x' * 400_000_000; time.sleep(600)"))
        assert await run(partial(len, b"x" * LARGE)) == LARGE

    asyncio.run(mishaps())
    log = capfd.readouterr().err
    assert "ValueError" in log and "MARKER" not in log
