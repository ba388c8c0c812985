"""Cutting a recording into stretches in which the monitor sees the same emitters, as its samples arrive."""

import math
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
from rfibench.monitor.mitigation.bursts import LONGEST_BURST_S, calm_under_bursts
from rfibench.monitor.mitigation.lobe import Lobe
from rfibench.monitor.mitigation.passband import Passband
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
LOOSE = 2  # at a stretch's start or end, within which its emitter comes on or goes off
UNSETTLED = 2 * REACH + SHORTEST  # The latest windows may yet change their labels.
ENOUGH = 64  # of a stretch that goes on, before it is cut

# A window's mark has a bit for each of its labels.
CLEAN_MARK, NO_WINDOW = 0, -1


class Interference(NamedTuple):
    """What the monitor has found in a stretch, and the `lobe` of the signal that is wanted from it.

    `period` is that of a sweep, in complex samples. `loose` counts the samples at the stretch's start and at its end
    among which an emitter comes on or goes off. `calm` has a value for each of the lobe's segments: the noise around
    the burst in which it lies, or infinity if it lies in none.
    """

    labels: frozenset[str]
    lobe: Lobe
    period: float | None
    loose: tuple[int, int]
    calm: np.ndarray


class Stretch(NamedTuple):
    """The recording's samples from `start` are `samples[own]`, and the rest of `samples` is their context."""

    capture: Capture | None
    start: int
    samples: np.ndarray
    own: slice
    interference: Interference | None = None

    @property
    def labels(self) -> frozenset[str]:
        return self.interference.labels if self.interference else frozenset()

    @property
    def goes_on(self) -> bool:
        """Whether it continues the stretch before it, with the same emitters."""
        return bool(self.own.start)


def stretches(
    network: Network, recording: Recording, baseline: Baseline | None, stop: threading.Event
) -> Generator[Stretch, None, None]:
    """Yield stretches that hold every sample once, in order. A pipe ends once `stop` is set."""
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
    """Keeps the samples that the monitor reads on its own threads, until they have been given out.

    Of the `count` samples read so far, those before `given` are in stretches, and those before `first` are gone.
    """

    def __init__(self, recording: Recording) -> None:
        self.recording, self.arrived, self.blocks = recording, deque[np.ndarray](), deque[np.ndarray]()
        self.first = self.given = self.count = 0

    def read(self, start: int, stop: int | None, block: int) -> Iterator[np.ndarray]:
        for samples in self.recording.read(start, stop, block):
            self.arrived.append(samples)
            self.count += len(samples)
            yield samples

    def take(self, start: int, stop: int) -> np.ndarray:
        """Copy these samples out, and let go of the blocks before them."""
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
        """Give out the samples up to `stop` as they are. They are of captures that are too short for the monitor."""
        if stop > self.given:
            start, self.given = self.given, stop
            yield Stretch(None, start, self.take(start, stop), slice(0, stop - start))


class _Cutter:
    """Holds one capture's latest windows, and cuts them into stretches. The first `done` have been given out.

    Window k runs from sample `edges[k]` to `edges[k + 1]`. It has a mark, and `levels` of noise and of power.
    """

    def __init__(self, network: Network, first: Judged, baseline: Baseline | None, store: _Store) -> None:
        recording, self.capture, self.store = first.recording, first.capture, store
        axes = Axes.of(recording, first.look.x.shape[1])
        floor = baseline.floor_for(recording, self.capture) if baseline else Floor(axes.offset)
        self.watch = Watch(network.task.classes, floor, recording.is_real, axes.window_s)
        self.passband = Passband(recording, self.capture, floor.first)
        self.lobe, self.longest_burst = self.passband.lobe(), math.ceil(LONGEST_BURST_S / axes.window_s)
        self.edges, self.marks, self.levels = first.look.cuts.edges[:1], np.zeros(0, int), np.zeros((2, 0))
        self.done, self.last_mark = 0, NO_WINDOW
        self.bits: dict[str, int] = {}
        self.tones: list[Followed] = []
        self.period: float | None = None

    def add(self, judged: Judged) -> None:
        """Have the monitor name the emitters in a look, and hold its windows."""
        look, edges = judged.look, judged.look.cuts.edges
        marks, times_s = np.full(len(edges) - 1, CLEAN_MARK), edges / judged.recording.sample_rate_hz
        sightings = list(self.watch.sightings(look, judged.scenes, judged.each, times_s, self.tones))
        self.tones = tones_among([each.emitter for each in sightings])
        for each in sightings:
            if (label := each.emitter.label) not in (SILENT, NOT_FINITE) and each.since_s is None:
                marks[each.windows] |= self.bits.setdefault(label, 1 << len(self.bits))
                self.period = each.emitter.period if label == CHIRP else self.period
        self.passband.learn(look.spectrum[look.valid & (marks == CLEAN_MARK)], look.spectrum[marks != CLEAN_MARK])
        noise = self.passband.noise_in(np.where(look.valid[:, None], look.spectrum, 0))
        self.levels = np.hstack([self.levels, np.where(look.valid, [noise, look.power], np.inf)])
        self.edges, self.marks = np.append(self.edges, edges[1:]), np.append(self.marks, marks)

    def cut(self, final: bool) -> Iterator[Stretch]:
        """Give out the stretches that later windows can no longer change, or at the capture's end all of them."""
        if final:  # The monitor may leave out the last few samples.
            self.edges = np.append(self.edges[:-1], self.capture.stop or self.store.count)
        marks, margin = _tidied(self.marks), max(UNSETTLED, self.longest_burst + CONTEXT)
        end = len(marks) if final else max(len(marks) - margin, 0)
        calm = calm_under_bursts(self.levels[0], self.levels[1], self.longest_burst)
        for start, stop in _runs(marks[self.done : end], self.done):
            if stop == end and not final and stop - start < ENOUGH:
                break
            next_mark = int(marks[stop]) if stop < len(marks) else NO_WINDOW
            yield self._stretch(start, stop, int(marks[start]), next_mark, calm)
        dropped = max(self.done - margin, 0)
        self.edges, self.marks, self.levels = self.edges[dropped:], self.marks[dropped:], self.levels[:, dropped:]
        self.done -= dropped

    def _stretch(self, start: int, stop: int, mark: int, next_mark: int, calm: np.ndarray) -> Stretch:
        """Give out the windows from `start` to `stop`, which all have this mark."""
        last_mark, begin, end = self.last_mark, self._edge(start), self._edge(stop)
        self.last_mark, self.done, self.store.given = mark, stop, end
        if mark == CLEAN_MARK:
            return Stretch(self.capture, begin, self.store.take(begin, end), slice(0, end - begin))
        first = max(self._edge(start - CONTEXT), self.store.first) if last_mark == mark else begin
        last = self._edge(stop + CONTEXT) if next_mark == mark else end
        if last_mark in (CLEAN_MARK, NO_WINDOW):  # Another lobe would call for another search, so it changes only here.
            self.lobe = self.passband.lobe()
        labels = frozenset(label for label, bit in self.bits.items() if mark & bit)
        loose = (
            self._edge(start + LOOSE) - begin if last_mark == CLEAN_MARK else 0,
            end - self._edge(stop - LOOSE) if next_mark == CLEAN_MARK else 0,
        )
        segment_starts = np.arange(first, last, self.lobe.segment * (2 if self.store.recording.is_real else 1))
        calm = calm[np.searchsorted(self.edges, segment_starts, "right") - 1]
        interference = Interference(labels, self.lobe, self.period if CHIRP in labels else None, loose, calm)
        own = slice(begin - first, end - first)
        return Stretch(self.capture, begin, self.store.take(first, last), own, interference)

    def _edge(self, window: int) -> int:
        """Give the sample at which a window starts, or the nearest one that is held."""
        return int(self.edges[min(max(window, 0), len(self.marks))])


def _runs(marks: np.ndarray, offset: int = 0) -> Iterable[tuple[int, int]]:
    """Give the start and the stop of each run of equal marks."""
    return pairwise((offset + np.flatnonzero(np.diff(marks, prepend=NO_WINDOW, append=NO_WINDOW))).tolist())


def _tidied(marks: np.ndarray) -> np.ndarray:
    """Close each label's gaps, take in the clean window on each side, and join the briefest runs to their neighbours.

    An emitter may have been too brief to show in the window in which it came on or went off.
    """
    if len(marks) == 1:
        return marks
    for join in [np.bitwise_or] * REACH + [np.bitwise_and] * REACH:  # Each run grows and shrinks again.
        padded = np.pad(marks, 1, "edge")
        marks = join(join(padded[:-2], padded[2:]), marks)
    padded = np.pad(marks, 1)
    marks = np.where(marks, marks, np.maximum(padded[:-2], padded[2:]))
    for start, stop in _runs(marks):
        if marks[start] and stop - start < SHORTEST:
            before, after = marks[start - 1] if start else 0, marks[stop] if stop < len(marks) else 0
            marks[start:stop] = before or after or marks[start]
    return marks
