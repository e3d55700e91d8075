import polars as pl
import pytest

from zcor.models.errors import InputError
from zcor.models.readers.tables.damage import CodeColumnCheck


def refused(codes):
    column = CodeColumnCheck("diagnoses.csv")
    for code in codes.split():
        column.add(pl.Series([code]))
    try:
        column.finish()
    except InputError as error:
        return "saved as numbers" in str(error)
    return False


@pytest.mark.parametrize(
    "codes",
    [
        "401.9 331 250 I10",
        "401.9 38.9",
        "4019 3310 389 539",
        "4019.0 3310.0 25000.0",
        "401,9 331 272,4",
        "401.90 272.40 250.00",
    ],
)
def test_codes_saved_as_numbers_are_refused(codes):
    assert refused(codes)


@pytest.mark.parametrize(
    "codes",
    [
        "401.9 331.0 250 272",
        "401.9 038.9 250 272",
        "4019 0389 389 539",
        "401 250 331 272",
        "401.9 250 496",
        "4019 25000 3310 250",
        "I10 E11.9 F03.90",
    ],
)
def test_sound_columns_pass(codes):
    assert not refused(codes)
