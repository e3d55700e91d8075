"""The package as users get it: built, installed elsewhere, and run beside modules of their own."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

from tests.servers import unpack

ROOT = Path(__file__).parents[1]
OWN_MODULES = ("app", "models", "training")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(project, target, folder):
    run(sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", folder, cwd=project)
    (built,) = folder.iterdir()
    return built


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(ROOT, "wheel", tmp_path_factory.mktemp("wheel"))


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    sources = {
        f"zcor/{path.relative_to(ROOT).as_posix()}"
        for folder in OWN_MODULES
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {"zcor/app/page/index.html", "zcor/app/database/migrations/env.py"} < sources
    packed = {name for name in contents(wheel) if not re.match(r"zcor-[^/]+\.dist-info/", name)}
    assert packed == sources | {"zcor/__init__.py", "zcor/py.typed"}


def test_the_source_distribution_builds_the_same_wheel(wheel, tmp_path):
    unpack(build(ROOT, "sdist", tmp_path / "sdist"), tmp_path / "unpacked")
    (project,) = (tmp_path / "unpacked").iterdir()
    assert contents(build(project, "wheel", tmp_path / "wheel")) == contents(wheel)


def test_the_python_page_and_the_command_run_beside_the_user_s_own_modules(wheel, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    for cached in (path for folder in OWN_MODULES for path in (ROOT / folder).rglob("*.nb[ic]")):
        copy = site / "zcor" / cached.relative_to(ROOT)  # Kernels that other tests have compiled.
        if copy.parent.exists():
            shutil.copy(cached, copy)
    work.mkdir()
    for name in OWN_MODULES:
        (work / f"{name}.py").write_text("MINE = True\n")
    examples = re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    checks = """
from fastapi.testclient import TestClient
with TestClient(app, base_url="http://localhost") as client:
    assert "<html" in client.get("/").text
    assert "dementia" in client.get("/v1/models").text
scores.write_parquet("from-python.parquet")
import app, models, training
assert app.MINE and models.MINE and training.MINE
print(zcor.__file__)
"""
    (work / "page.py").write_text("\n".join([*examples, checks]))
    place = {"cwd": work, "env": os.environ | {"PYTHONPATH": f"{work}{os.pathsep}{site}"}}

    assert run(sys.executable, "page.py", **place).endswith(f"{site / 'zcor/__init__.py'}\n")
    options = ("--store", "store", "--as-of", "2020-06-30", "--output", "from-command.parquet")
    run(site / "bin/zcor", "score", "extract", *options, **place)
    scores = pl.read_parquet(work / "from-command.parquet")
    assert scores.equals(pl.read_parquet(work / "from-python.parquet"))
    assert (scores["status"] == "scored").sum() > 500
