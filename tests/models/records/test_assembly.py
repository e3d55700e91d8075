import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from zcor.models.records.assembly import MAX_EVENTS, EventRows, NamedRows, assemble
from zcor.models.records.histories import NO_DATE

PATIENTS, BIRTH = 4, 2
ROWS = st.lists(
    st.tuples(st.integers(0, PATIENTS - 1), st.integers(0, 9) | st.just(NO_DATE), st.integers(-2, 6)),
    max_size=200,
)


def assembled(diagnoses, drugs):
    columns = np.full((6, PATIENTS), NO_DATE, np.int32)
    columns[0], columns[1], columns[5] = 0, BIRTH, 100
    rows = event_rows(drugs)
    named = NamedRows(rows._replace(codes=rows.codes + 2), None, list("abcdefghi"), np.ones(PATIENTS, bool))
    return assemble(list("abcd"), columns, event_rows(diagnoses), {"prescriptions": named}, {}, {}, 100)


def event_rows(rows):
    patients, days, codes = np.array(rows, np.int64).reshape(-1, 3).T
    return EventRows(patients.astype(np.int32), days.astype(np.int32), codes.copy())


def naive(rows, keep):
    believed = {(patient, day if day >= BIRTH else NO_DATE, code) for patient, day, code in rows}
    return sorted(row for row in believed if keep(*row[1:]))


def listed(events):
    assert events.offsets[0] == 0
    patients = np.repeat(range(PATIENTS), np.diff(events.offsets))
    return list(zip(patients.tolist(), events.days.tolist(), events.codes.tolist(), strict=True))


@given(ROWS, ROWS)
def test_equals_sorting_a_set(diagnoses, drugs):
    histories = assembled(diagnoses, drugs)
    assert listed(histories.diagnoses) == naive(diagnoses, lambda day, code: day != NO_DATE and code >= 0)
    assert listed(histories.left_out) == naive(diagnoses, lambda day, code: day == NO_DATE or code < 0)
    events = histories.others["prescriptions"].events
    assert listed(events._replace(codes=events.codes - 2)) == naive(drugs, lambda day, code: True)
    assert not histories.invalid


def test_only_the_patient_past_the_limit_is_invalid():
    rows = [(patient, 5, -code) for patient in (1, 2) for code in range(1, MAX_EVENTS + patient)]
    assert assembled(rows, []).invalid == {2: "more than 200,000 events of one kind"}
