import os
import subprocess
import sys

import pytest

from zcor.models.files import atomically


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize(("shared", "mode"), [(False, 0o600), (True, 0o644)])
def test_only_its_owner_can_read_a_file_unless_it_is_shared(tmp_path, shared, mode):
    with atomically(tmp_path / "scores.csv", shared) as draft:
        draft.write_text("p1")
        assert draft.parent.stat().st_mode & 0o777 == 0o700
    assert [(path.name, path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [("scores.csv", mode)]


def test_a_killed_runs_draft_is_removed_by_the_next_but_a_live_one_is_not(tmp_path):
    script = (
        "import os, pathlib, sys; from zcor.models.files import atomically\n"
        "with atomically(pathlib.Path(sys.argv[1])) as draft: draft.write_text('p1'); os._exit(1)"
    )
    with atomically(tmp_path / "live.csv") as live:
        live.write_text("p2")
        subprocess.run([sys.executable, "-c", script, tmp_path / "killed.csv"])
        assert len(list(tmp_path.rglob("*killed.csv"))) == 1
        with atomically(tmp_path / "next.csv") as draft:
            draft.write_text("p3")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["live.csv", "next.csv"]
