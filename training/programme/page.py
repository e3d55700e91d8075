"""The monitor's report as a page. It is written from the report's JSON alone."""

from collections.abc import Iterator

from zcor.models.records.histories import DAYS_PER_YEAR
from zcor.training.evidence.page.fairness import VERDICTS
from zcor.training.evidence.page.words import estimate_cell, interval, points, two_places, without_repeats
from zcor.training.programme import plots
from zcor.training.programme.cards import ACTIONS
from zcor.training.programme.joining import LEFT_OUT
from zcor.training.programme.verdicts import SHIFTED, about, duration
from zcor.training.reports.document import (
    Block,
    Bullets,
    Facts,
    Heading,
    Notice,
    Section,
    Table,
    Tile,
    Tiles,
    render,
)
from zcor.training.reports.numbers import MISSING, Json, count, decimal, percent

METHOD = {
    "Who is counted": "A patient's first score, and then their first after its horizon has passed, so that "
    "monthly scoring does not count one diagnosis twelve times. A period or a version takes each patient's "
    "first score in it. Counts are rounded up to tens; ratios are from the exact counts.",
    "Expected": "The sum of the issued chances, for the time that each patient was in view. Death is no "
    "diagnosis, and the chances allow for it. Short of a horizon, a chance is spread evenly up to it.",
    "AUC, sensitivity, PPV": "For a diagnosis within the time under Within. Patients who stayed in view "
    "stand in for those who left. Intervals are 95%.",
    "Warning": "The median time from a patient's first flag to their diagnosis, with the quartiles, among "
    "the flagged who were diagnosed. It cannot exceed follow-up, so it grows with the programme's age.",
    "Fairness": "Whether, against everyone else of the same age, the flag finds fewer of a group's cases or "
    "its chances are off, by more than noise would give. A gap is reported, and does not fail the model.",
    "What this cannot tell": "Outreach that works brings diagnoses forward among the flagged, which raises "
    "observed over expected and the AUC. A change in who gets diagnosed looks like a fault of the model.",
}
_TITLES = {"overall": "Everyone", "year": "Year of outcomes", "period": "Scored in", "version": "Version"}


def write_page(report: Json) -> str:
    several = len(report["models"]) > 1
    sections = [
        Section("Verdict", [block for model in report["models"] for block in _verdict(model, report)])
    ]
    for model in report["models"]:
        own = [Section("Patients", list(_patients(model)))]
        own += [
            Section(f"The {found['horizon_years']}-year horizon", list(_horizon(found)))
            for found in model["horizons"]
            if found["cells"]
        ]
        own.append(Section("Drift in scores", [_scores(model)]))
        own += [Section("Cards", list(_cards(model["cards"])))] if model["cards"] else []
        sections += [Section(f"{model['name']}: " * several + each.title, each.blocks) for each in own]
    sections.append(Section("Drift in codes", list(_codes(report["codes"]))))
    sections.append(Section("Method", [Facts({"The rule": report["rule"], **METHOD})]))
    names = ", ".join(dict.fromkeys(model["name"] for model in report["models"]))
    subtitle = f"The scores that were issued, against outcomes up to {report['last_date']}."
    return render(
        f"Monitor of {names}: {report['verdict']}", subtitle, sections, simulated=report["simulated"]
    )


def _verdict(model: Json, report: Json) -> Iterator[Block]:
    if len(report["models"]) > 1:
        yield Heading(f"{model['name']}: {model['verdict']}")
    judged = [each for each in model["horizons"] if each["cells"]]
    if found := min(judged, key=lambda each: each["verdict"] != model["verdict"], default=None):
        cell, within = found["cells"][0], f"within {duration(found['window_days'])}"
        figures = (
            ("Observed / expected", "observed_over_expected", two_places, "diagnoses so far"),
            ("AUC", "auc", two_places, within),
            ("Sensitivity", "sensitivity", percent, within),
            ("PPV", "ppv", percent, within),
        )
        tiles = [
            Tile(title, write(cell[name]["value"]), f"{interval(cell[name], write)}, {detail}")
            for title, name, write, detail in figures
            if cell[name]
        ]
        yield Tiles([Tile("Verdict", model["verdict"].capitalize(), "By the rule under Method"), *tiles])
    yield Bullets(list(about(model, report)))


def _patients(model: Json) -> Iterator[Block]:
    dates = " to ".join(dict.fromkeys((model["first_date"], model["last_date"])))
    yield Facts({"Versions": ", ".join(model["versions"]), "Target": model["target"], "Scored as of": dates})
    rows = [["Given a risk", count(model["patients_rounded_up"])]]
    rows += [
        [f"Left out: {LEFT_OUT[key]}", count(each)] for key, each in model["left_out_rounded_up"].items()
    ]
    yield Table(["", "Patients"], rows, "Who was scored, and who cannot be judged. Rounded up to tens.")
    if model["end_unknown"]:
        yield Notice(
            f"The outcomes give no observation_end for {percent(model['end_unknown'], 0)} of the patients. "
            "Any who left unnoticed count as staying well, which lowers observed over expected."
        )
    if not model["records_deaths"]:
        yield Notice(
            "The outcomes record no deaths, so those who died count as having left or as staying well."
        )


def _horizon(found: Json) -> Iterator[Block]:
    cells = found["cells"]
    if any(cell["observed_over_expected"] for cell in cells):
        yield plots.agreement(found)
    columns = ["", "", "Patients", "Observed", "Expected", "Observed / expected", "Alarm"]
    caption = (
        "Whether the chances came true. Counts are rounded up to tens, and a dash hides too few patients."
    )
    yield Table(columns, without_repeats(list(map(_calibration, cells)), 1), caption, labels=2)

    columns = [
        "",
        "",
        "Within",
        "AUC",
        "Flagged, %",
        "Sensitivity, %",
        "PPV, %",
        "Warning, months",
        "Fairness",
    ]
    rows = [_ranking(cell) for cell in cells if cell["window_days"] is not None]
    caption = (
        "Whether the flag found those who were diagnosed. A patient counts in each period that scored them."
    )
    yield Table(columns, without_repeats(rows, 1), caption, labels=2)


def _title(cell: Json) -> list[str]:
    return [cell["grouping"] or _TITLES[cell["kind"]], cell["name"]]


def _calibration(cell: Json) -> list[str]:
    expected = cell["expected_rounded_up"]  # It counts no patients, so 10 may be shown.
    return [
        *_title(cell),
        *(count(cell[f"{name}_rounded_up"]) for name in ("patients", "observed")),
        decimal(expected, 0),
        estimate_cell(cell["observed_over_expected"], two_places),
        cell["findings"][0]["verdict"].capitalize() if cell["findings"] else "",
    ]


def _ranking(cell: Json) -> list[str]:
    return [
        *_title(cell),
        duration(cell["window_days"]),
        estimate_cell(cell["auc"], two_places),
        points(cell["flagged"]),
        *(
            estimate_cell(cell[name], lambda each: percent(each, 0).rstrip("%"))
            for name in ("sensitivity", "ppv")
        ),
        estimate_cell(cell["days_warned"], lambda days: decimal(12 * (days or 0) / DAYS_PER_YEAR, 0)),
        VERDICTS[cell["fairness"]["verdict"]] if cell["grouping"] else "",
    ]


def _scores(model: Json) -> Table:
    rows = [
        [
            each["period"],
            count(each["patients_rounded_up"]),
            *(percent(each[name]) for name in ("given_a_risk", "flagged")),
            percent(each["mean_chance"], 2),
            *(decimal(each[name], 2) for name in ("against_first", "against_training")),
        ]
        for each in model["scores"]
    ]
    columns = [
        "Period",
        "Patients",
        "Given a risk",
        "Flagged",
        "Mean chance",
        "Shift from the first",
        "From training",
    ]
    caption = (
        f"At the {model['scores_horizon_years']}-year horizon. A shift is the population stability index "
        f"over deciles: under 0.1 is slight, and over {SHIFTED} large. Drift alone fails no model."
    )
    return Table(columns, rows, caption)


def _codes(codes: Json) -> Iterator[Block]:
    if len(codes["stretches"]) > 1:
        yield plots.codes(codes["stretches"])
    if codes["moved"] is None:
        yield "The outcomes do not cover both the year before the first score and the latest year."
    elif not codes["moved"]:
        yield "No category of diagnoses has moved by a quarter since the year before the first score."
    else:
        rows = [
            [each["category"], percent(each["before"]), percent(each["latest"])] for each in codes["moved"]
        ]
        caption = (
            "The share of patients with a code in each category that has moved by a quarter or more, among "
            "those in view and undiagnosed all year. Some rise is usual, as the same patients grow older."
        )
        yield Table(["Category", "Year before the first score", "Latest year"], rows, caption)


def _cards(cards: Json) -> Iterator[Block]:
    rows = [
        [
            each["grouping"] or "",
            each["name"],
            *(count(each[name]) for name in ("patients_rounded_up", *ACTIONS)),
        ]
        for each in cards["actions"]
    ]
    titles = [action.capitalize() for action in ACTIONS]
    caption = (
        f"Patients with a card (cards in all: {count(cards['cards_rounded_up'])}). One accepted card counts "
        "the patient as accepted. Rounded up to tens."
    )
    yield Table(["By", "", "Patients", *titles], rows, caption, labels=2)
    since = [percent(cards["diagnosed_since"][action]) for action in ACTIONS]
    if set(since) != {MISSING}:
        caption = "The crude share diagnosed since. Clinicians chose whom to assess, so it shows no effect."
        yield Table(["", *titles], [["Diagnosed", *since]], caption)
    if cards["override_reasons"]:
        reasons = [[name, count(patients)] for name, patients in cards["override_reasons"].items()]
        yield Table(["Reason", "Patients"], reasons, "Why cards were overridden. Comments are never shown.")
