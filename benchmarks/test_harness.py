import sys
from dataclasses import asdict

import pytest

from benchmarks.__main__ import table
from benchmarks.harness import Result, run


@pytest.mark.parametrize(
    ("result", "ending"),
    [
        (
            Result("w", "s", 0.002, 0.05, "p", goal=20),
            "| 2 ms | p: 50 ms | 25× faster | at least 20× faster: met |",
        ),
        (Result("w", "s", 48, 8, "p", goal=1 / 5), "| 6× slower | at most 5× slower: **missed** |"),
        (
            Result("w", "s", 3000, 1000, "p", goal=2, unit="requests/s"),
            "| 3× faster | at least 2× faster: met |",
        ),
        (Result("w", "s", 5e9, limit=4e9, unit="B"), "| 5 GB |  |  | at most 4 GB: **missed** |"),
    ],
)
def test_a_row_says_whether_its_goal_is_met(result, ending):
    assert result.row().endswith(ending)


def test_an_areas_table_names_its_command_and_machine():
    saved = {"title": "Title", "machine": "this machine", "results": [asdict(Result("work", "size", 1))]}
    assert "`python -m benchmarks trees` on this machine" in table("trees", saved)
    assert "| work | size | 1 s |" in table("trees", saved)


def test_a_command_gives_its_output_or_an_error():
    assert run(sys.executable, "-c", "print('result')").output == "result\n"
    with pytest.raises(RuntimeError, match="the cause"):
        run(sys.executable, "-c", "raise SystemExit('the ' + 'cause')")
