"""The page that compares two models."""

from collections.abc import Callable, Iterator
from functools import partial

from zcor.training.evidence.page.words import signed, span, two_places, with_interval, within
from zcor.training.reports.document import Block, Bullets, Facts, Notice, Section, Table, render
from zcor.training.reports.numbers import Json, count, decimal, percent

Write = Callable[[float | None], str]

FIGURES: dict[str, tuple[str, Write]] = {
    "auc": ("AUC", decimal),
    "average_precision": ("Average precision", decimal),
    "brier": ("Brier score", partial(decimal, places=5)),
    "observed_over_expected": ("Observed / expected", two_places),
    "flagged": ("Flagged", percent),
    "sensitivity": ("Sensitivity", percent),
    "ppv": ("PPV", percent),
}
COLUMNS = ("Figure", "A", "B", "B less A")


def write_page(report: Json) -> str:
    blocks: list[Block] = [
        Facts({"A": report["a"], "B": report["b"]}),
        *map(Notice, report["cautions"]),
        Bullets(list(sentences(report))),
    ]
    for found in report["horizons"]:
        if not found["not_evaluated"]:
            caption = (
                f"Diagnosis {within(found)}, with about {count(found['cases_rounded_up'])} cases. Age and "
                f"sex alone have an AUC of {with_interval(found['age_sex_auc'])}. Each model flags at its "
                "own threshold. Brackets give 95% intervals, which are paired for the differences."
            )
            blocks.append(Table(COLUMNS, rows(found), caption))
    subtitle = f"Judged on the same {report['judged_on']}. Written on {report['written']}."
    return render(
        "Two models compared", subtitle, [Section("Comparison", blocks)], simulated=report["simulated"]
    )


def rows(found: Json) -> list[list[str]]:
    return [
        [
            name,
            *(with_interval(found["figures"][key][side], write) for side in "ab"),
            with_interval(found["figures"][key]["difference"], partial(_with_sign, write)),
        ]
        for key, (name, write) in FIGURES.items()
    ]


def _with_sign(write: Write, value: float | None) -> str:
    text = write(value)
    return text if value is None or text.startswith("-") else f"+{text}"


def sentences(report: Json) -> Iterator[str]:
    for found in report["horizons"]:
        if found["not_evaluated"]:
            yield f"At {span(found['horizon_years'])} they are not compared: {found['not_evaluated']}."
            continue
        lead, error = (found["figures"][name]["difference"] for name in ("auc", "brier"))
        sentence = f"{within(found).capitalize()}, B ranks patients {_against(lead, 1)} A"
        simple = decimal(found["age_sex_auc"]["value"])
        sentence += f" (AUC {signed(lead['value'])}; age and sex alone reach {simple})."
        if error["value"] is not None:
            sentence += f" By the Brier score, its probabilities are {_against(error, -1)} A's."
        yield sentence


def _against(difference: Json, better: int) -> str:
    low, high = sorted(better * difference[end] for end in ("low", "high"))
    if low == high == 0:
        return "just the same as"
    return "better than" if low > 0 else "worse than" if high < 0 else "not clearly better or worse than"
