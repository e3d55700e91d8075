"""Attributes: what `ReadOptions.keep` names about a patient, such as their clinic or race."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers.columns import SEX
from zcor.models.readers.rows import ATTRIBUTE
from zcor.models.readers.tables.sheets import simplified
from zcor.models.readers.tables.table import Column, Table


def matched(keep: Sequence[str], present: Collection[str]) -> dict[str, str]:
    """Each name that is to be kept, with the data's spelling of it. One that the data lacks is an error."""
    spelt = {simplified(name): name for name in present if simplified(name)}
    if lacking := [name for name in keep if simplified(name) not in spelt]:
        has = f"it has {', '.join(spelt.values())}" if spelt else "it has none"
        raise InputError(f"the data has no attribute {', '.join(lacking)} for its patients; {has}")
    return {name: spelt[simplified(name)] for name in keep}


def kept_columns(
    keep: Sequence[str],
    tables: Sequence[Table],
    *offered: Column,
    elsewhere: Sequence[tuple[Table, Column]] = (),
) -> list[Column]:
    """The columns to read for `keep`: the tables' own, and those under plainer names, here or `elsewhere`."""
    pairs = [*((table, column) for table in tables for column in (SEX, *offered)), *elsewhere]
    known = {column.name: column.headers for table, column in pairs if table.has(column)}
    found = matched(keep, [*(header for table in tables for header in table.header), *known])
    return [
        Column(ATTRIBUTE + name, tuple(known.get(header, [header])), renamed=True)
        for name, header in found.items()
    ]


def spelt_out(patients: pl.DataFrame, keep: Sequence[str], **meanings: Mapping[str, str]) -> pl.DataFrame:
    """With words for the codes of the attributes named in `meanings`."""
    kept = {ATTRIBUTE + name: meanings.get(simplified(name)) for name in keep}
    return patients.with_columns(
        pl.col(name).replace(words) for name, words in kept.items() if words and name in patients.columns
    )
