import csv
import io

import polars as pl
import pytest

from zcor.models.readers.tables.safe_csv import write_csv


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1")),
        ("a;=1", "a;'=1"),
        *((text, text) for text in ("007", "-1000006", "a=b", "E11.9")),
    ],
)
def test_text_cannot_start_a_formula(text, written):
    file = io.BytesIO()
    write_csv(pl.DataFrame({"id": [text], "=name": [-0.5]}), file)
    assert list(csv.reader(io.StringIO(file.getvalue().decode()))) == [["id", "'=name"], [written, "-0.5"]]
