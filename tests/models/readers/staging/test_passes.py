"""However the events are divided, and whoever reads them, the result is that of reading them in one piece."""

import random
import threading
import time
from datetime import date, timedelta

import polars as pl
import pytest

from tests.models.readers.reading import described, load, write_tables
from zcor.models.errors import InputError, LimitError
from zcor.models.readers.dataset import ReadOptions, open_dataset
from zcor.models.readers.staging import passes, spill
from zcor.models.readers.tables import parquet
from zcor.models.records.histories import Histories

PATIENTS, ROWS = 50, 1000


def untidy_tables(folder, strangers=5):
    """Rows in no order, with every kind of fault that is counted."""
    chance = random.Random(0)

    def table(**choices):
        ids = [f"p{chance.randrange(PATIENTS)}" for _ in range(ROWS - strangers)] + ["nobody"] * strangers
        days = [date(2019, 1, 1) + timedelta(chance.randrange(700)) for _ in range(ROWS - 3)] + [None] * 3
        cells = {name: chance.choices(values, k=ROWS) for name, values in choices.items()}
        return pl.DataFrame({"patient_id": ids, "date": chance.sample(days, ROWS), **cells})

    people = "".join(f"\np{number},F,1940-01-01" for number in range(PATIENTS))
    write_tables(folder, patients=f"patient_id,sex,birth_date{people}")
    codes, statuses = ["I10", "E11.9", "401.9", "I10; E78.5", "no code"], ["active", "active", "ruled out"]
    diagnoses = table(code=codes, status=statuses, ward=["north"], dead=["no"] * 200 + ["yes"])
    diagnoses.write_parquet(folder / "diagnoses.parquet")
    values = table(code=["2160-0", "8480-6", ""], value=["1.5", "<5", "140"], unit=["mg/dL", None])
    values.write_parquet(folder / "measurements.parquet")
    (folder / "prescriptions").mkdir()
    for number, part in enumerate(table(drug=[f"drug {n}" for n in range(300)] + [""]).iter_slices(400)):
        part.write_csv(folder / f"prescriptions/{number}.csv")
    return str(folder)


def everything(data, **options):
    with open_dataset(data, ReadOptions("last", **options)) as dataset:
        whole = Histories.concatenate([shard.load() for shard in dataset.shards])
        values = whole.others["measurements"]
        named = values.names, values.events.codes.tolist(), values.values.tobytes()
        return dataset.remarks, described(whole), whole.unread, named, dataset.fingerprint


@pytest.fixture
def divide(monkeypatch):
    def into(rows):
        monkeypatch.setattr(parquet, "STRETCH_ROWS", rows)
        monkeypatch.setattr(passes, "FEW_BYTES", 0)

    return into


@pytest.mark.parametrize("memory", [spill.MEMORY_BYTES, 5000, 0])
def test_pieces_on_threads_give_what_the_whole_gives(tmp_path, divide, monkeypatch, memory):
    whole = everything(data := untidy_tables(tmp_path))
    assert "Diagnoses left out for matching no patient" in "".join(whole[0]) and len(whole[0]) > 10
    divide(150)
    monkeypatch.setattr(spill, "MEMORY_BYTES", memory)
    assert everything(data) == whole


def test_a_refusal_counts_every_piece_and_names_the_first_row(tmp_path, divide):
    data = untidy_tables(tmp_path, strangers=300)
    with pytest.raises(InputError, match=r"diagnoses match no patient, the first in .*, row 70\d") as whole:
        load(data)
    divide(150)
    with pytest.raises(InputError) as in_pieces:
        load(data)
    assert str(in_pieces.value) == str(whole.value)
    with pytest.raises(LimitError, match="more than 500 rows"):
        load(data, max_rows=500)


@pytest.mark.parametrize(("last", "damaged"), [("0389", False), ("4019", True)])
def test_codes_saved_as_numbers_are_judged_by_the_whole_file(tmp_path, divide, last, damaged):
    write_tables(tmp_path, patients="patient_id,sex,birth_date\n a,F,1940-01-01")
    rows = pl.DataFrame(
        {"patient_id": "a", "date": date(2012, 1, 1), "code": ["389", "4019", "845", "88", "419", last]}
    )
    rows.write_parquet(tmp_path / "diagnoses.parquet")
    divide(5)
    if damaged:
        with pytest.raises(InputError, match="saved as numbers"):
            load(tmp_path)
    else:
        assert len(load(tmp_path)) == 1


@pytest.mark.parametrize(
    ("name", "columns", "in_text"),
    [
        ("diagnoses", ("patient_id", "date", "code"), "death_date"),
        ("claims", ("BENE_ID", "CLM_THRU_DT", "ICD_DGNS_CD1"), "PRCDR_DT1"),
    ],
)
def test_any_column_of_dates_in_text_is_judged_as_a_whole(tmp_path, divide, name, columns, in_text):
    if name == "diagnoses":
        write_tables(tmp_path, patients="patient_id,sex,birth_date\n a,F,1940-01-01")
    else:
        write_tables(tmp_path, mbsf="BENE_ID,SEX_IDENT_CD,BENE_BIRTH_DT\n a,2,1940-01-01")
    rows = dict(zip(columns, ("a", date(2020, 1, 1), "I10"), strict=True))
    rows |= {"ICD_PRCDR_CD1": "5A1D70Z", in_text: ["2020-01-01"] * 5 + ["pending"] * 3}
    pl.DataFrame(rows).write_parquet(tmp_path / f"{name}.parquet")
    whole = described(load(tmp_path))
    divide(5)
    assert described(load(tmp_path)) == whole


def test_one_part_settles_the_order_of_day_and_month_for_parts_of_the_same_name(tmp_path, divide):
    write_tables(tmp_path, patients="patient_id,sex,birth_date\n a,F,1940-01-01")
    write_tables(
        tmp_path / "diagnoses", one="id,date,code\n a,01/02/2020,I10", two="id,date,code\n a,13/02/2020,I10"
    )
    write_tables(tmp_path / "prescriptions", one="id,date,drug\n a,03/04/2020,aspirin")
    divide(1)
    (patient,) = described(load(tmp_path))
    assert patient["diagnoses"] == [("2020-02-01", "I10"), ("2020-02-13", "I10")]
    assert patient["drugs"] == [("2020-04-03", "aspirin")]


def test_a_piece_that_outlives_a_fault_leaves_nothing(tmp_path, divide, monkeypatch):
    data = untidy_tables(tmp_path / "data")
    (tmp_path / "data/diagnoses.parquet").unlink()
    write_tables(tmp_path / "data", diagnoses="patient_id,date,code\n p1,2020-01-01,I10,stray")
    flush = spill.Spill._flush

    def late(self):
        while threading.current_thread() is not threading.main_thread() and not self.scratch.is_gone():
            time.sleep(0.01)
        flush(self)

    divide(150)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    monkeypatch.setattr(spill.Spill, "_flush", late)
    with pytest.raises(InputError, match="more cells than the header"):
        load(data, scratch=tmp_path / "scratch")
    for thread in threading.enumerate():
        if thread.name.startswith("shard"):
            thread.join()
    assert not list((tmp_path / "scratch").iterdir())


def test_the_fingerprint_is_that_which_release_0_1_0_stored(tmp_path, divide):
    write_tables(
        tmp_path,
        patients="patient_id,sex,birth_date\n a,F,1940-01-01\n b,M,1950-01-01",
        diagnoses="patient_id,date,code\n a,2020-01-01,I10\n b,2020-01-02,E11.9",
    )
    write_tables(
        tmp_path / "prescriptions",
        one="patient_id,date,drug\n b,2020-01-01,warfarin\n a,2020-01-01,aspirin",
        two="patient_id,date,drug\n a,2020-02-01,metformin\n b,2020-02-01,aspirin",
    )
    divide(1)
    with open_dataset(str(tmp_path)) as dataset:
        assert dataset.fingerprint == "243e8f08bf79d113a9e72674abc8d594597ede7407b6c0493d8819815f25f4f3"
