"""The column-map file: which files and columns of an unknown layout hold what."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from zcor.models.errors import InputError
from zcor.models.files import read_toml
from zcor.models.records.parsing import FieldFault

Item = TypeVar("Item")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


OneOrMore = Annotated[list[Item], BeforeValidator(_listed), Field(min_length=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class FileMap(_Section):
    files: OneOrMore[str]
    """Patterns such as `claims_*.csv`, relative to DATA."""
    patient_id: str


class PatientMap(FileMap):
    sex: str | None = None
    birth_date: str | None = None
    observation_start: str | None = None
    observation_end: str | None = None
    death_date: str | None = None
    as_of: str | None = None
    dead: str | None = None
    """A flag, for deaths that have no date."""
    age: str | None = None
    """The age in the year that `birth_date` holds, as in MIMIC-IV."""
    female: OneOrMore[str] | None = None
    male: OneOrMore[str] | None = None


class JoinMap(_Section):
    files: str
    on: str
    """The header of the column that both tables have."""


class DiagnosisMap(FileMap):
    date: OneOrMore[str]
    """The first that a row has is its date, so a stay's discharge date goes first."""
    codes: OneOrMore[str]
    """Headers, or patterns such as `DX*`."""
    system: str | None = None
    """`icd9`, `icd10`, or the header of a column that says which."""
    status: str | None = None
    join: JoinMap | None = None
    """Another table, such as admissions, whose columns can then be named."""


class EventMap(FileMap):
    """What the other kinds of event share. Each adds its `FIELDS`, as headers."""

    date: OneOrMore[str]
    status: str | None = None
    join: JoinMap | None = None


class PrescriptionMap(EventMap):
    drug: OneOrMore[str]


class ProcedureMap(EventMap):
    code: OneOrMore[str]
    """Headers, or patterns such as `CPT*`."""


class MeasurementMap(EventMap):
    code: OneOrMore[str]
    value: str
    unit: str | None = None


class VisitMap(EventMap):
    setting: OneOrMore[str]
    """A header, or the setting of every row."""


class MedsMap(_Section):
    """Regular expressions over MEDS codes. Where a value is wanted, it is the first group."""

    icd9: str = r"(?i)^(?:DIAGNOSIS//)?ICD(?://|_)?9(?:CM)?(?://|/|_)([^/]+)$"
    icd10: str = r"(?i)^(?:DIAGNOSIS//)?ICD(?://|_)?10(?:CM|GM|AM|CA|CN)?(?://|/|_)([^/]+)$"
    sex: str = r"(?i)^(?:[^/]*_|[^/]*//)?(?:GENDER|SEX)(?://|/|_)([^/]+)$"
    other: str = (
        r"(?i)^(?:DIAGNOSIS//|CONDITION//|(?:SNOMED(?:[_ ]?CT)?|SCT|READ|CTV3|ICPC2?|ICD_?11)/+)(.+)$"
    )
    """Diagnoses in other vocabularies."""
    drug: str = r"(?i)^(?:MEDICATION|DRUG|PRESCRIPTION|RX)//(.+)$|^(RxNorm(?: Extension)?/.+)$"
    procedure: str = (
        r"(?i)^(?:PROCEDURE//(?:ICD//(?:9|10)//|CPT//|HCPCS//)?|(?:CPT4?|HCPCS|ICD9Proc|ICD10PCS)/+)(.+)$"
    )
    measurement: str = r"(?i)^(?:(?:LAB|VITALS?|MEASUREMENT)//(?:RESULT//|LOINC/+)?|LOINC/+)(.+)$"
    """A unit may follow the code, after `//`."""
    visit: str = r"(?i)^(?:VISIT|ENCOUNTER)/+(.+)$|^(HOSPITAL_ADMISSION|ED_REGISTRATION)(?://|$)"


class ColumnMap(_Section):
    patients: OneOrMore[PatientMap] = []
    diagnoses: OneOrMore[DiagnosisMap] = []
    prescriptions: OneOrMore[PrescriptionMap] = []
    procedures: OneOrMore[ProcedureMap] = []
    measurements: OneOrMore[MeasurementMap] = []
    visits: OneOrMore[VisitMap] = []
    meds: MedsMap = MedsMap()


def load_column_map(path: Path) -> ColumnMap:
    try:
        return ColumnMap.model_validate(read_toml(path))
    except ValidationError as error:
        faults = (str(FieldFault(fault["loc"], fault["msg"])) for fault in error.errors())
        raise InputError(f"{path.name}: {'; '.join(faults)}") from None
