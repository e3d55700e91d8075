"""A user's data frame as a Polars frame. Neither pandas nor PyArrow has to be installed."""

import sys
from typing import Any

import numpy as np
import polars as pl

from zcor.models.errors import InputError


def as_polars(table: str, frame: object) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        raise InputError(f"{table} is not an option of zcor.read, so it must be a Polars or pandas DataFrame")
    columns = list(frame.items())
    columns += [
        (name, frame.index.get_level_values(name))
        for name in frame.index.names
        if name is not None and name not in frame.columns
    ]
    if len({str(name) for name, _ in columns}) < len(columns):
        raise InputError(f"{table} has two columns of the same name")
    return pl.DataFrame([_series(column).alias(str(name)) for name, column in columns])


def _series(column: Any) -> pl.Series:
    """Columns of pandas' own types, and of Python objects, become text and are read as a CSV file's are."""
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biufM":
        return pl.Series(column.astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String)
    values = column.to_numpy()
    return pl.Series(values.astype("M8[us]") if values.dtype.kind == "M" else values, nan_to_null=True)
