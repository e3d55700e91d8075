"""Commands

Every command that reads patients, as a user runs it, on simulated cohorts. Choose what to run with
`python -m benchmarks.commands --parts train score --sizes tenth usual`; other rows keep their last results.
"""

import argparse
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl

from benchmarks.harness import PEER_SCRIPTS, WORK, ZCOR, Result, Usage, run, run_peer, simulated
from benchmarks.results import record
from tests.servers import Server
from zcor.models.records.kinds import KINDS

PATIENT = Path(__file__).parents[1] / "examples" / "patient.json"
POLARS = "Polars reads and sorts"
SCRIPT = "A plain Polars and LightGBM script"
RUNS = 4  # Of Polars and of `zcor score` alike. The best counts.


class Cohort(NamedTuple):
    patients: int
    codes: int = 58  # A patient, on average.
    options: tuple[object, ...] = ()
    diagnoses_alone: bool = False  # The peers read nothing else. The other tables double the rows.

    def __str__(self) -> str:
        return f"{self.patients:,} × {self.codes} codes{', diagnoses alone' * self.diagnoses_alone}"

    def folder(self, *options: str) -> Path:
        whole = simulated(self.patients, *self.options, *options)
        if not self.diagnoses_alone:
            return whole
        if not (part := whole.with_name(f"{whole.name}_diagnoses")).exists():
            shutil.copytree(whole, part, ignore=shutil.ignore_patterns(*(f"{kind}.*" for kind in KINDS)))
        return part


USUAL = Cohort(729_018)  # The paper's cohort, for which the goals are set.
SMALL = Cohort(15_000)
TENTH = Cohort(USUAL.patients // 10)
TENFOLD = Cohort(USUAL.patients * 10)
SIZES = {
    "small": SMALL,
    "small-diagnoses": SMALL._replace(diagnoses_alone=True),
    "tenth": TENTH,
    "sparse": Cohort(TENTH.patients, 12, ("--use", 0.2)),
    "long": Cohort(TENTH.patients, 500, ("--use", 8.6)),
    "usual": USUAL,
    "usual-diagnoses": USUAL._replace(diagnoses_alone=True),
    "tenfold": TENFOLD,
}
PARTS = ("start", "simulate", "check", "train", "score", "csv", "evaluate", "predictability")


@cache
def read_and_sort(cohort: Cohort) -> float | None:
    """Polars would need all of the largest cohort in memory, so that has no peer."""
    if cohort == TENFOLD:
        return None
    diagnoses = cohort.folder() / "diagnoses.parquet"
    return min(run_peer(Path(sys.executable), "polars_sort.py", diagnoses)["seconds"] for _ in range(RUNS))


def rows(
    work: str, cohort: Cohort, usage: Usage, times_polars: float | None = None, memory: float | None = None
) -> Iterator[Result]:
    goal = 1 / times_polars if times_polars and cohort.patients == USUAL.patients else None
    yield Result(work, str(cohort), usage.wall_seconds, read_and_sort(cohort), POLARS, goal)
    yield Result(f"{work}: peak memory", str(cohort), usage.peak_bytes, limit=memory, unit="B")


@cache
def plain_script(cohort: Cohort) -> float:
    script = PEER_SCRIPTS / "plain_training.py"
    return min(run(sys.executable, script, cohort.folder()).wall_seconds for _ in range(2))


def beside_the_script(
    work: str, cohort: Cohort, usage: Usage, times: float = 1, memory: float | None = None
) -> Iterator[Result]:
    """Only the small cohort has a peer, since the script holds every row in memory."""
    if cohort.patients > SMALL.patients:
        yield from rows(work, cohort, usage)
        return
    yield Result(work, str(cohort), usage.wall_seconds, plain_script(cohort), SCRIPT, 1 / times)
    yield Result(f"{work}: peak memory", str(cohort), usage.peak_bytes, limit=memory, unit="B")


class Commands:
    """One method for each of `PARTS`. They share a scratch folder, with a store."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.store = folder / "store"
        self.trained: list[Cohort] = []
        self.scored: dict[Cohort, Usage] = {}

    def zcor(self, *arguments: object) -> Usage:
        return run(ZCOR, *arguments, env={"ZCOR_STORE": str(self.store)})

    def fit(self, cohort: Cohort) -> Usage:
        name = f"m{len(self.trained)}"
        self.trained.append(cohort)
        return self.zcor("train", cohort.folder(), "--name", name)

    def model(self, cohort: Cohort) -> tuple[str, str]:
        """The option that picks this run's model of the same tables, from the most patients."""
        if not (alike := [each for each in self.trained if each.diagnoses_alone == cohort.diagnoses_alone]):
            self.fit(SMALL._replace(diagnoses_alone=cohort.diagnoses_alone))
        return "--model", f"m{self.trained.index(max(alike or self.trained[-1:]))}"

    def score_file(self, cohort: Cohort, *options: str, flags: Sequence[str] = ()) -> Usage:
        # On the data's last day most patients have left or died, and a withheld risk would cost nothing.
        arguments = *self.model(cohort), "--as-of", "last", "--output", self.folder / "scores.parquet", *flags
        runs = 1 if cohort == TENFOLD else RUNS
        return min(self.zcor("score", cohort.folder(*options), *arguments) for _ in range(runs))

    def start(self) -> Iterator[Result]:
        """From empty caches, as after an install."""
        caches = {name: str(self.folder / "cache") for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}
        for size, limit in (("first start: compiles and trains", 25), ("later start", 3)):
            server = Server(self.folder / "empty", self.folder / "server", "--demo")
            server.environment |= caches
            began = time.perf_counter()
            with server:
                ready = time.perf_counter()
                headers = {"Content-Type": "application/json"}
                server.client.post(
                    "/v1/score", content=PATIENT.read_bytes(), headers=headers
                ).raise_for_status()
                answered = time.perf_counter()
            yield Result("`zcor serve --demo` until ready", size, ready - began, limit=limit)
            yield Result("The first request after ready", size, answered - ready)

        def best(*arguments: object) -> float:
            return min(run(ZCOR, *arguments, env=caches).wall_seconds for _ in range(4))

        yield Result("`zcor --help`", "", best("--help"), limit=0.3)
        yield Result("`zcor models list`", "", best("models", "list"))
        seconds = best("score", PATIENT, "--demo", "--output", self.folder / "one.csv")
        yield Result("`zcor score --demo`", "1 patient", seconds, limit=2)

    def simulate(self, cohort: Cohort) -> Iterator[Result]:
        with TemporaryDirectory(dir=self.folder) as output:
            usage = self.zcor("simulate", "--patients", cohort.patients, *cohort.options, "--output", output)
        yield Result(
            "`zcor simulate`", str(cohort), usage.wall_seconds, limit=60 if cohort == USUAL else None
        )

    def check(self, cohort: Cohort) -> Iterator[Result]:
        yield from rows("`zcor check`", cohort, self.zcor("check", cohort.folder()))

    def train(self, cohort: Cohort) -> Iterator[Result]:
        usage = self.fit(cohort)
        if cohort.patients == USUAL.patients:
            yield Result("`zcor train`", str(cohort), usage.wall_seconds, limit=90)
            yield Result("`zcor train`: peak memory", str(cohort), usage.peak_bytes, limit=8e9, unit="B")
        else:
            yield from beside_the_script("`zcor train`", cohort, usage, times=2, memory=1.2e9)

    def score(self, cohort: Cohort) -> Iterator[Result]:
        usage = self.scored[cohort] = self.score_file(cohort)
        yield from rows("`zcor score`", cohort, usage, times_polars=5, memory=4e9)
        alone = self.score_file(cohort, flags=["--risk-only"])
        yield from rows("`zcor score --risk-only`", cohort, alone, times_polars=3)
        size, limit = str(cohort), 100e-6 if cohort in (USUAL, TENFOLD) else None
        yield Result("`zcor score`: CPU a patient", size, usage.cpu_seconds / cohort.patients, limit=limit)
        given_a_risk = pl.scan_parquet(self.folder / "scores.parquet").select(pl.col("status") == "scored")
        yield Result("`zcor score`: given a risk", size, 100 * given_a_risk.mean().collect().item(), unit="%")
        if smaller := self.scored.get(cohort._replace(patients=cohort.patients // 10)):
            work, peer = "`zcor score`: growth", "a tenth of the patients"
            yield Result(f"{work} of time", size, usage.wall_seconds, smaller.wall_seconds, peer, 1 / 11)
            yield Result(
                f"{work} of memory", size, usage.peak_bytes, smaller.peak_bytes, peer, 1 / 1.5, unit="B"
            )

    def csv(self, cohort: Cohort) -> Iterator[Result]:
        parquet = self.scored.get(cohort) or self.score_file(cohort)
        usage = self.score_file(cohort, "--format", "csv")
        work = "`zcor score` from CSV"
        yield Result(work, str(cohort), usage.wall_seconds, parquet.wall_seconds, "from Parquet", 1 / 1.5)
        yield Result(f"{work}: peak memory", str(cohort), usage.peak_bytes, limit=4e9, unit="B")

    def evaluate(self, cohort: Cohort) -> Iterator[Result]:
        with TemporaryDirectory(dir=self.folder) as output:
            usage = self.zcor("evaluate", cohort.folder(), *self.model(cohort), "--output", output)
        yield from beside_the_script("`zcor evaluate`", cohort, usage)

    def predictability(self, cohort: Cohort) -> Iterator[Result]:
        with TemporaryDirectory(dir=self.folder) as output:
            usage = self.zcor("predictability", cohort.folder(), "--output", output)
        yield from beside_the_script("`zcor predictability`", cohort, usage)


def measure(
    quick: bool, parts: Sequence[str] = PARTS, sizes: Sequence[str] = tuple(SIZES)
) -> Iterator[Result]:
    cohorts = [cohort for name, cohort in SIZES.items() if name in (["small"] if quick else sizes)]
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as folder:
        commands = Commands(Path(folder))
        if "start" in parts:
            yield from commands.start()
        for part in (part for part in PARTS[1:] if part in parts):
            list(getattr(commands, part)(SMALL))  # Untimed, so that no row includes compilation.
            for cohort in cohorts:
                yield from getattr(commands, part)(cohort)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the small size only")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=tuple(SIZES))
    record(measure(**vars(parser.parse_args())), keep_others=True)
