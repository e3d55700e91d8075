"""The columns of a table folder, with the headers that people give them."""

from zcor.models.readers.tables.table import Column, Kind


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

PRESCRIPTION_COLUMNS = (
    PATIENT_ID,
    Column(
        "date",
        _names("prescription_date rx_date fill_date dispense_date order_date start_date datetime timestamp"),
        "date",
        required=True,
    ),
    Column("drug", _names("drug_name medication medication_name generic_name medicine rx"), required=True),
)
