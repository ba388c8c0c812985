"""The figure of C/N0 against time."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.figure import Figure

from rfibench.monitor.history import History
from rfibench.report.canvas import new_figure, styled

MOST_SHADED = 200  # incidents
UNSEEN_DB = 4  # under the lowest level, where the times without any satellite are marked


@styled()
def sky_figure(history: History) -> Figure | None:
    """Draw a folder's curves of C/N0 over its incidents. Return None if it never saw a satellite."""
    curves = {name: points.items for name, points in history.sky.items()}
    if not (levels := [level for points in curves.values() for _, level in points if level is not None]):
        return None
    figure = new_figure(11, 3.4)
    axes, seen, looked = figure.subplots(), set[Any](), set[Any]()
    for number, (name, points) in enumerate(curves.items()):
        times, values = zip(*points, strict=True)
        shade = colormaps["tab20"]((2 * number + number // 10) % 20)
        style: dict[str, Any] = {"color": shade, "markersize": 4, "linewidth": 1, "label": _short(name)}
        axes.step(times, np.array(values, float), ".-", where="post", **style)  # A reading holds until the next.
        looked.update(times)
        seen.update(time for time, level in points if level is not None)
    if unseen := sorted(looked - seen):
        axes.plot(unseen, [min(levels) - UNSEEN_DB] * len(unseen), "x", color="0.2", markersize=4, label="none seen")
    is_dated = isinstance(next(iter(looked)), datetime)
    for number, span in enumerate(_incident_spans(history, is_dated)):
        axes.axvspan(*span, color="0.88", zorder=0, label=None if number else "incident")
    axes.set(ylabel="C/N0, dB-Hz", xlabel="UTC" if is_dated else "Seconds from the recording's start")
    if is_dated:
        locator = dates.AutoDateLocator()
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    figure.legend(loc="outside lower center", ncols=8 if max(map(len, curves)) < 20 else 3)
    return figure


def _short(name: str) -> str:
    """Matplotlib leaves a name that starts with an underscore out of the legend, so each starts with a space."""
    return " " + (name if len(name) < 36 else f"…{name[-34:]}")


def _incident_spans(history: History, is_dated: bool) -> Sequence[tuple[Any, Any]]:
    incidents = list(history.incidents)[-MOST_SHADED:]
    if is_dated:
        dated = [(each.start_time, each.length_s) for each in incidents if each.start_time]
        return [(start, start + timedelta(seconds=length_s)) for start, length_s in dated]
    of_one_recording = len({each.recording for each in incidents}) == 1 and all("PRN" in name for name in history.sky)
    return [(each.start_s, each.start_s + each.length_s) for each in incidents if of_one_recording]
