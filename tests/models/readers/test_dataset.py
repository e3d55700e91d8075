import json
import pickle
import random
from datetime import date

import polars as pl
import pytest

from tests.models.readers.reading import (
    EXAMPLES,
    described,
    example_bodies,
    load,
    read,
    remarks,
    requested,
    write_rows,
    write_tables,
)
from tests.models.readers.writers import WRITERS
from zcor.models.errors import InputError, LimitError
from zcor.models.readers.dataset import Dataset, ReadOptions, open_dataset
from zcor.models.readers.staging import spill
from zcor.models.readers.staging.layout import SHARD_PATIENTS
from zcor.models.records.histories import to_date
from zcor.models.records.requests import from_records, parse_patient

TWO = "patient_id,sex,birth_date,as_of\n a,F,1940-01-01,2018-01-01\n b,M,1950-01-01,"
VISITS = "patient_id,date,code\n a,2019-03-03,I10\n b,2017-05-05,I10\n"


@pytest.mark.parametrize("write", WRITERS)
def test_one_patient_gets_the_same_answer_from_every_format(write, tmp_path, scorer):
    example = example_bodies()[0]
    patient = {name: example[name] for name in ("sex", "birth_date", "diagnoses")} | {"patient_id": "1947"}
    data, options = write(patient, tmp_path)
    histories = load(data, as_of=date(2021, 1, 1), **options)
    assert described(histories) == requested([patient])
    histories.others = {}  # A writer adds events of other kinds, which must not pass for diagnoses.
    (answer,) = scorer.score(histories).answers()
    (expected,) = scorer.score(from_records([parse_patient(json.dumps(patient))], 18_628)).answers()
    assert answer["status"] == "scored"
    assert (answer["risk"], answer["entropy"]) == (expected["risk"], expected["entropy"])


def test_the_examples_agree_and_show_each_outcome(scorer):
    assert read(EXAMPLES / "tables") == read(EXAMPLES / "batch.json") == requested(example_bodies())
    statuses = [answer["status"] for answer in scorer.score(load(EXAMPLES / "tables")).answers()]
    assert statuses == ["scored", "scored", "already_diagnosed", "insufficient_history"]


@pytest.mark.parametrize(
    ("as_of", "expected"),
    [
        (None, ["2018-01-01", "2021-06-06"]),
        ("last", ["2019-03-03", "2017-05-05"]),
        (date(2020, 2, 2), ["2020-02-02", "2020-02-02"]),
    ],
)
@pytest.mark.parametrize("stray", ["", "b,9999-12-31,I10", "b,2201-01-01,I10"])
def test_as_of_is_the_flag_then_the_column_then_today(tmp_path, as_of, expected, stray):
    patients = read(
        write_tables(tmp_path, patients=TWO, diagnoses=VISITS + stray), as_of=as_of, today=date(2021, 6, 6)
    )
    assert [patient["as_of"] for patient in patients] == expected
    assert patients[1]["diagnoses"] == [("2017-05-05", "I10")]


def test_one_mistyped_year_is_not_the_last_date(tmp_path):
    write_tables(tmp_path, patients=TWO, diagnoses=VISITS + "a,2019-03-01,I10\n" * 2000 + "a,2024-03-01,I10")
    assert "to 2019-03-03." in remarks(tmp_path)
    assert "long after all others: 1" in remarks(tmp_path)


def test_dates_shifted_into_the_future_are_kept(tmp_path):
    patients, diagnoses = "patient_id,sex,dob\n a,F,2080-01-01", "patient_id,date,code\n a,2150-06-01,I10"
    (patient,) = read(write_tables(tmp_path, patients=patients, diagnoses=diagnoses))
    assert (patient["as_of"], patient["diagnoses"]) == ("2150-06-01", [("2150-06-01", "I10")])
    with pytest.raises(InputError, match='give as_of="last"'):
        require_current(tmp_path)


def require_current(data, **options):
    with open_dataset(data, ReadOptions(**options)) as dataset:
        dataset.require_current()


def test_a_default_as_of_is_told_only_where_it_is_used():
    data = {
        "patients": pl.DataFrame({"id": ["a"], "sex": "F", "dob": date(1940, 1, 2)}),
        "diagnoses": pl.DataFrame({"id": ["a"], "date": date(2019, 7, 1), "code": "I10"}),
    }
    assert "no as_of" in remarks(data) and "no as_of" not in remarks(data, uses_as_of=False)


def test_a_feed_that_has_stopped_is_not_scored():
    ids = list(range(120))
    patients = pl.DataFrame({"id": ids, "sex": "F", "dob": date(1940, 1, 2)})
    days = [to_date(17_000 + 3 * n) for n in ids]  # Up to 10 July 2017, and one late row.
    diagnoses = pl.DataFrame({"id": [*ids, 0], "date": [*days, date(2019, 7, 1)], "code": "I10"})
    data, late = {"patients": patients, "diagnoses": diagnoses}, date(2019, 7, 9)
    for options in ({"today": late}, {"as_of": late}, {"as_of": date(2010, 1, 1)}):
        with pytest.raises(InputError, match=r"all but no events in the 90 days.*`as_of`"):
            require_current(data, **options)
    for options in ({"today": date(2017, 8, 1)}, {"as_of": date(2017, 1, 1)}, {"as_of": "last"}):
        require_current(data, **options)
    require_current(data | {"patients": patients.with_columns(as_of=date(2017, 1, 1))}, today=late)
    require_current({"patients": patients[:99], "diagnoses": diagnoses[:99]}, today=late)


def test_frames_are_read_as_tables_are():
    frames = {
        file.stem: pl.read_csv(file, infer_schema=False) for file in (EXAMPLES / "tables").glob("*.csv")
    }
    assert read(frames) == read(EXAMPLES / "tables")
    with pytest.raises(InputError, match="frames must be patients, diagnoses"):
        read(frames | {"diagnosis": frames["diagnoses"]})


def test_faults_of_one_patient_spoil_only_that_patient(tmp_path):
    patients = """
        patient_id,sex,birth_date,death_date
        a,F,1940-01-01,
        b,M,1950-01-01,NULL
        c,F,,
        ,F,1940-01-01,
        a,female,1940-01-01,
        b,M,1951-01-01,
        d,F,1940-01-01,last spring
        ,M,1940-01-01,
        e,F,2020-01-01,
    """
    found = read(write_tables(tmp_path, patients=patients, diagnoses=VISITS), today=date(2019, 3, 3))
    assert [(patient["id"], patient.get("invalid")) for patient in found] == [
        ("a", None),
        ("b", "the patient is listed more than once, with different birth_date"),
        ("c", "birth_date is missing"),
        ("", "patient_id is missing"),
        ("d", "death_date is not a date"),
        ("", "patient_id is missing"),
        ("e", "birth_date is after as_of"),
    ]


def test_a_broken_join_stops_the_run(tmp_path):
    diagnoses = VISITS + "a,2019-03-01,I10\n" * 97
    write_tables(tmp_path, patients=TWO, diagnoses=diagnoses + "SECRET,2019-01-01,I10")
    assert "Diagnoses left out for matching no patient: 1" in remarks(tmp_path)
    write_tables(tmp_path, diagnoses=diagnoses + "SECRET,2019-01-01,I10\n" * 2)
    with pytest.raises(
        InputError, match=r"2 of 101 diagnoses match no patient.*diagnoses.csv, row 101"
    ) as caught:
        read(tmp_path)
    assert "SECRET" not in str(caught.value)


def test_bad_rows_are_left_out_and_counted(tmp_path):
    write_tables(
        tmp_path, patients=TWO, diagnoses=VISITS + "a,,G30.9\n a,2017-02-30,I10\n a,2017-01-01,XX000"
    )
    assert read(tmp_path)[0]["left_out"] == [(None, "G30.9"), (None, "I10"), ("2017-01-01", "junk")]
    assert "unusable code: 1" in remarks(tmp_path)
    assert "no readable date: 2" in remarks(tmp_path)


@pytest.fixture
def three_shards(tmp_path):
    """Patient number n has the codes I10 and E11.9, on day n + 1. Rows are shuffled and repeated."""
    size = 2 * SHARD_PATIENTS + 5
    ids = [f"{n:06}" for n in random.Random(0).sample(range(size), size)]
    write_rows(tmp_path / "data/patients.csv", [("id", "sex", "dob"), *((i, "F", "1940-01-01") for i in ids)])
    rows = [(i, to_date(int(i) + 1), code) for i in ids for code in ("I10", "E11.9", "i10")]
    random.Random(1).shuffle(rows)
    write_rows(tmp_path / "data/diagnoses.csv", [("id", "date", "code"), *rows])
    write_rows(
        tmp_path / "data/prescriptions.csv", [("id", "date", "drug"), (ids[-1], "2001-01-01", "aspirin")]
    )
    return str(tmp_path / "data"), ids


@pytest.mark.parametrize("memory", [spill.MEMORY_BYTES, 10_000])
def test_shards_hold_whole_patients_in_input_order(three_shards, tmp_path, monkeypatch, memory):
    monkeypatch.setattr(spill, "MEMORY_BYTES", memory)
    data, ids = three_shards
    with open_dataset(data, ReadOptions(scratch=tmp_path / "scratch")) as dataset:
        staged = list(tmp_path.glob("scratch/*"))
        assert [folder.stat().st_mode & 0o777 for folder in staged] == ([0o700] if memory == 10_000 else [])
        shards = [pickle.loads(pickle.dumps(shard)).load() for shard in dataset.shards]
    assert not list(tmp_path.glob("scratch/*"))
    assert list(map(len, shards)) == [SHARD_PATIENTS, SHARD_PATIENTS, 5]
    assert [i for shard in shards for i in shard.ids] == ids
    assert [p for shard in shards for p in shard.positions] == list(range(len(ids)))
    for shard in shards:
        assert shard.diagnoses.days.tolist() == [int(i) + 1 for i in shard.ids for _ in range(2)]
    assert described(shards[-1])[-1]["drugs"] == [("2001-01-01", "aspirin")]


def test_scratch_is_removed_after_a_fault(three_shards, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 10_000)
    with pytest.raises(LimitError, match="more than 20,000 rows"):
        load(three_shards[0], scratch=tmp_path / "scratch", max_rows=20_000)
    assert list((tmp_path / "scratch").iterdir()) == []


def test_the_fingerprint_follows_the_content(tmp_path):
    def fingerprint(diagnoses):
        with open_dataset(str(write_tables(tmp_path, patients=TWO, diagnoses=diagnoses))) as dataset:
            return dataset.fingerprint

    assert fingerprint(VISITS) == fingerprint("code;patient_id;date\n I10;b;2017-05-05\n i10;a;3 Mar 2019")
    assert fingerprint(VISITS) != fingerprint(VISITS.replace("05-05", "05-06"))


def test_the_simulated_mark_survives_saving_as_csv(simulated_folder, tmp_path):
    patient = pl.read_parquet(simulated_folder / "patients.parquet", n_rows=1)
    patient.write_csv(write_tables(tmp_path, diagnoses="patient_id,date,code") / "patients.csv")
    assert Dataset.of([load(tmp_path)]).simulated
    assert not Dataset.of([load(EXAMPLES / "tables")]).simulated


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "has no patients.*`column_map`"), ("absent", "absent does not exist"), ("notes.pdf", "is none of")],
)
def test_unknown_data_says_what_is_read(tmp_path, name, cause):
    (tmp_path / "notes.pdf").write_text("%PDF")
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name)
