import re

import numpy as np
import pytest

from zcor.models.errors import InputError
from zcor.models.icd import sources
from zcor.models.icd.normalise import ICD10_START, normalise
from zcor.models.icd.target_files import load_target
from zcor.models.icd.targets import Target, within

DEMENTIA_TARGETS = ("dementia", "adrd", "adrd-paper", "adrd-expanded", "mci")


def matching(bounds, texts):
    codes = np.array([normalise(text, None, ICD10_START) for text in texts.split()])
    return " ".join(np.array(texts.split())[within(bounds, codes)])


def write(tmp_path, text):
    path = tmp_path / "target.toml"
    path.write_text(text, "utf-8")
    return path


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("adrd", "294.20 331.0 F00.1 F03.A0 F03.90 G30.9"),
        ("adrd-paper", "293.9 294.20 331.0 F00.1 F03.90 F05 G30.9"),
        ("adrd-expanded", "290.40 294.20 331.0 331.82 F00.1 F01.50 F03.A0 F03.90 G30.9 G31.83"),
        ("dementia", "290.40 294.20 331.0 331.82 F00.1 F01.50 F03.A0 F03.90 G30.9 G31.83"),
        ("mci", "331.83 G31.84"),
    ],
)
def test_outcomes(name, expected):
    texts = (
        "290.40 293.9 294.20 331 331.0 331.82 331.83 F00.1 F01.50 F03.A0 F03.90 F05 G30.9 G31.83 G31.84 XX000"
    )
    assert matching(load_target(name).outcome_bounds(), texts) == expected


@pytest.mark.parametrize("name", DEMENTIA_TARGETS)
def test_any_dementia_or_its_bare_parent_blocks(name):
    blocking = "290 290.40 294 331 331.8 F01.50 F02.80 F03 G31 G31.8 G31.09"
    assert (
        matching(load_target(name).blocking_bounds(), f"{blocking} 331.4 331.89 294.0 G31.9 I10") == blocking
    )


@pytest.mark.parametrize("name", DEMENTIA_TARGETS)
def test_every_code_whose_title_names_a_dementia_blocks(name):
    lists = (sources.ICD9_CODES, sources.ICD10_CODES, sources.ICD10_CODES_SINCE_2015)
    titles = "\n".join(sources.published(each).read_text("latin-1") for each in lists)
    named = re.findall(r"^'?(\w+).*(?:dementia|alzheimer|lewy bodies)", titles, re.IGNORECASE | re.MULTILINE)
    assert len(set(named)) > 100
    codes = " ".join([*named, "F05.1"])
    assert matching(load_target(name).blocking_bounds(), codes) == codes
    assert matching(load_target("dementia").outcome_bounds(), codes) == codes


def test_alcohol_delirium_and_mild_impairment_are_not_dementia():
    others = "F10 F10.2 F10.20 F19.9 291 292.8 F05 F05.9 F06 F06.7 F06.70 G31.84"
    assert matching(load_target("dementia").blocking_bounds(), others) == ""
    assert matching(load_target("mci").blocking_bounds(), others) == "F06.7 F06.70 G31.84"


def test_drugs_match_by_ingredient_or_brand():
    target = load_target("adrd", drugs=True)
    for text in (
        "ARICEPT 10MG",
        "Donepezil HCl",
        "10mg-memantine",
        "NAMENDA XR",
        "exelon4.6mg/24h",
        "Razadyne ER",
    ):
        assert target.matches_drug(text)
        assert not load_target("adrd").matches_drug(text)
        assert all(load_target(name).blocks_drug(text) for name in DEMENTIA_TARGETS)
    assert not any(map(target.matches_drug, ["", "amantadine", "dexelone", "physostigmine"]))


def test_a_target_survives_the_manifest():
    target = load_target("mci", drugs=True)
    assert Target.model_validate_json(target.model_dump_json()) == target


def test_the_high_risk_cohort_is_the_named_conditions():
    named = "401.9 I10 250.00 E11.9 E66.9 I48.91 272.4 F32.9 F10.10 486 I70.0"
    assert (
        matching(load_target("adrd").comorbidity_bounds(), f"{named} G43.401 250.01 E10.9 E66.3 I48.92")
        == named
    )


def test_a_file_is_read_whatever_its_dots_and_case(tmp_path):
    text = '\ufeffname = "pd"\nicd9 = ["3320"]\nicd10 = [" g20 "]\ndrugs = ["Levodopa"]\n'
    target = load_target(write(tmp_path, text + '[exclude]\nicd10 = ["G23.1"]\ndrugs = ["memantine"]'))
    assert (target.icd9, target.icd10) == (("332.0",), ("G20",))
    assert matching(target.outcome_bounds(), "332 332.0 332.1 G20.A1 G23.1") == "332.0 G20.A1"
    assert matching(target.blocking_bounds(), "332 332.1 G23 G23.1 G23.2") == "332 G23 G23.1"
    assert target.matches_drug("CARBIDOPA/LEVODOPA")
    assert target.blocks_drug("Namenda")
    assert not target.matches_drug("Namenda")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('icd10 = ["G20"]', "name is missing"),
        ('name = "x"', "at least one code"),
        ('name = "x"\nicd9 = [331.0]', "icd9 needs text in quotes"),
        ('name = "x"\nicd10 = "G20"', "icd10 must be a list"),
        ('name = "x"\nICD10 = ["G20"]', "ICD10 is not a known key"),
        ('name = "x"\nicd10 = ["G20"]\nexclude = ["G21"]', "exclude must be a table"),
        ('name = "x"\nicd10 = ["G20"]\n[exclude]\nicd = []', "exclude.icd is not a known key"),
        ('name = "x"\nicd10 = ["G20"]\n[exclude]\nicd9 = ["G21"]', "exclude.icd9: 'G21' belongs under icd10"),
        ('name = "x"\nicd9 = ["331.01"]', "'331.01' matches no code"),
        ('name = "x"\nicd10 = ["G3O"]', "'G3O' matches no code"),
        ('name = "x"\nicd10 = ["G30.x"]', "'G30.x' matches no code"),
        ('name = "x"\nicd10 = ["F01-F03"]', "'F01-F03' matches no code"),
        ('name = "x"\nicd10 = [""]', "'' matches no code"),
        ('name = "x"\nicd10 = ["G20"]\ndrugs = [""]', "drugs String should have at least 3"),
        ("name = x", "line 1"),
    ],
)
def test_a_faulty_file_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as raised:
        load_target(write(tmp_path, text))
    assert "target.toml" in str(raised.value)


def test_an_unknown_name_lists_the_built_in_targets():
    with pytest.raises(InputError, match="adrd-expanded"):
        load_target("alzheimers")
