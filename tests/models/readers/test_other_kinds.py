import json

import numpy as np
import pytest

from tests.models.readers.reading import as_batch, body, load, remarks, write_tables
from zcor.models.errors import InputError
from zcor.models.records.export import to_record
from zcor.models.records.histories import Histories

PEOPLE = {
    "patients": "patient_id,gender,birth_date,PCP ID,race\np1,F,1947-12-21,007,\np2,M,1950-01-02,010,Asian",
    "diagnoses": "patient_id,date,code\np1,2019-06-17,I10",
}


def measured(histories, patient=0):
    return [tuple(each.values())[1:] for each in to_record(histories, patient)["measurements"]]


def test_an_absent_table_is_unknown_and_an_empty_one_is_none(tmp_path):
    write_tables(
        tmp_path, **PEOPLE, visits="patient_id,date,setting", procedures="mrn,date,cpt\np2,2019-01-01,00100"
    )
    histories = load(tmp_path)
    assert {kind: each.known.tolist() for kind, each in histories.others.items()} == {
        "procedures": [True, True],
        "visits": [True, True],
    }
    assert [event["code"] for event in to_record(histories, 1)["procedures"]] == ["00100"]
    assert to_record(histories, 0)["procedures"] == []


def test_each_body_says_for_itself_what_is_known(tmp_path):
    visit = {"date": "2019-01-01", "setting": "emergency"}
    bodies = json.dumps([body(), body(visits=[]), body(visits=None), body(visits=[visit])])
    (tmp_path / "bodies.json").write_text(bodies)
    for histories in (
        load(tmp_path / "bodies.json"),
        as_batch(json.loads(bodies), 19_000),
    ):
        assert list(histories.others) == ["visits"]
        assert histories.others["visits"].known.tolist() == [False, True, False, True]
        parts = [histories.take(np.array(places)) for places in ([0, 2], [3, 3, 1])]
        assert parts[0].others == {}
        joined = Histories.concatenate(parts)
        lists = [to_record(joined, place).get("visits") for place in range(5)]
        assert [each and len(each) for each in lists] == [None, None, 1, 1, []]


def test_the_order_of_rows_leaves_no_trace(tmp_path):
    rows = [f"p1,2019-01-01,{code},{value}" for code in "BA" for value in (3, 1, 2, 1)]
    for order in (rows, rows[::-1]):
        write_tables(tmp_path, **PEOPLE, measurements="\n".join(["patient_id,date,code,value", *order]))
        assert measured(load(tmp_path)) == [(code, value, None) for code in "AB" for value in (1, 2, 3)]


def test_values_as_typed_are_read_or_counted(tmp_path):
    rows = [
        "A;1,5;;;",
        "B;1,234;;;",
        "C;<5;;;",
        "D;positive;;;",
        "E;5;g/L;<;",
        "F;7 g/L;;;",
        "G;1;;;Cancelled",
    ]
    header = "MRN;Result Date;LOINC;Result;Units;Operator;Status"
    write_tables(
        tmp_path, **PEOPLE, measurements="\n".join([header, *(f"p1;2019-01-01;{row}" for row in rows)])
    )
    assert measured(load(tmp_path)) == [
        *[("A", 1.5, None), ("B", 1.234, None), ("C", None, None)],
        *[("D", 1, "yes/no"), ("E", None, "g/L"), ("F", 7, "g/L")],
    ]
    assert "or other text: 2" in remarks(tmp_path)
    assert "Measurements left out as cancelled, planned or in error: 1" in remarks(tmp_path)


def test_attributes_stay_text_and_follow_their_patients(tmp_path):
    histories = load(write_tables(tmp_path, **PEOPLE), keep=("pcp_id", "race", "sex"))
    assert histories.attributes == {"pcp_id": ["007", "010"], "race": [None, "Asian"], "sex": ["F", "M"]}
    assert histories.take(np.array([1, 1, 0])).attributes["pcp_id"] == ["010", "010", "007"]
    assert load(tmp_path).attributes == {}
    with pytest.raises(InputError, match=r"no attribute payer .* PCP ID, race"):
        load(tmp_path, keep=("payer",))


@pytest.mark.parametrize("years", [range(2010, 2020), range(2010, 2016), range(2014, 2020)])
def test_a_table_that_covers_only_some_years_is_pointed_out(tmp_path, years):
    def table(column, cell, years):
        rows = (
            f"p1,{year}-{month:02}-15,{cell}" for year in years for month in range(1, 13) for _ in range(20)
        )
        return "\n".join([f"patient_id,date,{column}", *rows])

    tables = {"diagnoses": table("code", "I10", range(2010, 2020)), "visits": table("setting", "ER", years)}
    said = remarks(write_tables(tmp_path, **PEOPLE | tables))
    assert (f"visits run only from {years[0]}-01-15 to {years[-1]}-12-15" in said) == (len(years) < 10)


def test_a_lone_symbol_in_utf8_is_not_taken_for_windows_1252(tmp_path):
    write_tables(
        tmp_path, **PEOPLE, measurements="patient_id,date,code,value\np1,2019-01-01,A,\N{MINUS SIGN}2.5"
    )
    assert measured(load(tmp_path)) == [("A", -2.5, None)]


def test_a_kind_that_is_not_needed_is_not_read(tmp_path):
    write_tables(tmp_path, **PEOPLE, visits="patient_id,ward", prescriptions="patient_id,date,drug")
    assert list(load(tmp_path, kinds={"prescriptions"}).others) == ["prescriptions"]
    with pytest.raises(InputError, match=r"visits\.csv has no column date"):
        load(tmp_path)
