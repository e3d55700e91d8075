"""The study's plots, drawn from its published results."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from zcor.models.records.histories import DAYS_PER_YEAR
from zcor.training.predictability.settings import ORDER
from zcor.training.reports.charts import BLUE, COLOURS, GREEN, GREY, ORANGE, PURPLE, chart
from zcor.training.reports.document import Figure

Results = dict[str, Any]

TITLES = {
    "cat1": "Chapter (cat1)",
    "cat2": "Section (cat2)",
    "cat3": "Category (cat3)",
    "cat4": "Code (cat4)",
}
ARRANGEMENTS = {
    "real": ("Real order", BLUE),
    "shuffled_within": ("Shuffled within each patient", ORANGE),
    "shuffled_across": ("Shuffled across patients", GREEN),
}
MEASURES = {"random": GREY, "uncorrelated": PURPLE, "correlated": BLUE, "shuffled": ORANGE}
ORDERS = range(1, ORDER + 1)


def _density(panel: Axes, histogram: Results, peak: bool = False, **style: Any) -> None:
    """Bins differ in width, so the height is a count for each unit of the horizontal axis."""
    if histogram["counts"]:
        heights = histogram["counts"] / np.diff(histogram["edges"])
        panel.stairs(heights / heights.max() if peak else heights, histogram["edges"], **style)


def descriptive(found: Results) -> Figure:
    def draw(*panels: Axes) -> None:
        sizes, weeks, medians, gaps, coverage, lengths = panels
        for panel, name, title, unit, counted in (
            (sizes, "codes_per_visit", "A. Codes in a visit", "Codes", "Visits"),
            (
                medians,
                "median_days_between_visits",
                "C. A patient's median gap",
                "Days",
                "Density of patients",
            ),
            (gaps, "days_between_visits", "D. Gaps between visits", "Days", "Gaps"),
            (lengths, "codes_per_patient", "F. Codes in a history", "Codes", "Density of patients"),
        ):
            _density(panel, found[name], fill=True)
            panel.set(title=title, xlabel=unit, ylabel=counted)
            if panel is not gaps and panel.has_data():
                panel.set_xscale("log")
        gaps.set_xticks(range(0, 61, 7))
        if sizes.has_data():
            sizes.set_yscale("log")
        if weekly := found["weekly_visits"]:
            years = 1970 + np.array(list(weekly), "datetime64[D]").astype(int) / DAYS_PER_YEAR
            weeks.plot(years, list(weekly.values()), ".", ms=2)
            weeks.set_xlim(np.floor(years[0]), np.floor(years[-1]) + 1)
            weeks.locator_params("x", integer=True, nbins=5)
            weeks.ticklabel_format(axis="x", useOffset=False)
        weeks.set(title="B. Visits in a week", ylabel="Over the month's median")
        coverage.semilogx(found["code_coverage"]["codes"], found["code_coverage"]["share"])
        coverage.set(
            title="E. The commonest codes", xlabel="Codes", ylabel="Share of diagnoses", ylim=(0, 1.02)
        )
        coverage.yaxis.set_major_formatter(PercentFormatter(1))

    caption = (
        "Before any filter. Thin bins are joined, and a wide bin's height is its count for each day or code. "
        "A spike in B suggests a batch import; weeks with few visits are left out."
    )
    return chart(
        draw, alt="Six descriptive plots of the records", caption=caption, columns=3, rows=2, height=5.2
    )


def distributions(levels: Results) -> Figure:
    def draw(*panels: Axes) -> None:
        for (level, found), upper, lower in zip(levels.items(), panels[:4], panels[4:], strict=True):
            for panel, kind in ((upper, "entropy"), (lower, "predictability")):
                for measure, colour in MEASURES.items():
                    if measure in found[kind]:
                        _density(
                            panel,
                            found[kind][measure],
                            peak=True,
                            color=colour,
                            label=measure.capitalize(),
                            lw=1.3,
                        )
                panel.set_yticks([])
            upper.set(title=TITLES[level], xlabel="Entropy, bits")
            lower.set(xlabel="Bound on predictability", xlim=(0, 1))
        for panel in (panels[0], panels[4]):
            panel.set_ylabel("Density of patients")

    return chart(
        draw,
        alt="Distributions of the entropies and bounds",
        caption="Each curve is scaled to its own peak.",
        columns=4,
        rows=2,
        height=4.8,
    )


def _band(panel: Axes, estimates: list[Results], label: str, colour: str) -> None:
    mean, low, high = ([each[key] for each in estimates] for key in ("mean", "low", "high"))
    panel.plot(ORDERS, mean, "o-", color=colour, label=label)
    panel.fill_between(ORDERS, low, high, color=colour, alpha=0.15, lw=0)
    panel.set_xticks(ORDERS)


def ngrams(levels: Results) -> Figure:
    def draw(*panels: Axes) -> None:
        for (level, found), upper, lower in zip(levels.items(), panels[:4], panels[4:], strict=True):
            for name, (label, colour) in ARRANGEMENTS.items():
                _band(upper, [each[name]["cross_entropy"] for each in found["ngrams"]], label, colour)
                _band(lower, [each[name]["predictability"] for each in found["ngrams"]], label, colour)
            upper.set_title(TITLES[level])
            lower.set_xlabel("Order")
        panels[0].set_ylabel("Cross-entropy, bits")
        panels[4].set_ylabel("Estimated predictability")

    alt = "Cross-entropy and predictability by order, for real and shuffled histories"
    return chart(draw, alt=alt, caption="Bands are 95% intervals.", columns=4, rows=2, height=4.8)


def bias(levels: Results) -> Figure:
    def draw(bits: Axes, distinct: Axes) -> None:
        for (level, found), colour in zip(levels.items(), COLOURS, strict=False):
            trusted = np.array([each["bias"]["trusted"] for each in found["ngrams"]])
            for panel, key in ((bits, "bits_per_order"), (distinct, "distinct")):
                values = np.array([each["bias"][key] for each in found["ngrams"]])
                panel.semilogy(ORDERS, values, "o--", color=colour, mfc="white", lw=1)
                panel.semilogy(
                    np.array(ORDERS)[trusted], values[trusted], "o-", color=colour, label=TITLES[level]
                )
        bits.set(title="Miller-Madow bias over the order", ylabel="Bits", xlabel="Order", xticks=ORDERS)
        distinct.set(title="Distinct n-grams", xlabel="Order", xticks=ORDERS)

    caption = "Open points: too few tokens for each distinct n-gram, so the bias is likely understated."
    return chart(draw, alt="Bias and distinct n-grams by order", caption=caption, columns=2)


def convergence(found: Results) -> Figure:
    def draw(*panels: Axes) -> None:
        for ngram, panel in zip(found["ngrams"], panels, strict=True):
            for shift, (name, (label, colour)) in enumerate(ARRANGEMENTS.items(), -1):
                folds = ngram[name]["quartiles_by_training_percent"]
                low, middle, high = np.transpose(list(folds.values()))
                percents = np.array(list(folds), int)
                spread = (middle - low, high - middle)
                panel.errorbar(percents + shift, middle, spread, fmt="o-", color=colour, label=label)
            panel.set(title=f"Order {ngram['order']}", xticks=percents, xlabel="Training patients, %")
            panel.ticklabel_format(axis="y", useOffset=False)
        panels[0].set_ylabel("Cross-entropy, bits")

    caption = "Full codes (cat4): the median and quartiles of the folds. The JSON has every level."
    return chart(draw, alt="Cross-entropy by the size of the training set", caption=caption, columns=ORDER)


def stability(levels: Results) -> Figure:
    def draw(*panels: Axes) -> None:
        for (level, found), panel in zip(levels.items(), panels, strict=True):
            for ngram in found["ngrams"]:
                changes = ngram["change_across_folds"]
                percent = np.maximum(100 * np.array(list(changes.values())), 0.001)
                panel.semilogx(percent, np.array(list(changes), int), label=f"Order {ngram['order']}")
            panel.set(title=TITLES[level], xlabel="Change, %", xlim=(0.001, 200), xticks=(0.01, 1, 100))
        panels[0].set_ylabel("Changes no larger, %")

    caption = "How far an n-gram's probability moves between two folds, weighted by how often it occurs."
    return chart(draw, alt="Change in n-gram probabilities between folds", caption=caption, columns=4)
