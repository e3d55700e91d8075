"""`zcor check`: how DATA would be read."""

from typing import Annotated

import typer

from zcor.app.commands.data import AsOfOption, Data, takes_data

REASONS_SHOWN = 20


@takes_data
def check(
    data: Data,
    as_of: AsOfOption = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Count the cases of this target. Default: as `zcor train`."),
    ] = None,
) -> None:
    """Say what DATA holds, and what would be left out and why.

    It needs no model, and also says which horizons have enough cases to train on.
    """
    from zcor.app.console import progress_bar
    from zcor.models.errors import InputError
    from zcor.models.parallel import map_shards
    from zcor.models.readers.survey import Survey, survey
    from zcor.training.risk.settings import read_settings
    from zcor.training.risk.sufficiency import horizon_support

    total, study = Survey(), read_settings(target=target).study
    with data.open(as_of, quiet=True) as dataset:
        for part in progress_bar(map_shards(survey, dataset.shards), "Checking", len(dataset.shards)):
            total.add(part)
        support = horizon_support(dataset, study, progress_bar)

    print(*dataset.remarks, sep="\n")
    try:
        dataset.require_current()
    except InputError as error:
        print(f"Scoring would stop: {error.for_command}.")
    if dataset.simulated:
        print("The patients are simulated.")
    invalid = total.invalid.total()
    reasons = total.invalid.most_common(REASONS_SHOWN)
    reasons.append(("for other reasons", invalid - sum(count for _, count in reasons)))
    for title, counts in (
        (f"Valid patients: {dataset.patients - invalid:,}", total.patients.items()),
        ("Their events, each counted once:", total.events.items()),
        (f"Invalid patients: {invalid:,}", reasons),
    ):
        print(f"\n{title}")
        for name, count in counts:
            if count:
                print(f"  {name}: {count:,}")
    print(f"\nFor training a model of {study.target.name}:", *support, sep="\n  ")
