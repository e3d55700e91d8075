"""What a data set holds once it is read, counted without any model."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from zcor.models.icd.cells import is_unusable
from zcor.models.icd.codes import ICD10_BIT
from zcor.models.records.histories import FEMALE, MALE, NO_DATE, Histories


@dataclass(slots=True)
class Survey:
    patients: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)
    invalid: Counter[str] = field(default_factory=Counter)
    """Patients by the reason that they cannot be scored."""

    def add(self, other: "Survey") -> None:
        self.patients.update(other.patients)
        self.events.update(other.events)
        self.invalid.update(other.invalid)


def survey(histories: Histories) -> Survey:
    valid = histories.take(np.setdiff1d(np.arange(len(histories)), list(histories.invalid)))
    people, usable, left_out = valid.patients, valid.diagnoses, valid.left_out
    lengths = np.diff(usable.offsets)
    patients = {
        "women": people.sex == FEMALE,
        "men": people.sex == MALE,
        "of another or unknown sex, for which there is no model": people.sex > MALE,
        "dead by as_of": (people.death != NO_DATE) & (people.death <= people.as_of),
        "with an observation period": (people.observation_start != NO_DATE)
        & (people.observation_end != NO_DATE),
        "with no usable diagnosis": lengths == 0,
    }
    events = {
        "ICD-9 diagnoses": usable.codes < ICD10_BIT,
        "ICD-10 diagnoses": usable.codes >= ICD10_BIT,
        "of those, after as_of and so not read for a score": usable.days > people.as_of.repeat(lengths),
        "diagnoses left out for a code that is not ICD-9-CM or ICD-10-CM": is_unusable(left_out.codes),
        "diagnoses left out for no date, or one that cannot be real": left_out.codes >= 0,
    }
    return Survey(
        Counter({name: int(chosen.sum()) for name, chosen in patients.items()}),
        Counter(
            {name: int(chosen.sum()) for name, chosen in events.items()}
            | {kind: len(each.values) for kind, each in valid.others.items()}
        ),
        Counter(histories.invalid.values()),
    )
