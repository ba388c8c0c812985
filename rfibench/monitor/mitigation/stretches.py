"""Cutting a recording into stretches in which the monitor sees the same emitters, as its samples arrive."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rfibench.monitor.baseline import Baseline
from rfibench.monitor.emitters import CHIRP
from rfibench.monitor.events import NOT_FINITE, SILENT
from rfibench.monitor.floor import Floor
from rfibench.monitor.judging import Judged, judge
from rfibench.monitor.network import Network
from rfibench.monitor.sources import Failure
from rfibench.monitor.tones import Followed
from rfibench.monitor.watch import Watch, tones_among
from rfibench.monitor.windows import BATCH_WINDOWS, Axes
from rfibench.recordings.recording import Capture, Recording

# All of these count windows.
REACH = 2  # An emitter is taken to stay on through gaps of twice this.
SHORTEST = 4  # A briefer stretch goes with its neighbour.
CONTEXT = 4  # on each side of a cut through an emitter, so that the filters make no seam there
UNSETTLED = 2 * REACH + SHORTEST  # The latest windows may yet change their labels.
ENOUGH = 64  # of a stretch that goes on, before it is cut


class Stretch(NamedTuple):
    """The recording's samples from `start` are `samples[own]`, and the rest of `samples` is their context.

    `loose` gives the samples at its start and at its end among which an emitter comes on or goes off.
    `period` is that of a sweep, in complex samples. `clean` is the spectrum of a clean sky, if one has been seen,
    and `jammed` is that of the latest windows with an emitter.
    """

    capture: Capture | None
    start: int
    samples: np.ndarray
    own: slice
    labels: frozenset[str] = frozenset()
    loose: tuple[int, int] = (0, 0)
    period: float | None = None
    clean: np.ndarray | None = None
    jammed: np.ndarray | None = None


def stretches(
    network: Network, recording: Recording, baseline: Baseline | None, stop: threading.Event
) -> Generator[Stretch, None, None]:
    """Yield every sample once, in order. A pipe ends once `stop` is set."""
    store, cutter = _Store(recording), None
    with closing(judge(network, [replace(recording, read=store.read)], BATCH_WINDOWS, False, stop)) as steps:
        for step in steps:
            if isinstance(step, Failure) and recording.length is not None:
                raise step.error
            if cutter and step and not (isinstance(step, Judged) and step.capture == cutter.capture):
                yield from cutter.cut(final=True)
                cutter = None
            if isinstance(step, Failure):  # What a pipe gave until then has been kept.
                raise step.error
            if isinstance(step, Judged):
                if cutter is None:
                    yield from store.unjudged(step.capture.start)
                    cutter = _Cutter(network, step, baseline, store)
                cutter.add(step)
                yield from cutter.cut(final=False)
    yield from store.unjudged(recording.length or 0)


class _Store:
    """Keeps the samples that the monitor reads on its own threads, until they have been given out."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.arrived, self.blocks = recording, deque[np.ndarray](), deque[np.ndarray]()
        self.first = self.given = self.count = 0

    def read(self, start: int, stop: int | None, block: int) -> Iterator[np.ndarray]:
        for samples in self.recording.read(start, stop, block):
            self.arrived.append(samples)
            self.count += len(samples)
            yield samples

    def take(self, start: int, stop: int) -> np.ndarray:
        """Nothing before `start` can be taken afterwards."""
        while self.arrived:
            self.blocks.append(self.arrived.popleft())
        while self.first + len(self.blocks[0]) <= start:
            self.first += len(self.blocks.popleft())
        parts, at = [], self.first
        for block in self.blocks:
            if at >= stop:
                break
            parts.append(block[max(start - at, 0) : stop - at])
            at += len(block)
        return np.concatenate(parts)

    def unjudged(self, stop: int) -> Iterator[Stretch]:
        """Captures that are too short for the monitor stay as they are."""
        if stop > self.given:
            start, self.given = self.given, stop
            yield Stretch(None, start, self.take(start, stop), slice(0, stop - start))


class _Cutter:
    """Holds one capture's latest windows, each with a bit for every label. The first `done` have been given out."""

    def __init__(self, network: Network, first: Judged, baseline: Baseline | None, store: _Store) -> None:
        recording, self.capture, self.store = first.recording, first.capture, store
        axes = Axes.of(recording, first.look.x.shape[1])
        floor = baseline.floor_for(recording, self.capture) if baseline else Floor(axes.offset)
        self.watch = Watch(network.task.classes, floor, recording.is_real, axes.window_s)
        self.edges, self.marks, self.done = first.look.cuts.edges[:1], np.zeros(0, int), 0
        self.bits: dict[str, int] = {}
        self.tones: list[Followed] = []
        self.period: float | None = None
        self.clean, self.jammed = floor.first, None
        self.last = -1  # the marks of the last stretch, if there was one

    def add(self, judged: Judged) -> None:
        edges = judged.look.cuts.edges
        marks, times_s = np.zeros(len(edges) - 1, int), edges / judged.recording.sample_rate_hz
        sightings = list(self.watch.sightings(judged.look, judged.scenes, judged.each, times_s, self.tones))
        self.tones = tones_among([each.emitter for each in sightings])
        for each in sightings:
            if (label := each.emitter.label) not in (SILENT, NOT_FINITE) and each.since_s is None:
                marks[each.windows] |= self.bits.setdefault(label, 1 << len(self.bits))
                self.period = each.emitter.period if label == CHIRP else self.period
        if self.clean is None and (clean := judged.look.valid & (marks == 0)).sum() >= 2 * SHORTEST:
            self.clean = np.median(judged.look.spectrum[clean], axis=0)
        if marks.any():
            self.jammed = judged.look.spectrum[marks > 0].mean(axis=0)
        self.edges, self.marks = np.append(self.edges, edges[1:]), np.append(self.marks, marks)

    def cut(self, final: bool) -> Iterator[Stretch]:
        if final:  # The monitor may leave out the last few samples.
            self.edges = np.append(self.edges[:-1], self.capture.stop or self.store.count)
        marks = _tidied(self.marks)
        end = len(marks) - UNSETTLED * (not final)
        for start, stop in _runs(marks[self.done : max(end, 0)], self.done):
            if stop == end and not final and stop - start < ENOUGH:
                break
            yield self._stretch(int(marks[start]), start, stop, int(marks[stop]) if stop < len(marks) else -1)
        dropped = max(self.done - UNSETTLED, 0)
        self.edges, self.marks, self.done = self.edges[dropped:], self.marks[dropped:], self.done - dropped

    def _stretch(self, mark: int, start: int, stop: int, following: int) -> Stretch:
        before, after = (CONTEXT * (other == mark != 0) for other in (self.last, following))
        places = np.clip([start - before, start, start + 2, stop - 2, stop, stop + after], 0, len(self.marks))
        first, begin, inner_begin, inner_end, end, last = self.edges[places].tolist()
        first = max(first, self.store.first)
        loose = (inner_begin - begin) * (self.last == 0), (end - inner_end) * (following == 0)
        labels = frozenset(label for label, bit in self.bits.items() if mark & bit)
        self.last, self.done, self.store.given = mark, stop, end
        samples, period = self.store.take(first, last), self.period if CHIRP in labels else None
        return Stretch(
            self.capture,
            begin,
            samples,
            slice(begin - first, end - first),
            labels,
            loose,
            period,
            self.clean,
            self.jammed,
        )


def _runs(marks: np.ndarray, offset: int = 0) -> Iterable[tuple[int, int]]:
    """The start and the stop of each run of equal values."""
    return pairwise((offset + np.flatnonzero(np.diff(marks, prepend=-1, append=-1))).tolist())


def _tidied(marks: np.ndarray) -> np.ndarray:
    """Close each label's gaps, and take in the clean window on each side, where an emitter may have been too brief."""
    if len(marks) == 1:
        return marks
    for join in [np.bitwise_or] * REACH + [np.bitwise_and] * REACH:
        padded = np.pad(marks, 1, "edge")
        marks = join(join(padded[:-2], padded[2:]), marks)
    padded = np.pad(marks, 1)
    marks = np.where(marks, marks, np.maximum(padded[:-2], padded[2:]))
    for start, stop in _runs(marks):
        if marks[start] and stop - start < SHORTEST:
            before, after = marks[start - 1] if start else 0, marks[stop] if stop < len(marks) else 0
            marks[start:stop] = before or after or marks[start]
    return marks
