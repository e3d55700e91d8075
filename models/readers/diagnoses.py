"""A table of diagnoses. Each column that changes the answer is read, or the run stops and names it."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from zcor.models.errors import InputError
from zcor.models.icd.cells import read_cell
from zcor.models.icd.normalise import ICD10_START, is_listed, normalise
from zcor.models.readers.columns import CODE, DIAGNOSIS_DATE, PATIENT_ID, SYSTEM, named
from zcor.models.readers.options import Order
from zcor.models.readers.people import YES
from zcor.models.readers.rows import Remarks, Rows
from zcor.models.readers.tables.dates import BLANKS
from zcor.models.readers.tables.sheets import simplified
from zcor.models.readers.tables.table import Column, Table
from zcor.models.readers.wide import CodeColumn, RowFilter, read_diagnoses

# Each is searched for in a simplified header.
_NUMBERED = re.compile(r"^((dx|diag|diagnosis|icd|icd9|icd10)(cm)?(code|cd)?|code)[0-9]{1,2}$")
_ONE_SYSTEM = re.compile(r"^icd(9|10)")
_OF_DIAGNOSES = re.compile(
    r"dx|diag|dgns|icd|condition|comorbid|problem|(second|other|additional|prim).*code"
)
_NOT_OWN_DIAGNOSES = re.compile(r"proc|pcs|prcdr|cpt|drg|family|mother|father|cause|rule|differential")
_NOT_CODES = re.compile(
    r"date|dt$|time|type|ver|system|status|poa|seq|rank|prio|id$|key$|count|num|flag|ind$|by$"
)
_WORDS = re.compile(r"desc|name|text|title|label|term|display")
_DESCRIPTION = re.compile(r"^(code|long|short)?(desc(ription)?|title|term|display)$")
_STATUS = re.compile(
    r"verif|certain|sicherheit|^(dx|diag|diagnosis|condition|problem|clinical|record)?status"
)
_DENYING_FLAG = re.compile(r"^(is)?(ruled?out|negated|suspected|familyhistory|deleted|voided)(flag|ind|yn)?$")
_DATE = re.compile(r"date|dt$")
_OTHER_DATE = re.compile(r"update|creat|load|extract|modif|resol|abate|end|stop|paid|birth")

_UNCONFIRMED = (
    r"^(rule[sd]? ?out|r/o|refuted|excluded|negated|(entered in )?error|erroneous|deleted|cancell?ed"
    r"|void(ed)?|unconfirmed|not confirmed|provisional|differential|suspect(ed)?|possible|family history"
    r"|ausgeschlossen|verdacht( auf)?)( diagnosis)?$"
)


def diagnosis_rows(table: Table, order: Order, remarks: Remarks) -> Iterator[Rows]:
    """Numbered columns (`dx1`, `dx2`) are several diagnoses. `icd10` beside `icd9` is one, written twice."""
    best = next((header for header in CODE.headers if header in table.names), None)
    spellings = [
        name for name in CODE.headers if name in table.names and (name == best or _ONE_SYSTEM.match(name))
    ]
    numbered = [name for name in table.names if _NUMBERED.match(name) and name not in spellings]
    dates = [named(name, "date") for name in DIAGNOSIS_DATE.headers if name in table.names] or [
        DIAGNOSIS_DATE
    ]
    known = {*spellings, *numbered, *PATIENT_ID.headers, *DIAGNOSIS_DATE.headers, *SYSTEM.headers}
    samples = table.samples([header for header in table.unread() if simplified(header) not in known])
    others = {simplified(header): header for header in samples}
    further = [name for name, header in others.items() if _holds_codes(header, samples[header], table.label)]

    columns = [named(name, "code") for name in (*spellings, *numbered, *further)] or [CODE]
    words = (named(name) for name in others if name not in further and _describes(name))
    codes = [
        CodeColumn(columns[0], SYSTEM, next(words, None)),
        *(CodeColumn(each, SYSTEM) for each in columns[1:]),
    ]
    repeats = [] if numbered else [named(name).name for name in spellings]
    statuses = [named(others[name]) for name in others if _STATUS.search(name) or _DENYING_FLAG.match(name)]
    spare_dates = [
        named(others[name], "raw") for name in others if _DATE.search(name) and not _OTHER_DATE.search(name)
    ]

    def apply(frame: pl.DataFrame) -> pl.DataFrame:
        _refuse_spare_dates(frame, dates, spare_dates, table.label)
        return confirmed(statuses, remarks, _first_filled(repeats, frame))

    return read_diagnoses(table, PATIENT_ID, dates, codes, order, RowFilter([*statuses, *spare_dates], apply))


def confirmed(statuses: Sequence[Column], remarks: Remarks, frame: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that these columns deny or doubt. Any other status, such as resolved, is history."""
    if not statuses:
        return frame
    kept = frame.remove(pl.any_horizontal(map(_is_unconfirmed, statuses)))
    remarks.count("Diagnoses left out as ruled out, unconfirmed or a relative's", len(frame) - len(kept))
    return kept


def _is_unconfirmed(status: Column) -> pl.Expr:
    name = simplified(status.synonyms[0])
    said = pl.col(status.name).str.to_lowercase().str.replace_all("[-_]", " ")
    if _DENYING_FLAG.match(name):
        return said.is_in(YES)
    # Germany's letters for excluded and suspected. Under a plain "status", A is active.
    letters = ["a", "v"] if re.search("certain|sicherheit", name) else []
    return said.str.contains(_UNCONFIRMED) | said.is_in(letters)


def _describes(name: str) -> bool:
    of_diagnoses = _OF_DIAGNOSES.search(name) and not (
        _NOT_CODES.search(name) or _NOT_OWN_DIAGNOSES.search(name)
    )
    return bool(of_diagnoses or _DESCRIPTION.match(name))


def _holds_codes(header: str, cells: list[str], label: str) -> bool:
    """By its header and cells together. Cells alone could be procedures or a relative's, so they stop."""
    name = simplified(header)
    if _NOT_OWN_DIAGNOSES.search(name):
        return False
    if _OF_DIAGNOSES.search(name) and not _NOT_CODES.search(name):
        if not cells:
            return not _WORDS.search(name)
        return 2 * sum(read_cell(cell, None, ICD10_START).codes[0] >= 0 for cell in cells) >= len(cells)
    # A plain number or `B20` could be anything, and `401.9` a charge.
    shape = r"[A-Za-z][0-9]{2}\.?[0-9]\w*" + (r"|[0-9]{3}\.[0-9]+" if len(cells) >= 10 else "")
    coded = sum(bool(re.fullmatch(shape, cell)) and is_listed(normalise(cell, None, 0)) for cell in cells)
    if coded > 0.8 * len(cells) and not _NOT_CODES.search(name):
        raise InputError(
            f"{label}: column {header} seems to hold diagnosis codes; name it like dx2 to have it read, "
            "or else remove it or give a --column-map"
        )
    return False


def _refuse_spare_dates(frame: pl.DataFrame, dates: list[Column], spare: list[Column], label: str) -> None:
    undated = (
        frame.filter(pl.all_horizontal(pl.col(date.name).is_null() for date in dates)) if spare else frame
    )
    for column in spare:
        cells = undated.filter(pl.col("invalid").is_null())[column.name].cast(pl.String)
        if not cells.str.strip_chars().str.to_lowercase().fill_null("").is_in(list(BLANKS)).all():
            raise InputError(
                f"{label}: column {column.synonyms[0]} has dates for diagnoses that have no other; name it "
                "event_date to have it read, or else remove it or give a --column-map"
            )


def _first_filled(names: Sequence[str], frame: pl.DataFrame) -> pl.DataFrame:
    for place, name in enumerate(names[1:], 1):
        earlier = pl.any_horizontal(pl.col(names[:place]).str.strip_chars().fill_null("") != "")
        frame = frame.with_columns(pl.when(~earlier).then(name))
    return frame
