"""How figures are written, in the page and in JSON. None and NaN both mean that there is no figure."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from zcor.models.store.artifact import MIN_PATIENTS

Json = dict[str, Any]

MISSING = "–"
SIGNIFICANT_DIGITS = 6


def is_small(count: float) -> bool:
    return 0 < count < MIN_PATIENTS


def suppress(count: int) -> int | None:
    """A count as JSON may hold it: None from 1 to 10."""
    return None if is_small(count) else int(count)


def round_up(count: int) -> int:
    """To tens. Exact counts of overlapping groups could be subtracted to count a few patients."""
    return 10 * math.ceil(count / 10)


def suppress_parts(counts: Sequence[int]) -> list[int | None]:
    """Counts whose total is shown. The smallest others go too, until subtraction gives nothing away."""
    hidden = [is_small(count) for count in counts]
    for place in sorted(range(len(counts)), key=counts.__getitem__):
        if not is_small(sum(count for count, hide in zip(counts, hidden, strict=True) if hide)):
            break
        hidden[place] = counts[place] > 0
    return [None if hide else int(count) for count, hide in zip(counts, hidden, strict=True)]


def count(value: int | None) -> str:
    """`1,234`. A count from 1 to 10 is never written, nor is one that was suppressed before."""
    return "withheld" if value is None or is_small(value) else f"{value:,}"


def decimal(value: float | None, places: int = 3) -> str:
    return MISSING if value is None or not math.isfinite(value) else f"{value:z,.{places}f}"


def percent(value: float | None, places: int = 1) -> str:
    return MISSING if value is None or not math.isfinite(value) else f"{value:z.{places}%}"


def plain(value: Any) -> Any:
    """`value` in JSON's own types: named tuples become objects, dates text, and NaN and infinity None."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float):
        return float(f"{value:.{SIGNIFICANT_DIGITS}g}") if math.isfinite(value) else None
    return value


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=1, allow_nan=False) + "\n"
