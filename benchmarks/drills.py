"""Failure drills at full size: `python -m benchmarks.drills [NAME...]`."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.harness import ZCOR, peer_python, run, simulated
from tests.drills import crashes, database_restart, oversize, promotion
from tests.servers import Postgres, Server


def schemathesis(server: Server) -> str:
    program = peer_python("schemathesis", ["schemathesis"]).with_name("schemathesis")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [program, "run", f"{server.url}/openapi.json", "--checks", checks, "--max-examples", "50"]
    command += ["--seed", "0", "--header", f"Authorization: Bearer {server.create_key('fuzzer')}"]
    done = subprocess.run(command, cwd=server.folder, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout
    return done.stdout.strip().splitlines()[-1].strip("= ")


def _full_size(name: str, folder: Path, postgres: Postgres) -> Iterator[object]:
    from zcor.app.library.store import open_store

    store = folder / "store"
    shutil.copytree(open_store(store, demo=True).roots[-1], store)
    if name == "crashes":
        tables = simulated(200_000)
        run(ZCOR, "score", tables, "--store", store, "--output", folder / "expected.parquet")
        for place, url in enumerate((f"sqlite:///{folder}/zcor.sqlite", postgres.new_database())):
            with Server(store, folder / str(place), database_url=url) as server:
                yield crashes(server, url, tables, pl.read_parquet(folder / "expected.parquet"), kills=10)
    elif name == "promotion":
        with Server(store, folder, "--workers", "2") as server:
            yield promotion(server, store, "demo", connections=32, rounds=3)
    elif name == "restart":
        url = postgres.new_database()
        with Server(store, folder, database_url=url) as server:
            yield database_restart(server, url, postgres, connections=32)
    else:
        with Server(store, folder) as server:
            yield {"oversize": oversize, "schemathesis": schemathesis}[name](server)


def main() -> None:
    with Postgres() as postgres:
        for name in sys.argv[1:] or ["crashes", "promotion", "restart", "oversize", "schemathesis"]:
            with TemporaryDirectory() as folder:
                for seen in _full_size(name, Path(folder), postgres):
                    print(f"{name}: {seen}", flush=True)


if __name__ == "__main__":
    main()
