"""The 45 categories: a partition of both systems by code ranges, written in `data/categories.toml`."""

from collections.abc import Mapping, Sequence

import numpy as np

from zcor.models.compiled import Ints
from zcor.models.icd.codes import SYSTEMS, span_range
from zcor.models.icd.sources import own_table
from zcor.models.icd.table import code_table

_DEFINITIONS = own_table("categories")

CATEGORIES = tuple(_DEFINITIONS)
CATEGORY_TITLES: dict[str, str] = {name: definition["title"] for name, definition in _DEFINITIONS.items()}
NO_CATEGORY = -1


def category_ranges() -> dict[str, dict[str, list[str]]]:
    """This release's ranges, by category and system. A model keeps the ones it was trained with."""
    return {
        name: {system: definition[system].split() for system in SYSTEMS}
        for name, definition in _DEFINITIONS.items()
    }


def categorise(ranges: Mapping[str, Mapping[str, Sequence[str]]]) -> Ints:
    """The place in `CATEGORIES` of each row of the code table, as int8. The narrowest range wins."""
    spans = [
        (*span_range(system, span), CATEGORIES.index(name))
        for name, by_system in ranges.items()
        for system in SYSTEMS
        for span in by_system[system]
    ]
    spans.sort(key=lambda span: span[0] - span[1])
    keys = code_table().keys
    rows = np.searchsorted(keys, [span[:2] for span in spans]).tolist()
    categories = np.full(len(keys), NO_CATEGORY, np.int8)
    for (first, last), (_, _, category) in zip(rows, spans, strict=True):
        categories[first:last] = category
    return categories
