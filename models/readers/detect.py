"""Which format DATA is in."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from zcor.models.errors import InputError
from zcor.models.readers import dat, folder, meds
from zcor.models.readers.claims import cms, mapped
from zcor.models.readers.column_map import load_column_map
from zcor.models.readers.fhir import bulk
from zcor.models.readers.json import bodies, lab
from zcor.models.readers.omop import cdm
from zcor.models.readers.options import ReadOptions
from zcor.models.readers.pieces import Batch
from zcor.models.readers.rows import Remarks

Source = str | Path | Mapping[str, pl.DataFrame]
"""A path, the URL of a database, or frames by table name."""


class Format(NamedTuple):
    name: str
    recognises: Callable[[Path], bool]
    read: Callable[[Path, ReadOptions, Remarks], Iterator[Batch]]


FORMATS = (
    Format("tables", folder.recognises, folder.read),
    Format("OMOP tables", cdm.recognises, cdm.read),
    Format("MEDS dataset", meds.recognises, meds.read),
    Format("FHIR resources", bulk.recognises, bulk.read),
    Format("CMS claims", cms.recognises, cms.read),
    Format("ZCoR lab JSON", lab.recognises, lab.read),
    Format("JSON records", bodies.recognises, bodies.read),
    Format(".dat records", dat.recognises, dat.read),
)
"""The first that recognises DATA reads it."""


def read_rows(data: Source, options: ReadOptions, remarks: Remarks) -> tuple[str, Iterator[Batch]]:
    """The format's name, and its rows."""
    if options.labels and (isinstance(data, Mapping) or not meds.recognises(Path(data))):
        raise InputError("--labels needs a MEDS dataset; elsewhere, give the patients an as_of column")
    if isinstance(data, Mapping):
        return "data frames", folder.read_frames(data, options, remarks)
    if "://" in (data := str(data)):
        return "OMOP database", cdm.read_database(data, options, remarks)
    path = Path(data)
    if not path.exists():
        # It may be a mistyped URL, with a password in it.
        raise InputError(f"{'DATA' if '@' in data or '=' in data else data} does not exist")
    if options.column_map and not meds.recognises(path):
        return "mapped tables", mapped.read(path, load_column_map(options.column_map), options, remarks)
    for candidate in FORMATS:
        if candidate.recognises(path):
            return candidate.name, candidate.read(path, options, remarks)
    if path.is_dir():
        raise InputError(
            f"{path} has no patients.* and diagnoses.* tables, and is not OMOP, MEDS, FHIR or CMS claims; "
            "for another layout, give --column-map"
        )
    raise InputError(
        f"{path.name} is none of .csv, .parquet, .xlsx, .sas7bdat, .xpt, .json, .ndjson and .dat"
    )
