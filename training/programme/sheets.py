"""Outreach lists as one table, as a workbook with a sheet for each group, and as pages to print."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from zcor.models.errors import InputError, LimitError
from zcor.models.readers.tables.safe_csv import write_csv
from zcor.models.readers.tables.sheets import simplified
from zcor.training.programme.issued import ATTRIBUTE
from zcor.training.programme.worklist import GROUP, Lists

MAX_SHEETS = 10_000
MAX_SHEET_ROWS = 1_000_000
LONGEST_SHEET_NAME = 31
LINE_POINTS, LINE_CHARACTERS = 15, 65

SCREEN_ONLY = "A screen from the record, not a diagnosis. Reasons are associations, not causes."
DEMO_WARNING = "Demo model, trained on simulated patients: not for clinical use."


class Field(NamedTuple):
    column: str
    title: str
    kind: str
    width: int


class Sheet(NamedTuple):
    group: str
    title: str
    summary: str
    rows: list[tuple[Any, ...]]


def table(lists: Lists) -> pl.DataFrame:
    """Attributes have their own names again, unless those would pass for one of the list's columns."""
    rows = lists.rows.rename({GROUP: ATTRIBUTE + lists.by}) if lists.by else lists.rows.drop(GROUP)
    ours = set(map(simplified, rows.columns))
    names = {name: name.removeprefix(ATTRIBUTE) for name in rows.columns}
    return rows.rename({name: short for name, short in names.items() if simplified(short) not in ours})


def writer_for(path: Path) -> Callable[[Lists, Path], object]:
    writers: dict[str, Callable[[Lists, Path], object]] = {
        ".csv": lambda lists, file: write_csv(table(lists), file),
        ".xlsx": _workbook,
        ".html": lambda lists, file: file.write_text(page(lists), "utf-8"),
    }
    if path.suffix.lower() not in writers:
        raise InputError(f"{path.name}: the output must end in .csv, .xlsx or .html")
    return writers[path.suffix.lower()]


def page(lists: Lists) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("zcor.training.programme")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    fields = _fields(lists)
    return environment.get_template("worklist.html").render(
        fields=fields, sheets=_sheets(lists, fields), warning=_warning(lists), note=SCREEN_ONLY
    )


def _fields(lists: Lists) -> list[Field]:
    years, rows = lists.chance_horizon, lists.rows
    fields = [
        Field("rank", "Rank", "number", 8),
        # Under this title it is read back as the id, also beside an attribute such as MRN.
        Field("patient_id", "Patient ID", "text", _width(rows["patient_id"])),
        Field("new", "New", "text", 7),
        *(
            Field(name, name.removeprefix(ATTRIBUTE), "text", max(_width(rows[name]), 14))
            for name in rows.columns
            if name.startswith(ATTRIBUTE)
        ),
        Field(f"probability_{years}y", f"Chance within {years} year{'s' * (years != 1)}", "chance", 18),
        Field(f"reference_probability_{years}y", "Others of this age and sex", "chance", 18),
        Field("reasons", "Reasons", "prose", 80),
    ]
    return [field for field in fields if field.column in rows.columns]


def _width(cells: pl.Series) -> int:
    return min(max([8, *cells.str.len_chars().drop_nulls().top_k(1)]) * 5 // 4 + 2, 50)


def _warning(lists: Lists) -> str:
    return DEMO_WARNING if lists.demo else ""


def _sheets(lists: Lists, fields: list[Field]) -> Iterator[Sheet]:
    if len(lists.waiting) > MAX_SHEETS:
        raise LimitError(
            f"{lists.by} has over {MAX_SHEETS:,} groups, each of which would get a sheet: write .csv"
        )
    rows = lists.rows
    if "new" in rows.columns:
        rows = rows.with_columns(new=pl.when("new").then(pl.lit("new")))
    found = rows.select(GROUP, *(field.column for field in fields)).rows_by_key(GROUP)
    for group, waiting in lists.waiting.items():
        own = found.get(group, [])
        share = f"{len(own):,} of {waiting:,} to contact, highest score first" if own else "Nobody to contact"
        title = f"Outreach list: {lists.by} {group}" if lists.by else "Outreach list"
        yield Sheet(group, title, f"{share}. {lists.origin}", own)


def _workbook(lists: Lists, path: Path) -> None:
    from xlsxwriter import Workbook

    if len(lists.rows) > MAX_SHEET_ROWS:
        raise LimitError(f"a workbook takes at most {MAX_SHEET_ROWS:,} patients: give --top, or write .csv")
    fields, taken = _fields(lists), {"history"}  # Excel reserves that name.
    with Workbook(path, {"in_memory": True}) as book:  # Else it leaves patients in temporary files.
        looks: dict[str, dict[str, object]] = {
            "number": {"align": "left"},
            "text": {"num_format": "@"},
            "chance": {"num_format": "0.0%", "align": "center"},
            "prose": {"num_format": "@", "text_wrap": True},
        }
        formats = {kind: book.add_format({"valign": "top", **look}) for kind, look in looks.items()}
        title = book.add_format({"bold": True, "font_size": 14})
        header = book.add_format({"bold": True, "text_wrap": True, "bottom": 1, "bg_color": "#f3f6f9"})
        plain = book.add_format()
        for each in _sheets(lists, fields):
            sheet = book.add_worksheet(_sheet_name(each.group, taken))
            lines = [each.title, each.summary, f"{_warning(lists)} {SCREEN_ONLY}".strip()]
            for row, line in enumerate(lines):
                _write_text(sheet, row, 0, line, plain if row else title)
            top = len(lines)
            for column, field in enumerate(fields):
                look = formats[field.kind]
                sheet.set_column(column, column, field.width, look)
                _write_text(sheet, top, column, field.title, header)
                for row, cells in enumerate(each.rows, top + 1):
                    if isinstance(cell := cells[column], str):
                        _write_text(sheet, row, column, cell, look)
                    elif cell is not None:
                        sheet.write_number(row, column, cell, look)
            sheet.set_row(0, 22)
            sheet.set_row(top, 2 * LINE_POINTS + 2)
            if fields[-1].kind == "prose":  # Not every spreadsheet fits a row to its wrapped text.
                for row, cells in enumerate(each.rows, top + 1):
                    sheet.set_row(row, LINE_POINTS * (len(cells[-1] or "") // LINE_CHARACTERS + 1))
            sheet.freeze_panes(top + 1, 0)
            sheet.set_landscape()
            sheet.fit_to_pages(1, 0)


def _write_text(sheet: Any, row: int, column: int, text: str, look: Any) -> None:
    if text.startswith("<r>"):  # XlsxWriter takes such a string for its own markup, and would not escape it.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], look)
    else:
        sheet.write_string(row, column, text, look)


def _sheet_name(group: str, taken: set[str]) -> str:
    """As near to the group as Excel allows, and unlike the others in more than letter case."""
    allowed = re.sub(r"[\[\]:*?/\\\x00-\x1f\ufffe-\U0010ffff]", "_", group)
    for number in count(1):
        ending = f" ({number})" if number > 1 else ""
        name = (allowed[: LONGEST_SHEET_NAME - len(ending)].strip("' ") or "_") + ending
        if name.casefold() not in taken:
            break
    taken.add(name.casefold())
    return name
