import json
from itertools import combinations

import pytest

from zcor.models.icd.categories import CATEGORIES, NO_CATEGORY, categorise, category_ranges
from zcor.models.icd.codes import ROW_MASK, SYSTEMS, span_range
from zcor.models.icd.normalise import ICD10_START, normalise

ROWS = categorise(category_ranges())


def category(text, system=None):
    code = normalise(text, system, ICD10_START)
    assert code >= 0, text
    return CATEGORIES[ROWS[code & ROW_MASK]]


def test_every_code_has_one_of_45_categories():
    assert len(CATEGORIES) == 45
    assert NO_CATEGORY not in ROWS
    assert set(ROWS.tolist()) == set(range(45))


@pytest.mark.parametrize("system", SYSTEMS)
def test_ranges_are_apart_or_nested(system):
    spans = [
        (span_range(system, span), span) for ranges in category_ranges().values() for span in ranges[system]
    ]
    for ((first, last), one), ((other_first, other_last), other) in combinations(sorted(spans), 2):
        assert (first, last) != (other_first, other_last), (one, other)
        assert last <= other_first or first == other_first or other_last <= last, (one, other)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_gem_pairs_share_a_category(direction, gem_pairs):
    shared = [category(icd10, "icd10") == category(icd9, "icd9") for icd10, icd9 in gem_pairs[direction]]
    print(f"{direction}: {sum(shared) / len(shared):.1%} of {len(shared)} pairs")
    assert sum(shared) / len(shared) >= 0.95


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        ("hypertension", "401.9 I10 I1A.0"),
        ("ischemic", "414.01 I25.10 V45.81 Z95.1"),
        ("cardiovascular", "427.31 I48.91 428.0 I50"),
        ("cerebrovascular", "435.9 G45.9 I63.9 I64"),
        ("diabetes", "250 E11.9 E14.9 357.2 E11.42"),
        ("cognitive", "780.93 R41.3 331.83 G31.84 F00 F03.A0"),
        ("psychiatric", "311 F32.9 F32.A"),
        ("frailty", "E885.9 W01.0XXA 781.2 R26.9"),
        ("sleep_disorders", "327.23 G47.33 780.52 G47.00"),
        ("dorsopathy", "724.2 M54.5 M54.50"),
        ("injuries", "820.8 S72.001A S72.001D V54.13"),
        ("infections_respiratory", "486 J18.9 U07.1"),
    ],
)
def test_a_condition_has_one_category_in_both_systems(expected, texts):
    assert {category(text) for text in texts.split()} == {expected}


def test_a_model_keeps_the_ranges_it_was_trained_with():
    stored = json.loads(json.dumps(category_ranges()))
    stored["frailty"]["icd10"].append("I10")
    assert CATEGORIES[categorise(stored)[normalise("I10", None, 0) & ROW_MASK]] == "frailty"


def test_every_real_code_is_usable(reference_data):
    lines = (reference_data / "uchicago" / "50subjects.dat").read_text().split()
    texts = [field for line in lines for field in line.split(",")[3:] if "-" not in field]
    assert len(texts) > 20_000
    assert {category(text) for text in texts} <= set(CATEGORIES)
