"""The paper's Fig. 2: one patient's timeline and transitions. It is their record, so no report holds it."""

from collections import Counter
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from zcor.models.compiled import Ints
from zcor.models.errors import InputError
from zcor.models.icd.hierarchy import CHAPTER, LEVELS, label, outline, symbols
from zcor.models.predictability.sequence import last_days
from zcor.models.readers.dataset import Dataset
from zcor.training.predictability.figures import TITLES
from zcor.training.reports.charts import BLUE, GREY, ORANGE, chart
from zcor.training.reports.document import Notice, Section, render

MAX_NODES, MAX_LINKS = 30, 150
"""More cannot be read, so the commonest are drawn."""


class Network(NamedTuple):
    nodes: Counter[str]
    """The number of visits with each symbol."""
    links: Counter[tuple[str, str]]
    """How often the second was recorded at the visit after one with the first."""


def history_of(dataset: Dataset, patient_id: str) -> tuple[Ints, Ints]:
    """The days and codes of a patient's diagnoses up to `as_of`."""
    for shard in dataset.shards:
        if patient_id in (histories := shard.load()).ids:
            place = histories.ids.index(patient_id)
            _, days, codes = histories.diagnoses.take(np.array([place]))
            if not (read := days <= last_days(histories)[place]).any():
                raise InputError("the patient to draw has an invalid record, or no usable diagnosis")
            return days[read], codes[read]
    raise InputError("the patient to draw is not in the data")


def network(days: Ints, codes: Ints, level: int) -> Network:
    visits: dict[int, set[str]] = {}
    for day, symbol in zip(days.tolist(), symbols(codes, level).tolist(), strict=True):
        visits.setdefault(day, set()).add(label(level, symbol))
    ordered = [sorted(visit) for visit in visits.values()]
    return Network(
        Counter(name for visit in ordered for name in visit),
        Counter(link for pair in pairwise(ordered) for link in product(*pair)),
    )


def patient_page(dataset: Dataset, patient_id: str) -> str:
    days, codes = history_of(dataset, patient_id)

    def draw(*panels: Axes) -> None:
        for level, panel in enumerate(panels):
            _draw_network(panel, network(days, codes, level), f"{'BCDE'[level]}. {TITLES[LEVELS[level]]}")

    timeline = chart(
        partial(_draw_timeline, days, codes),
        alt="Diagnoses by quarter and chapter",
        caption="A circle's area is the number of diagnoses in that quarter and ICD-9 chapter.",
        height=4,
    )
    caption = (
        "An arrow leads from each diagnosis of a visit to each of the next visit. Its width grows with how "
        "often that happened, and a circle's area with the visits that have the diagnosis. An orange rim "
        f"means that it followed itself. At most {MAX_NODES} diagnoses and {MAX_LINKS} arrows are drawn."
    )
    networks = chart(draw, alt="Transitions at four levels", caption=caption, columns=2, rows=2, height=10)
    private = Notice(
        "This page is one patient's record. Keep it as you keep the data, apart from the report."
    )
    return render(
        f"Diagnoses of {patient_id}",
        f"{len(days):,} diagnoses at {len(np.unique(days)):,} visits",
        [Section("Timeline", [private, timeline]), Section("Transitions", [networks])],
        simulated=dataset.simulated,
    )


def _draw_timeline(days: Ints, codes: Ints, panel: Axes) -> None:
    quarters = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) // 3
    chapters, rows = np.unique(symbols(codes, CHAPTER), return_inverse=True)
    (quarters, rows), counts = np.unique([quarters, rows], axis=1, return_counts=True)
    panel.scatter(1970 + (quarters + 0.5) / 4, rows, 150 * counts / max(counts.max(), 5), BLUE)
    panel.set_yticks(range(len(chapters)), [" ".join(outline(CHAPTER)[each]) for each in chapters.tolist()])
    panel.locator_params("x", integer=True, min_n_ticks=1)
    panel.ticklabel_format(axis="x", useOffset=False)
    panel.set_xlim(1970 + quarters.min() // 4, 1971 + quarters.max() // 4)
    panel.set(title="A. By quarter", ylim=(len(chapters) - 0.5, -0.5))


def _draw_network(panel: Axes, found: Network, title: str) -> None:
    names = sorted(name for name, _ in found.nodes.most_common(MAX_NODES))
    angles = np.linspace(0, 2 * np.pi, len(names), endpoint=False)
    places = dict(zip(names, zip(np.sin(angles), np.cos(angles), strict=True), strict=True))
    links = [(a, b, n) for (a, b), n in found.links.most_common() if a != b and a in places and b in places]
    for source, target, times in links[:MAX_LINKS]:
        strength = times / max(links[0][2], 3)
        arrow = FancyArrowPatch(places[source], places[target], shrinkA=9, shrinkB=9, mutation_scale=8)
        arrow.set(arrowstyle="-|>", connectionstyle="arc3,rad=0.12", color=GREY)
        arrow.set(linewidth=0.4 + 2.5 * strength, alpha=0.3 + 0.6 * strength)
        panel.add_patch(arrow)
    for name, (x, y) in places.items():
        rim = ORANGE if found.links[name, name] else BLUE
        area = 300 * found.nodes[name] / max(*found.nodes.values(), 5)
        panel.scatter(x, y, area, BLUE, edgecolors=rim, linewidths=1.5, zorder=3)
        panel.text(1.24 * x, 1.15 * y, name, ha="center", va="center", fontsize=7)
    panel.set(title=title, xlim=(-1.45, 1.45), ylim=(-1.3, 1.3), aspect="equal")
    panel.axis("off")
