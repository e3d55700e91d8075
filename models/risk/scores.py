"""The answer about a patient, and a scored shard as answers or as a flat table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired

import numpy as np
import orjson
from pydantic import Field
from typing_extensions import TypedDict

from zcor.models.compiled import Floats, Ints
from zcor.models.errors import InputError
from zcor.models.icd.categories import CATEGORIES
from zcor.models.predictability.profile import LENGTH, Profiles
from zcor.models.records.histories import NO_DATE, to_date
from zcor.models.risk.calibration import FIGURES, PROBABILITY, REFERENCE, THRESHOLD_RATIO
from zcor.models.risk.eligibility import STATUS_OF_REASON, STATUSES, Reason, Status
from zcor.models.risk.explanation import Explanation
from zcor.models.risk.model import Risks
from zcor.models.risk.notices import Notice

if TYPE_CHECKING:
    import polars as pl

IsoDate = Annotated[str, Field(json_schema_extra={"format": "date"})]
Share = Annotated[float, Field(ge=0, le=1)]
Level = Literal["cat1", "cat2", "cat3", "cat4"]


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
    probability_interval: NotRequired[Annotated[list[Share], Field(description="95%: low and high.")]]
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


class Subject(TypedDict):
    patient_id: str
    as_of: IsoDate | None


class Measures(TypedDict):
    entropy: dict[Level, Entropies]
    predictability: dict[Level, PredictabilityBounds]


class ModelAnswer(Subject):
    model: RiskModelIdentity
    status: Annotated[Status, Field(description="Unless `scored`, `risk` is empty and a notice says why.")]
    risk: list[HorizonRisk]
    sequence_likelihood_defects: Annotated[
        dict[str, float], Field(description="By category, in bits a week, for the first horizon.")
    ]
    notices: list[Notice]
    explanation: NotRequired[Annotated[Explanation | None, Field(description="With `explain=true`.")]]
    attributes: NotRequired[Annotated[dict[str, str | None], Field(description="In a file, with `--keep`.")]]


class RiskAnswer(ModelAnswer, Measures):
    pass


STATUS_NAMES = [STATUSES[status] for status in STATUS_OF_REASON]


@dataclass(repr=False, slots=True)
class Scores:
    model: RiskModelIdentity
    horizons: tuple[int, ...]
    ids: list[str]
    as_of: Ints
    risks: Risks
    profiles: Profiles
    notices: dict[int, list[Notice]]
    explanations: list[Explanation | None] | None = None
    attributes: Mapping[str, Sequence[str | None]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def code_counts(self) -> tuple[int, int]:
        """How many codes up to `as_of` were usable, and how many were junk."""
        return int(self.profiles.values[:, 0, LENGTH].sum()), int(self.risks.checked.unrecognised.sum())

    def status_counts(self) -> dict[str, int]:
        return dict(
            zip(STATUSES, np.bincount(self.risks.status, minlength=len(STATUSES)).tolist(), strict=True)
        )

    def answers(self) -> list[RiskAnswer]:
        """Each patient's HTTP response."""
        answers: list[Any] = self.results()
        for i, answer in enumerate(answers):
            answer.update(self.measures(i))
        return answers

    def measures(self, patient: int) -> Measures:
        invalid = self.risks.checked.reason.item(patient) == Reason.INVALID
        found: Any = ({}, {}) if invalid else self.profiles.answer(patient)
        return {"entropy": found[0], "predictability": found[1]}

    def results(self) -> list[ModelAnswer]:
        """The part of each answer that is this model's own."""
        answers = []
        risks, days = self.risks, self.as_of.tolist()
        for i, reason in enumerate(risks.checked.reason.tolist()):
            defects = {} if reason else dict(zip(CATEGORIES, risks.defects[i].tolist(), strict=True))
            as_of = to_date(days[i])
            answer: ModelAnswer = {
                "patient_id": self.ids[i],
                "as_of": as_of.isoformat() if as_of else None,
                "model": self.model,
                "status": STATUS_NAMES[reason],
                "risk": [] if reason else risk_by_horizon(self.horizons, risks.figures[i]),
                "sequence_likelihood_defects": defects,
                "notices": self.notices.get(i, []),
            }
            if self.explanations is not None:
                answer["explanation"] = self.explanations[i]
            if self.attributes:
                answer["attributes"] = {name: texts[i] for name, texts in self.attributes.items()}
            answers.append(answer)
        return answers

    def table(self, measures: bool = True, horizons: Sequence[int] = ()) -> "pl.DataFrame":
        """The answers flattened, one row a patient. `measures` are the defects, entropies and bounds."""
        import polars as pl

        risks, reasons = self.risks, self.risks.checked.reason
        columns: dict[str, pl.Series | pl.Expr] = {
            "patient_id": pl.Series(self.ids, dtype=pl.String),
            "as_of": pl.Series(self.as_of).replace(NO_DATE, None).cast(pl.Date),
            "status": pl.Series(STATUS_NAMES).gather(reasons),
            "model": pl.lit(f"{self.model['name']}@{self.model['version']}"),
            "demo": pl.lit(self.model["demo"]),
        }
        own = dict(zip(self.horizons, risks.figures.transpose(1, 2, 0), strict=True))
        for years in horizons or self.horizons:
            figures = own[years] if years in own else np.full_like(own[self.horizons[0]], np.nan)
            for place, name in enumerate(FIGURES):
                values = pl.Series(figures[place], nan_to_null=True)
                if years or not PROBABILITY <= place <= REFERENCE:
                    columns[f"{name}_{years}y"] = values
                if place == THRESHOLD_RATIO:
                    columns[f"flagged_{years}y"] = values > 1
        if measures:
            for category, defects in zip(CATEGORIES, risks.defects.T, strict=True):
                columns[f"defect_{category}"] = pl.Series(defects, nan_to_null=True)
            invalid = np.flatnonzero(reasons == Reason.INVALID)
            for name, measured in self.profiles.columns().items():
                column = pl.Series(measured, nan_to_null=True)
                columns[name] = column.scatter(invalid, None) if len(invalid) else column
        if self.explanations is not None:
            as_json = [each and orjson.dumps(each).decode() for each in self.explanations]
            columns["explanation"] = pl.Series(as_json, dtype=pl.String)
        texts: list[str | None] = [None] * len(self)
        for i, notices in self.notices.items():
            texts[i] = " | ".join(f"{notice['code']}: {notice['message']}" for notice in notices)
        columns["notices"] = pl.Series(texts, dtype=pl.String)
        for name, kept in self.attributes.items():
            if name in columns:
                raise InputError(f"{name} cannot be kept, since the results have such a column: rename it")
            columns[name] = pl.Series(kept, dtype=pl.String)
        return pl.select(column.alias(name) for name, column in columns.items())


def risk_by_horizon(horizons: tuple[int, ...], figures: Floats) -> list[HorizonRisk]:
    """The `risk` list of an answer, from one row of `Risks.figures`."""
    risk = []
    for years, row in zip(horizons, figures.tolist(), strict=True):
        score, probability, low, high, reference, threshold_ratio, percentile = row
        entry: HorizonRisk = {
            "horizon_years": years,
            "score": score,
            "threshold_ratio": threshold_ratio,
            "flagged": threshold_ratio > 1,
            "percentile": percentile,
        }
        if years:
            entry["probability"], entry["probability_interval"] = probability, [low, high]
            entry["reference_probability"] = reference
        risk.append(entry)
    return risk
