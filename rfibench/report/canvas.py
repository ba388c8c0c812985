"""The look that all figures share, and their encoding."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#8e5bd0", "#8c6d31", "#999999")
DPI = 120
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Names are users' text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": "medium",
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "rfibench",
}


@contextmanager
def styled() -> Iterator[None]:
    """Also a decorator, for each function that draws or encodes."""
    with matplotlib.rc_context(STYLE):
        yield


def new_figure(width_in: float = 6.4, height_in: float = 4.2) -> Figure:
    return Figure(figsize=(width_in, height_in), layout="constrained")


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def line_style(number: int) -> str:
    """Tells lines apart once the colours repeat. Matplotlib and CSS know it by the same name."""
    return ("solid", "dashed", "dotted")[number // len(COLOURS) % 3]


def in_percent(axes: Axes, label: str) -> None:
    axes.set_ylabel(label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


@styled()
def to_png(figure: Figure) -> bytes:
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=DPI, metadata={"Software": None})
    return encoded.getvalue()


@styled()
def to_svg(figure: Figure, prefix: str) -> str:
    """An element to place inside a page. The prefix keeps its groups' ids apart from other figures'."""
    encoded = io.StringIO()
    figure.savefig(encoded, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    text = encoded.getvalue()
    return text[text.index("<svg") :].replace('<g id="', f'<g id="{prefix}-')
