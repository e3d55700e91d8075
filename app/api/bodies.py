"""Reading a request's body within the limits, refusing as soon as one is passed."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Iterator
from datetime import date

from fastapi import Request

from zcor.app.api.problems import Problem
from zcor.app.settings import MEGABYTE
from zcor.models.records.histories import Histories, to_day
from zcor.models.records.requests import from_records, parse_patient

MAX_EXPANSION = 200
"""Tables of diagnoses shrink some 5 to 30 times under gzip, and a bomb about 1,000 times."""

_ALWAYS_INFLATED = 32 * MEGABYTE


class Inflater:
    """Decompresses gzip piece by piece, never holding more than a megabyte of the output."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._member = zlib.decompressobj(wbits=31)
        self._taken = self.given = 0

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._taken += len(data)
        while data:
            if self._member.eof:
                self._member = zlib.decompressobj(wbits=31)
            try:
                piece = self._member.decompress(data, MEGABYTE)
            except zlib.error:
                raise Problem(400, "the data is not valid gzip") from None
            data = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            self.given += len(piece)
            if self.given > self._limit:
                raise Problem(413, f"the data decompresses to more than {self._limit:,} bytes")
            if self.given > max(_ALWAYS_INFLATED, MAX_EXPANSION * self._taken):
                raise Problem(413, f"the data decompresses to more than {MAX_EXPANSION} times its size")
            yield piece

    def finish(self) -> None:
        if not self._member.eof:
            raise Problem(400, "the gzip data is cut short")


async def stream_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The body in pieces, decompressed. `limit` holds both before and after that."""
    headers = dict(request.scope["headers"])
    if int(headers.get(b"content-length", 0)) > limit:
        raise _too_large(limit)
    encoding = headers.get(b"content-encoding", b"identity").lower()
    if encoding not in (b"identity", b"gzip"):
        raise Problem(415, "the only Content-Encoding read is gzip", headers={"Accept-Encoding": "gzip"})
    inflater = Inflater(limit) if encoding == b"gzip" else None
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > limit:
            raise _too_large(limit)
        for piece in inflater.feed(chunk) if inflater else (chunk,):
            yield piece
            if inflater:  # One chunk can inflate to the whole limit.
                await asyncio.sleep(0)
    if inflater:
        inflater.finish()


def _too_large(limit: int) -> Problem:
    return Problem(413, f"the body is larger than {limit:,} bytes")


def history_of(body: bytes) -> Histories:
    """A `/v1/score` body as a batch of one valid patient."""
    history = from_records([parse_patient(body)], to_day(date.today()))
    if history.invalid:
        raise Problem(422, history.invalid[0])
    return history
