"""What a model predicts and for whom. Training and serving read the same study."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from zcor.models.icd.target_files import stored_target
from zcor.models.icd.targets import Target
from zcor.models.records.histories import DAYS_PER_YEAR

MAX_HORIZON = 10

Horizons = Annotated[
    tuple[Annotated[int, Field(ge=0, le=MAX_HORIZON)], ...],
    Field(min_length=1),
    AfterValidator(lambda years: tuple(sorted(set(years)))),
]


class Study(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    target: Annotated[Target, BeforeValidator(stored_target)]
    onset_table: bool = False
    """The site's own table of onset dates was the outcome, and the target's codes only withhold a risk."""
    horizons: Horizons = (1, 5)
    """Years. The outcome period starts the day after the index date and includes its last day."""
    window_weeks: int = Field(104, ge=4, le=520)
    """Week 0 is the seven days that end on the index date, inclusive."""
    lookback_weeks: int | None = Field(None, ge=4)
    """Older diagnoses are no features. Training sets it to the longest record that it learnt from."""
    min_history_weeks: int = Field(26, ge=1)
    min_age: int = Field(50, ge=0, le=110)
    max_age: int | None = Field(None, ge=0)
    """In whole years. Training narrows both ages to those that it learnt from."""
    sexes: tuple[Literal["F", "M"], ...] = Field(("F", "M"), min_length=1)

    @property
    def lookback_days(self) -> int:
        return 7 * (self.lookback_weeks or 10_000)


def horizon_days(years: float) -> int:
    return round(years * DAYS_PER_YEAR)
