"""One page of incidents from the logs of one or many monitors."""

import base64
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from rfibench.monitor import wording
from rfibench.monitor.history import MOST_INCIDENTS, MOST_PICTURED, History
from rfibench.monitor.lines import End, Excerpt
from rfibench.report.canvas import colour, new_figure, styled, to_png
from rfibench.report.pages import templates
from rfibench.report.sky import sky_figure

SIGNATURE = '<meta name="generator" content="rfibench report">'
MOST_ROWS = 12  # of a timeline
DAY_S = 86_400

Placed = tuple[str, End]  # an incident, and the name of where it was seen


def incidents_page(histories: Sequence[History]) -> str:
    def placed(history: History, incident: End) -> Placed:
        """A folder of many recordings names each, and a stream goes by its folder."""
        names = [history.name] * (len(histories) > 1) + [incident.recording or ""] * (not history.status)
        return ": ".join(names) or incident.recording or "", incident

    def in_time(each: Placed) -> tuple[float, str, float]:
        return each[1].start_time.timestamp() if each[1].start_time else np.inf, each[0], each[1].start_s

    listed = sorted((placed(history, each) for history in histories for each in history.incidents), key=in_time)
    listed = listed[-MOST_INCIDENTS:]
    strongest = [placed(history, each) for history in histories for each in history.strongest]
    strongest = sorted(strongest, key=lambda each: -(each[1].peak_jnr_db or 0))[:MOST_PICTURED]
    labels = sum((history.labels for history in histories), Counter[str]())
    colours = defaultdict(lambda: colour(9), {label: colour(number) for number, label in enumerate(labels)})
    groups = [[each for each in listed if bool(each[1].start_time) == timed] for timed in (True, False)]
    watched = {history.name if len(histories) > 1 else "": history.watched for history in histories if history.watched}
    overviews = [_overview(group, watched if group is groups[0] else {}, colours) for group in groups if group]
    return (
        templates()
        .get_template("incidents.html")
        .render(
            signature=SIGNATURE,
            histories=histories,
            count=sum(history.count for history in histories),
            labels=labels.most_common(),
            listed=listed,
            overviews=list(map(_embedded, overviews)),
            pictured=[(*each, _embedded(_close_up(each[1], colours))) for each in strongest],
            skies=[(each.name, _embedded(figure)) for each in histories[:MOST_ROWS] if (figure := sky_figure(each))],
            wording=wording,
        )
    )


def _embedded(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(to_png(figure)).decode()}"


def _place(incident: End, times_s: Any) -> np.ndarray:
    """Times from the recording's start on a figure's axis, which is in Matplotlib's days if the incident has a date."""
    if incident.start_time is None:
        return np.asarray(times_s)
    return dates.date2num(incident.start_time) + (np.asarray(times_s) - incident.start_s) / DAY_S


@styled()
def _overview(listed: list[Placed], watched: dict[str, Any], colours: dict[str, str]) -> Figure:
    """The timeline, with a row for each place, over the level against time."""
    places = list(dict.fromkeys([*(name for name, _ in listed), *filter(None, watched)]))
    names = places if len(places) <= MOST_ROWS else [*places[: MOST_ROWS - 1], "all others"]
    row_of = {name: min(number, len(names) - 1) for number, name in enumerate(places)}
    figure = new_figure(11, 3.6 + 0.3 * len(names))
    timeline, level = figure.subplots(2, sharex=True, height_ratios=(0.5 + 0.3 * len(names), 2.4))
    bars, points = defaultdict[str, list[Any]](list), defaultdict[str, list[Any]](list)
    for name, incident in listed:
        start, end = _place(incident, [incident.start_s, incident.start_s + incident.length_s])
        for number, label in enumerate(incident.labels):
            height = 0.7 / len(incident.labels)
            bars[label].append((row_of[name] - 0.35 + (number + 0.5) * height, end - start, height, start))
        for label, pairs in incident.levels.items():
            points[label] += [
                *zip(_place(incident, [time_s for time_s, _ in pairs]), (db for _, db in pairs), strict=True)
            ]
            points[label].append((np.nan, np.nan))
    for name, spans in watched.items():
        starts, ends = (np.array([dates.date2num(time) for time in side]) for side in zip(*spans, strict=True))
        timeline.broken_barh(
            [*zip(starts, ends - starts, strict=True)], (row_of.get(name, 0) - 0.45, 0.9), color="0.88"
        )
    for label, rows in bars.items():  # The edge keeps an incident of a millisecond visible in a month.
        shapes = [[(x, y - h / 2), (x + w, y - h / 2), (x + w, y + h / 2), (x, y + h / 2)] for y, w, h, x in rows]
        timeline.add_collection(PolyCollection(shapes, color=colours[label], linewidth=1.2))
    for label, pairs in points.items():
        level.plot(*np.array(pairs).T, ".-", color=colours[label], markersize=3, linewidth=1)
    low, high = level.get_ylim()
    level.set_ylim(min(low, high - 6), high + 1)
    timeline.autoscale_view()
    timeline.set_yticks(range(len(names)), [name if len(name) < 36 else f"…{name[-34:]}" for name in names])
    timeline.set_ylim(len(names) - 0.5, -0.5)
    timeline.grid(False, axis="y")
    level.set(ylabel="Level over the noise, dB", xlabel="Seconds from the recording's start")
    if listed[0][1].start_time:
        locator = dates.AutoDateLocator()
        level.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
        level.set_xlabel("UTC")
    keys = {label: colours[label] for label in bars} | ({"watched": "0.88"} if watched else {})
    handles = [Patch(color=each) for each in keys.values()]
    figure.legend(handles, list(keys), loc="outside lower center", ncols=min(len(keys), 8))
    return figure


@styled()
def _close_up(incident: End, colours: dict[str, str]) -> Figure:
    figure = new_figure(11, 3)
    level, picture = figure.subplots(1, 2, width_ratios=(2, 3))
    unit, scale = ("s", 1) if incident.length_s >= 2 else ("ms", 1e3)
    for label, pairs in incident.levels.items():
        times_s, levels_db = np.array(pairs).reshape(-1, 2).T
        level.plot((times_s - incident.start_s) * scale, levels_db, ".", color=colours[label], label=label)
    if incident.levels:
        low, high = level.get_ylim()
        level.set_ylim(min(low, high - 6), high + 1)
        level.legend()
    level.set(xlabel=f"{unit} from its start", ylabel="Level over the noise, dB")
    if incident.excerpt:
        periods_s = [event.period_s for event in incident.longest if event.period_s and event.label == "chirp"]
        _spectrogram(picture, incident.excerpt, min(periods_s, default=None))
    else:
        picture.set_axis_off()
    return figure


def _spectrogram(axes: Axes, excerpt: Excerpt, period_s: float | None) -> None:
    """With frames short enough, and a span of few enough periods, that each sweep is seen as a line."""
    x, rate_hz = excerpt.samples(), excerpt.sample_rate_hz
    period = (period_s or np.inf) * rate_hz
    x, frame = x[: int(min(max(6 * period, 128), len(x)))], int(min(max(1.8 * period**0.5, 6), 64))
    if len(x) < frame:
        return
    hop = max(len(x) // 512, 1)
    frames = np.lib.stride_tricks.sliding_window_view(x, frame)[::hop] * np.hanning(frame + 2)[1:-1]
    levels = 20 * np.log10(np.abs(np.fft.fftshift(np.fft.fft(frames, 128), axes=1)).T + 1e-3)
    extent = (0.0, len(frames) * hop / rate_hz * 1e6, -rate_hz / 2e6, rate_hz / 2e6)
    image = axes.imshow(levels - levels.max(), origin="lower", aspect="auto", extent=extent, vmin=-30, cmap="magma")
    axes.figure.colorbar(image, ax=axes, label="dB", pad=0.01)
    axes.set(xlabel="µs, at its peak", ylabel="MHz from the centre")
    axes.grid(False)
