"""Outreach lists. Nothing here imports training's libraries, so that a list is quick."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from zcor.app.console import log
from zcor.models.files import atomically
from zcor.models.readers.options import DateOrder
from zcor.training.programme import sheets
from zcor.training.programme.issued import Reading, Source, several
from zcor.training.programme.worklist import Lists, make_lists


class Worklist:
    def __init__(self, lists: Lists) -> None:
        self._lists = lists
        self.patients: pl.DataFrame = sheets.table(lists)
        """By group and rank, with the columns of the CSV file."""
        self.remarks = lists.remarks

    def save(self, output: str | Path) -> Path:
        """Write .csv, .xlsx with a sheet for each group, or .html with a page for each."""
        write = sheets.writer_for(output := Path(output))
        with atomically(output) as draft:
            write(self._lists, draft)
        return output

    def __repr__(self) -> str:
        return f"<zcor.Worklist of {len(self.patients):,} patients in {len(self._lists.waiting):,} groups>"


def worklist(
    scores: Source,
    *,
    by: str | None = None,
    top: int | None = None,
    previous: Source | Sequence[Source] = (),
    skip: Source | Sequence[Source] = (),
    model: str | None = None,
    horizon: int | None = None,
    date_order: DateOrder | None = None,
) -> Worklist:
    """The `top` flagged patients of each group, from a score file or the frame of `Model.score`.

    Whoever is in no `previous` list is marked as new. Those in `skip` give their place to the next.
    """
    reading = Reading(None, True, date_order, horizon)
    lists = make_lists(scores, reading, by, top, several(previous), several(skip), model)
    for remark in [*lists.remarks, *[sheets.DEMO_WARNING] * lists.demo]:
        log.warning(remark)
    return Worklist(lists)
