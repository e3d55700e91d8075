"""A report: a page that shows itself in a notebook, with its figures as data."""

import html
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from zcor.app.console import log
from zcor.models.errors import InputError
from zcor.models.files import atomically
from zcor.models.readers.options import parse_names
from zcor.models.readers.tables.safe_csv import write_csv
from zcor.models.store.artifact import MANIFEST, REPORT

RESULTS = "report.json"


class Report:
    def __init__(self, files: Mapping[str, bytes], metrics: pl.DataFrame) -> None:
        self._files = files
        self.results: dict[str, Any] = json.loads(files[RESULTS])
        """Every figure, as in report.json."""
        self.metrics = metrics.with_columns(simulated=self.results["simulated"])
        """The headline figures."""

    @property
    def html(self) -> str:
        return self._files[REPORT].decode()

    def save(self, folder: str | Path) -> Path:
        """Write the command's files into `folder`, and return the page's path."""
        check_folder(folder := Path(folder))
        for name, content in self._files.items():
            with atomically(folder / name) as draft:
                draft.write_bytes(content)
        return folder / REPORT

    def __repr__(self) -> str:
        return f"<zcor.{type(self).__name__}>\n{self.metrics}"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook's. The base keeps its links within the frame.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width: 100%; height: 48rem; border: 0"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def say(results: Mapping[str, Any], summary: Iterable[str]) -> None:
    """Log a report's summary."""
    if results["simulated"]:
        log.warning("These figures rest on simulated patients, and are no clinical evidence.")
    log.warning("\n".join(summary))


class ReportWithRows(Report):
    @cached_property
    def predictions(self) -> pl.DataFrame:
        raise NotImplementedError

    def write_predictions(self, path: str | Path) -> None:
        """To a .csv or .parquet file. These are patients' rows, so only its owner can read it."""
        check_predictions_file(path := Path(path))
        write = write_csv if path.suffix.lower() == ".csv" else pl.DataFrame.write_parquet
        with atomically(path) as draft:
            write(self.predictions, draft)


def check_predictions_file(path: Path, data: Path | None = None) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path.name}: the predictions go in a file that ends in .csv or .parquet")
    if path.is_dir() or (data and path.exists() and path.resolve().is_relative_to(data.resolve())):
        raise InputError(f"the predictions would overwrite a folder or DATA at {path}: choose another file")


def check_folder(folder: Path) -> None:
    """Refuse a place where a report cannot go. Call it before long work."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"the output must be a folder, and {folder} is a file")
    if (folder / MANIFEST).exists():
        raise InputError(
            f"{folder} is a stored model, whose report must stay as it is: choose another folder"
        )


def grouping_names(by: str | Iterable[str] | None) -> tuple[str, ...]:
    """`Age` and `SEX` are the built-in groupings too. An attribute keeps the user's spelling."""
    from zcor.training.evidence.fairness import BUILT_IN

    return parse_names(name.lower() if name.lower() in BUILT_IN else name for name in parse_names(by))


def by_horizon(metrics: Mapping[str, Mapping[str, Any]]) -> pl.DataFrame:
    """A risk model's headline figures, as its manifest holds them, with a row for each horizon."""
    rows = []
    for years, found in metrics.items():
        rest = dict(found)
        low, high = rest.pop("auc_interval", (None, None))
        first = {"horizon_years": int(years), "auc": None, "auc_low": low, "auc_high": high}
        rows.append(first | rest | {"not_evaluated": found.get("not_evaluated")})
    return pl.DataFrame(rows, schema_overrides={"not_evaluated": pl.String}).cast({pl.Null: pl.Float64})
