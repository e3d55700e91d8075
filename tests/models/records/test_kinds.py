import math
from typing import get_type_hints

import pytest

from zcor.models.records import requests
from zcor.models.records.kinds import FIELDS, concept
from zcor.models.records.quantities import read_quantity

DRUGS = {
    "metformin": [
        "METFORMIN 500MG",
        "MetFORMIN XR (Glucophage XR)",
        "24 HR Metformin hydrochloride 500 MG Extended Release Oral Tablet [Glucophage]",
        "metformina 850 mg comprimidos",
        "glucophage",
    ],
    "donepezil": ["DONEPEZILHCL", "Aricept10mg", "Donépézil", "Aricept; donepezil 10 MG Oral Tablet"],
    "atorvastatin": ["Atorvastatin Calcium", "Lipitor 20", "Sortis (atorvastatin)"],
    "losartan": ["Losartan Potassium"],
    "potassium": ["Potassium Chloride (Powder)", "KCl 20 mEq"],
    "sodium chloride": ["0.9% Sodium Chloride"],
    "valproate": ["sodium valproate", "Divalproex (DELayed Release)", "Valproic Acid"],
    "acetaminophen + codeine": ["Tylenol w/Codeine #3", "co-codamol 30/500", "codeine/paracetamol"],
    "carbidopa + levodopa": ["CARBIDOPA-LEVODOPA 25-100MG", "Sinemet CR"],
    "furosemide": ["Furosemide-Heart Failure", "frusemide"],
    "insulin glargine": ["Lantus SoloStar", "insulin glargine 100 UNT/ML"],
    "cyanocobalamin": ["Vitamin B-12", "vitamin b12 1000mcg"],
    "prednisone": ["PredniSONE"],
    "prednisolone": ["PrednisoLONE Acetate 1% Ophth. Susp."],
    "riluzole": ["RILUZOLE 50 mg tablets", "Oral riluzole HCl"],
    "magnesium": ["Magnesium Oxide"],
    "pemetrexed": ["Pemetrexed Calcium", "sodium pemetrexed", "Pemetrexed 500 mg in 0.9% NaCl"],
    "estradiol + norgestimate": ["{7 (estradiol 1 MG / norgestimate 0.09 MG Oral Tablet) } Pack"],
    "c09aa05": ["C09AA05"],
    "": ["", "N/A", "10 mg tablet", "00093-7180-56"],
}


@pytest.mark.parametrize("ingredient", DRUGS)
def test_a_drug_is_its_ingredients(ingredient):
    assert {name: concept("prescriptions", name) for name in DRUGS[ingredient]} == dict.fromkeys(
        DRUGS[ingredient], ingredient
    )


def test_codes_and_settings_have_one_spelling():
    assert {concept("procedures", code) for code in ("0sr.9019", " 0SR9019")} == {"0SR9019"}
    said = (
        "Office visit",
        "AMB",
        "ER",
        "Emergency Room",
        "In-patient",
        "Emergency Room and Inpatient Visit",
        "x",
    )
    settings = ["outpatient"] * 2 + ["emergency"] * 2 + ["inpatient"] * 2 + [""]
    assert [concept("visits", text) for text in said] == settings


def test_units_that_are_equal_meet_and_others_never_do():
    groups = [
        ["mg/dL", "MG/DL", "mg / dl"],
        ["µmol/L", "umol/l", "micromol/litre"],
        ["mmol/L"],
        ["mm[Hg]", "mmHg"],
        ["10*3/uL", "K/µL", "x10^9/L"],
        ["10*6/uL"],
        ["mL/min/{1.73_m2}", "ml/min/1.73m²", "mL/min/1.73"],
        ["m[IU]/L", "mU/L"],
        ["[IU]/L", "U/L"],
        ["", "{score}", "NULL"],
    ]
    found = [{concept("measurements", f"2160-0\t{unit}") for unit in group} for group in groups]
    assert [len(each) for each in found] == [1] * len(groups)
    assert len(set.union(*found)) == len(groups)
    assert found[0] == {"2160-0 (mg/dl)"}


@pytest.mark.parametrize(
    ("text", "mark", "number"),
    [
        *[(text, "", 1.5) for text in ("1,5", " 1.50 ", "=1.5", "1.5 mg/dl", "15e-1")],
        *[(text, "", 1234.5) for text in ("1,234.5", "1.234,5", "1 234,5", "1'234.5")],
        *[("0,125", "", 0.125), ("1.234", "", 1.234), ("1,234", ",", 1.234), ("1,234", ".", 1234)],
        *[(text, "", None) for text in ("<5", "> 60", "1,234", "120/80", "3-5", "1:40", "2+", "1.5 mmol/L")],
        *[(text, "", None) for text in ("", "inf", "1e99", "1.2.3", "1 2", "see note")],
        ("1.234", ",", None),
    ],
)
def test_a_value_is_read_rightly_or_not_at_all(text, mark, number):
    value, unit = read_quantity(text, "mg/dL", mark)
    assert (None if math.isnan(value) else value, unit) == (number, "mg/dL")


def test_a_result_in_words_has_a_unit_of_its_own():
    assert [read_quantity(text, "mg/dL") for text in ("Positive", "not detected")] == [
        (1, "yes/no"),
        (0, "yes/no"),
    ]


def test_a_request_has_the_declared_fields():
    for kind, fields in FIELDS.items():
        assert kind in get_type_hints(requests.PatientRecord)
        assert tuple(get_type_hints(getattr(requests, kind[:-1].capitalize()))) == ("date", *fields.names)


@pytest.mark.parametrize(("written", "code"), [("99213.0", "99213"), ("81.0", "810"), ("36.10", "3610")])
def test_a_cpt_code_saved_as_a_number_is_the_same_code(written, code):
    assert concept("procedures", written) == code
