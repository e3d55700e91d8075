"""Which of a site's rows are diagnoses, in which vocabulary, and from which day."""

import pytest

from tests.models.readers.reading import load, read, write_tables

CONCEPTS = """
    concept_id,concept_name,vocabulary_id,concept_code
    1,Angina,Read,G33z.
    2,Essential hypertension,SNOMED,59621000
    3,Essential (primary) hypertension,ICD10CM,I10
    4,Unspecified essential hypertension,ICD9CM,401.9
    5,Alzheimer's disease,SNOMED,26929004
    6,Alzheimer's disease with late onset,ICD10CM,G30.1
    7,"Alzheimer's disease, unspecified",ICD10CM,G30.9
    8,Family history of nervous disease,ICD10CM,Z82.0
"""


@pytest.fixture
def site(tmp_path):
    def write(*conditions, **tables):
        header = (
            "person_id,condition_start_date,condition_concept_id,condition_source_concept_id,"
            "condition_source_value,condition_status_concept_id,visit_occurrence_id"
        )
        return write_tables(
            tmp_path,
            person="person_id,gender_concept_id,year_of_birth\n 1,8532,1940",
            concept=CONCEPTS,
            condition_occurrence="\n".join([header, *(f"1,2019-01-01,{row}" for row in conditions)]),
            **tables,
        )

    return write


def codes(folder, **options):
    return [code for _, code in read(folder, **options)[0]["diagnoses"]]


def test_source_text_is_icd_only_where_its_concept_is_unknown(site):
    folder = site("0,1,G30,,", "0,0,E11.9,,", "2,99,J45.909,,")
    assert codes(folder) == ["E11.9", "J45.909"]
    (text,) = load(folder).unread.values()
    assert "Angina" in text
    assert "G30" not in text


def test_standard_concepts_reach_icd_by_the_site_s_relationships_or_a_map(site, tmp_path):
    rows = ("2,2,59621000,,", "5,0,local 7,,")
    assert codes(site(*rows)) == []
    maps = "concept_id_1,concept_id_2,relationship_id\n"
    maps += "4,2,Maps to\n 3,2,Maps to\n 6,5,Maps to\n 5,7,Mapped from"
    assert codes(site(*rows, concept_relationship=maps)) == ["G30.9", "I10"]
    write_tables(tmp_path, own="snomed,icd10\n 59621000,I15.9")
    assert codes(tmp_path, snomed_map=tmp_path / "own.csv") == ["G30.9", "I15.9"]


def test_suspected_disease_and_a_relative_s_are_no_diagnosis(site):
    observations = """
        person_id,observation_date,observation_concept_id,observation_source_concept_id
        1,2019-01-01,4219847,7
        1,2019-01-01,4167217,6
        1,2019-01-01,4167217,8
    """
    assert codes(site("0,3,,,", "0,7,,32899,", observation=observations)) == ["I10", "Z82.0"]


def test_a_stay_s_codes_are_dated_at_discharge(site):
    visits = "person_id,visit_occurrence_id,visit_concept_id,visit_end_date\n"
    visits += "1,1,9201,2019-01-20\n 1,2,9202,2019-01-30"
    (patient,) = read(site("0,3,,,1", "0,4,,,2", visit_occurrence=visits))
    assert patient["diagnoses"] == [("2019-01-01", "401.9"), ("2019-01-20", "I10")]
