"""The figures of the monitor's report."""

from datetime import date

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter

from zcor.training.evidence.fairness import AGREEMENT
from zcor.training.programme.verdicts import duration
from zcor.training.reports.charts import BLUE, GREY, ORANGE, PALE, RED, chart
from zcor.training.reports.document import Figure
from zcor.training.reports.numbers import Json

MOST_CELLS = 24
_COLOURS = {"failed": RED, "in doubt": ORANGE}
_PREFIXES = {"year": "Outcomes ", "period": "Scored "}


def agreement(found: Json) -> Figure:
    cells = [cell for cell in found["cells"] if cell["observed_over_expected"]]
    kept = sorted(range(len(cells)), key=lambda place: place > 0 and not cells[place]["findings"])[
        :MOST_CELLS
    ]
    shown = [cells[place] for place in sorted(kept)]

    def draw(ratios: Axes, curve: Axes) -> None:
        ratios.axvspan(*AGREEMENT, color=PALE)
        ratios.axvline(1, color=GREY, linewidth=0.8)
        for place, cell in enumerate(shown):
            ratio = cell["observed_over_expected"]
            colour = _COLOURS[cell["findings"][0]["verdict"]] if cell["findings"] else BLUE
            ratios.plot([ratio["low"], ratio["high"]], [place, place], color=colour)
            ratios.plot(ratio["value"], place, "o", color=colour)
        ratios.set_yticks(range(len(shown)), list(map(_label, shown)))
        ratios.set(
            title="Observed over expected",
            ylim=(len(shown) - 0.4, -0.6),
            xlim=(0, max(1.6, ratios.get_xlim()[1])),
        )
        ratios.grid(False, axis="y")

        curve.set(
            title=f"Diagnosed within {duration(found['window_days'])}", xlabel="Predicted", ylabel="Observed"
        )
        curve.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle="--", gid="guide")
        for group in found["calibration"]:
            chance, observed = group["predicted"], group["observed"]
            curve.plot([chance, chance], [observed["low"], observed["high"]], color=BLUE)
            curve.plot(chance, observed["value"], "o", color=BLUE)
        top = max(curve.get_xlim()[1], curve.get_ylim()[1])
        curve.set(xlim=(0, top), ylim=(0, top))
        for axis in (curve.xaxis, curve.yaxis):
            axis.set_major_formatter(PercentFormatter(1))

    more = f" The tables have {len(cells) - len(shown):,} more." * (len(cells) > len(shown))
    caption = (
        "Left: the grey band is agreement; red has failed and orange is in doubt."
        f"{more} Right: groups of rising chance, which lie on the line if the chances come true. "
        "Bars are 95% intervals."
    )
    height = max(3.2, 0.8 + 0.2 * len(shown))
    return chart(draw, alt="Observed against expected diagnoses", caption=caption, columns=2, height=height)


def codes(stretches: list[Json]) -> Figure:
    def draw(volume: Axes, unreadable: Axes) -> None:
        days = [date.fromisoformat(each["until"]) for each in stretches]
        panels = {
            volume: ("codes_a_year", "Codes a patient a year"),
            unreadable: ("unreadable", "Unreadable codes"),
        }
        for panel, (name, title) in panels.items():
            values = [float("nan") if each[name] is None else each[name] for each in stretches]
            panel.plot(days, values, "o-", color=BLUE, clip_on=False)  # type: ignore[arg-type]
            panel.set(title=title, ylim=(0, 1.2 * max(0.01, *(each[name] or 0 for each in stretches))))
            panel.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
            panel.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))  # type: ignore[no-untyped-call]
        unreadable.yaxis.set_major_formatter(PercentFormatter(1))

    caption = (
        "Among the scored patients, for the stretch that ends at each point. A fall at the very end suggests "
        "records that are yet to arrive: judge with an earlier --until."
    )
    return chart(draw, alt="The volume of codes over time", caption=caption, columns=2, height=2.4)


def _label(cell: Json) -> str:
    name = cell["name"].lower() if cell["kind"] == "year" else cell["name"]
    text = f"{cell['grouping']} {name}" if cell["grouping"] else _PREFIXES.get(cell["kind"], "") + name
    text = "".join(each if each.isprintable() else " " for each in text)  # SVG can hold no control character.
    return text if len(text) <= 32 else f"{text[:31]}…"
