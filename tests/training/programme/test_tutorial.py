import json
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl

MANUAL = (Path(__file__).parents[3] / "docs/programme.md").read_text()


def test_from_training_through_three_lists_to_the_monitor(tmp_path, monkeypatch):
    script = "".join(re.findall("```sh\n(.*?)```", MANUAL.split("## Lists")[0], re.DOTALL))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euc", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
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
    exec(re.findall("```python\n(.*?)```", MANUAL, re.DOTALL)[0], found := {})
    assert found["report"].results["models"][0]["horizons"][0]["cells"][0] == cells[0]
