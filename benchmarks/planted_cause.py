"""How often an explanation names a cause that the simulator planted: `python -m benchmarks.planted_cause`."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.planted_cause import share_found

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=20_000)
    parser.add_argument("--signal", action="store_true", help="keep the simulator's other causes too")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        share, flagged = share_found(arguments.patients, Path(scratch), arguments.signal)
    print(f"The planted cause is the top driver in {share:.1%} of {flagged} flagged cases.")
