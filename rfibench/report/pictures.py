"""A report's figures: saved beside it in three formats, and placed in its page."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from rfibench.files import write_derived
from rfibench.report.canvas import FORMATS, encode, for_page


@dataclass(frozen=True)
class Chart:
    """A figure, the name of its files, and its caption."""

    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Picture:
    """What a page shows of a chart."""

    caption: str
    svg: str
    files: dict[str, str]  # by format


def save_charts(folder: Path, charts: Iterable[Chart]) -> list[Picture]:
    """Save each chart in every format, and return what a page needs to show it."""
    pictures = []
    for chart in charts:
        encoded = {kind: encode(chart.figure, kind) for kind in FORMATS}
        files = {kind: f"{chart.name}.{kind}" for kind in FORMATS}
        for kind, name in files.items():
            write_derived(folder / name, encoded[kind])
        pictures.append(Picture(chart.caption, for_page(encoded["svg"].decode(), chart.name), files))
    return pictures
