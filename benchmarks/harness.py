"""What every benchmark shares: timers, measured commands, simulated data, peers and the row of a result.

An area is a module here whose docstring starts with its title. It has a generator `measure(quick: bool)` of
`Result`s, and the ending `if __name__ == "__main__": report(measure)`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.results import WORK, Result, record
from tests.servers import ZCOR

__all__ = [
    "WORK",
    "ZCOR",
    "Result",
    "Usage",
    "cpu_seconds",
    "peer_python",
    "report",
    "run",
    "run_peer",
    "simulated",
    "wall_seconds",
]

PEER_SCRIPTS = Path(__file__).with_name("peers")

# A process inherits its parent's peak memory, so a small one stands between the benchmark and the command.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"\\n{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}", end="")
sys.exit(status)
"""


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int  # Of the largest process, if the command starts several.
    output: str


def cpu_seconds(work: Callable[[], object], repeats: int = 5, calls: int = 1) -> float:
    """The CPU time of one call: the best of `repeats` runs of `calls` calls, after a call to warm up."""
    return _best(time.process_time, work, repeats, calls)


def wall_seconds(work: Callable[[], object], repeats: int = 5, calls: int = 1) -> float:
    """Like `cpu_seconds`, by the clock on the wall."""
    return _best(time.perf_counter, work, repeats, calls)


def _best(clock: Callable[[], float], work: Callable[[], object], repeats: int, calls: int) -> float:
    work()
    times = []
    for _ in range(repeats):
        start = clock()
        for _ in range(calls):
            work()
        times.append(clock() - start)
    return min(times) / calls


def run(*command: object, env: dict[str, str] | None = None) -> Usage:
    """Run a command to its end and measure it. `env` adds to the environment. A failure is an error."""
    words = [str(word) for word in command]
    done = subprocess.run(
        [sys.executable, "-c", _METER, *words], capture_output=True, text=True, env=os.environ | (env or {})
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr[-4000:]}")
    output, _, figures = done.stdout.rpartition("\n")
    wall, cpu, peak = figures.split()
    return Usage(float(wall), float(cpu), int(peak) * (1 if sys.platform == "darwin" else 1024), output)


def simulated(patients: int, *options: object) -> Path:
    """The folder that `zcor simulate` writes with these further options, made once and kept."""
    folder = WORK / "data" / "_".join(str(word).lstrip("-") for word in (patients, *options))
    if not folder.exists():
        run(ZCOR, "simulate", "--patients", patients, *options, "--output", folder)
    return folder


def peer_python(name: str, requirements: Sequence[str], version: str | None = None) -> Path:
    """The interpreter of a peer's own virtual environment, made on first use. `version` is like "3.9"."""
    folder = WORK / "peers" / name
    python, receipt = folder / "bin" / "python", folder / "requirements.txt"
    wanted = "\n".join(requirements)
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"Installing {name} in {folder}", file=sys.stderr)
        run(_interpreter(version) if version else sys.executable, "-m", "venv", "--clear", folder)
        run(python, "-m", "pip", "install", *requirements)
        receipt.write_text(wanted)
    return python


def _interpreter(version: str) -> str:
    setting = f"ZCOR_BENCH_PYTHON{version.replace('.', '')}"
    python = shutil.which(os.environ.get(setting, f"python{version}"))
    # With pyenv, the name on the path works only once the version is selected.
    selected = os.environ | {"PYENV_VERSION": version}
    if python:
        found = subprocess.run(
            [python, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True, env=selected
        )
        if not found.returncode:
            return found.stdout.strip()
    raise SystemExit(f"This peer needs Python {version}: put python{version} on the path, or set {setting}.")


def run_peer(python: Path, script: str, *arguments: object) -> Any:
    """Run a script of benchmarks/peers/ and return the JSON on the last line that it prints."""
    return json.loads(run(python, PEER_SCRIPTS / script, *arguments).output.splitlines()[-1])


def report(measure: Callable[[bool], Iterable[Result]]) -> None:
    """The command line of an area: print its results as they come, and keep them for the table."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="small sizes only")
    record(measure(parser.parse_args().quick))
