"""From a recording's stretches to the same stretches, cleaned on all cores wherever that is a gain."""

import functools
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rfibench.monitor.mitigation.analytic import as_complex, as_read
from rfibench.monitor.mitigation.excerpts import Excerpts
from rfibench.monitor.mitigation.frames import TINY
from rfibench.monitor.mitigation.pauses import Pauses
from rfibench.monitor.mitigation.plans import Plans
from rfibench.monitor.mitigation.satellites import best_for_satellites
from rfibench.monitor.mitigation.stretches import Interference, Stretch
from rfibench.monitor.mitigation.trial import Score, filtered
from rfibench.monitor.mitigation.weighting import Blank, gains_under
from rfibench.monitor.series import decibels, quantile
from rfibench.monitor.sky.lobe import Tuning
from rfibench.monitor.windows import LOUDEST_POWER
from rfibench.parallel import parallel_map
from rfibench.recordings.recording import Recording

LEAST_GAIN_DB = 0.05  # over a whole stretch, for which its samples are changed
LEFT_OVER = 3.0  # times the usual noise, from which a segment that the filters have not cleaned is turned down
# An emitter is on where the filters remove this share of what they do on average, or this many times what they leave.
ONSET_SHARE, ONSET_OVER_NOISE = 0.3, 2.0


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
    """Clean each stretch. Unless `clock_ppm` is None, the satellites are asked where a trial leaves doubt."""
    return parallel_map(lambda job: job(), _jobs(recording, stretches, clock_ppm))


def _jobs(
    recording: Recording, stretches: Iterable[Stretch], clock_ppm: float | None
) -> Iterator[Callable[[], Cleaned]]:
    """Choose each stretch's filters. That is done in order, so that the result does not depend on the cores."""
    plans = Plans()
    for stretch in stretches:
        if not ((found := stretch.interference) and stretch.capture):
            yield functools.partial(_untouched, stretch)
            continue
        samples = _finite(stretch.samples)
        spectra = found.lobe.spectra(x := as_complex(samples))
        excerpts = Excerpts.of(samples, found.lobe, found.lobe.felt(spectra))
        referee = functools.partial(best_for_satellites, samples, Tuning.of(recording, stretch.capture), clock_ppm)
        score = plans.score_for(stretch, found, excerpts, referee)
        yield functools.partial(_cleaned, stretch, found, x, spectra, score, excerpts.segments)


def _finite(samples: np.ndarray) -> np.ndarray:
    """Put zeros in place of values that would spread through the filters."""
    largest = LOUDEST_POWER**0.5
    if -largest < samples.min() <= samples.max() < largest:
        return samples
    return np.where(np.abs(samples) < largest, samples, 0)


def _untouched(stretch: Stretch) -> Cleaned:
    return Cleaned(stretch, stretch.samples[stretch.own])


def _cleaned(
    stretch: Stretch, found: Interference, x: np.ndarray, spectra: np.ndarray, score: Score, tried: slice
) -> Cleaned:
    """Filter a stretch's complex samples, whose segments have these `spectra`, and keep the result if it is a gain.

    The `score` is of the `tried` segments alone, so the gain is worked out once more for the whole stretch.
    """
    y, methods = filtered(x, score.chain), tuple(each.name for each in score.chain)
    noise, pauses = found.lobe.felt(spectra), Pauses.of(x, spectra, found.lobe)
    left = found.lobe.noise(y) if methods else noise
    # A notch may turn all of the longer stretch further down than it did the trial, satellites included.
    passed = score.passed * min(float(left[tried].mean()) / score.noise, 1.0) ** 0.5
    # A jammer that comes on, or does for a moment what it never did before, gets through the filters. So does a burst.
    usual = max(float(quantile(left, 0.5)), score.noise / score.passed)
    calm = np.pad(found.calm, (0, len(left) - len(found.calm)), "edge")  # Real samples have been padded.
    ceilings = LEFT_OVER * np.minimum(calm, usual)
    weights = gains_under(ceilings + TINY, left).astype(np.float32)
    shares = np.where(pauses.is_pause, 1, passed * weights) * pauses.amplitude / pauses.amplitude.mean()
    gain_db = _gain_db(noise, shares, np.where(pauses.is_pause, noise, weights**2 * left), calm)
    if not gain_db > LEAST_GAIN_DB:
        return _untouched(stretch)
    if weights.min() < 1:
        y = y * np.repeat(weights, found.lobe.segment)[: len(y)]
    if pauses.is_pause.any():
        y = np.where(np.repeat(pauses.is_pause, found.lobe.segment)[: len(y)], x, y)
    before, after = stretch.samples[stretch.own], as_read(y, stretch.samples)[stretch.own]
    start = _onset(before, after, found.loose[0])
    stop = max(len(after) - _onset(before, after, found.loose[1], backwards=True), start)
    after[:start], after[stop:] = before[:start], before[stop:]
    return Cleaned(stretch, after, slice(start, stop), methods or (Blank.name,), gain_db)


def _gain_db(noise: np.ndarray, passed: np.ndarray, left: np.ndarray, calm: np.ndarray) -> float:
    """Predict the gain in C/N0, from each segment's noise before and after, and its share of a satellite's amplitude.

    Turning a whole burst down gains nothing within it, so it is judged together with as much of the calm beside it.
    """
    if (in_burst := np.isfinite(calm)).mean() > 0.5:
        beside = np.full(len(noise), calm[in_burst].mean())
        noise, passed, left = np.append(noise, beside), np.append(passed, np.ones(len(beside))), np.append(left, beside)
    return decibels(float(passed.mean()) ** 2 * float(noise.mean()) / float(left.mean() + TINY))


def _onset(before: np.ndarray, after: np.ndarray, loose: int, backwards: bool = False) -> int:
    """Count the samples at the start, or at the end, that hold no emitter for the filters, up to `loose` of them."""
    if not loose:
        return 0
    part = slice(-3 * loose, None) if backwards else slice(3 * loose)
    came, left = (np.square(_finite(each[part]), dtype=np.float64) @ np.ones(each.shape[1]) for each in (before, after))
    removed = (came - left)[:: -1 if backwards else 1]
    least = min(ONSET_SHARE * removed.mean(), ONSET_OVER_NOISE * left.mean())
    return int(np.cumsum(np.append(0, removed[:loose] - least)).argmin())
