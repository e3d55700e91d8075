"""`zcor score`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zcor.app.commands.data import AsOfOption, Data, takes_data
from zcor.app.commands.options import DEFAULT_STORE, ClusterOption, DemoOption, ModelOption, StoreOption

if TYPE_CHECKING:
    from zcor.models.risk.scores import Scores


@takes_data
def score(
    data: Data,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .csv, .parquet or .ndjson.")],
    demo: DemoOption = False,
    model: ModelOption = None,
    as_of: AsOfOption = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add what drives each risk.")] = False,
    meds: Annotated[
        int | None,
        typer.Option(metavar="HORIZON", help="Write MEDS predictions for this horizon, as Parquet."),
    ] = None,
    cluster: ClusterOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Score every patient in DATA: one row each, in input order."""
    from zcor.app.commands.console import console, progress_bar
    from zcor.app.commands.demo import open_store
    from zcor.models.parallel import map_shards
    from zcor.models.risk.results import meds_writer, refuse_to_overwrite, write_results, writer_for
    from zcor.models.risk.scorer import Scorer

    write = writer_for(output)
    refuse_to_overwrite(Path(data.location), output)
    scorer = Scorer(open_store(store, demo).resolve("risk", model or ("demo" if demo else None)))
    if meds is not None:
        write = meds_writer(output, meds, scorer.model.horizons)

    statuses: Counter[str] = Counter()
    left_out: Counter[str] = Counter()

    def counted(shards: Iterable["Scores"]) -> Iterator["Scores"]:
        for scores in shards:
            statuses.update(scores.status_counts())
            checked = scores.risks.checked
            left_out.update(unrecognised=int(checked.unrecognised.sum()), undated=int(checked.undated.sum()))
            yield scores

    with data.open(as_of) as dataset:
        shards = map_shards(partial(scorer.score, explain=explain), dataset.shards, cluster)
        write_results(counted(progress_bar(shards, "Scoring", len(dataset.shards))), output, write)

    by_status = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    console.print(f"Wrote {statuses.total():,} patients to {output}: {by_status}.")
    console.print(f"Diagnoses left out: {', '.join(f'{count:,} {why}' for why, count in left_out.items())}.")
    if scorer.identity["demo"]:
        console.print("This is a demo model, trained on simulated patients. It is not for clinical use.")
