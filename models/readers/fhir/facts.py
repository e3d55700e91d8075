"""What each kind of resource says, before it is joined to the others. `names` are keys that refer to it."""

from datetime import date

from msgspec import Struct

from zcor.models.readers.fhir.concepts import Code
from zcor.models.readers.fhir.references import Name


class _Stored(Struct, array_like=True, gc=False):
    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Person(_Stored, tag=0):
    names: list[str]
    server: str
    id: str
    sex: str
    birth: date | None
    death: date | None
    deceased: bool
    links: list[tuple[str, Name]]
    """Other records of the same person, each with the type of the link."""
    fault: str = ""
    """Why the Patient cannot be read."""
    retired: bool = False
    """It has been merged into another record."""


class Diagnosis(_Stored, tag=1):
    """A Condition."""

    subject: Name
    names: list[str]
    codes: tuple[Code, ...]
    """Empty if the Condition is left out, so that what cites it is left out too."""
    encounter: str
    on_problem_list: bool
    recorded: date | None
    onset: date | None


class Citation(_Stored):
    """A visit's reference to a Condition."""

    key: str
    otherwise: tuple[Code, ...]
    """What counts in its place if the Condition is not there."""


class Listed(_Stored):
    """The diagnoses of a visit that share their days."""

    days: list[date | None]
    codes: list[Code]
    cited: list[Citation]


class Visit(_Stored, tag=2):
    """An Encounter or a claim."""

    subject: Name | None
    names: list[str]
    start: date | None
    day: date | None
    """When its diagnoses were coded."""
    listed: list[Listed]
    runs_until: date | None = None
    """For a series of visits, or one that is still open: its Conditions keep their own dates up to here."""


class Event(_Stored, tag=3):
    """Of one of the other kinds."""

    subject: Name
    kind: str
    day: date | None
    name: str
    value: float | str | None = None
    unit: str = ""
    medication: str = ""
    """The key of a Medication that has the name."""


class Asked(_Stored, tag=6):
    """A search for all of a patient's events of one kind, which makes it known even if it found none."""

    subject: Name
    kind: str


class Attribute(_Stored, tag=7):
    subject: Name
    name: str
    text: str
    since: str = ""


class Product(_Stored, tag=4):
    """A Medication, which belongs to no patient."""

    names: list[str]
    text: str


class Procedure(_Stored, tag=5):
    """Known only by names that hide its type, to tell a reference to it from one to a missing Condition."""

    names: list[str]


Fact = Person | Diagnosis | Visit | Event | Asked | Attribute | Product | Procedure
