"""Everything that decides what `zcor train` fits, from its flags and its `--config` file."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from zcor.models.errors import InputError
from zcor.models.files import read_toml
from zcor.models.icd.target_files import BUILT_IN_TARGETS, DEFAULT_TARGET, load_target
from zcor.models.readers.options import parse_date
from zcor.models.records.histories import to_day
from zcor.models.risk.eligibility import NEVER
from zcor.models.risk.features.extractor import GROUPS
from zcor.models.risk.study import Study
from zcor.training.cohorts.sampling import Request
from zcor.training.cohorts.splits import Part


class Boosting(BaseModel):
    """LightGBM's parameters of these names, for the trees that read features."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    learning_rate: float = Field(0.08, gt=0, le=1)
    num_leaves: int = Field(8, ge=2, le=255)
    min_data_in_leaf: int = Field(50, ge=20)
    lambda_l2: float = Field(30, ge=0)
    feature_fraction: float = Field(0.3, gt=0, le=1)
    max_bin: int = Field(31, ge=3, le=255)


class TrainingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    study: Study
    drugs: bool = False
    """The target's treatments count as the diagnosis."""
    recipe: Literal["default", "paper"] = "default"
    seed: int = Field(0, ge=0)
    threshold: Literal["specificity", "f1", "share"] = "specificity"
    specificity: float = Field(0.95, gt=0, lt=1)
    share: float | None = Field(None, gt=0, lt=1)
    """Of the patients who get a risk, to flag."""
    within_ages: tuple[Annotated[int, Field(gt=0, le=110)], ...] = ()
    """The ages at which a band with a threshold of its own starts."""
    max_rows: int = Field(120_000, ge=1_000)
    """A cohort is sampled down to about this many index dates."""
    until: date | None = None
    """Nothing after this day is learnt from."""
    without: tuple[Literal["automata", "p_scores", "rare_scores", "sequence"], ...] = ()
    """Feature groups to leave out, for an ablation."""
    lightgbm: Boosting = Boosting()

    @property
    def features(self) -> list[str]:
        return [name for group, names in GROUPS.items() if group not in self.without for name in names]

    def requests(self, part: Part) -> list[Request]:
        """Both designs: the paper's at every horizon, and then screening at all but horizon 0."""
        horizons, until = self.study.horizons, to_day(self.until) if self.until else NEVER
        # The paper's recipe fits each horizon on rows of its own.
        copies = len(horizons) if (self.recipe, part) == ("paper", "development") else 1
        requests = [Request("paper", part, horizons, self.max_rows * copies, until)]
        if ahead := tuple(years for years in horizons if years):
            requests.append(Request("screening", part, ahead, self.max_rows, until))
        return requests

    @model_validator(mode="after")
    def _threshold_has_a_rule(self) -> Self:
        if (self.threshold == "share") != (self.share is not None):
            raise ValueError('threshold = "share" and share go together')
        if sorted(set(self.within_ages)) != list(self.within_ages):
            raise ValueError("within_ages must rise, as in 65,75,85")
        return self

    @model_validator(mode="after")
    def _paper_has_features(self) -> Self:
        if self.recipe == "paper" and len(set(self.without)) == 4:
            raise ValueError("the paper's recipe needs at least one feature group")
        return self


def read_settings(config: Path | None = None, **flags: Any) -> TrainingSettings:
    (settings,) = settings_by_target(config, **flags)
    return settings


def settings_by_target(config: Path | None = None, **flags: Any) -> list[TrainingSettings]:
    """The file has the keys of `TrainingSettings` and `Study`. A flag that is not None overrides it."""
    values: dict[str, Any] = {}
    if config:
        values = read_toml(config)
        if "onset_table" in values:
            raise InputError("setting onset_table: give the table itself, with --onsets")
        values["target"] = [
            each if each in BUILT_IN_TARGETS else config.parent / str(each) for each in _targets(values)
        ]
    values |= {name: value for name, value in flags.items() if value is not None}
    if isinstance(until := values.get("until"), str):  # Pydantic would take 2020 for seconds since 1970.
        values["until"] = parse_date(until)
    if not isinstance(drugs := values.get("drugs", False), bool):
        raise InputError("setting drugs: give true or false, without quotes")
    targets = [load_target(each, drugs) for each in _targets(values)]
    if len({target.name.lower() for target in targets}) < len(targets):
        raise InputError("two of the targets have the same name")
    if (days := values.pop("confirm_days", None)) and values.get("onset_table"):
        raise InputError("a table of onsets is the outcome itself, so confirm_days cannot be given too")
    confirming = {} if days is None else {"confirm_days": days}
    return [_validated(values | {"target": target.model_dump() | confirming}) for target in targets]


def _targets(values: dict[str, Any]) -> Sequence[Any]:
    if not (named := values.get("target", DEFAULT_TARGET)):
        raise InputError("setting target: name at least one")
    return named if isinstance(named, list | tuple) else [named]


def _validated(values: dict[str, Any]) -> TrainingSettings:
    study = {name: values.pop(name) for name in Study.model_fields if name in values}
    return checked_settings({"study": study, **values})


def checked_settings(values: dict[str, Any]) -> TrainingSettings:
    try:
        return TrainingSettings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(
            part for part in fault["loc"] if isinstance(part, str) and part not in ("study", "target")
        )
        cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise InputError(f"setting {name}: {cause}" if name else cause) from None
