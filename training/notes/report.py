"""The reports of a notes model: the paper's Table 2 by day, and the look-back curves of its Figure 3."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from zcor.models.compiled import Bools, Ints
from zcor.models.notes.model import ASSERT, NotesModel, StoredModel
from zcor.models.notes.stays import LAST_ELEMENT
from zcor.models.store.artifact import MIN_PATIENTS
from zcor.training.notes.search import COMBINATIONS, CURVE_THRESHOLD, Search, f1
from zcor.training.reports.charts import COLOURS, INK, chart
from zcor.training.reports.document import Block, Facts, Notice, Section, Table, Tile, Tiles, render
from zcor.training.reports.numbers import count, decimal, is_small, percent, suppress

_CELLS = ("tp", "fp", "fn", "tn")
_RATES = {"precision": "P", "npv": "NPV", "recall": "R", "specificity": "Spec", "accuracy": "Acc", "f1": "F1"}
_TYPES = {ASSERT: "assertions"} | {
    f"{kind[0]}{length}": f"{kind} {length}-grams" for kind in ("word", "concept") for length in (1, 2, 3)
}
_SHOWN_FEATURES = 12


class Outcomes(NamedTuple):
    """For each instance: its stay, day and label, and the verdicts of the model and of the two rules."""

    stays: Ints
    days: Ints
    labels: Bools
    model: Bools
    rule: Bools
    """The paper's, which is the baseline."""
    recent: Bools

    def metrics(self) -> dict[str, Any]:
        days = {int(day): self.days == day for day in np.unique(self.days)}
        withheld = [day for day, rows in days.items() if self._rests_on_few(rows)]
        everything = np.ones_like(self.labels)
        # The totals, less the days that are shown, must not give away the days that are not.
        small = self._rests_on_few(everything) or self._rests_on_few(np.isin(self.days, withheld))
        return {
            "stays": suppress(len(np.unique(self.stays))),
            "aggregate": self._row(everything, small),
            "days": {day: self._row(rows, day in withheld) for day, rows in days.items()},
        }

    def _cells(self, rows: Bools) -> list[Bools]:
        labels, verdicts = self.labels, self.model
        return [
            rows & cell
            for cell in (labels & verdicts, ~labels & verdicts, labels & ~verdicts, ~labels & ~verdicts)
        ]

    def _rests_on_few(self, rows: Bools) -> bool:
        return any(is_small(len(np.unique(self.stays[cell]))) for cell in self._cells(rows))

    def _row(self, rows: Bools, small: bool) -> dict[str, Any]:
        """One count and the exact rates would give the other counts, so a `small` row has neither."""
        labels = self.labels[rows]
        tp, fp, fn, tn = counts = [int(cell.sum()) for cell in self._cells(rows)]
        fractions = [(tp, tp + fp), (tn, tn + fn), (tp, tp + fn), (tn, tn + fp), (tp + tn, len(labels))]
        rates = [part / whole if whole else None for part, whole in [*fractions, (2 * tp, 2 * tp + fp + fn)]]
        rates += [f1(labels, rule[rows]) if labels.any() else None for rule in (self.rule, self.recent)]
        return {name: None if small else n for name, n in zip(_CELLS, counts, strict=True)} | {
            name: rate and round(rate, 2 if small else 4)
            for name, rate in zip([*_RATES, "rule_f1", "recent_f1"], rates, strict=True)
        }


def training_report(
    name: str,
    model: StoredModel,
    search: Search,
    combined: dict[str, list[float]],
    outcomes: Outcomes,
    min_patients: int,
    simulated: bool,
) -> str:
    method = (
        "Nested cross-validation: each fifth of the stays is predicted by a model whose look-backs, features "
        "and weights were chosen on the other four. A patient's days stay in one fold, and so do stays with "
        "equal notes."
    )
    sections = [
        _results(outcomes, [method]),
        _lookbacks(search),
        _combinations(combined),
        _features(model, search, min_patients),
        Section("Phenotype", [Facts({"Terms": ", ".join(model.terms), **_excluded(model)})]),
    ]
    return render(
        f"{name}: {model.phenotype.name} from notes", "Training report", sections, simulated=simulated
    )


def evaluation_report(
    model: NotesModel, outcomes: Outcomes, *, simulated: bool, trained_on_these: bool
) -> str:
    method: list[Block] = [
        "Each day's verdict is the stored model's, from the notes written by the end of that day."
    ]
    if trained_on_these:
        method.append(Notice("The model was trained on these very stays, so these figures flatter it."))
    title = f"{model.artifact.reference}: {model.phenotype.name} from notes"
    return render(title, "Evaluation report", [_results(outcomes, method)], simulated=simulated)


def _excluded(model: StoredModel) -> dict[str, str]:
    return {"Excluded": ", ".join(model.phenotype.exclude)} if model.phenotype.exclude else {}


def _results(outcomes: Outcomes, method: list[Block]) -> Section:
    metrics = outcomes.metrics()
    overall = metrics["aggregate"]
    rows = {f"Day {day}{'+' * (day == LAST_ELEMENT)}": row for day, row in metrics["days"].items()}
    tiles = [
        Tile("F1", _rate(overall, "f1"), "the model, over all days"),
        Tile("F1 of the baseline", _rate(overall, "rule_f1"), "the assertion-majority rule"),
        Tile("F1 with no model", _rate(overall, "recent_f1"), "the recent-evidence rule"),
        Tile("Stays", count(metrics["stays"])),
    ]
    table = Table(
        ["Day", *map(str.upper, _CELLS), *_RATES.values(), "Majority F1", "Recent F1"],
        [
            [
                day,
                *(count(row[cell]) for cell in _CELLS),
                *(_rate(row, rate) for rate in [*_RATES, "rule_f1", "recent_f1"]),
            ]
            for day, row in (rows | {"Aggregate": overall}).items()
        ],
        "True and false positives and negatives, precision, negative predictive value, recall, specificity, "
        "accuracy and F1, then the F1 of the assertion-majority and recent-evidence rules. "
        f"Where a count comes from fewer than {MIN_PATIENTS} patients, the row's counts are "
        "withheld and its rates rounded.",
    )
    return Section("Results by day", [Tiles(tiles), *method, table])


def _rate(row: dict[str, Any], name: str) -> str:
    return percent(row[name], 0 if row["tp"] is None else 1)


def _lookbacks(search: Search) -> Section:
    def draw(words: Axes, concepts: Axes, assertions: Axes) -> None:
        panels = {"w": words, "c": concepts, "a": assertions}
        for (name, title), colour in zip(_TYPES.items(), (INK, *COLOURS), strict=True):
            if curve := search.lookback_curves.get(name):
                panels[name[0]].plot(curve, marker="o", color=colour, label=title)
        scores = [score for curve in search.lookback_curves.values() for score in curve]
        for panel, title in zip(panels.values(), ("Words", "Concepts", "Assertions"), strict=True):
            panel.set(title=title, xlabel="Look-back, days", ylim=(min(scores) - 0.03, max(scores) + 0.03))
            panel.set_xticks(range(len(search.lookback_curves[ASSERT])))
        words.set_ylabel("F1")

    caption = (
        f"Cross-validated F1 of each feature type alone, with its best {CURVE_THRESHOLD} features. Each type "
        "enters the search with the look-back at which its curve is highest."
    )
    return Section(
        "Look-back", [chart(draw, alt="F1 by look-back for each feature type", caption=caption, columns=3)]
    )


def _combinations(curves: dict[str, list[float]]) -> Section:
    def draw(*panels: Axes) -> None:
        scores = [score for curve in curves.values() for score in curve]
        for panel, (title, names) in zip(panels, COMBINATIONS.items(), strict=True):
            for name in filter(curves.__contains__, names):
                panel.plot(curves[name], marker="o", label=name)
            panel.set(
                title=title,
                xlabel="Look-back, days",
                ylabel="F1",
                ylim=(min(scores) - 0.03, max(scores) + 0.03),
            )
            panel.set_xticks(range(len(curves[ASSERT])))
            if panel.lines:
                panel.legend()

    caption = (
        f"Cross-validated F1 of feature types read together, each with its best {CURVE_THRESHOLD} features "
        "and all with one look-back. w1 to w3 are word n-grams, and c1 to c3 concept n-grams."
    )
    figure = chart(
        draw, alt="F1 by look-back for combined feature types", caption=caption, columns=2, rows=2, height=6
    )
    return Section("Feature types combined", [figure])


def _features(model: StoredModel, search: Search, min_patients: int) -> Section:
    steps = Table(
        ["Step", "F1"],
        [[step.capitalize(), percent(score)] for step, score in search.steps],
        "The search on all stays. Its F1 is what it maximised, so it is optimistic: quote the table above.",
    )
    types = Table(
        ["Feature type", "Look-back, days", "Features"],
        [
            [f"{_TYPES[name]} ({name})", str(held.lookback), f"{len(held.weights):,}"]
            for name, held in model.types.items()
        ],
        f"What the model reads. No n-gram was seen in fewer than {min_patients:,} patients.",
    )
    weights = [
        (weight, _TYPES[name], (" " if name[0] == "w" else ", ").join(feature))
        for name, held in model.types.items()
        for feature, weight in zip(held.features, held.weights, strict=True)
    ]
    weights.sort(key=lambda entry: -abs(entry[0]))
    strongest = Table(
        ["Feature", "Type", "Weight"],
        [[text, kind, decimal(weight)] for weight, kind, text in weights[:_SHOWN_FEATURES]],
        "The largest weights. A positive one speaks for the phenotype.",
        labels=2,
    )
    return Section("Features", [steps, types, strongest])
