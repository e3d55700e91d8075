import json
import re

import polars as pl

from tests.tutorials import code_blocks, run_in_shell


def test_from_training_through_three_lists_to_the_monitor(tmp_path, monkeypatch):
    done = run_in_shell(code_blocks("programme.md", "sh"), tmp_path)
    assert done.stdout.split()[-1] == "passed"

    february = pl.read_csv(tmp_path / "february.csv")
    assert (february["pcp_id"].n_unique(), february["rank"].max(), february["reasons"].null_count()) == (
        12,
        10,
        0,
    )
    assert 0 < february["new"].sum() < len(february)
    march = set(re.findall("S1-[0-9]+", (tmp_path / "march.html").read_text()))
    assert march
    assert march.isdisjoint(february["patient_id"])
    [cells] = (
        each["cells"]
        for each in json.loads((tmp_path / "monitor/report.json").read_text())["models"][0]["horizons"]
    )
    assert {"2021-01", "2021-02", "2021-03", "Spanish", "85+"} <= {cell["name"] for cell in cells}

    monkeypatch.chdir(tmp_path)
    exec(code_blocks("programme.md", "python")[0], found := {})
    assert found["report"].results["models"][0]["horizons"][0]["cells"][0] == cells[0]
