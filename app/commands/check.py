"""`zcor check`: how DATA would be read."""

from zcor.app.commands.data import AsOfOption, Data, takes_data

REASONS_SHOWN = 20


@takes_data
def check(data: Data, as_of: AsOfOption = None) -> None:
    """Say what DATA holds, and what would be left out and why. No model is needed."""
    from zcor.app.console import progress_bar
    from zcor.models.parallel import map_shards
    from zcor.models.readers.survey import Survey, survey

    total = Survey()
    with data.open(as_of, quiet=True) as dataset:
        for part in progress_bar(map_shards(survey, dataset.shards), "Checking", len(dataset.shards)):
            total.add(part)

    print(*dataset.remarks, sep="\n")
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
