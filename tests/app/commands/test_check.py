import re
import subprocess
import sys

from tests.app.commands.running import invoke
from tests.models.readers.reading import EXAMPLES, write_tables

TERMINATED = """
import os, pathlib, signal, sys
from zcor.app.commands.main import main
from zcor.models.readers import survey
from zcor.models.readers.staging import spill
spill.MEMORY_BYTES = 0
_, data, scratch = sys.argv
def terminate(histories):
    assert any(pathlib.Path(scratch).iterdir())
    os.kill(os.getpid(), signal.SIGTERM)
survey.survey = terminate
sys.argv = ["zcor", "check", data, "--scratch", scratch]
main()
"""


def test_check_counts_what_would_be_left_out_without_naming_anyone(tmp_path):
    write_tables(
        tmp_path,
        patients="patient_id,sex,birth_date\n SECRET,F,1940-01-01\n b,M,",
        diagnoses="""
            patient_id,date,code
            SECRET,2014-06-17,401.9
            SECRET,2014-06-17,4019
            SECRET,2019-06-17,I10
            SECRET,2018-06-17,XX000
            SECRET,,I10
        """,
    )
    result = invoke("check", tmp_path, "--as-of", "2019-01-01")
    assert result.exit_code == 0
    assert "SECRET" not in result.output
    for line in (
        "Read the tables, 2014-06-17 to 2019-06-17. Patients: 2; diagnoses: 5.",
        "ICD-9 diagnoses: 1",
        "not read for a score: 1",
        "not ICD-9-CM or ICD-10-CM: 1",
        "no date, or one that cannot be real: 1",
        "Invalid patients: 1\n  birth_date is missing: 1",
    ):
        assert line in result.stdout


def test_check_says_which_horizons_the_data_supports(simulated_folder):
    said = invoke("check", simulated_folder, "--target", "adrd").stdout
    assert re.search(r"model of adrd:\n  1-year horizon: \d{3} cases, [\d,]+ controls, .*; enough", said)
    stale = invoke("check", simulated_folder, "--as-of", "2026-01-01").stdout
    assert "Scoring would stop" in stale and "give --as-of" in stale
    assert "5-year horizon: 0 cases" in invoke("check", EXAMPLES / "patient.json").stdout


def test_version():
    assert re.fullmatch(r"zcor \d+\.\d+\.\d+\n", invoke("--version").stdout)


def test_a_terminated_command_leaves_no_staged_data(tmp_path):
    done = subprocess.run([sys.executable, "-c", TERMINATED, EXAMPLES / "tables", tmp_path])
    assert done.returncode == 143
    assert list(tmp_path.iterdir()) == []
