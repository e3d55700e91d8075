import polars as pl
import pytest

from zcor.models.errors import InputError
from zcor.models.notes.folders import read_folder

QUOTED = '"Denies:\n- fever, ""chills"""'
TABLES = {
    "stays": "patient_id,admitted_at\na,2024-03-01T22:00-05:00\nb,2024-03-20\n",
    "notes": f"patient_id,time,text\na,2024-03-02T04:00Z,{QUOTED}\nb,2024-03-29 08:00,PNA\n",
    "labels": "patient_id,day,label\na,0,0\na,1.0,1.0\na,2E+00,0\nb,7,no\nb,9,yes\n",
}


def read(folder, **tables):
    for name, content in (TABLES | tables).items():
        (folder / f"{name}.csv").write_text(content)
    return read_folder(folder, labelled=True)


def contents(data):
    return [
        {day: [stay.notes[at].text for at in notes] for day, notes in stay.timeline().items()}
        for stay in data.stays
    ]


def test_labels_stay_positive_and_later_days_join_day_seven(tmp_path):
    data = read(tmp_path)
    assert contents(data) == [{0: ['Denies:\n- fever, "chills"']}, {9: ["PNA"]}]
    assert data.labels == [{0: False, 1: True, 2: True}, {7: True}]
    assert "Negative labels made positive, since an earlier day was: 1." in data.remarks
    assert not data.simulated


def test_tables_as_people_save_them(tmp_path):
    notes = f"Export\n\nPatient ID;Time;Text\na;01/03/2024 23:00;{QUOTED}\n;;\nb;29/03/2024;PNA\n"
    assert contents(read(tmp_path, notes=notes)) == contents(read(tmp_path))


def test_parquet_parts(tmp_path):
    clean = contents(read(tmp_path))
    (tmp_path / "notes").mkdir()
    for part, frame in enumerate(pl.read_csv(tmp_path / "notes.csv").iter_slices(1)):
        frame.write_parquet(tmp_path / "notes" / f"{part}.parquet")
    with pytest.raises(InputError, match=r"both notes and notes\.csv; keep one"):
        read_folder(tmp_path, labelled=False)
    (tmp_path / "notes.csv").unlink()
    assert contents(read_folder(tmp_path, labelled=False)) == clean


@pytest.mark.parametrize(
    ("table", "row", "message"),
    [
        ("stays", "a,2024-04-01", "row 4: this patient_id already has a stay"),
        ("stays", "SECRET,", "row 4: admitted_at is empty"),
        ("notes", "SECRET,2024-03-02,x", "not in the stays table"),
        ("notes", "a,SECRET,x", "time is empty, or is no date"),
        ("notes", "a,2034-03-02,x", "1,000 days or more after admitted_at"),
        ("labels", "a,-1,0", "row 7: day must be a whole number"),
        ("labels", "a,3,SECRET", "row 7: label must be"),
        ("labels", "a,1,0", "row 7: an earlier row gives"),
    ],
)
def test_a_bad_row_is_named_and_not_quoted(tmp_path, table, row, message):
    with pytest.raises(InputError, match=f"{table}.csv.*{message}") as error:
        read(tmp_path, **{table: TABLES[table] + row})
    assert "SECRET" not in str(error.value)
