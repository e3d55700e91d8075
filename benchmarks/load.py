"""A load generator for loopback. It does next to nothing itself, so the figures are the server's."""

import math
import re
import selectors
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import cycle
from statistics import median
from typing import NamedTuple

MAX_SECONDS = 300
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_LAST_CHUNK = b"\r\n0\r\n\r\n"  # Ends an answer of no stated length. JSON cannot hold it.


class Load(NamedTuple):
    """Bodies to send in turn to one route. None is a GET."""

    port: int
    path: str
    bodies: Sequence[bytes | None] = (None,)


class _Connection:
    def __init__(self, load: Load) -> None:
        self.socket = socket.create_connection(("127.0.0.1", load.port), MAX_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        head = b"%b %b HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        head += b"Content-Length: %d\r\n\r\n"
        self._requests = cycle(
            head % (b"POST" if body else b"GET", load.path.encode(), len(body or b"")) + (body or b"")
            for body in load.bodies
        )
        self._missing: float | None = None
        self._tail = b""

    def send(self) -> None:
        self.socket.sendall(next(self._requests))
        self._missing = None

    def receive(self) -> bool:
        """Read what has come, and say whether the answer is whole. Any answer but 200 is an error."""
        if not (data := self.socket.recv(1 << 16)):
            raise ConnectionError("the server closed the connection")
        if self._missing is None:
            head, _, data = data.partition(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"unexpected answer: {head[:100]!r} {data[:300]!r}")
            self._missing = int(length[1]) if (length := _LENGTH.search(head)) else math.inf
            self._tail = b""
        self._missing -= len(data)
        self._tail = (self._tail + data[-len(_LAST_CHUNK) :])[-len(_LAST_CHUNK) :]
        return not self._missing or self._tail == _LAST_CHUNK

    def time_one(self) -> float:
        started = time.perf_counter()
        self.send()
        while not self.receive():
            pass
        return time.perf_counter() - started

    def close(self) -> None:
        self.socket.close()


def medians(loads: Sequence[Load], seconds: float) -> list[float]:
    """Each load's median latency on one connection. They take turns, so a busy moment slows them alike."""
    with ExitStack() as opened:
        connections = [opened.enter_context(closing(_Connection(load))) for load in loads]
        times: list[list[float]] = [[] for _ in loads]
        for _ in range(5):
            for connection, taken in zip(connections, times, strict=True):
                connection.time_one()
                turn_ends = time.monotonic() + seconds / 5
                while time.monotonic() < turn_ends:
                    taken.append(connection.time_one())
    return [median(taken) for taken in times]


def throughput(load: Load, connections: int, requests: int) -> float:
    """Requests a second, with that many always under way."""
    with ExitStack() as opened, selectors.DefaultSelector() as selector:
        started = time.perf_counter()
        for _ in range(connections):
            connection = opened.enter_context(closing(_Connection(load)))
            selector.register(connection.socket, selectors.EVENT_READ, connection)
            connection.send()
        answered = 0
        while answered < requests:
            if time.perf_counter() - started > MAX_SECONDS:
                raise TimeoutError(f"only {answered} of {requests} requests were answered in time")
            for ready, _ in selector.select(1):
                if ready.data.receive():
                    answered += 1
                    if answered + connections <= requests:
                        ready.data.send()
        return requests / (time.perf_counter() - started)
