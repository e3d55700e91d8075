from collections import Counter, defaultdict

import numpy as np
import pytest
from numba import njit

from zcor.models.icd.codes import pack, span_range, undotted
from zcor.models.icd.descriptions import describe, describe_symbol
from zcor.models.icd.hierarchy import (
    CATEGORY,
    CHAPTER,
    CODE,
    LEVELS,
    SECTION,
    label,
    outline,
    symbol,
    symbols,
)
from zcor.models.icd.normalise import ICD10_START, normalise
from zcor.models.icd.table import code_table


def code(text):
    return normalise(text, None, ICD10_START)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("250.00", "240-279 249-259 250 250.00"),
        ("E11.9", "240-279 249-259 250 250.00"),
        ("V76.12", "V01-V91 V70-V82 V76 V76.12"),
        ("E880.9", "E000-E999 E880-E888 E880 E880.9"),
        ("I50.22", "390-459 420-429 428 428.0"),  # The lower of two matches.
        ("M54.5", "710-739 720-724 724 724.2"),
        ("I50", "390-459 420-429 428 I50"),
        ("E78.00", "240-279 270-279 272 E78.00"),
        ("I10.9", "390-459 401-405 401 I10.9"),
        ("401.90", "390-459 401-405 401 401.90"),
        ("F00.1", "290-319 290-294 290 F00.1"),
        ("U07.1", "001-139 070-079 079 U07.1"),
        ("Z67.10", "V01-V91 V40-V49 Z67 Z67.10"),
    ],
)
def test_levels(text, expected):
    found = [label(level, int(symbols(np.array([code(text)]), level)[0])) for level in range(len(LEVELS))]
    assert " ".join(found) == expected


def test_the_table_equals_a_plain_reading_of_the_gem(gem_pairs):
    lowest = {}
    for icd10, icd9 in gem_pairs["backward"]:
        lowest[icd10] = min(icd9, lowest.get(icd10, icd9))
    families = defaultdict(Counter)
    for icd10, icd9 in lowest.items():
        for length in range(3, len(icd10) + 1):
            families[icd10[:length]][icd9[: 3 + icd9.startswith("E")]] += 1

    table = code_table()
    assert (np.diff(table.keys) > 0).all()
    sample = np.flatnonzero(table.keys >= pack("icd10", ""))[::7]
    for key, levels in zip(table.keys[sample].tolist(), table.levels[sample].tolist(), strict=True):
        text = undotted(key)
        assert levels[CODE] == (pack("icd9", lowest[text]) if text in lowest else key)
        family = next((text[:n] for n in range(len(text), 2, -1) if text[:n] in families), None)
        if text in lowest:
            assert lowest[text].startswith(undotted(levels[CATEGORY]))
        elif family:
            assert undotted(levels[CATEGORY]) == max(sorted(families[family]), key=families[family].get)


@pytest.mark.parametrize("level", [CHAPTER, SECTION])
def test_every_icd9_code_lies_inside_its_span(level, code_lists):
    codes = np.array([normalise(text, "icd9", 0) for text in code_lists["icd9"]])
    ranges = {key: span_range("icd9", span) for key, (span, _) in outline(level).items()}
    first, last = np.array([ranges[key] for key in symbols(codes, level).tolist()]).T
    assert ((first <= codes) & (codes < last)).all()
    assert set(code_table().levels[:, level].tolist()) == set(ranges)
    assert len(outline(CHAPTER)) == 19


def test_the_compiled_symbol_equals_the_array_form():
    compiled = njit(lambda table, code, level: symbol(table, code, level))
    codes = np.array([code(text) for text in ("401.9", "401.90", "E11.9", "I50", "I10.9", "F00.1")])
    for level in range(len(LEVELS)):
        assert [compiled(code_table(), one, level) for one in codes] == symbols(codes, level).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("401.9", "Unspecified essential hypertension"),
        ("386.00", "Ménière's disease, unspecified"),
        ("M54.5", "Low back pain"),
        ("I50", "Heart failure"),
        ("E11", "Type 2 diabetes mellitus"),
        ("250", "Diabetes"),
        ("I10.9", "Essential (primary) hypertension"),
        ("F00.1", "Dementia in Alzheimer's disease"),
        ("V76", "Examinations and screening"),
        ("XX000", "Unrecognized code"),
    ],
)
def test_descriptions(text, expected):
    assert describe(code(text)) == expected


def test_symbols_are_described():
    titles = [describe_symbol(level, int(symbols(np.array([code("I10")]), level)[0])) for level in (0, 1)]
    assert titles == ["Diseases of the circulatory system", "Hypertensive disease"]
