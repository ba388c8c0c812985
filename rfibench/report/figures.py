"""Figures of one result, and of several together. A shaded band or a bar is a 95% interval."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from rfibench.report import formats
from rfibench.report.canvas import MUTED, add_legend, colour, in_percent, line_style, new_figure, styled, wrapped
from rfibench.runs.result import Result
from rfibench.scoring.intervals import wilson
from rfibench.scoring.scores import Rate

MARKERS = "osD^vPX<>*x"  # One more than the colours, so that the two do not repeat together.
MOST_CATEGORIES = 40

Curve = Mapping[float, Rate]


def _numbered(results: Mapping[str, Result]) -> Iterator[tuple[int, str, Result]]:
    return ((number, name, result) for number, (name, result) in enumerate(results.items()))


def _line(axes: Axes, x: Sequence[float], y: Sequence[float], number: int) -> Artist:
    return axes.plot(x, y, linestyle=line_style(number), color=colour(number), marker=".", markersize=4)[0]


def _bands(curves: Mapping[str, Curve], x_label: str, y_label: str, legend: bool = True) -> Figure:
    """Draw each curve with its interval. An empty curve is left out, but still takes its turn in the colours."""
    figure, lines = new_figure(), {}
    axes = figure.subplots()
    for number, (name, curve) in enumerate(curves.items()):
        if curve:
            low, high = np.transpose([rate.interval for rate in curve.values()])
            axes.fill_between(list(curve), low, high, color=colour(number), alpha=0.15, lw=0)
            lines[name] = _line(axes, list(curve), [rate.value for rate in curve.values()], number)
    axes.set_xlabel(x_label)
    axes.set_ylim(max(axes.get_ylim()[0], -0.01), 1.01)
    in_percent(axes, y_label)
    if legend:
        add_legend(figure, lines)
    return figure


def _logarithmic(axes: Axes, low: float, high: float) -> None:
    """Make the x axis logarithmic, with plain numbers and as many of them as have room."""
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 3)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: formats.count(value)))
    axes.xaxis.set_minor_locator(NullLocator())


def _level_axis(results: Mapping[str, Result]) -> str:
    return f"{next(iter(results.values())).level_name}, dB"


@styled()
def training_curves(result: Result) -> Figure:
    figure, lines = new_figure(height_in=3.8), {}
    panels = figure.subplots(2, sharex=True)
    for axes, measure in zip(panels, ("accuracy", "loss"), strict=True):
        for seed in result.seeds:
            epochs = [epoch for epoch in result.history if epoch.seed == seed]
            for number, split in enumerate(("train", "validation")):
                values = [getattr(epoch, f"{split}_{measure}") for epoch in epochs]
                lines[split] = _line(axes, [epoch.epoch for epoch in epochs], values, number)
    in_percent(panels[0], "Accuracy")
    panels[1].set(xlabel="Epoch", ylabel="Loss")
    panels[1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    add_legend(figure, lines)
    return figure


@styled()
def confusion(result: Result) -> Figure:
    counts, names = np.array(result.confusion_matrix), [wrapped(name, 16) for name in result.classes]
    rows = np.array([[each.n * len(result.seeds)] for each in result.per_class])
    cell_in = max(0.4, 0.1 * len(str(counts.max())))
    figure = new_figure(max(4.5, 1.3 + cell_in * len(names)), max(3.6, 1.3 + 0.3 * len(names)))
    axes, ticks = figure.subplots(), np.arange(len(names))
    # One colour at varying opacity, so that the counts can be read on a light page and on a dark one.
    shades = np.tile(to_rgba_array(colour(0)), (*counts.shape, 1))
    shades[..., 3] = 0.03 + 0.55 * np.sqrt(counts / np.maximum(rows, 1))
    edges = np.arange(len(names) + 1) - 0.5
    axes.pcolormesh(edges, edges, shades)
    for (row, column), value in np.ndenumerate(counts):
        axes.text(column, row, str(value), ha="center", va="center", in_layout=False)
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(ticks, names, **slant if max(map(len, names)) > 5 else {})
    axes.set_yticks(ticks, names)
    axes.set(xlabel="Predicted", ylabel="True", title="Rows of test" + ", summed over seeds" * (len(result.seeds) > 1))
    axes.invert_yaxis()
    axes.grid(False)
    return figure


@styled()
def snr_curves(results: Mapping[str, Result], legend: bool = True) -> Figure:
    curves = {
        name: {point.snr_db: Rate(value=point.accuracy, interval=point.interval, n=point.n) for point in each.snr_curve}
        for name, each in results.items()
    }
    return _bands(curves, _level_axis(results), "Accuracy on sweep", legend)


@styled()
def class_curves(result: Result) -> Figure:
    """Draw each class's recall against the level.

    Single labels share a level's rows equally, which gives each class an interval. Sets do not, and so get none.
    """
    curves: dict[str, dict[float, Rate]] = {name: {} for name in result.classes}
    for point in result.snr_curve:
        rows = max(point.n // len(point.per_class), 1)
        for name, recall in zip(result.classes, point.per_class, strict=False):
            if recall is not None:
                interval = (recall, recall) if result.multi_label else wilson(recall, rows)
                curves[name][point.snr_db] = Rate(value=recall, interval=interval, n=rows)
    return _bands(curves, f"{result.level_name}, dB", "Recall on sweep")


@styled()
def singles_and_pairs(result: Result) -> Figure:
    points = {"One emitter": result.singles_curve, "Two emitters, by the stronger": result.pairs_curve}
    curves = {name: {point.snr_db: point for point in curve} for name, curve in points.items()}
    return _bands(curves, f"{result.level_name}, dB", "Accuracy on sweep")


@styled()
def rate_curves(results: Mapping[str, Result], key: str, y_label: str, legend: bool = True) -> Figure:
    """Draw the curve that each result has under this key."""
    curves = {name: {point.snr_db: point for point in getattr(result, key)} for name, result in results.items()}
    return _bands(curves, _level_axis(results), y_label, legend)


@styled()
def detection_curves(results: Mapping[str, Result]) -> Figure:
    curves = {
        f"{name}: false alarms {formats.rate(result.false_alarm_rate)}": {
            point.snr_db: point.detection for point in result.snr_curve if point.detection
        }
        for name, result in results.items()
    }
    return _bands(curves, _level_axis(results), "Probability of detection")


@styled()
def roc_curves(results: Mapping[str, Result]) -> Figure:
    """Draw detection against false alarms. Their axis is logarithmic, since a receiver works at the low end."""
    figure, lines = new_figure(), {}
    axes = figure.subplots()
    for number, name, result in _numbered(results):
        if points := [point for point in result.roc if point.false_alarm_rate]:
            lines[f"{name}: AUROC {formats.fraction(result.detection_auroc)}"] = _line(
                axes, [point.false_alarm_rate for point in points], [point.detection for point in points], number
            )
    _logarithmic(axes, axes.dataLim.x0, 1)
    axes.set_xlabel("False alarms on test")
    axes.set_ylim(max(axes.get_ylim()[0], -0.01), 1.005)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value * 100:g}%"))
    in_percent(axes, "Probability of detection")
    add_legend(figure, lines)
    return figure


@styled()
def calibration_curves(results: Mapping[str, Result]) -> Figure:
    """Draw accuracy against confidence. A marker's area is its share of the rows, and the line skips tiny bins."""
    figure, lines = new_figure(), {}
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="dotted")
    for number, name, result in _numbered(results):
        if result.calibration:
            x, y, rows = np.transpose([(each.confidence, each.accuracy, each.n) for each in result.calibration])
            filled = rows >= min(10, rows.max())
            lines[f"{name}: ECE {formats.percent(result.ece)}"] = _line(axes, x[filled], y[filled], number)
            axes.scatter(x, y, 6 + 400 * rows / rows.sum(), colour(number), alpha=0.4, linewidths=0, clip_on=False)
    axes.set(xlabel="Probability given to the predicted label")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    in_percent(axes, "Accuracy on test")
    add_legend(figure, lines)
    return figure


@styled()
def scores_by(results: Mapping[str, Result], column: str, legend: bool = True) -> Figure:
    """Draw accuracy against a parameter, or detection if only the rows of `unseen` have that parameter."""
    groups = {name: result.by.get(column, ()) for name, result in results.items()}
    every = [group for own in groups.values() for group in own]
    key, label = "accuracy", "Accuracy on test"
    if sum(bool(group.unseen_detection) for group in every) > 1 >= sum(bool(group.accuracy) for group in every):
        key, label = "unseen_detection", "Detection on unseen"
    rates = {name: {group: rate for group in own if (rate := getattr(group, key))} for name, own in groups.items()}
    if not (values := [group.value for own in rates.values() for group in own if group.value is not None]):
        named = {name: {group.name: rate for group, rate in own.items()} for name, own in rates.items()}
        return _categories(named, label, legend)
    curves = {
        name: {group.value: rate for group, rate in own.items() if group.value is not None}
        for name, own in rates.items()
    }
    figure = _bands(curves, column, label, legend)
    if min(values) > 0 and max(values) > 20 * min(values) and not column.endswith("_db"):
        _logarithmic(figure.axes[0], min(values), max(values))
    elif all(value.is_integer() for value in values):
        figure.axes[0].xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    return figure


def _categories(rates: Mapping[str, Mapping[str, Rate]], label: str, legend: bool) -> Figure:
    """Draw a rate for each category, on a row of its own. Of very many categories, only the worst are drawn."""
    lowest: dict[str, float] = {}
    for own in rates.values():
        lowest |= {name: min(rate.value, lowest.get(name, 1)) for name, rate in own.items()}
    names = sorted(sorted(lowest, key=lowest.__getitem__)[:MOST_CATEGORIES])
    texts = [wrapped(name, 22) for name in names]
    row_in = max(0.1 + 0.07 * len(rates), *(0.08 + 0.17 * len(text.splitlines()) for text in texts))
    figure, marks = new_figure(height_in=1 + row_in * len(names)), {}
    axes = figure.subplots()
    for number, (model, own) in enumerate(rates.items()):
        if shown := {row: own[name] for row, name in enumerate(names) if name in own}:
            values, low, high = np.transpose([(rate.value, *rate.interval) for rate in shown.values()])
            rows = np.array(list(shown)) + 0.7 * ((number + 0.5) / len(rates) - 0.5)
            errors = np.abs([values - low, high - values])
            marks[model] = axes.errorbar(values, rows, xerr=errors, ms=4, **_marker(number))
    axes.set_yticks(range(len(names)), texts)
    axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
    if len(names) < len(lowest):
        axes.set_title(f"The lowest {len(names)} of {len(lowest):,}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    if legend:
        add_legend(figure, marks)
    return figure


def _marker(number: int) -> dict[str, Any]:
    return {"fmt": MARKERS[number % len(MARKERS)], "color": colour(number), "capsize": 2}


def _accuracy_against(axes: Axes, results: Mapping[str, Result], costs: Mapping[str, float]) -> dict[str, Any]:
    marks = {}
    for number, name, result in _numbered(results):
        if name in costs:
            errors = np.abs(np.array(result.accuracy_interval) - result.accuracy)[:, None]
            marks[name] = axes.errorbar(costs[name], result.accuracy, errors, **_marker(number))
    _logarithmic(axes, min(costs.values()) / 2, max(costs.values()) * 2)
    axes.set_xlim(min(costs.values()) / 2, max(costs.values()) * 2)
    in_percent(axes, "Accuracy on test")
    return marks


@styled()
def accuracy_against_flops(results: Mapping[str, Result]) -> Figure | None:
    flops = {name: result.flops for name, result in results.items() if result.flops}
    if not flops:
        return None
    figure = new_figure()
    add_legend(figure, _accuracy_against(figure.subplots(), results, flops))
    figure.axes[0].set_xlabel("FLOPs a record, front end included")
    return figure


@styled()
def accuracy_against_latency(results: Mapping[str, Result]) -> Figure | None:
    """Draw one panel for each kind of hardware, since latencies from different hardware do not compare."""
    panels: dict[str, dict[str, float]] = {}
    for name, result in results.items():
        for row in result.latency:
            if row.batch_size == 1:
                panels.setdefault(formats.hardware_text(row), {})[name] = row.median_ms
    if not panels:
        return None
    figure, marks = new_figure(height_in=3.3 * len(panels)), dict[str, Any]()
    for (axes,), (hardware, latencies) in zip(figure.subplots(len(panels), squeeze=False), panels.items(), strict=True):
        marks |= _accuracy_against(axes, results, latencies)
        axes.set(xlabel="Median latency at batch 1, ms", title=wrapped(hardware, 44))
    add_legend(figure, marks)
    return figure
