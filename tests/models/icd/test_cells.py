import pytest

from zcor.models.icd.cells import read_cell, system_named
from zcor.models.icd.codes import dotted
from zcor.models.icd.normalise import ICD10_START
from zcor.models.icd.target_files import load_target, mentions_of
from zcor.models.icd.targets import Target


def read(text, system=None):
    cell = read_cell(text, system, ICD10_START)
    mark = "" if cell.unread is None else " aside" if cell.unread.startswith("??") else " unread"
    return (" ".join(dotted(code) for code in cell.codes if code >= 0) + mark).strip()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("401.9, E11.9; I10|4280", "401.9 E11.9 I10 428.0"),
        ("I10/E119 and J45.909", "I10 E11.9 J45.909"),
        ("['I10', 'E11.9']", "I10 E11.9"),
        ("401.9/250.00", "401.9 250.00"),
        ("E11.2†N08.3*", "E11.2 N08.3"),
        ("E11.2+ N08.3*", "E11.2 N08.3"),
        ("I10 G", "I10"),
        ("M17.1 Z L", "M17.1"),
        ("I10G", "I10"),
        ("E11,9", "E11.9"),
        ("ICD10CM:E11.9", "E11.9"),
        ("E11.9 - Type 2 diabetes without complications", "E11.9 aside"),
        ("4019 Hypertension", "401.9 aside"),
        ("Hypertension (I10); Asthma [J45.909]", "I10 J45.909 aside"),
        ("Z82.0 Family history of epilepsy", "Z82.0 aside"),
        ("I10, XX000", "I10 unread"),
        *(
            (text, "unread")
            for text in ("I10 A", "I10 V", "I10?", "r/o I10", "E11.9 ruled out", "?I10", "???")
        ),
        *(
            (text, "unread")
            for text in ("250 mg", "BP 140/90", "2019-05-05", "fall at T12", "G20..00", "C10F.00")
        ),
        ("??Follow-up", "aside"),
    ],
)
def test_a_cell(text, expected):
    assert read(text) == expected


def test_a_listed_code_outweighs_a_system_that_cannot_hold_it():
    assert [read("401.9", "icd10"), read("I10", "icd9"), read("36415", "icd10")] == ["401.9", "I10", "unread"]


def test_national_names():
    names = (
        "ICD-10-GM",
        "ICD10AM",
        "CIM-10",
        "CIE-10-ES",
        "ICD-10-GM 2019",
        "ICD-10-PCS",
        "ICD9Proc",
        "Read",
    )
    assert list(map(system_named, names)) == ["icd10"] * 5 + [None] * 3


@pytest.mark.parametrize(
    "text",
    [
        *("Alzheimers", "DÉMENCE vasculaire", "Pick’s disease", "SNOMED/26929004", "dx_G309", "was 331.0."),
        *("Dementia without agitation", "no fever, dementia", "dementia not ruled out", "r/o dementia"),
        *("daughter reports dementia", "Dementia, UTI ruled out", "lives with wife: dementia", "F03 V"),
        *("personal and family history of dementia", "mother had dementia; now dementia herself"),
        *("diabetes without complications and dementia", "dementia cannot be excluded"),
        *("Non-Alzheimer's dementia", "not Alzheimer type dementia", "Dementia CT negative", "dx 290.40"),
        *("Alzheimer's disease amyloid negative", "Diabetes: no Dementia: yes", "FH: CAD  PMH: dementia"),
        *("Z82.49 Family history of heart disease / G30.9", "Z82.49 FH CAD - F03.90", "FH stroke / Dementia"),
        "Z82.49 Family history of heart disease G30.9 Alzheimer disease",
    ],
)
def test_text_that_may_be_the_target(text):
    assert mentions_of(load_target("dementia")).find(text)


@pytest.mark.parametrize(
    "text",
    [
        *("No dementia", "no evidence of Alzheimer's dementia", "Alzheimer's disease ruled out", "F03 A"),
        *("Family history of Alzheimer's disease", "FHx: G30.9", "Mother has dementia", "dementia (father)"),
        *("Alzheimer's dementia in mother", "Delirium not superimposed on dementia", "G30..00", "126929004"),
        *("hypertension", "29012345", "331.4", "G31.84"),
        *("Z68.29 Body mass index [BMI] 29.0-29.9, adult", "I10 seit 29.03.2019", "E11.65 glucose 290"),
        *("Neuro: no dementia", "Dementia was ruled out", "FH: diabetes and dementia"),
    ],
)
def test_text_that_is_not(text):
    assert not mentions_of(load_target("dementia")).find(text)


def test_a_target_without_names_borrows_them_or_takes_its_codes_titles():
    assert mentions_of(Target(name="old", icd10=("G30",))).find("52448006") == "SNOMED CT 52448006"
    find = mentions_of(Target(name="own", icd10=("G20",))).find
    assert find("Parkinsons disease, tremor")
    assert not find("dementia")


def test_a_target_file_carries_its_own(tmp_path):
    (tmp_path / "t.toml").write_text('name = "hf"\nicd10 = ["I50"]\nnames = ["CHF"]\nsnomed = ["84114007"]')
    find = mentions_of(load_target(tmp_path / "t.toml")).find
    assert [find(text) for text in ("chf", "84114007", "chfx")] == ['"CHF"', "SNOMED CT 84114007", None]
