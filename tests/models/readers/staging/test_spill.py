import pickle
import subprocess
import sys

import pytest

from zcor.models.errors import InputError, LimitError
from zcor.models.readers.staging import spill
from zcor.models.readers.staging.spill import Scratch, Spill

KILLED = """
import os, pathlib, sys
from zcor.models.readers.staging import spill
spill.MEMORY_BYTES = 0
(staged := spill.Spill(spill.Scratch(pathlib.Path(sys.argv[1])))).append("part", b"patients")
os._exit(0)
"""


@pytest.fixture(autouse=True)
def no_memory(monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)


def test_a_killed_run_is_swept_and_a_live_one_is_not(tmp_path):
    live, later = Spill(Scratch(tmp_path)), Spill(Scratch(tmp_path))
    live.append("part", b"live")
    subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=True)
    assert len(list(tmp_path.iterdir())) == 2
    later.append("part", b"later")
    later.scratch.remove()
    assert list(tmp_path.iterdir()) == [live.scratch.folder()]
    assert live.part("part").text() == b"live"
    live.scratch.remove()


def test_a_part_that_a_worker_cannot_see_names_the_option(tmp_path):
    staged = Spill(Scratch(tmp_path))
    staged.append("part", b"rows")
    with pytest.raises(InputError, match="`scratch` must be storage that every worker shares"):
        staged.part("part")._replace(folder=tmp_path / "elsewhere").text()
    staged.scratch.remove()


def test_a_worker_cannot_stage_anything_once_the_run_has_ended(tmp_path):
    scratch = Scratch(tmp_path)
    remote = Spill(pickle.loads(pickle.dumps(scratch)))
    remote.append("part", b"early")
    scratch.remove()
    with pytest.raises(FileNotFoundError):
        remote.append("part", b"late")
    assert not list(tmp_path.iterdir())


def test_a_part_too_large_to_load_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "MAX_PART_BYTES", 3)
    staged = Spill(Scratch(tmp_path))
    with pytest.raises(LimitError):
        staged.append("part", b"four")
    staged.scratch.remove()
