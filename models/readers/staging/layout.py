"""How staged rows lie in a shard's parts."""

from typing import Any

import numpy as np

from zcor.models.records.kinds import FIELDS

SHARD_BITS = 13
SHARD_PATIENTS = 1 << SHARD_BITS
"""Fixed, so that the same input always gives the same shards, on any machine."""

EVENT = np.dtype([("patient", np.int32), ("day", np.int32), ("code", np.int64)])
"""A diagnosis has its code. Any other event has the hash of its name, which needs no shared numbering."""

VALUED = np.dtype([*EVENT.descr, ("value", np.float32)])

NO_EVENT = -1
"""The code of a row that says only that its kind is known for the patient."""

FACTS = ("sex", "birth_date", "observation_start", "observation_end", "death_date", "as_of")
"""In the order of `Patients`. A missing value is `NO_DATE`."""

FACT = np.dtype([("patient", np.int32), *((name, np.int32) for name in FACTS)])


def layout_of(kind: str) -> np.dtype[Any]:
    return VALUED if kind in FIELDS and FIELDS[kind].valued else EVENT
