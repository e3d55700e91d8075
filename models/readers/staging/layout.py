"""How staged rows lie in a shard's parts."""

import numpy as np

SHARD_BITS = 13
SHARD_PATIENTS = 1 << SHARD_BITS
"""Fixed, so that the same input always gives the same shards, on any machine."""

EVENT = np.dtype([("patient", np.int32), ("day", np.int32), ("code", np.int64)])

NO_EVENT = -1
"""The code of a row that says only that its kind is known for the patient. No name has such a number."""

FACTS = ("sex", "birth_date", "observation_start", "observation_end", "death_date", "as_of")
"""In the order of `Patients`. A missing value is `NO_DATE`."""

FACT = np.dtype([("patient", np.int32), *((name, np.int32) for name in FACTS)])
