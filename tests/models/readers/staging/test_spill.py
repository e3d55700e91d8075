import subprocess
import sys

import pytest

from zcor.models.errors import InputError, LimitError
from zcor.models.readers.staging import spill
from zcor.models.readers.staging.spill import Spill, contents

KILLED = """
import os, pathlib, sys
from zcor.models.readers.staging import spill
spill.MEMORY_BYTES = 0
(staged := spill.Spill(pathlib.Path(sys.argv[1]))).append("part", b"patients")
os._exit(0)
"""


@pytest.fixture(autouse=True)
def no_memory(monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)


def test_a_killed_run_is_swept_and_a_live_one_is_not(tmp_path):
    live, later = Spill(tmp_path), Spill(tmp_path)
    live.append("part", b"live")
    subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=True)
    assert len(list(tmp_path.iterdir())) == 2
    later.append("part", b"later")
    later.remove()
    assert list(tmp_path.iterdir()) == [live.part("part").parent]
    assert contents(live.part("part")) == b"live"
    live.remove()


def test_a_part_that_a_worker_cannot_see_names_the_option(tmp_path):
    with pytest.raises(InputError, match="`scratch` must be storage that every worker shares"):
        contents(tmp_path / "elsewhere" / "part")


def test_a_part_too_large_to_load_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "MAX_PART_BYTES", 3)
    staged = Spill(tmp_path)
    with pytest.raises(LimitError):
        staged.append("part", b"four")
    staged.remove()
