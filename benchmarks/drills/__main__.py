"""`python -m benchmarks.drills [NAME...]` runs the drills named, or all of them."""

import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.drills import audit, commands, service, workers
from benchmarks.drills.site import Site
from tests.servers import Postgres, released_store

DRILLS = {drill.__name__: drill for module in (service, audit, workers, commands) for drill in module.DRILLS}


def main() -> None:
    names, failed = sys.argv[1:] or list(DRILLS), []
    if unknown := set(names) - set(DRILLS):
        sys.exit(f"no drill is called {', '.join(unknown)}: choose from {', '.join(DRILLS)}")
    with Postgres() as postgres:
        for name in names:
            with TemporaryDirectory() as folder:
                try:
                    for seen in DRILLS[name](Site(Path(folder), released_store(Path(folder)), postgres)):
                        print(f"{name}: {seen}", flush=True)
                except Exception:
                    print(f"{name}: FAILED\n{traceback.format_exc()}", flush=True)
                    failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
