"""What a report is made of, and how it becomes HTML. All text is escaped, so none of it can be markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Notice:
    """Something that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Terms, each with its explanation."""

    entries: Mapping[str, str]


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Tiles:
    """Headline figures in large type, side by side."""

    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Table:
    """The first `labels` columns name the row; the others hold figures. A short row's last cell fills it."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    labels: int = 1
    groups: Sequence[tuple[str, int]] = ()
    """Titles above the columns, each with the number of columns that it spans."""


@dataclass(frozen=True, repr=False)
class Figure:
    """Made by `zcor.training.reports.charts.chart`."""

    source: str
    alt: str
    caption: str


Block = str | Heading | Notice | Bullets | Facts | Tiles | Table | Figure
"""A plain string is a paragraph."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def render(title: str, subtitle: str, sections: Sequence[Section], *, simulated: bool) -> str:
    """The page. It has no script and asks for nothing from outside, so it can be mailed, filed or printed."""
    environment = Environment(
        loader=PackageLoader("zcor.training.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("report.html").render(
        title=title, subtitle=subtitle, sections=sections, simulated=simulated, version=version("zcor")
    )
