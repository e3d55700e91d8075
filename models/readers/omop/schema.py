"""The columns of the CDM that are read, under our names."""

from zcor.models.readers.tables.table import Column, Kind


def _column(name: str, *headers: str, kind: Kind = "text", required: bool = False) -> Column:
    return Column(name, headers, kind, required, renamed=True)


def _date(name: str, *headers: str) -> Column:
    return _column(name, *headers, kind="date", required=True)


ID = _column("patient_id", "person_id", required=True)
PERSON = (
    ID,
    _column("sex", "gender_concept_id", required=True),
    _column("year", "year_of_birth", required=True),
    _column("month", "month_of_birth"),
    _column("day", "day_of_birth"),
    _column("birth_date", "birth_datetime", kind="birth"),
    _column("death_date", "death_datetime", kind="date"),
)
DETAILS = {
    "death": (ID, _date("death_date", "death_date", "death_datetime")),
    "observation_period": (
        ID,
        _date("observation_start", "observation_period_start_date"),
        _date("observation_end", "observation_period_end_date"),
    ),
}
CONCEPT = (
    _column("concept", "concept_id", required=True),
    _column("system", "vocabulary_id", required=True),
    _column("code", "concept_code", required=True),
    _column("description", "concept_name"),
    _column("domain", "domain_id"),
)
RELATIONSHIP = (
    _column("first", "concept_id_1", required=True),
    _column("second", "concept_id_2", required=True),
    _column("relationship", "relationship_id", required=True),
    Column("invalid_reason"),
)
_VISIT_ID = _column("visit", "visit_occurrence_id")
VISIT = (
    ID,
    _column("date", "visit_start_date", "visit_start_datetime", kind="date"),
    _column("text", "visit_source_value"),
    _VISIT_ID,
    _column("kind", "visit_concept_id"),
    _date("discharge", "visit_end_date", "visit_end_datetime"),
)
CONDITION_CONCEPTS = (
    ID,
    _column("concept", "condition_source_concept_id"),
    _column("standard_concept", "condition_concept_id"),
)
STATUS = _column("status", "condition_status_source_value")
CONDITION = (
    *CONDITION_CONCEPTS,
    _date("date", "condition_start_date", "condition_start_datetime"),
    _column("text", "condition_source_value", kind="code"),
    _column("status_concept", "condition_status_concept_id"),
    STATUS,
    _VISIT_ID,
)
# The CDM files an ICD code under its domain, so "history of" and screening codes are in these tables.
OTHER_DOMAINS = {
    table: (
        ID,
        _date("date", f"{stem}_date"),
        _column("concept", f"{stem}_source_concept_id"),
        _column("context", f"{stem}_concept_id"),
        _column("text", f"{stem}_source_value"),
        _column("qualifier", "qualifier_concept_id"),
        _VISIT_ID,
    )
    for table, stem in (
        ("observation", "observation"),
        ("procedure_occurrence", "procedure"),
        ("measurement", "measurement"),
    )
}
RESULT = (
    _column("number", "value_as_number"),
    _column("answer", "value_as_concept_id"),
    _column("typed", "value_source_value"),
    _column("operator", "operator_concept_id"),
    _column("unit_concept", "unit_concept_id"),
    _column("unit", "unit_source_value"),
)
DRUG = (
    ID,
    _date("date", "drug_exposure_start_date"),
    _column("concept", "drug_concept_id", required=True),
    _column("text", "drug_source_value"),
)

ATTRIBUTES = (
    Column("sex", ("gender_concept_id",), renamed=True),
    Column("race", ("race_concept_id", "race_source_value")),
    Column("ethnicity", ("ethnicity_concept_id", "ethnicity_source_value")),
    Column("provider", ("provider_id",)),
    Column("care_site", ("care_site_id",)),
    Column("location", ("location_id",)),
)
RACES = {
    "8527": "White",
    "8516": "Black or African American",
    "8515": "Asian",
    "8657": "American Indian or Alaska Native",
    "8557": "Native Hawaiian or Other Pacific Islander",
    "0": "",
}
ETHNICITIES = {"38003563": "Hispanic or Latino", "38003564": "Not Hispanic or Latino", "0": ""}
PAYER = Column("payer", ("payer_source_value", "payer_concept_id"))
COVERED = (ID, _date("since", "payer_plan_period_start_date"))
