"""From `Histories` back to a request body that gets the same answer."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np

from zcor.models.icd.codes import dotted, system_of
from zcor.models.records.histories import EPOCH, SEXES, Events, Histories, Named, to_date
from zcor.models.records.kinds import FIELDS, UNIT_MARK, Fields
from zcor.models.records.requests import Diagnosis, PatientRecord


def to_record(histories: Histories, patient: int) -> PatientRecord:
    """The body for a patient who is not `invalid`."""
    sex, birth, start, end, death, as_of = (int(column[patient]) for column in histories.patients)
    events = (*_events(histories.diagnoses, patient), *_events(histories.left_out, patient))
    others: Any = {
        kind: list(_named_events(FIELDS[kind], named, patient))
        for kind, named in histories.others.items()
        if named.known[patient]
    }
    record = PatientRecord(
        patient_id=histories.ids[patient],
        sex=SEXES[sex] if sex < len(SEXES) else "other",
        birth_date=date.fromordinal(birth + EPOCH),
        as_of=to_date(as_of),
        observation_start=to_date(start),
        observation_end=to_date(end),
        death_date=to_date(death),
        diagnoses=[_diagnosis(histories, day, code) for day, code in events],
    )
    record.update(others)
    return record


def _named_events(fields: Fields, named: Named, patient: int) -> Iterator[dict[str, Any]]:
    values = named.values[named.events.offsets[patient] :]
    for (day, code), value in zip(_events(named.events, patient), values, strict=False):
        if fields.valued:
            label, _, unit = named.names[code].partition(UNIT_MARK)
            number = None if np.isnan(value) else float(str(value))  # 1.1, and not 1.100000023841858.
            yield {"date": day, fields.label: label, "value": number, "unit": unit or None}
        else:
            yield {"date": day, fields.label: named.names[code]}


def _events(events: Events, patient: int) -> Iterator[tuple[date | None, int]]:
    rows = slice(events.offsets[patient], events.offsets[patient + 1])
    return zip(map(to_date, events.days[rows].tolist()), events.codes[rows].tolist(), strict=True)


def _diagnosis(histories: Histories, day: date | None, code: int) -> Diagnosis:
    if code < 0:
        return {"date": day, "code": histories.unread[code]}
    return {"date": day, "code": dotted(code), "system": system_of(code)}
