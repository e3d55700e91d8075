"""How often each code was recorded up to each index date, as a sparse matrix."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from zcor.models.compiled import Ints
from zcor.models.icd.hierarchy import symbols
from zcor.models.records.histories import Events
from zcor.training.cohorts.cohort import Cohort

EVENTS_AT_ONCE = 2_000_000
AS_WRITTEN = -1
"""A level for codes that are to be shown: the hierarchy would call I10 malignant hypertension."""


class Counts(NamedTuple):
    matrix: csr_array
    """[rows, symbols]"""
    symbols: Ints
    """A symbol of several levels has a column for each."""


def count_codes(cohort: Cohort, levels: Sequence[int]) -> Counts:
    """Whole histories at these levels of the hierarchy, in which ICD-9 and ICD-10 share their symbols."""
    diagnoses = cohort.histories.diagnoses
    codes = np.unique(diagnoses.codes)
    numbered = diagnoses._replace(codes=np.searchsorted(codes, diagnoses.codes))
    vocabularies, mappings = [], []
    for level in levels:
        vocabulary, column = np.unique(
            codes if level == AS_WRITTEN else symbols(codes, level), return_inverse=True
        )
        vocabularies.append(vocabulary)
        mappings.append(_tally(np.arange(len(codes)), column, (len(codes), len(vocabulary))))
    mapping = hstack(mappings, format="csr")
    parts = [part @ mapping for part in _counts_by_code(cohort, numbered, len(codes))]
    return Counts(vstack(parts, format="csr"), np.concatenate(vocabularies))


def patients_by_column(matrix: csr_array, patient: Ints) -> Ints:
    """How many distinct patients have an entry in each column, given each row's patient."""
    by_patient = _tally(patient, np.arange(len(patient)), (patient.max(initial=0) + 1, len(patient))) @ matrix
    return np.bincount(by_patient.indices, minlength=matrix.shape[1])


def _counts_by_code(cohort: Cohort, numbered: Events, codes: int) -> Iterator[csr_array]:
    events = np.diff(numbered.offsets)[cohort.rows.patient].sum()
    for rows in np.array_split(np.arange(len(cohort)), events // EVENTS_AT_ONCE + 1):
        offsets, days, columns = numbered.take(cohort.rows.patient[rows])
        row = np.repeat(np.arange(len(rows)), np.diff(offsets))
        past = days <= cohort.rows.index_date[rows][row]
        yield _tally(row[past], columns[past], (len(rows), codes))


def _tally(rows: Ints, columns: Ints, shape: tuple[int, int]) -> csr_array:
    places = rows.astype(np.int32), columns.astype(np.int32)  # LIBLINEAR takes no wider index.
    return csr_array((np.ones(len(rows), np.float32), places), shape=shape)
