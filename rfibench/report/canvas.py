"""The look that all figures share, and their encoding."""

import io
import re
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import PercentFormatter

from rfibench.report.table import one_line

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#8e5bd0", "#8c6d31", "#999999")
INK, MUTED, PAPER = "#1c2430", "#55606e", "#ffffff"
# In a page, each colour gives way to a variable of style.css, so that a figure follows the light or the dark theme.
THEME = {INK: "ink", MUTED: "muted", PAPER: "paper"} | {each: f"series-{n}" for n, each in enumerate(COLOURS)}
DPI = 120
CHART_DPI = 160
LEGEND_CHARACTERS = 50  # on a line of a figure of the usual width
LEGEND_LINE_IN = 0.21
# No date and no program's version, so that the same figure is always the same file.
FORMATS: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": dict.fromkeys(("CreationDate", "Creator", "Producer")),
}
# Embedding all of DejaVu Sans in a PDF takes longer than drawing the figure. This is its most used part, and any other
# character falls back to the whole font.
fontManager.addfont(Path(__file__).parent / "font" / "chart-sans.ttf")
STYLE: dict[Any, Any] = {
    "font.family": ["Chart Sans", "sans-serif"],
    "text.parse_math": False,  # Names are users' text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": "medium",
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
    "svg.fonttype": "none",
    "svg.hashsalt": "rfibench",
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply the shared style. It is used as a decorator on each function that draws or encodes a figure."""
    with matplotlib.rc_context(STYLE):
        yield


def new_figure(width_in: float = 4.5, height_in: float = 3.1) -> Figure:
    """Make an empty figure. At the default size, its text can be read on a phone and in one column of a paper."""
    return Figure(figsize=(width_in, height_in), layout="constrained")


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def line_style(number: int) -> str:
    """Choose a line's style, which tells lines apart once the colours repeat. Matplotlib and CSS share its name."""
    return ("solid", "dashed", "dotted")[number // len(COLOURS) % 3]


def in_percent(axes: Axes, label: str) -> None:
    axes.set_ylabel(label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def wrapped(text: str, characters: int) -> str:
    return textwrap.fill(one_line(text), characters)


def add_legend(figure: Figure, marks: Mapping[str, Any]) -> None:
    """Name the marks below the axes, where no name covers a curve, and make the figure taller by that much."""
    if not marks:
        return
    names = [wrapped(name, LEGEND_CHARACTERS) for name in marks]
    columns = max(1, min(len(names), (LEGEND_CHARACTERS + 6) // (max(map(len, names)) + 7)))
    lines = -(-sum(len(name.splitlines()) for name in names) // columns)
    figure.legend(list(marks.values()), names, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + LEGEND_LINE_IN * lines + 0.1)


@styled()
def encode(figure: Figure, kind: str, dpi: int = CHART_DPI) -> bytes:
    """Save a figure in one of the `FORMATS`. Laying it out takes as long as drawing it, so that is done only once."""
    encoded = io.BytesIO()
    if engine := figure.get_layout_engine():
        figure.set_dpi(dpi)
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(encoded, format=kind, dpi=dpi, metadata=FORMATS[kind])
    return encoded.getvalue()


def to_png(figure: Figure) -> bytes:
    return encode(figure, "png", DPI)


def for_page(svg: str, prefix: str) -> str:
    """Turn an SVG file into an element of a page. The prefix keeps its groups' ids apart from other figures'."""

    def themed(match: re.Match[str]) -> str:
        return f"var(--{THEME[match[0]]})" if match[0] in THEME else match[0]

    element = re.sub(r'(?<= style=")[^"<]*', lambda style: re.sub("#[0-9a-f]{6}", themed, style[0]), svg)
    element = element[element.index("<svg") :].replace('<g id="', f'<g id="{prefix}-')
    # At a pixel for each point, text is 10 px high. A figure too wide for that scrolls.
    return re.sub(r'width="([\d.]+)pt"', r'style="min-width: \1px" \g<0>', element, count=1)
