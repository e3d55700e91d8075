"""The manual's tutorials, run as a reader would run them."""

import os
import re
import subprocess
from pathlib import Path

from tests.servers import ZCOR

DOCS = Path(__file__).parents[1] / "docs"


def code_blocks(page, language):
    """Those under the heading Tutorial, or else above the page's first section."""
    tutorial = (DOCS / page).read_text().split("## Tutorial\n")[-1].split("\n## ")[0]
    return re.findall(f"```{language}\n(.*?)```", tutorial, re.DOTALL)


def run_in_shell(blocks, folder):
    """Every command must succeed."""
    path = f"{Path(ZCOR).parent}{os.pathsep}{os.environ['PATH']}"
    command, variables = ["bash", "-euc", "".join(blocks)], os.environ | {"PATH": path}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done
