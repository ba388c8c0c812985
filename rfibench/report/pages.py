"""HTML pages from templates, with all text escaped."""

import base64
from collections.abc import Mapping
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from rfibench.files import write_bytes
from rfibench.report import formats, summaries
from rfibench.report.canvas import to_png

CAPTIONS = {
    "confusion": "Confusion matrix",
    "snr": "Accuracy against SNR",
    "snr-by-class": "Accuracy against SNR, by class",
    "detection": "Probability of detection",
    "training": "Training and validation curves",
    "flops": "Accuracy against FLOPs",
    "latency": "Accuracy against latency",
}


def templates(*packages: str) -> Environment:
    """The report's templates, and those of any other packages."""
    loader = ChoiceLoader([PackageLoader(package) for package in (*packages, "rfibench.report")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(formats=formats, summaries=summaries, captions=CAPTIONS)
    return environment


def save_figures(folder: Path, figures: Mapping[str, Figure | None]) -> dict[str, str]:
    """Write each as NAME.png, and return each as a URL that holds the picture itself."""
    embedded = {}
    for name, figure in figures.items():
        if figure is not None:
            png = to_png(figure)
            write_bytes(folder / f"{name}.png", png)
            embedded[name] = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return embedded
