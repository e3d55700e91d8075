"""Run the benchmarks, each area in its own process, and gather their tables in one file."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.results import HEADER, RESULTS, WORK, Result

FOLDER = Path(__file__).resolve().parent
TABLES = WORK / "results.md"


def areas() -> list[str]:
    """The modules that measure speed. The others here measure accuracy, or serve these."""
    return sorted(path.stem for path in FOLDER.glob("*.py") if "\ndef measure(" in path.read_text())


def table(area: str, saved: dict) -> str:
    rows = "\n".join(Result(**result).row() for result in saved["results"])
    source = f"`python -m benchmarks {area}` on {saved['machine']}."
    return f"## {saved['title']}\n\n{source}\n\n{HEADER}\n{rows}\n\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(areas())} (default: all)"
    )
    parser.add_argument("--quick", action="store_true", help="small sizes only")
    parser.add_argument(
        "--no-run", action="store_true", help="only write the tables, from the latest results"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(areas()):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")

    failed = []
    for area in () if options.no_run else options.names or areas():
        command = [sys.executable, "-m", f"benchmarks.{area}", *["--quick"] * options.quick]
        if subprocess.call(command, cwd=FOLDER.parent):
            failed.append(area)
    saved = sorted(RESULTS.glob("*.json"))
    WORK.mkdir(exist_ok=True)
    TABLES.write_text("".join(table(path.stem, json.loads(path.read_text())) for path in saved))
    print(f"Every area's latest table is in {TABLES}")
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
