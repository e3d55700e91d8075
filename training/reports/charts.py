"""Matplotlib figures in the house style, without pyplot and so without a display or global figures."""

import base64
import io
import math
from collections.abc import Callable
from threading import Lock
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter, NullFormatter, StrMethodFormatter

from zcor.training.reports.document import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PURPLE, RED, SKY = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY)
INK, GREY, PALE = "#1c2733", "#6b7785", "#e4e8ec"

PAGE_WIDTH = 10.0
"""Inches. Every figure spans the page, so that type has the same size in all."""
LEGEND_COLUMNS = 6
_DRAWING = Lock()
"""Matplotlib's settings are the process's, and several models may be trained at once."""

STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # A label with two dollar signs is still text.
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Finding the height by itself is a large part of Matplotlib's drawing time.
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "zcor",  # The same figures then give the same file.
}
_REASON: dict[str, Any] = {"ha": "center", "color": GREY, "backgroundcolor": "white"}


def chart(
    draw: Callable[..., object],
    *,
    alt: str,
    caption: str = "",
    columns: int = 1,
    rows: int = 1,
    height: float = 3.2,
) -> Figure:
    """Call `draw` with one `Axes` for each panel, row by row. What it labels goes in a legend below them."""
    with _DRAWING, matplotlib.rc_context(STYLE):
        figure = matplotlib.figure.Figure(figsize=(PAGE_WIDTH, height))
        panels = list(figure.subplots(rows, columns, squeeze=False).flat)
        draw(*panels)
        legend_height = _add_legend(figure, panels)
        for panel in panels:
            _spell_out_logarithms(panel)
            if not _has_data(panel):
                panel.text(0.5, 0.6, "Too few cases to show", transform=panel.transAxes, **_REASON)
        # One pass of layout. An engine left on the figure would lay it out twice more while saving.
        TightLayoutEngine(pad=0.5, w_pad=2.5, h_pad=1.5, rect=(0, legend_height / height, 1, 1)).execute(
            figure
        )
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Figure(f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", alt, caption)


def _has_data(panel: Axes) -> bool:
    """A line with the gid `guide`, such as a diagonal, is no data. Nor is a withheld figure, which is NaN."""
    lines = [line.get_xydata() for line in panel.lines if line.get_gid() != "guide"]
    shapes = [path.vertices for collection in panel.collections for path in collection.get_paths()]
    shapes += [patch.get_verts() for patch in panel.patches]
    drawn = (np.isfinite(np.reshape(points, (-1, 2))).all(axis=1) for points in (*lines, *shapes))
    return bool(panel.images) or any(points.any() for points in drawn)


def _add_legend(figure: matplotlib.figure.Figure, panels: list[Axes]) -> float:
    """Returns the inches that it needs."""
    entries = {
        label: handle
        for panel in panels
        if panel.get_legend() is None
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return 0
    columns = min(len(entries), LEGEND_COLUMNS)
    figure.legend(entries.values(), entries, loc="lower center", ncols=columns, borderaxespad=0)
    return 0.1 + 0.2 * math.ceil(len(entries) / columns)


def _spell_out_logarithms(panel: Axes) -> None:
    """Matplotlib writes the ticks of a logarithmic axis as mathematics, which the style turns off."""
    for axis in (panel.xaxis, panel.yaxis):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        if isinstance(axis.get_minor_formatter(), LogFormatter):
            axis.set_minor_formatter(NullFormatter())
