"""A site's own word on its patients: when each one's disease began, and whom to leave out."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.columns import DIAGNOSIS_DATE, PATIENT_ID
from zcor.models.readers.options import Order
from zcor.models.readers.tables.sheets import ROW
from zcor.models.readers.tables.table import Column, Table
from zcor.models.records.histories import to_day
from zcor.models.records.stand_ins import is_stand_in

_ONSET = Column(
    "onset_date", ("onset", "date_of_onset", "date", *DIAGNOSIS_DATE.synonyms), "date", required=True
)
_TARGET = Column("target")


def read_onsets(
    path: Path, targets: Sequence[str], order: Order = None, say: Callable[[str], object] = lambda _: None
) -> list[dict[str, int]]:
    """For each target, the first onset day of each patient who has one. A row without a date means none."""
    frame = _whole(path, (PATIENT_ID, _ONSET, _TARGET), order)
    if len(unreadable := frame.drop_nulls("invalid")):
        raise InputError(f"{path.name}, row {unreadable[ROW][0]}: the onset is not a date")
    if "target" not in frame.columns:
        if len(targets) > 1:
            raise InputError(f"{path.name} needs a column `target`, since there are several targets")
        frame = frame.with_columns(target=pl.lit(targets[0]))
    onsets: dict[str, dict[str, int]] = {target.lower(): {} for target in targets}
    dated = frame.drop_nulls("onset_date").sort("onset_date", descending=True)
    for row, patient, day, target in dated.select(ROW, "patient_id", "onset_date", "target").iter_rows():
        if is_stand_in(day):
            raise InputError(f"{path.name}, row {row}: the onset is a stand-in for an unknown date")
        if target is None:
            raise InputError(f"{path.name}, row {row}: the target is missing")
        onsets.get(target.lower(), {})[patient] = to_day(day)
    if empty := [target for target, days in onsets.items() if not days]:
        raise InputError(f"{path.name} gives no onset of {empty[0]}")
    if others := dated.filter(~pl.col("target").str.to_lowercase().is_in(list(onsets)))[ROW].sort().to_list():
        say(f"{path.name}: onsets of another target left out: {len(others):,}, the first in row {others[0]}.")
    return [onsets[target.lower()] for target in targets]


def read_patient_ids(path: Path) -> frozenset[str]:
    return frozenset(_whole(path, (PATIENT_ID,), None)["patient_id"])


def _whole(path: Path, columns: Sequence[Column], order: Order) -> pl.DataFrame:
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    if not (batches := list(Table.open_list(path, columns).read(columns, order))):
        raise InputError(f"{path.name} lists no patient")
    frame = pl.concat(batches)
    if len(nameless := frame.filter(pl.col("patient_id").is_null())):
        raise InputError(f"{path.name}, row {nameless[ROW][0]}: patient_id is missing")
    return frame
