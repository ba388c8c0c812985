"""From a recording's stretches to the same stretches, cleaned on all cores wherever that is a gain."""

import functools
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rfibench.monitor.mitigation.analytic import as_complex, as_read
from rfibench.monitor.mitigation.excerpts import Excerpts
from rfibench.monitor.mitigation.lobe import Lobe
from rfibench.monitor.mitigation.passband import lobe_of
from rfibench.monitor.mitigation.plans import Plans
from rfibench.monitor.mitigation.satellites import best_for_satellites
from rfibench.monitor.mitigation.stretches import Stretch
from rfibench.monitor.mitigation.trial import Score, filtered
from rfibench.monitor.series import decibels, quantile
from rfibench.monitor.sky.lobe import Tuning
from rfibench.monitor.windows import LOUDEST_POWER
from rfibench.parallel import parallel_map
from rfibench.recordings.recording import Recording

LEAST_GAIN_DB = 0.05
LEFT_OVER = 3.0  # times the usual noise, in a segment that the filters have not cleaned


class Cleaned(NamedTuple):
    """A stretch's own samples `before` and `after`, of which those in `changed` went through the filters."""

    stretch: Stretch
    after: np.ndarray
    changed: slice = slice(0, 0)
    methods: tuple[str, ...] = ()
    gain_db: float = 0.0

    @property
    def before(self) -> np.ndarray:
        return self.stretch.samples[self.stretch.own]


def clean(
    recording: Recording, stretches: Iterable[Stretch], clock_ppm: float | None
) -> Generator[Cleaned, None, None]:
    """With `clock_ppm`, the satellites are asked where a trial leaves doubt. None leaves them out of it."""
    return parallel_map(lambda job: job(), _jobs(recording, stretches, clock_ppm))


def _jobs(
    recording: Recording, stretches: Iterable[Stretch], clock_ppm: float | None
) -> Iterator[Callable[[], Cleaned]]:
    """Filters are chosen in order, so that the result does not depend on the number of cores."""
    plans = Plans()
    for stretch in stretches:
        job: Callable[[], Cleaned] = functools.partial(_untouched, stretch)
        if stretch.labels and stretch.capture:
            tuning = Tuning.of(recording, stretch.capture)
            lobe, samples = lobe_of(recording, tuning, stretch.clean, stretch.jammed), _finite(stretch.samples)
            noise = lobe.noise(x := as_complex(samples))
            excerpts = Excerpts.of(samples, lobe, noise)
            referee = functools.partial(best_for_satellites, samples, tuning, clock_ppm)
            if score := plans.score_for(stretch, excerpts, referee):
                job = functools.partial(_cleaned, stretch, x, noise, lobe, score, excerpts.segments)
        yield job


def _finite(samples: np.ndarray) -> np.ndarray:
    """With zeros for values that would spread through the filters."""
    largest = LOUDEST_POWER**0.5
    if -largest < samples.min() <= samples.max() < largest:
        return samples
    return np.where(np.abs(samples) < largest, samples, 0)


def _untouched(stretch: Stretch) -> Cleaned:
    return Cleaned(stretch, stretch.samples[stretch.own])


def _cleaned(stretch: Stretch, x: np.ndarray, noise: np.ndarray, lobe: Lobe, score: Score, tried: slice) -> Cleaned:
    """The trial was on the worst part, so the gain is checked once more on the whole stretch."""
    y = filtered(x, score.chain)
    left = lobe.noise(y)
    # A notch may turn all of the longer stretch further down than it did the trial, satellites included.
    passed = score.passed * min(float(left[tried].mean()) / score.noise, 1.0) ** 0.5
    # A jammer that comes on, or does for a moment what it never did before, gets through the filters.
    usual = LEFT_OVER * max(float(quantile(left, 0.5)), score.noise / score.passed)
    if (weights := usual / np.maximum(left, usual)).min() < 1:
        y = y * np.repeat(weights, lobe.segment)[: len(y)]
    gain_db = decibels((passed * weights.mean()) ** 2 * noise.mean() / (weights**2 * left + 1e-36).mean())
    if not gain_db > LEAST_GAIN_DB:
        return _untouched(stretch)
    before, after = stretch.samples[stretch.own], as_read(y, stretch.samples)[stretch.own]
    start = _onset(before, after, stretch.loose[0])
    stop = max(len(after) - _onset(before[::-1], after[::-1], stretch.loose[1]), start)
    after[:start], after[stop:] = before[:start], before[stop:]
    return Cleaned(stretch, after, slice(start, stop), tuple(each.name for each in score.chain), gain_db)


def _onset(before: np.ndarray, after: np.ndarray, loose: int) -> int:
    """The sample, among the first `loose`, from which the filters take out more than noise."""
    if not loose:
        return 0
    came, left = (np.square(_finite(each[: 3 * loose])).sum(axis=1, dtype=np.float64) for each in (before, after))
    removed = came - left
    bar = min(0.3 * removed.mean(), 2 * left.mean())
    return int(np.cumsum(np.append(0, removed[:loose] - bar)).argmin())
