"""The built-in targets against the lists that they cite, and what a target says of itself."""

import json
import re

import pytest

from tests.models.icd.test_targets import matching, write
from zcor.models.errors import InputError
from zcor.models.icd import sources
from zcor.models.icd.equivalents import equivalents_warning, missing_equivalents
from zcor.models.icd.target_files import BUILT_IN_TARGETS, load_target, mentions_of
from zcor.models.icd.targets import Target
from zcor.models.risk.study import Study

OTHERS = ("heart-failure", "ckd", "type-2-diabetes", "copd", "stroke", "atrial-fibrillation", "parkinsons")

# For each target: AHRQ's CCS and CCSR groups, their prefixes that it leaves out, and those that it adds.
AHRQ = {
    "heart-failure": ("108", "CIR019", "I9713 O2912 Z9581", "402 404 I0981 I110 I130 I132"),
    "ckd": ("158", "GEN003", "7925 R880", "403 404 5880 E08 E09 E10 E11 E13 I12 I13 N250 Z"),
    "copd": ("127", "RSP008", "490 494 J47", "4932"),
    "stroke": ("109", "CIR020 CIR021", "3466 432 43400 43410 43490 G436 I62 I978 R297", ""),
    "parkinsons": ("79", "NVS004", "", ""),
    "atrial-fibrillation": ("106", "CIR017", "4270 4271 4272 4276 4278 4279 785 I47 I49", ""),
    "type-2-diabetes": ("49 50", "END002 END003", "249 250.[13] 79 V E0 E10 E13 E891 O", "E115"),
}


@pytest.fixture(scope="module")
def groups():
    text = sources.published("CCS-SingleDiagnosisGrouper.txt").read_text("latin-1")
    found = re.findall(r"^(\d+) .*\n((?: +.*\n)+)", text, re.MULTILINE)
    ccs = {code: group for group, codes in found for code in codes.split()}
    listed = {
        line.split()[0] for line in sources.published(sources.ICD9_CODES).read_text("latin-1").splitlines()
    }
    ccsr = json.loads(sources.published("ICD10_CM_CCSR/dx_cat1_mapping.json").read_text())
    return {"icd9": {code: ccs[code] for code in listed & ccs.keys()}, "icd10": ccsr}


@pytest.mark.parametrize("name", OTHERS)
def test_a_list_departs_from_ahrqs_only_where_the_manual_says(groups, name):
    ccs, ccsr, *departures = AHRQ[name]
    left_out, added = ("|".join(each.split()) or "(?!)" for each in departures)
    for system, wanted in (("icd9", ccs.split()), ("icd10", ccsr.split())):
        prefixes = tuple(prefix for each, prefix in load_target(name).prefixes() if each == system)
        ours = {code for code in groups[system] if code.startswith(prefixes)}
        theirs = {code for code, group in groups[system].items() if group in wanted}
        assert ours & theirs
        assert not {code for code in theirs - ours if not re.match(left_out, code)}
        assert not {code for code in ours - theirs if not re.match(added, code)}


@pytest.mark.parametrize("name", BUILT_IN_TARGETS)
def test_a_built_in_file_passes_the_checks_on_a_users(name):
    assert load_target(sources.OWN_TABLES / "targets" / f"{name}.toml") == load_target(name)


@pytest.mark.parametrize("name", OTHERS)
def test_another_disease_is_whole_and_has_nothing_of_dementia(name):
    target = load_target(name, drugs=True)
    assert not missing_equivalents(target)
    assert not re.search("dement|cognit|alzheim|memantine", target.model_dump_json(), re.IGNORECASE)
    assert mentions_of(target).find(target.title)
    assert matching(target.blocking_bounds(), "G30.9 F03.90 I10") == ""


@pytest.mark.parametrize(
    ("name", "withholding", "harmless"),
    [
        ("heart-failure", "I50 428 I11.0 402.91", "I11 I11.9 402.9 I13.10 I42.0"),
        ("ckd", "N18 585 E11.22 I12.9 Z99.2", "E11 E11.2 E11.9 N17.9 Z99 N19"),
        ("type-2-diabetes", "250 250.0 250.01 E10.9 E14", "R73.03 O24.410 362"),
        ("copd", "J44 496 493.20", "493 493.90 J45.909 J40 J47.9"),
        ("stroke", "434 434.9 I64 I69.351 Z86.73", "433 433.10 434.90 G45.9 Z86 I62.00"),
        ("atrial-fibrillation", "427 427.3 I48", "427.89 I49.9"),
        ("parkinsons", "332 G20.A1 G21.11", "G25.0 F02 F02.80"),
    ],
)
def test_bare_parents_withhold_only_where_they_may_well_be_the_disease(name, withholding, harmless):
    assert matching(load_target(name).blocking_bounds(), f"{withholding} {harmless}") == withholding


@pytest.mark.parametrize(
    ("name", "specific", "common"),
    [
        ("heart-failure", "ENTRESTO 24-26MG", "furosemide 40mg"),
        ("ckd", "Sevelamer carbonate", "lisinopril"),
        ("type-2-diabetes", "glipiZIDE ER", "metformin"),
        ("copd", "Stiolto Respimat", "tiotropium"),
        ("atrial-fibrillation", "Multaq", "apixaban"),
        ("parkinsons", "rasagiline", "ropinirole"),
    ],
)
def test_only_a_drug_that_is_given_for_little_else_withholds(name, specific, common):
    target = load_target(name)
    assert target.blocks_drug(specific)
    assert not target.blocks_drug(common)
    assert not target.matches_drug(specific)
    assert load_target(name, drugs=True).matches_drug(specific)


@pytest.mark.parametrize(
    ("name", "disease", "lookalike"),
    [
        ("stroke", "heat stroke; later a lacunar stroke", "Heat stroke"),
        ("type-2-diabetes", "Diabetic foot", "Pre-diabetes; prediabetes; diabetes insipidus"),
        ("parkinsons", "Parkinson disease", "Wolff-Parkinson-White syndrome"),
        ("copd", "Pulmonary emphysema (disorder)", "subcutaneous emphysema"),
        ("atrial-fibrillation", "A fib with RVR", "after a fibula fracture"),
    ],
)
def test_a_lookalike_in_unread_text_withholds_nothing(name, disease, lookalike):
    find = mentions_of(load_target(name)).find
    assert find(disease)
    assert not find(lookalike)


def test_a_file_says_its_own_meaning(tmp_path):
    text = """name = "gout"\nicd10 = ["M10"]\ntitle = "a gout attack"\nsuggestion = "Test urate"
        treatments = ["febuxostat"]\noverride_reasons = { tested = "Urate is known" }
        comorbidities = ["obesity", { name = "psoriasis", icd10 = ["l40"] }]"""
    target = load_target(write(tmp_path, text), drugs=True)
    assert (target.description, target.suggestion, target.drugs) == (
        "a gout attack",
        "Test urate",
        ("febuxostat",),
    )
    assert {"tested", "declined"} <= target.override_reasons.keys()
    assert matching(target.comorbidity_bounds(), "E66.9 L40.0 I10") == "E66.9 L40.0"
    with pytest.raises(InputError, match="'obesty' is none of"):
        load_target(write(tmp_path, text.replace("obesity", "obesty")))


def test_a_file_borrows_from_the_same_disease_and_from_no_other(tmp_path):
    own = load_target(write(tmp_path, 'name = "ad"\nicd10 = ["G30"]'), drugs=True)
    assert (own.title, own.suggestion) == ("ad", "Offer a cognitive assessment")
    assert own.matches_drug("memantine")
    other = load_target(write(tmp_path, 'name = "bp"\nicd10 = ["I10", "I11", "I12", "I15"]'), drugs=True)
    assert (other.suggestion, other.drugs, other.comorbidities) == ("Offer an assessment", (), ())
    assert not mentions_of(other).find("heart failure")


@pytest.mark.parametrize(("name", "title"), [("adrd", "dementia"), ("mci", "mild cognitive impairment")])
def test_a_target_of_the_first_release_gains_its_meaning_and_keeps_its_rules(name, title):
    now = load_target(name)
    stored = {"name": name, "icd9": now.icd9, "icd10": now.icd10, "drugs": [], "exclude": {"icd10": ["G30"]}}
    target = Study.model_validate({"target": stored}).target
    assert (target.title, target.suggestion) == (title, "Offer a cognitive assessment")
    assert (target.description, target.comorbidities) == (now.description, now.comorbidities)
    assert not target.blocks_drug("memantine")
    assert Study.model_validate({"target": target.model_dump(mode="json")}).target == target


def test_a_list_in_one_system_is_told_what_it_lacks_in_the_other():
    assert missing_equivalents(Target(name="pd", icd9=("332.0",)))[0] == "G20"
    warning = equivalents_warning(Target(name="hf", icd9=("428",), icd10=("I50.9",)))
    assert "I50.22" in warning
    assert equivalents_warning(Target(name="af", icd9=("427.3",), icd10=("I48",))) is None
