import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from zcor.models import compiled
from zcor.models.risk.eligibility import rows_up_to

KERNEL = """
from zcor.models.compiled import kernel
from zcor.models.part import part

@kernel
def whole():
    return part()
"""
PART = "from zcor.models.compiled import step\n\n@step\ndef part():\n    return {}\n"
CALL = "from zcor.models.whole import whole; print(whole(), whole.stats.cache_hits.total())"


@pytest.fixture
def package(tmp_path):
    models = tmp_path / "zcor" / "models"
    models.mkdir(parents=True)
    (models.parent / "__init__.py").touch()
    shutil.copy(Path(compiled.__file__), models)
    (models / "whole.py").write_text(KERNEL)
    (models / "part.py").write_text(PART.format(1))
    return models


def call(package, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", CALL]
    return subprocess.check_output(
        command, cwd=package.parents[1], env=inherited | variables, text=True
    ).split()


def test_a_cached_kernel_follows_a_change_in_another_file(package):
    assert call(package) == ["1", "0"]
    assert call(package) == ["1", "1"]
    (package / "part.py").write_text(PART.format(2))
    assert call(package) == ["2", "0"]


def test_a_kernel_runs_where_no_cache_can_be_written(package):
    blocked = package / "__pycache__"
    blocked.touch()
    assert call(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["1", "0"]


def test_a_step_can_be_called_from_python():
    assert rows_up_to(np.array([1, 3, 5]), 0, 3, 3) == 2
