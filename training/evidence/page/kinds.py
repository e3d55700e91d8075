"""The section on events of other kinds than diagnoses."""

from zcor.training.evidence.findings import Json
from zcor.training.evidence.page.words import signed, two_places, with_interval, within
from zcor.training.reports.document import Block, Section, Table


def section(found: Json) -> Section:
    blocks: list[Block] = [
        "The model needs only diagnoses. Where a record holds other kinds of event it reads those that "
        "helped in training, and where it does not, the risk is calibrated without them."
    ]
    rows = [
        [
            f"With {' and '.join(each['kinds'])}" if each["kinds"] else "Diagnoses alone",
            with_interval(each["model_auc"]),
            with_interval(each["adds"], signed) if each["kinds"] else "",
            with_interval(each["observed_over_expected"], two_places),
        ]
        for each in found["inputs"]
        if each["used"]
    ]
    if rows:
        columns = ["Record", "AUC", "Adds", "Observed / expected"]
        blocks.append(Table(columns, rows, f"The same index dates, for diagnosis {within(found)}."))
    if unused := [each["kinds"][0] for each in found["inputs"] if not each["used"]]:
        blocks.append(f"In the data, but not among the model's predictors: {', '.join(unused)}.")
    return Section("Other kinds of event", blocks)
