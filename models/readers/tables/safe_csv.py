"""CSV whose cells a spreadsheet will not run as formulas."""

from pathlib import Path
from typing import IO

import polars as pl

# A spreadsheet set to another separator starts a new cell after `;` or a tab, inside our cell.
_FORMULA = r"(^|[;\t\r\n])(\s*[=+\-@＝＋－＠])"
_WHOLE_NUMBER = r"^-[0-9]+$"


def write_csv(frame: pl.DataFrame, file: Path | IO[bytes], include_header: bool = True) -> None:
    """Text that would start a formula gains an apostrophe. A negative id, as CMS has, is no formula."""
    texts = [name for name, dtype in frame.schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)]
    safe = frame.with_columns(_as_text(pl.col(name).cast(pl.String)) for name in texts)
    safe.columns = pl.select(_as_text(pl.lit(pl.Series(frame.columns)))).to_series().to_list()
    safe.write_csv(file, include_header=include_header)


def _as_text(cells: pl.Expr) -> pl.Expr:
    escaped = cells.str.replace_all(_FORMULA, "${1}'${2}")
    return pl.when(cells.str.contains(_WHOLE_NUMBER)).then(cells).otherwise(escaped)
