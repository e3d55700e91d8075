"""What clinicians did with the cards. Patients are counted, since one chart is opened many times."""

from collections.abc import Sequence

import polars as pl

from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.programme.cells import labels
from zcor.training.programme.periods import PERIOD, Period, names
from zcor.training.programme.small_counts import rounded, share
from zcor.training.reports.numbers import Json

CARD = {
    "patient_id": pl.String,
    "as_of": pl.Date,
    "model": pl.String,
    "action": pl.String,
    "reason": pl.String,
}
"""A row for each card that was shown. `action` is null if there was no feedback."""

ACTIONS = ("accepted", "overridden", "unanswered")
"""A patient counts under the first that any of their cards had."""
NO_REASON, OTHER_REASONS = "(none given)", "(other reasons)"


def card_use(cards: pl.DataFrame, patients: pl.DataFrame, by: Sequence[str], period: Period) -> Json:
    """`patients` has one followed score of each, with `patient_id` and `diagnosed`."""
    cards = cards.with_columns(
        names(cards["as_of"].cast(pl.Int32), period),
        pl.col("action").fill_null(ACTIONS[-1]).cast(pl.Enum(ACTIONS)),
    ).sort("action", "as_of", maintain_order=True)
    each = cards.unique("patient_id", keep="first")
    followed = each.select("patient_id", "action").join(patients, "patient_id")
    rows = [_actions(None, "All", each)]
    for (name,), own in cards.sort(PERIOD, maintain_order=True).group_by(PERIOD, maintain_order=True):
        rows.append(_actions(PERIOD, name, own.unique("patient_id", keep="first")))
    for grouping in by:
        grouped = followed.with_columns(group=labels(followed, grouping)).drop_nulls("group").sort("group")
        rows += [
            _actions(grouping, name, own) for (name,), own in grouped.group_by("group", maintain_order=True)
        ]

    # A reason's code comes from the EHR, so a rare one is not named.
    reason = pl.col("reason").fill_null(NO_REASON)
    named = pl.when(pl.len().over(reason) >= MIN_PATIENTS).then(reason).otherwise(pl.lit(OTHER_REASONS))
    reasons = (
        each.filter(action="overridden").group_by(named).len().sort("len", "reason", descending=[True, False])
    )
    diagnosed = {action: followed.filter(action=action)["diagnosed"] for action in ACTIONS}
    return {
        "cards_rounded_up": rounded(len(cards)) if len(each) >= MIN_PATIENTS else None,
        "actions": rows,
        "override_reasons": {name: rounded(count) for name, count in reasons.rows()},
        "diagnosed_since": {action: share(int(own.sum()), len(own)) for action, own in diagnosed.items()},
    }


def _actions(grouping: str | None, name: object, patients: pl.DataFrame) -> Json:
    counts = {action: rounded(int((patients["action"] == action).sum())) for action in ACTIONS}
    if len(patients) < MIN_PATIENTS:
        counts = dict.fromkeys(ACTIONS)
    return {"grouping": grouping, "name": name, "patients_rounded_up": rounded(len(patients)), **counts}
