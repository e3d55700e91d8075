"""The fingerprint by which a model knows its training data. Stored models hold it, so it never changes."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zcor.models.compiled import Ints, kernel
from zcor.models.parallel import map_tasks
from zcor.models.readers.staging.layout import EVENT, FACT, NO_EVENT, layout_of
from zcor.models.readers.staging.shard import StagedShard
from zcor.models.records.numbering import Numbering


def fingerprint(ids_digest: str, names: list[str], shards: Sequence[StagedShard], cluster: str | None) -> str:
    """It does not depend on the order of the diagnoses, or on how codes and dates were spelt."""
    totals: Counter[str] = Counter()
    for checksums in map_tasks(_checksums, shards, cluster):
        totals.update(checksums)
    sums = sorted((kind, total % 2**64) for kind, total in totals.items())
    return hashlib.sha256(json.dumps([ids_digest, sums, names]).encode()).hexdigest()


def _checksums(shard: StagedShard) -> dict[str, int]:
    records = {"facts": shard.facts.array(FACT), "diagnoses": shard.diagnoses.array(EVENT)}
    for kind, staged in shard.others.items():
        records[kind] = _numbered(staged.rows.array(layout_of(kind)), list(staged.named()))
    return {
        kind: _checksum(rows.view(np.int32).reshape(len(rows), -1))
        for kind, rows in records.items()
        if len(rows)
    }


def _numbered(rows: NDArray[Any], codes: list[int]) -> NDArray[Any]:
    """With the name's number in the low half of the code, and the bits of any value in the high half."""
    places = Numbering()
    places.add(np.array(codes, np.int64))
    events = rows[list(EVENT.fields or ())].astype(EVENT)
    numbers = places.find(events["code"].copy()).astype(np.int64)
    if rows.dtype != EVENT:
        numbers |= rows["value"].view(np.int32).astype(np.int64) << 32
    np.copyto(events["code"], numbers, where=events["code"] != NO_EVENT)
    return events


@kernel
def _checksum(words: Ints) -> int:
    """Of the rows, whatever their order."""
    checksum = 0
    for row in range(len(words)):
        mixed = 0
        for word in range(words.shape[1]):
            mixed = (mixed ^ mixed >> 29 ^ words[row, word]) * 0x2545F4914F6CDD1D
        checksum += mixed
    return checksum
