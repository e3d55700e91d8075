"""One caller must not harm the rest: `python -m benchmarks.isolation [--zcor COMMAND] [PREFIX...]`.

Each drill gets a new service, capped at 2 GB a process, while plain scores run beside it. The status
is 1 if one of them is delayed too long, or the service's processes together grow too much. Linux only.
"""

import argparse
import resource
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from benchmarks.costly_requests import BATCH, CASES, CDS, Case, bundle, conditions, dumps, hook, patient
from tests.servers import ZCOR, Server, unpack

MAX_DELAY_SECONDS, MAX_ADDED_BYTES, MEMORY_CAP = 0.25, 500e6, 2 * 10**9
MODELS = Path(__file__).parents[1] / "tests" / "releases" / "0.1.0.tar.xz"
PLAIN = dumps(patient(60))


def usage(server: Server) -> tuple[int, float]:
    """The resident bytes of the service's processes, less shared libraries, and their processor seconds."""
    resident, seconds, parent = 0, 0.0, psutil.Process(server.process.pid)
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.Error):
            memory = process.memory_info()
            resident, seconds = resident + memory.rss - memory.shared, seconds + sum(process.cpu_times()[:4])
    return resident, seconds


def beside(server: Server, work: Callable[[], object]) -> tuple[object, float, float]:
    """What `work` gives, the longest that a plain score took meanwhile, and the most memory added."""
    server.client.post("/v1/score", content=PLAIN).raise_for_status()
    before, longest = usage(server)[0], 0.0

    def peak() -> int:
        most = before
        while not wait([working], 0.01).done:
            most = max(most, usage(server)[0])
        return most

    with ThreadPoolExecutor(2) as threads:
        working = threads.submit(work)
        memory = threads.submit(peak)
        while not wait([working], 0.02).done:
            started = time.perf_counter()
            server.client.post("/v1/score", content=PLAIN).raise_for_status()
            longest = max(longest, time.perf_counter() - started)
        return working.result(), longest, memory.result() - before


def one_request(case: Case, server: Server) -> tuple[bool, str]:
    content, headers = case.content(), {"Content-Encoding": "gzip"} if case.gzip else {}

    def send() -> tuple[int, int]:
        with server.client.stream("POST", case.path, content=content, headers=headers, timeout=600) as answer:
            return answer.status_code, sum(map(len, answer.iter_raw()))

    (status, size), delay, added = beside(server, send)
    passed = status in case.statuses and delay <= MAX_DELAY_SECONDS and added <= MAX_ADDED_BYTES
    sizes = f"{len(content) / 1e6:.2f} MB in, {status} with {size / 1e6:.1f} MB out"
    return passed, f"{sizes}; a plain score took up to {delay:.3f} s; {added / 1e6:.0f} MB added"


def opened(server: Server, path: str, content: bytes, key: str = "", missing: int = 0) -> socket.socket:
    """A connection that has sent a request, less its last `missing` bytes, and reads nothing."""
    link = socket.create_connection(("127.0.0.1", server.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
    with suppress(ConnectionError):  # It may be refused half-way.
        link.sendall(f"{head}Content-Length: {len(content) + missing}\r\n\r\n".encode() + content)
    return link


def timed(server: Server, path: str, content: bytes, key: str = "none") -> tuple[int, float]:
    started = time.perf_counter()
    status = server.client.post(path, content=content, headers={"Authorization": f"Bearer {key}"}).status_code
    return status, time.perf_counter() - started


def hang_up(name: str, server: Server) -> tuple[bool, str]:
    """Two clients leave while their work is under way. It must stop, and hold up no CDS call."""
    case, call = CASES[name], dumps(hook(bundle(*conditions(500))))
    timed(server, CDS, call)
    content = case.content()
    with opened(server, case.path, content), opened(server, case.path, content):
        time.sleep(1)
    status, seconds = timed(server, CDS, call)
    time.sleep(0.5)
    before = usage(server)[1]
    time.sleep(2)
    spent = usage(server)[1] - before
    audited = server.client.post("/v1/audit/search", json={"limit": 3}).json()
    passed = status == 200 and seconds < 1 and spent < 0.2 and len(audited) == 2
    return passed, f"a CDS call got {status} in {seconds:.2f} s; then {spent:.2f} s of processor in 2 s"


def crowd(count: int, patients: int, missing: int, server: Server) -> tuple[bool, str]:
    """One caller sends many explained batches, or stalls in them. Another's batch must still be answered."""
    greedy, other = server.create_key("greedy"), server.create_key("other")
    content = dumps([patient(84)] * patients)
    with ExitStack() as links:
        for _ in range(count):
            links.enter_context(opened(server, f"{BATCH}?explain=true", content, greedy, missing))
        status, seconds = timed(server, BATCH, dumps([patient(84)] * 300), other)
    return status == 200 and seconds < 3, f"another caller's batch got {status} in {seconds:.2f} s"


DRILLS = {
    **{name: partial(one_request, case) for name, case in CASES.items()},
    "hang-up-batches": partial(hang_up, "batch-explained"),
    "hang-up-bundles": partial(hang_up, "fhir-largest"),
    "crowd-of-batches": partial(crowd, 70, 1000, 0),
    "crowd-of-stalled-bodies": partial(crowd, 16, 5200, 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zcor", default=ZCOR, help="the command to drill, such as an earlier release's")
    parser.add_argument("prefixes", nargs="*", default=[""], help=f"of {', '.join(DRILLS)}")
    options, failed = parser.parse_args(), False
    with TemporaryDirectory() as folder:
        unpack(MODELS, Path(folder))
        for name in (name for name in DRILLS if name.startswith(tuple(options.prefixes))):
            server = Server(Path(folder, "store"), Path(folder, name), model="default")
            server.command[0] = options.zcor
            try:
                resource.prlimit(server.start().process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
                passed, seen = DRILLS[name](server)
            except httpx.HTTPError as error:
                passed, seen = False, f"the service failed with {type(error).__name__}"
            finally:
                server.kill()
            print(f"{'ok  ' if passed else 'FAIL'} {name}: {seen}", flush=True)
            failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
