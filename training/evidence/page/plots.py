"""The panels of the report's figures, each drawn from the report's JSON."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator

from zcor.models.compiled import Floats
from zcor.training.evidence.findings import Json
from zcor.training.evidence.page.words import PREDICTORS, SEX_NAMES
from zcor.training.evidence.predictions import MODEL
from zcor.training.reports.charts import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from zcor.training.reports.numbers import percent

# Dashes and markers repeat what the colours say, for a page printed in grey.
LINES: dict[str, dict[str, Any]] = {
    MODEL: {"color": BLUE, "linewidth": 2, "zorder": 3},
    "age_sex": {"color": ORANGE, "linestyle": "--"},
    "lasso": {"color": GREEN, "linestyle": ":"},
    "boosted": {"color": PURPLE, "linestyle": "-."},
}
SEX_LINES: dict[str, dict[str, Any]] = {"F": {"color": RED}, "M": {"color": SKY, "dashes": (6, 1.5)}}
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "gid": "guide"}


def roc(axes: Axes, found: Json) -> None:
    for name, result in found["discrimination"].items():
        rates = 1 - _column(result["curve"], "specificity")
        value, low, high = _estimates(result["curve"], "sensitivity")
        axes.plot([0, *rates, 1], [0, *value, 1], label=PREDICTORS[name], **LINES[name])
        if name == MODEL:
            axes.fill_between(
                [0, *rates, 1], [0, *low, 1], [0, *high, 1], color=BLUE, alpha=0.15, linewidth=0
            )
    _roc_frame(axes, "ROC")


def roc_by_sex(axes: Axes, found: Json) -> None:
    for sex, points in found["roc_by_sex"].items():
        if points:
            rates, heights = 1 - _column(points, "specificity"), _column(points, "sensitivity")
            axes.plot([0, *rates, 1], [0, *heights, 1], label=SEX_NAMES[sex], **SEX_LINES[sex])
    _roc_frame(axes, "This model's ROC by sex")


def _roc_frame(axes: Axes, title: str) -> None:
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(title=title, xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    _percents(axes, x=True)


def precision_recall(axes: Axes, found: Json) -> None:
    for name, result in found["discrimination"].items():
        recall = _estimates(result["curve"], "sensitivity")[0]
        value, low, high = _estimates(result["curve"], "ppv")
        axes.plot(recall, value, **LINES[name])
        if name == MODEL:
            axes.fill_between(recall, low, high, color=BLUE, alpha=0.15, linewidth=0)
    axes.set(title="Precision and recall", xlabel="Sensitivity", ylabel="PPV", xlim=(0, 1), ylim=(0, None))
    _percents(axes, x=True)


def calibration(axes: Axes, found: Json) -> None:
    groups = found["calibration"]["groups"]
    predicted, observed = _column(groups, "predicted"), _estimates(groups, "observed")
    limits = min(predicted.min(), observed[0].min()) / 2, min(1, 1.5 * max(predicted.max(), observed.max()))
    axes.plot(limits, limits, **GUIDE)
    _with_bars(axes, predicted, observed, **LINES[MODEL] | {"linewidth": 1})
    axes.set(title="Calibration", xlabel="Predicted probability", ylabel="Share diagnosed")
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    axes.minorticks_off()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3) if limits[1] < 1e4 * limits[0] else (1,)))
    _percents(axes, x=True)


def net_benefit(axes: Axes, found: Json) -> None:
    for name, points in found["net_benefit"].items():
        style = LINES.get(name, {"color": INK, "linewidth": 0.9})
        benefit = 1000 * _column(points, "net_benefit")
        axes.plot(_column(points, "threshold"), benefit, label=PREDICTORS.get(name, "Flag everyone"), **style)
    axes.axhline(0, **GUIDE)
    most = 1000 * found["incidence"]
    axes.set(title="Net benefit", xlabel="Probability at which to act", ylabel="Net cases found per 1,000")
    axes.set(xlim=(0, found["net_benefit"]["everyone"][-1]["threshold"]), ylim=(-0.08 * most, 1.05 * most))
    axes.xaxis.set_major_formatter(_percent_ticks())


def aucs(axes: Axes, title: str, xlabel: str, groups: Mapping[str, Json | None]) -> None:
    """The model's AUC and that of age and sex in each group. A group with too few cases is a gap."""
    places = np.arange(len(groups), dtype=float)
    for name, key, marker in ((MODEL, "auc", "o"), ("age_sex", "age_sex_auc", "s")):
        estimates = _estimates([figures or {} for figures in groups.values()], key)
        shifted = places + (-0.05 if name == MODEL else 0.05)
        _with_bars(axes, shifted, estimates, label=PREDICTORS[name], marker=marker, **LINES[name])
    axes.axhline(0.5, **GUIDE)
    axes.set(title=title, xlabel=xlabel, ylabel="AUC", ylim=(min(0.45, axes.get_ylim()[0]), 1))
    _name_places(axes, list(groups))


def flagged_by_age(axes: Axes, bands: Sequence[Json], with_diagnosed: bool) -> None:
    places = np.arange(len(bands))
    shift = 0.14 * with_diagnosed
    axes.bar(places - shift, _column(bands, "flagged"), 0.5, color=SKY, label="Flagged")
    if with_diagnosed:
        axes.bar(places + 0.32, _column(bands, "diagnosed"), 0.14, color=GREY, label="Diagnosed")
    for place, band in zip(places - shift, bands, strict=True):
        above = place, band["flagged"] or 0
        axes.annotate(
            percent(band["flagged"]), above, (0, 2), textcoords="offset points", ha="center", size=8
        )
    axes.set(title="Who is flagged", xlabel="Age at screening", ylabel="Share of the band")
    axes.set_ylim(0, max(1.05 * axes.get_ylim()[1], 0.01))
    _name_places(axes, [band["ages"] for band in bands])
    _percents(axes)


def by_age_and_sex(axes: Axes, bands: Sequence[Json], sexes: Sequence[str], key: str) -> None:
    for sex, marker in zip(sexes, "os", strict=False):
        values = _column([band[sex] for band in bands], key)
        axes.plot(range(len(bands)), values, marker=marker, label=SEX_NAMES[sex], **SEX_LINES[sex])
    axes.set(xlabel="Age", ylim=(0, None))
    _name_places(axes, [band["ages"] for band in bands])
    axes.tick_params(axis="x", labelrotation=45)


def importance(axes: Axes, sex: str, categories: Sequence[Json], widest: float) -> None:
    axes.barh(np.arange(len(categories)), _column(categories, "change"), 0.7, color=SEX_LINES[sex]["color"])
    _name_rows(axes, [each["title"] for each in categories], 38)
    axes.set(title=SEX_NAMES[sex], xlabel="Mean change in score", xlim=(0, 1.05 * widest))
    axes.xaxis.set_major_formatter(_percent_ticks())


def spectrum(axes: Axes, sex: str, codes: Sequence[Json]) -> None:
    value, low, high = _estimates(codes, "log_odds_ratio")
    places, colour = np.arange(len(codes)), SEX_LINES[sex]["color"]
    axes.hlines(places, low, high, color=colour, linewidth=1.2)
    axes.plot(value, places, "o", color=colour)
    _name_rows(axes, [f"{each['code']} {each['description']}" for each in codes], 64)
    axes.set(
        title=SEX_NAMES[sex], xlabel="Log odds ratio, true positives against true negatives", xlim=(0, None)
    )


def _column(entries: Sequence[Json], key: str) -> Floats:
    return np.array([entry.get(key) for entry in entries], float)


def _estimates(entries: Sequence[Json], key: str) -> Floats:
    """The values, the lower ends and the upper ends."""
    return np.array(
        [_column([entry.get(key, {}) for entry in entries], end) for end in ("value", "low", "high")]
    )


def _with_bars(axes: Axes, places: Floats, estimates: Floats, **style: Any) -> None:
    axes.vlines(places, estimates[1], estimates[2], color=style["color"], linewidth=1, alpha=0.6)
    axes.plot(places, estimates[0], **{"marker": "o", **style})


def _name_places(axes: Axes, names: Sequence[str]) -> None:
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, max(len(names), 1) - 0.5)
    axes.grid(False, axis="x")


def _name_rows(axes: Axes, names: Sequence[str], width: int) -> None:
    axes.set_yticks(range(len(names)), [textwrap.shorten(name, width, placeholder="…") for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")


def _percent_ticks() -> FuncFormatter:
    return FuncFormatter(lambda share, _: f"{100 * share:z.4g}%")


def _percents(axes: Axes, x: bool = False) -> None:
    for axis in (axes.yaxis, axes.xaxis)[: 1 + x]:
        axis.set_major_formatter(_percent_ticks())
