"""When Medicare's claims show a beneficiary's care: in Parts A and B, and outside Medicare Advantage."""

import polars as pl

from zcor.models.readers.tables.table import Column

_MONTHS = range(1, 13)
_BOTH_PARTS = ["3", "C"]
_FEE_FOR_SERVICE = ["0", "4"]

YEAR = Column("year", ("RFRNC_YR", "BENE_ENROLLMT_REF_YR"), renamed=True)


def _monthly(name: str, stem: str) -> list[Column]:
    return [
        Column(
            f"{name} {month}",
            (f"{stem}_IND_{month:02}", f"BENE_{stem}_IND_{month:02}", f"{stem}_{month}_IND"),
            renamed=True,
        )
        for month in _MONTHS
    ]


ENROLMENT_COLUMNS = (
    YEAR,
    Column("part_a", ("BENE_HI_CVRAGE_TOT_MONS", "A_MO_CNT"), renamed=True),
    Column("part_b", ("BENE_SMI_CVRAGE_TOT_MONS", "B_MO_CNT"), renamed=True),
    Column("advantage", ("BENE_HMO_CVRAGE_TOT_MONS", "HMO_MO_CNT"), renamed=True),
    *_monthly("entitlement", "MDCR_ENTLMT_BUYIN"),
    *_monthly("plan", "HMO"),
)


def observed_periods(people: pl.DataFrame, file_year: int, first_year: int) -> pl.DataFrame:
    """Runs of observed months, from the monthly indicators if the file has them, else from its counts."""
    stated = pl.col("year").cast(pl.Int32, strict=False) if "year" in people.columns else pl.lit(None)
    people = people.with_columns(year=stated.fill_null(file_year).clip(1, 9998))
    if all(f"entitlement {month}" in people.columns for month in _MONTHS):
        observed = [_by_indicators(people, month) for month in _MONTHS]
    elif "part_a" in people.columns and "part_b" in people.columns:
        observed = [_by_counts(people, month) for month in _MONTHS]
    else:
        return people.clear()

    months = people.select("patient_id", "year", *(seen.alias(str(m)) for m, seen in enumerate(observed, 1)))
    whole_year, no_month = pl.all_horizontal(pl.col(pl.Boolean)), ~pl.any_horizontal(pl.col(pl.Boolean))
    year = pl.col("year")
    spans = [(whole_year, pl.date(year, 1, 1), pl.date(year, 12, 31))]
    for month in _MONTHS:
        start = pl.date(year, month, 1)
        spans.append((pl.col(str(month)) & ~whole_year, start, start.dt.month_end()))
    # With no period at all, the diagnoses would stand in for one. A single early day says "not observed".
    spans.append((no_month, pl.date(first_year, 1, 1), pl.date(first_year, 1, 1)))
    return pl.concat(
        months.filter(chosen).select("patient_id", observation_start=start, observation_end=end)
        for chosen, start, end in spans
    )


def _by_indicators(people: pl.DataFrame, month: int) -> pl.Expr:
    entitled = pl.col(f"entitlement {month}").is_in(_BOTH_PARTS).fill_null(False)
    if f"plan {month}" not in people.columns:
        return entitled
    return entitled & pl.col(f"plan {month}").is_in(_FEE_FOR_SERVICE).fill_null(True)


def _by_counts(people: pl.DataFrame, month: int) -> pl.Expr:
    """Counts do not say which months: we take the first in a year of death, and otherwise the last."""

    def count(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int32, strict=False).fill_null(0) if name in people.columns else pl.lit(0)

    months = pl.min_horizontal(count("part_a"), count("part_b")) - count("advantage")
    death = pl.col("death_date") if "death_date" in people.columns else pl.lit(None, pl.Date)
    return pl.when(death.dt.year() == pl.col("year")).then(month <= months).otherwise(month > 12 - months)
