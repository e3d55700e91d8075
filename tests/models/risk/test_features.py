import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.models.risk import naive_features as naive
from zcor.models.icd.codes import ROW_MASK
from zcor.models.icd.normalise import normalise
from zcor.models.records.histories import Events, Patients
from zcor.models.risk.features import context
from zcor.models.risk.features.extractor import GROUPS, NAMES, PAPER_GROUPS
from zcor.models.risk.features.terms import RECENCY_DAYS, Terms, find_terms
from zcor.models.risk.features.windows import open_windows
from zcor.models.risk.study import Study

AS_OF, BIRTH = 18_000, -9_000
TEXTS = [
    "401.9",
    "I10",
    "E11.9",
    "250.00",
    "780.93",
    "R41.3",
    "M54.5",
    "V70.0",
    "F32.9",
    "A00.0",
    "I50",
    "U07.1",
]
CODES = [normalise(text, None, AS_OF) for text in TEXTS]

days = st.integers(AS_OF - 900, AS_OF + 20) | st.integers(AS_OF - 40, AS_OF)
histories = st.sets(st.tuples(days, st.sampled_from(CODES)), max_size=60).map(sorted)
starts = st.integers(AS_OF - 1_000, AS_OF)


def windows_of(model, events, since, weeks=104):
    columns = np.array(events, np.int64).reshape(-1, 2).T
    diagnoses = Events(np.array([0, len(events)]), columns[0].astype(np.int32), columns[1].copy())
    # Twice over, so that anything left from one row would show in the next.
    as_of = np.full(2, AS_OF, np.int32)
    return open_windows(
        diagnoses,
        np.zeros(2, np.int64),
        as_of,
        np.full(2, since),
        Study(target=model.target, window_weeks=weeks),
        model.categories,
    )


def features_of(model, windows):
    patients = Patients(*(np.array([value], np.int32) for value in (1, BIRTH, 0, 0, 0, AS_OF)))
    features = model.ensembles[0].extractor.features(windows, patients, np.zeros(2, np.int64))
    return dict(zip(NAMES, features[1].tolist(), strict=True))


def test_the_paper_has_701_distinctly_named_features():
    sizes = {group: len(GROUPS[group]) for group in PAPER_GROUPS}
    assert sizes == {"automata": 196, "p_scores": 126, "rare_scores": 2, "sequence": 377}
    assert len(set(NAMES)) == len(NAMES)


@given(histories, starts, st.sampled_from([52, 104]))
@example([], AS_OF - 400, 104)
@example([(AS_OF - 700 + 2 * i, CODES[i * i % 11]) for i in range(350)], 0, 104)
@example([(AS_OF - 728, CODES[0]), (AS_OF - 727, CODES[2]), (AS_OF, CODES[4]), (AS_OF + 1, CODES[6])], 0, 104)
def test_features_equal_their_naive_twins(scorer, events, since, weeks):
    model = scorer.model
    extractor = model.ensembles[0].extractor
    found = features_of(model, windows_of(model, events, since, weeks))
    table = naive.table_six(
        events, AS_OF, since, weeks, model.categories, extractor.automata, *extractor.dictionary
    )
    expected = {name: table(name) for name in NAMES if name not in context.NAMES}
    expected |= naive.context(events, AS_OF, since, weeks, model.categories, BIRTH, 1)
    assert found == pytest.approx(expected, rel=1e-5, abs=1e-6, nan_ok=True)


@given(histories)
def test_terms_equal_their_naive_twin(scorer, events):
    vocabulary = scorer.model.vocabulary
    windows = windows_of(scorer.model, events, AS_OF - 400)
    offsets, terms, values = Terms(*find_terms(windows, vocabulary.of_row, len(vocabulary)))
    found = dict(zip(terms[offsets[1] :].tolist(), values[offsets[1] :].tolist(), strict=True))
    expected = naive.term_days(events, AS_OF, vocabulary.of_row)
    assert found.keys() == expected.keys()
    for term, days in expected.items():
        recent, new = (math.exp((day - AS_OF) / RECENCY_DAYS) for day in (max(days), min(days)))
        assert found[term] == pytest.approx([1, recent, new, math.log(len(days))], rel=1e-6)


@given(histories, starts)
def test_nothing_after_the_index_date_changes_a_feature(scorer, events, since):
    known = [event for event in events if event[0] <= AS_OF]
    later = sorted({*events, *((AS_OF + 1, code) for code in CODES)})
    before, after = (
        features_of(scorer.model, windows_of(scorer.model, each, since)) for each in (known, later)
    )
    np.testing.assert_equal(before, after)


def test_an_unseen_code_takes_its_familys_p_score(scorer):
    vocabulary, extractor = scorer.model.vocabulary, scorer.model.ensembles[0].extractor
    row = normalise("250.33", "icd9", 0) & ROW_MASK
    *_, family, own = vocabulary.of_row[row]
    assert own == -1
    assert extractor.dictionary[0][row] == extractor.p_scores[family] != 1
