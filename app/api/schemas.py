"""The shape of an answer about risk, for the OpenAPI document, and a patient to try it with."""

from datetime import date
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from zcor.models.risk.explanation import Explanation

Share = Annotated[float, Field(ge=0, le=1)]
Level = Literal["cat1", "cat2", "cat3", "cat4"]
Status = Literal[
    "scored", "invalid", "deceased", "already_diagnosed", "outside_population", "insufficient_history"
]


class RiskModelIdentity(TypedDict):
    name: str
    version: str
    target: str
    demo: Annotated[bool, Field(description="Trained on simulated patients: not for clinical use.")]


class HorizonRisk(TypedDict):
    horizon_years: int
    score: Annotated[Share, Field(description="The model's raw output. It ranks patients, and is no chance.")]
    threshold_ratio: Annotated[float, Field(description="`score` over the operating threshold.")]
    flagged: Annotated[bool, Field(description="`threshold_ratio` is above 1.")]
    percentile: Annotated[float, Field(description="Of `score` among calibration patients of the same sex.")]
    probability: NotRequired[
        Annotated[Share, Field(description="Of a first target code within the horizon.")]
    ]
    probability_interval: NotRequired[Annotated[tuple[Share, Share], Field(description="95%.")]]
    reference_probability: NotRequired[Annotated[Share, Field(description="For this age and sex.")]]


class Entropies(TypedDict):
    """In bits a diagnosis; null where the history is too short."""

    length: int
    distinct: int
    random: float | None
    uncorrelated: float | None
    correlated: float | None


class PredictabilityBounds(TypedDict):
    """The most often that the next diagnosis could be guessed, given each entropy."""

    random: float | None
    uncorrelated: float | None
    correlated: float | None
    shuffled: float | None


class RiskNotice(TypedDict):
    code: str
    message: str


class RiskAnswer(TypedDict):
    patient_id: str
    as_of: date | None
    model: RiskModelIdentity
    status: Annotated[Status, Field(description="Unless `scored`, `risk` is empty and a notice says why.")]
    risk: list[HorizonRisk]
    sequence_likelihood_defects: Annotated[
        dict[str, float], Field(description="By category, in bits a week, for the first horizon.")
    ]
    entropy: dict[Level, Entropies]
    predictability: dict[Level, PredictabilityBounds]
    notices: list[RiskNotice]
    explanation: NotRequired[Annotated[Explanation | None, Field(description="With `explain=true`.")]]


EXAMPLE_PATIENT = {
    "patient_id": "p1",
    "sex": "F",
    "birth_date": "1947-12-21",
    "as_of": "2021-01-01",
    "diagnoses": [
        {"date": "2014-06-07", "code": "401.9"},
        {"date": "2018-03-15", "code": "I10"},
        {"date": "2019-06-07", "code": "I10"},
        {"date": "2020-02-11", "code": "E11.9", "system": "icd10"},
        {"date": "2020-08-30", "code": "F32.9"},
        {"date": "2020-11-19", "code": "R26.81"},
    ],
}
