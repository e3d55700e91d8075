from collections import Counter
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.models.predictability.naive import histories_of, icd9_codes
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.predictability.population import LOG_EDGES, descriptive, flow, histogram
from zcor.training.predictability.settings import StudySettings
from zcor.training.predictability.survey import survey

A, B, C = icd9_codes(3)
LONG = [(7 * week, A) for week in range(20)]
BATCH = [(200, A), (200, B), (200, C)]


def test_describes_what_lies_before_as_of():
    patients = [[(0, A), (0, B), (7, A), (10, A), (40, C), (999, A)], [(3, B)], []]
    counts = survey(histories_of(patients, as_of=500), StudySettings()).tallies.counts
    assert counts["codes_per_visit"] == {1: 4, 2: 1}
    assert counts["days_between_visits"] == {7: 1, 3: 1, 30: 1}
    assert counts["median_days_between_visits"] == {7: 1}
    assert counts["codes_per_patient"] == {5: 1, 1: 1}
    assert counts["week"] == {0: 2, 1: 2, 6: 1}
    assert sorted(counts["code"].values()) == [1, 2, 3]


def test_the_filters_drop_large_visits_and_then_short_histories():
    histories = histories_of([LONG + BATCH] * 12 + [LONG[1:] + BATCH] * 11)
    found = survey(histories, StudySettings(paper_filters=True))
    counts = flow(found.tallies)
    assert counts["patients"] == {
        "read": 23,
        "included": 12,
        "invalid": 0,
        "no_diagnoses": 0,
        "too_short": 11,
    }
    assert counts["diagnoses"] == {
        "read": 518,
        "included": 240,
        "in_large_visits": 69,
        "in_short_histories": 209,
    }
    assert found.drawn.lengths.tolist() == [20] * 12
    assert survey(histories, StudySettings()).drawn.lengths.tolist() == [23] * 12 + [22] * 11


def test_a_small_count_cannot_be_had_by_subtraction():
    tallies = survey(histories_of([LONG] * 30 + [[]] * 2), StudySettings()).tallies
    assert flow(tallies)["patients"] == {
        "read": 32,
        "included": None,
        "invalid": 0,
        "no_diagnoses": None,
        "too_short": 0,
    }


def test_the_table_has_every_patient():
    histories = replace(histories_of([LONG, LONG, []]), ids=["=1+1", "b", "c"], invalid={1: "no birth date"})
    table = survey(histories, StudySettings()).table
    assert table.select(
        "patient_id", "status", "reason", "entropy_cat4_length", "entropy_cat4_random"
    ).rows() == [
        ("=1+1", "included", None, 20, 0),
        ("b", "invalid", "no birth date", 0, None),
        ("c", "no_diagnoses", None, 0, None),
    ]


def test_a_shard_without_diagnoses_is_surveyed():
    assert (
        survey(histories_of([[], []]), StudySettings(paper_filters=True)).tallies.statuses()["no_diagnoses"]
        == 2
    )


def test_a_batch_import_stands_out_among_the_weeks():
    tallies = survey(histories_of([LONG] * 20 + [[(14, A)]] * 40), StudySettings()).tallies
    weekly = descriptive(tallies)["weekly_visits"]
    assert weekly.pop("1970-01-12") == 3
    assert set(weekly.values()) == {1}


@given(st.dictionaries(st.integers(1, 3000), st.integers(1, 30), max_size=30))
def test_histograms_lose_nothing_and_show_no_small_count(counts):
    found, values = histogram(Counter(counts), LOG_EDGES), list(Counter(counts).elements())
    assert all(count == 0 or count >= MIN_PATIENTS for count in found["counts"])
    assert sum(found["counts"]) == (len(values) if len(values) >= MIN_PATIENTS else 0)
    if found["counts"]:
        assert np.histogram(values, found["edges"])[0].tolist() == found["counts"]
