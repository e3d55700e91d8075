"""Notices of the events that a model would have used, if it could have read them."""

from collections.abc import Iterator, Mapping

import numpy as np

from zcor.models.records.histories import NO_DATE, Histories
from zcor.models.records.kinds import FIELDS, concept
from zcor.models.risk.features.events import Concepts
from zcor.models.risk.notices import Notice


def unused_events(known: Mapping[str, Concepts], histories: Histories) -> Iterator[tuple[int, Notice]]:
    """Each patient's, up to their `as_of`. A readable name that the model does not know is no fault."""
    for kind, concepts in known.items():
        if (named := histories.others.get(kind)) is None or not len(named.values):
            continue
        offsets, days, codes = named.events
        read = [concept(kind, name) for name in named.names]
        causes = {
            "with no usable date": days == NO_DATE,
            f"with no readable {FIELDS[kind].label}": np.array([not name for name in read])[codes],
        }
        if FIELDS[kind].valued:
            places = concepts.of_names(named)
            valued = np.append(~np.isnan(concepts.usual[:, 0]), False)[places]
            causes["with no exact value"] = valued[codes] & np.isnan(named.values)
            tests = set(map(_without_unit, concepts.names)) if (places < 0).any() else set()
            other_unit = (places < 0) & [_without_unit(name) in tests for name in read]
            causes["in a unit that the model has not learnt"] = other_unit[codes]
        for cause, chosen in causes.items():
            if len(rows := chosen.nonzero()[0]):
                owners = offsets.searchsorted(rows, "right") - 1
                counts = np.bincount(owners[days[rows] <= histories.patients.as_of[owners]])
                for patient in counts.nonzero()[0].tolist():
                    events = f"{counts[patient]} {kind}" if counts[patient] > 1 else f"1 {kind[:-1]}"
                    yield patient, {"code": "unused_events", "message": f"Left out {events} {cause}."}


def _without_unit(measure: str) -> str:
    return measure.rpartition(" (")[0] or measure
