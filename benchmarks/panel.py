"""Several targets

Three targets beside one: training, scoring a file, and a request.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import ZCOR, Result, report, run, simulated
from benchmarks.load import Load, medians
from tests.servers import Server
from zcor.models.icd.target_files import load_target, mentions_of

TARGETS = ("dementia", "heart-failure", "ckd")
PATIENT = Path(__file__).parents[1] / "examples" / "patient.json"
ONE = "one target"


def measure(quick: bool) -> Iterator[Result]:
    patients = 20_000 if quick else 200_000
    data, size = simulated(patients), f"{patients:,} patients"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def compared(work: str, option: str, *words: object) -> Iterator[Result]:
            """The first run compiles the kernels, and the last leaves all three models in the store."""
            _, one, three = (
                run(ZCOR, *words, *(f"{option}={name}" for name in names), "--store", folder / "store")
                for names in (TARGETS[:1], TARGETS[:1], TARGETS)
            )
            yield Result(work, size, three.wall_seconds, one.wall_seconds, ONE, 1 / 2)
            yield Result(f"{work}: CPU time", size, three.cpu_seconds, one.cpu_seconds, ONE)
            yield Result(f"{work}: peak memory", size, three.peak_bytes, one.peak_bytes, ONE, unit="B")

        yield from compared("`zcor train`", "--target", "train", data)
        output = ("--as-of", "2023-12-31", "--output", folder / "scores.parquet")
        yield from compared("`zcor score`", "--model", "score", data, *output)
        with Server(folder / "store", folder) as server:
            body = _at_risk_of_all()
            answer = server.client.post("/v1/panel", content=body).json()
            assert [each["status"] for each in answer["results"]] == ["scored"] * len(TARGETS)
            loads = [Load(server.port, path, [body]) for path in ("/v1/panel", "/v1/score")]
            panel, score = medians(loads, 5)
        yield Result("`/v1/panel`, median", "one patient", panel, score, "`/v1/score`", 1 / 2)


def _at_risk_of_all() -> bytes:
    """The example without its kidney disease, since a withheld risk costs nothing."""
    patient = json.loads(PATIENT.read_bytes())
    kept = [each for each in patient["diagnoses"] if not mentions_of(load_target("ckd")).find(each["code"])]
    return json.dumps(patient | {"diagnoses": kept}).encode()


if __name__ == "__main__":
    report(measure)
