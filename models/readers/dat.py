"""The ZCoR authors' layout: a line is `id,sex,birth date`, then dates, each followed by its codes."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from zcor.models.readers.attributes import matched
from zcor.models.readers.columns import SEX
from zcor.models.readers.lines import byte_blocks, line_blocks
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.damage import CodeColumnCheck
from zcor.models.readers.tables.dates import DateColumn, parse_dates
from zcor.models.readers.tables.sheets import ROW, SEPARATORS, suffix_of

# No code has two separators, eight digits or a month's name. A damaged date must still end the day before it.
_DATE_LIKE = (
    r"^[0-9]+[-/. ][0-9A-Za-z]+[-/. ]|^[0-9]{4}[-/]|^(19|20)[0-9]{6}$|^[0-9]+[A-Za-z]{3}[0-9]|^\pL{3,}\.? "
)


def recognises(path: Path) -> bool:
    return suffix_of(path) == ".dat" and path.is_file()


def read(path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Rows]:
    matched(options.keep, ())
    label, order = path.name, options.date_order
    births = DateColumn(f"{label}, birth dates", order, lambda: _column(path, 0, "birth_date"), births=True)
    dates = DateColumn(f"{label}, diagnosis dates", order, lambda: _column(path, 1, "date"))
    codes = CodeColumnCheck(label)
    for patients, diagnoses in _batches(path):
        codes.add(diagnoses["code"])
        yield Rows("patients", parse_dates(patients, {"birth_date": births}), label)
        yield Rows("diagnoses", parse_dates(diagnoses, {"date": dates}), label)
    codes.finish()


def _batches(path: Path) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    separator = None
    for lines in line_blocks(byte_blocks(path), path.name):
        separator = separator or max(SEPARATORS, key=lambda mark: "".join(lines["line"][:100]).count(mark))
        cells = pl.col("line").str.split(separator).list.eval(pl.element().str.strip_chars(' \t"'))
        head = {
            name: pl.col("cells").list.get(place, null_on_oob=True).replace("", None)
            for place, name in enumerate(("patient_id", "sex", "birth_date"))
        }
        # Empty rows, a header and a title above the first patient are nobody.
        several = pl.col("cells").list.slice(1).list.join("") != ""
        below_title = several.cum_max() | (lines[ROW][0] > 1)
        patients = (
            lines.select(ROW, cells=cells)
            .with_columns(**head)
            .filter(several | (below_title & pl.col("patient_id").is_not_null()))
            .filter(~pl.col("sex").str.to_lowercase().is_in(SEX.headers).fill_null(False))
        )
        yield patients.drop("cells"), _diagnoses(patients)


def _diagnoses(patients: pl.DataFrame) -> pl.DataFrame:
    cell, is_date = pl.col("code"), pl.col("is_date")
    starts_line = pl.col(ROW).ne_missing(pl.col(ROW).shift())
    return (
        patients.select(ROW, "patient_id", code=pl.col("cells").list.slice(3))
        .explode("code", empty_as_null=False)
        .filter(cell != "")
        .with_columns(is_date=cell.str.contains(_DATE_LIKE))
        .with_columns(date=pl.when(is_date).then(cell).when(starts_line).then(pl.lit("")).forward_fill())
        .filter(~is_date)
        .drop("is_date")
    )


def _column(path: Path, table: int, name: str) -> Iterator[pl.Series]:
    return (batch[table][name] for batch in _batches(path))
