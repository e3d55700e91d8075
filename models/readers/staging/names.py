"""The names and values of one kind of event, as a staged row holds them."""

import numpy as np
import polars as pl

from zcor.models.compiled import Floats, Ints
from zcor.models.errors import InputError
from zcor.models.readers.rows import Remarks
from zcor.models.records.kinds import FIELDS, UNIT_MARK, concept
from zcor.models.records.numbering import Numbering, hashed
from zcor.models.records.quantities import EITHER_WAY, LARGEST, read_quantity


class Names:
    def __init__(self, kind: str, remarks: Remarks, names: dict[int, str]) -> None:
        """`names` gains the name behind each code."""
        self._kind, self._remarks, self._names = kind, remarks, names
        self._numbering = Numbering()
        self._unreadable = np.empty(0, np.bool_)

    def codes(self, frame: pl.DataFrame, origin: str) -> tuple[Ints, Floats | None]:
        """The hash of each row's name, and its value if the kind has values."""
        kind, fields = self._kind, FIELDS[self._kind]
        texts, values = frame[fields.label].fill_null(""), None
        if fields.valued:
            quantities, units = _quantities(frame, origin)
            self._remarks.count(
                f"{kind.capitalize()} kept without a value, for a blank, a bound such as <5, or other text",
                quantities.null_count(),
            )
            texts, values = texts + UNIT_MARK + units, quantities.cast(pl.Float32).to_numpy()
        numbers, new_rows = self._numbering.add(codes := hashed(texts))
        new = texts.gather(new_rows).to_list()
        self._names.update(zip(codes[new_rows].tolist(), new, strict=True))
        self._unreadable = np.append(
            self._unreadable, np.array([not concept(kind, each) for each in new], bool)
        )
        self._remarks.count(
            f"{kind.capitalize()} whose {fields.label} cannot be read",
            np.count_nonzero(self._unreadable.take(numbers)) if self._unreadable.any() else 0,
        )
        return codes, values


def _quantities(frame: pl.DataFrame, origin: str) -> tuple[pl.Series, pl.Series]:
    """Each row's number, or null, and its unit."""
    if frame["value"].dtype.is_nested() or frame["value"].dtype.is_temporal():
        raise InputError(f"{origin}: the values are {frame['value'].dtype.base_type()}, not numbers")
    unit = pl.col("unit").cast(pl.String).fill_null("") if "unit" in frame.columns else pl.lit("")
    cells = frame.select("value", unit=unit)
    if not cells["value"].dtype.is_numeric():
        cells = _typed(cells.cast(pl.String))
    value = pl.col("value").cast(pl.Float64)
    exact = pl.lit(frame["comparator"].fill_null("=") == "=" if "comparator" in frame.columns else True)
    values = cells.select(pl.when(exact & (value.abs() < LARGEST)).then(value)).to_series()
    return values, cells["unit"]


def _typed(cells: pl.DataFrame) -> pl.DataFrame:
    """Python sees only the distinct cells that are not plain numbers."""
    text, number = pl.col("value"), pl.col("value").cast(pl.Float64, strict=False)
    if not len(odd := cells.filter(number.is_null() & text.is_not_null()).unique()):
        return cells.with_columns(number)
    mark = _decimal_mark(cells["value"].unique())
    if mark == ",":
        odd = pl.concat((odd, cells.filter(text.str.contains(f"^{EITHER_WAY}$")))).unique()
    read = [read_quantity(value, unit, mark) for value, unit in odd.iter_rows()]
    meanings = odd.hstack(pl.DataFrame(read, {"number": pl.Float64, "own_unit": pl.String}, orient="row"))
    return cells.join(meanings, ["value", "unit"], "left", maintain_order="left").select(
        value=pl.coalesce("number", number), unit=pl.coalesce("own_unit", "unit")
    )


def _decimal_mark(cells: pl.Series) -> str:
    """The one that the cells show, or nothing if they show both or neither."""
    clear = cells.filter(~cells.str.contains(f"^\\s*{EITHER_WAY}\\s*$"))
    shown = [mark for mark in ".," if clear.str.contains(f"^\\s*[-+]?[0-9]+[{mark}][0-9]+\\s*$").any()]
    return shown[0] if len(shown) == 1 else ""
