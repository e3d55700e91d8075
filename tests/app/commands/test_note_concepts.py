from tests.app.commands.running import invoke
from tests.models.readers.reading import load, write_tables
from zcor.models.records.export import to_record


def test_affirmed_concepts_become_measurements(tmp_path):
    write_tables(
        tmp_path,
        patients="patient_id,sex,birth_date\n007,F,1940-01-02",
        diagnoses="patient_id,date,code\n007,2019-01-01,I10",
        notes="patient_id,date,text\n007,2019-02-03,She has pneumonia. No pneumothorax. Mother had asthma.",
    )
    invoke("notes", "concepts", tmp_path, "--output", tmp_path / "measurements.csv")
    (found,) = to_record(load(tmp_path), 0)["measurements"]
    assert (str(found["date"]), found["code"].lower(), found["value"]) == ("2019-02-03", "note: pneumonia", 1)
