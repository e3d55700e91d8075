"""The procedures, visits and drugs in a Medicare file."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from zcor.models.readers.claims.services import VISIT_CODES
from zcor.models.readers.events import one_a_row
from zcor.models.readers.options import Order
from zcor.models.readers.rows import Rows
from zcor.models.readers.tables.table import Column, Table
from zcor.models.readers.wide import RowFilter
from zcor.models.records.kinds import DRUGS, PROCEDURES, VISITS

_PROCEDURE = re.compile(r"(?:line)?hcpcscd[0-9]*|(?:icd9?|srgcl)prcdr(?:cd([0-9]+)|([0-9]+)cd)")
_BEGUN = ("CLM_ADMSN_DT", "ADMSN_DT", "CLM_FROM_DT", "CLM_THRU_DT", "NCH_BENE_DSCHRG_DT", "DSCHRG_DT")
_SERVED = ("LINE_1ST_EXPNS_DT", "REV_CNTR_DT")
_DRG = Column("drg", ("CLM_DRG_CD", "DRG_CD"), renamed=True)
_TYPE = Column("type", ("NCH_CLM_TYPE_CD",), renamed=True)
_INPATIENT_TYPES = ["60", "61", "62", "63", "64"]
_REVENUE_CENTRE = Column("REV_CNTR")
_EMERGENCY_ROOM = r"^(0?45[0-9]|0?981)$"

DISPENSED = (
    Column("date", ("SRVC_DT",), "date", required=True, renamed=True),
    Column("drug", ("GNN", "BN"), required=True, renamed=True),
)
"""Part D events that name their drug. An NDC number alone says nothing without a directory."""


def drug_rows(table: Table, patient_id: Column, order: Order, standing: RowFilter) -> Iterator[Rows]:
    for frame in table.read([patient_id, *DISPENSED, *standing.columns], order):
        yield Rows(DRUGS, standing.apply(frame), table.label)


def service_rows(table: Table, patient_id: Column, order: Order, standing: RowFilter) -> Iterator[Rows]:
    """A stay is a visit on its first day. A procedure without a date of its own has the claim's last."""
    found = _procedure_columns(table)
    if not (found or table.has(_DRG) or table.has(_TYPE) or table.has(_REVENUE_CENTRE)):
        return
    columns = [patient_id, _DRG, _TYPE, _REVENUE_CENTRE, *standing.columns, *map(Column, found)]
    for batch in table.read([*columns, *service_dates(table)], order):
        frame = standing.apply(batch)
        served = (*_SERVED, *_BEGUN[3:], *_BEGUN)
        days = {
            name: _first(frame, served if "hcpcs" in name else (*found[name], *served[len(_SERVED) :]))
            for name in found
        }
        stay = _is_stay(frame)
        visits = [
            frame.filter(stay).select("patient_id", date=_first(frame, _BEGUN), setting=pl.lit("inpatient"))
        ]
        if found:
            procedures = one_a_row(frame.with_columns(stay=stay), days, "code", "stay")
            yield Rows(PROCEDURES, procedures, table.label)
            visits += [
                procedures.filter(~pl.col("stay"), pl.col("code").str.contains(codes)).select(
                    "patient_id", "date", setting=pl.lit(setting)
                )
                for setting, codes in VISIT_CODES.items()
            ]
        if _REVENUE_CENTRE.name in frame.columns:
            urgent = frame.filter(~stay, pl.col(_REVENUE_CENTRE.name).str.contains(_EMERGENCY_ROOM))
            visits.append(
                urgent.select("patient_id", date=_first(frame, served), setting=pl.lit("emergency"))
            )
        yield Rows(VISITS, pl.concat(visits).unique(maintain_order=True), table.label)


def service_dates(table: Table) -> list[Column]:
    own = (header for headers in _procedure_columns(table).values() for header in headers)
    return [Column(name, kind="date") for name in dict.fromkeys((*_BEGUN, *_SERVED, *own))]


def _procedure_columns(table: Table) -> dict[str, list[str]]:
    """Each with the headers that its own date may have."""
    return {
        name: [f"prcdrdt{at[1] or at[2]}", f"srgclprcdrprfrm{at[2]}dt"]
        for name in table.names
        if (at := _PROCEDURE.fullmatch(name))
    }


def _is_stay(claims: pl.DataFrame) -> pl.Expr:
    """A nursing home's claim has a DRG too, so the type comes first."""
    if _TYPE.name in claims.columns:
        return pl.col(_TYPE.name).is_in(_INPATIENT_TYPES).fill_null(False)
    return pl.lit(_DRG.name in claims.columns)


def _first(claims: pl.DataFrame, names: Sequence[str]) -> pl.Expr:
    return pl.coalesce(name for name in names if name in claims.columns)
