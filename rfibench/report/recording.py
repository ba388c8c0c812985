"""A recording's spectrogram, with its events drawn on it."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from rfibench.monitor.classification import Classification
from rfibench.monitor.events import Event
from rfibench.monitor.overview import Overview
from rfibench.report.canvas import colour, new_figure, styled

LANE_IN, SPECTROGRAM_IN = 0.2, 3.8
THINNEST_BOX = 0.025  # of the sampled band, so that the box around a tone does not cover it


@styled()
def recording_overview(found: Classification, overview: Overview) -> Figure:
    """Draw a lane for each label over the spectrogram, and a box around each event that has a band."""
    by_label: defaultdict[str, list[Event]] = defaultdict(list)
    for event in found.events:
        by_label[event.label].append(event)
    lanes_in = LANE_IN * max(len(by_label), 1)
    figure = new_figure(11, 0.8 + lanes_in + SPECTROGRAM_IN)
    lanes, axes = figure.subplots(2, sharex=True, height_ratios=(lanes_in, SPECTROGRAM_IN))
    unit, scale = ("s", 1) if found.duration_s >= 2 else ("ms", 1e3)
    _spectrogram(axes, overview, scale)
    least_mhz = THINNEST_BOX * np.ptp(overview.frequencies_hz) / 1e6
    # Each label is one collection, since a patch for each of 10,000 events would take 200 MiB.
    for number, events in enumerate(by_label.values()):
        bars, boxes = [], []
        for event in events:
            times = event.start_s * scale, event.end_s * scale
            bars.append(_corners(*times, number - 0.35, number + 0.35))
            if event.low_hz is not None and event.high_hz is not None:
                middle, width = (
                    (event.low_hz + event.high_hz) / 2e6,
                    max((event.high_hz - event.low_hz) / 1e6, least_mhz),
                )
                boxes.append(_corners(*times, middle - width / 2, middle + width / 2))
        lanes.add_collection(PolyCollection(bars, color=colour(number), linewidth=0.5), autolim=False)
        axes.add_collection(PolyCollection(boxes, facecolor="none", edgecolor=colour(number), lw=1.5), autolim=False)
    lanes.set_yticks(range(len(by_label)), list(by_label))
    lanes.set(ylim=(max(len(by_label), 1) - 0.5, -0.5), title=f"{found.recording}{'' if by_label else ': no events'}")
    axes.set(xlabel=f"Time, {unit}", ylabel="MHz from the centre", xlim=(0, found.duration_s * scale))
    for each in (lanes, axes):
        each.grid(False)
    return figure


def _spectrogram(axes: Axes, overview: Overview, scale: float) -> None:
    """Windows without any samples stay black. `scale` is the axis's units in a second."""
    columns, frequencies_hz = overview.columns(), overview.frequencies_hz
    levels = np.ma.log10(columns[:, np.argsort(frequencies_hz)].T).astype(np.float32) * 10
    extent = (0, len(columns) * overview.column_s * scale, frequencies_hz.min() / 1e6, frequencies_hz.max() / 1e6)
    darkest = np.quantile(levels.compressed(), 0.02) if levels.count() else None
    # Resampling the levels takes a quarter of the memory that resampling their colours would.
    image = axes.imshow(
        levels, origin="lower", aspect="auto", extent=extent, cmap="gray", vmin=darkest, interpolation_stage="data"
    )
    axes.figure.colorbar(image, ax=axes, label="dBFS a bin", pad=0.01)
    axes.set_facecolor("black")


def _corners(left: float, right: float, bottom: float, top: float) -> list[tuple[float, float]]:
    return [(left, bottom), (right, bottom), (right, top), (left, top)]
