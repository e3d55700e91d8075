import base64
import json
import re
import sys
from datetime import date

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from zcor.training.reports import numbers
from zcor.training.reports.charts import chart
from zcor.training.reports.document import (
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

MARKUP = '"><script>alert(1)</script> $a$'


def svg_of(figure):
    return base64.b64decode(figure.source.partition(",")[2]).decode()


def line(label=MARKUP, scale="linear"):
    def draw(axes):
        axes.plot([1, 1000], [1, 2], label=label)
        axes.set_xscale(scale)

    return chart(draw, alt=label, caption=label)


def test_text_stays_text_in_every_block_and_nothing_is_fetched():
    blocks = [
        MARKUP,
        Heading(MARKUP),
        Notice(MARKUP),
        Bullets([MARKUP]),
        Facts({MARKUP: MARKUP}),
        Tiles([Tile(MARKUP, MARKUP, MARKUP)]),
        Table([MARKUP] * 3, [[MARKUP] * 3, [MARKUP] * 2], MARKUP),
        line(),
    ]
    page = render(MARKUP, MARKUP, [Section(MARKUP, blocks)], simulated=False)
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 25
    assert "://" not in page
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:src|href)="([^"]*)', page))
    assert 'colspan="2"' in page


def test_only_simulated_data_gets_the_banner():
    assert "made-up patients" in render("Title", "", [], simulated=True)
    assert "simulated" not in render("Title", "", [], simulated=False).lower()


def test_a_chart_is_repeatable_and_keeps_labels_as_text():
    svg = svg_of(line())
    assert svg == svg_of(line())
    assert "&lt;/script&gt; $a$" in svg
    assert "matplotlib.pyplot" not in sys.modules


def test_logarithmic_ticks_are_plain_numbers():
    assert ">1,000<" in svg_of(line("line", "log"))


def test_counts_from_one_to_ten_are_withheld():
    assert [numbers.suppress(n) for n in (0, 1, 10, 11)] == [0, None, None, 11]
    assert [numbers.count(n) for n in (0, 1, 10, None, 1100)] == ["0", *["withheld"] * 3, "1,100"]


@given(st.lists(st.integers(0, 30), max_size=6))
def test_the_total_does_not_give_suppressed_parts_away(counts):
    shown = numbers.suppress_parts(counts)
    known = [part for part in shown if part is not None]
    assert all(part in (None, count) for part, count in zip(shown, counts, strict=True))
    assert not any(1 <= part <= 10 for part in known)
    assert sum(counts) <= 10 or not 1 <= sum(counts) - sum(known) <= 10
    assert None not in shown or any(1 <= count <= 10 for count in counts)


def test_json_has_no_nan():
    value = {"a": np.array([0.5, np.nan]), 5: (np.int64(2), float("inf"), np.True_), "day": date(2020, 1, 2)}
    assert json.loads(numbers.to_json(value)) == {"a": [0.5, None], "5": [2, None, True], "day": "2020-01-02"}


def test_missing_figures_are_dashes():
    assert [numbers.decimal(x) for x in (0.12345, -0.0001, None, np.nan)] == ["0.123", "0.000", "–", "–"]
    assert [numbers.percent(x) for x in (0.12345, None)] == ["12.3%", "–"]


def test_a_panel_with_nothing_to_draw_says_why():
    def draw(withheld, drawn, bars):
        withheld.plot([0, 1], [np.nan, np.nan])
        withheld.vlines([0], [np.nan], [np.nan])
        withheld.axhline(0.5, gid="guide")
        drawn.plot([0, 1], [np.nan, 0.7], "o")
        bars.bar([0], [0.2])

    assert svg_of(chart(draw, columns=3, alt="")).count("Too few cases to show") == 1
