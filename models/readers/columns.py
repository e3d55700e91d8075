"""The columns of a table folder, with the headers that people give them."""

from zcor.models.readers.tables.table import Column, Kind
from zcor.models.records.kinds import DRUGS, FIELDS, MEASUREMENTS, PROCEDURES, VISITS


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def named(header: str, kind: Kind = "text") -> Column:
    """The column with just this header."""
    return Column(f"column {header}", (header,), kind, renamed=True)


PATIENT_ID = Column(
    "patient_id",
    _names("person_id subject_id member_id mrn patid pat_id pt_id enrolid patient patient_number pid id"),
    required=True,
)
SEX = Column("sex", _names("gender sex_at_birth birth_sex patient_sex patient_gender"), required=True)
BIRTH_DATE = Column(
    "birth_date",
    _names(
        "dob date_of_birth birth_dt birthday birth_datetime patient_dob born birth birthdt "
        "birth_year_month year_of_birth birth_year birth_yr yob dobyr"
    ),
    "birth",
    required=True,
)
DEATH_DATE = Column("death_date", _names("dod date_of_death death_dt deceased_date death_datetime"), "date")
PATIENT_COLUMNS = (
    PATIENT_ID,
    SEX,
    BIRTH_DATE,
    Column(
        "observation_start",
        _names(
            "observation_start_date obs_start enrollment_start enrolment_start enrollment_start_date "
            "enrolment_start_date coverage_start coverage_start_date"
        ),
        "date",
    ),
    Column(
        "observation_end",
        _names(
            "observation_end_date obs_end enrollment_end enrolment_end enrollment_end_date "
            "enrolment_end_date coverage_end coverage_end_date"
        ),
        "date",
    ),
    DEATH_DATE,
    Column("as_of", _names("as_of_date index_date"), "date"),
    Column("simulated"),
)

CODE = Column(
    "code",
    _names(
        "icd_code diagnosis_code dx_code icd diag_code icd_cd dx_cd condition_code icd10_code icd10 icd10cm "
        "icd10cm_code icd10_cd icd9cm_code icd9_cd "
        "icd9_code icd9 icd9cm dx diagnosis diag"
    ),
    "code",
    required=True,
)
DIAGNOSIS_DATE = Column(
    "date",
    _names(
        "diagnosis_date dx_date service_date date_of_service dos diag_date date_of_diagnosis event_date "
        "discharge_date encounter_date visit_date condition_date recorded_date datetime timestamp "
        "admission_date admit_date"
    ),
    "date",
    required=True,
)
SYSTEM = Column(
    "system",
    _names("icd_version code_system coding_system code_type vocabulary vocabulary_id icd_type dxver"),
)
DIAGNOSIS_COLUMNS = (PATIENT_ID, DIAGNOSIS_DATE, CODE, SYSTEM)

FIELD_KINDS: dict[str, Kind] = {"date": "date", "code": "code", "value": "raw"}
"""How the columns of the other kinds of event are read. Any other is text."""


def _event_columns(kind: str, date: str, **headers: str) -> tuple[Column, ...]:
    dates = f"{date} start_date service_date date_of_service event_date datetime timestamp start_time start"
    required = ("date", FIELDS[kind].label, "value")
    return PATIENT_ID, *(
        Column(name, _names(others), FIELD_KINDS.get(name, "text"), name in required)
        for name, others in {"date": dates, **headers}.items()
    )


EVENT_COLUMNS = {
    DRUGS: _event_columns(
        DRUGS,
        "prescription_date rx_date fill_date dispense_date order_date",
        drug="drug_name medication medication_name generic_name medicine rx",
        status="order_status",
    ),
    PROCEDURES: _event_columns(
        PROCEDURES,
        "procedure_date proc_date px_date performed_date chart_date",
        code="procedure_code proc_code px_code cpt cpt_code hcpcs hcpcs_code hcpcs_cd icd_code px procedure",
        status="procedure_status",
    ),
    MEASUREMENTS: _event_columns(
        MEASUREMENTS,
        "measurement_date result_date lab_date test_date collection_date specimen_date chart_time",
        code="loinc loinc_code test_code lab_code measurement_code item_id test test_name measurement",
        value="result result_value value_as_number result_num value_num numeric_value lab_value",
        unit="units result_unit result_units value_uom uom unit_of_measure",
        comparator="operator result_modifier",
        status="result_status",
    ),
    VISITS: _event_columns(
        VISITS,
        "visit_date encounter_date admission_date admit_date admit_time visit_start_date",
        setting="care_setting encounter_class patient_class visit_type encounter_type enc_type class type",
        status="visit_status encounter_status",
    ),
}
