"""A scene's first measurements, which need no knowledge of the receiver: its tones, its spectrum and its spikes."""

from functools import cached_property

import numpy as np

from rfibench.monitor.drifting import drifting_tone, without_drifting
from rfibench.monitor.looks import SPIKE, Clipping, Look
from rfibench.monitor.scenes import SEED_WINDOWS, Scene
from rfibench.monitor.series import (
    BINS,
    FRAME,
    POINTS,
    cells_of,
    evenly,
    fine_spectra,
    frames_of,
    noise_under,
    pooled,
    quantile,
    runs,
    smoothed,
    squared,
    stretched,
)
from rfibench.monitor.tones import (
    Followed,
    Tone,
    as_tone,
    buried_tone,
    followed_at,
    is_same_line,
    lone_lines,
    without_tones,
)

SAMPLED_WINDOWS, ROW_WINDOWS = 12, 8  # the most that are read from all over a scene, and in one stretch
CLIPPING_WINDOWS = 3
MISSED = 0.5  # of a scene's mean power. Windows that have less have missed its pulses.
WEAKEST_LINE = 0.02  # of the noise. A weaker line is not measured as a tone, unless it is being followed.
LINE_REACH = 32  # fine bins around a line, which are given back to the spectrum if it is no tone
FAINT_OFFSET = 0.02  # of the power. An offset under this does not show in a coarse spectrum.
NOISELESS = 1e-6  # of the power. What is left under this is float32's rounding.

# Shares of values at the converter's ends, and the share of an emitter's power that one harmonic may then have.
DISTORTING, FLATTENING, LIMITING = 0.01, 0.2, 0.6
HARMONIC_IF_LINEAR, HARMONIC_IF_DISTORTING, HARMONIC_IF_LIMITING = 0.001, 0.08, 0.2
HARMONICS = 3  # that matter

NOISE_QUANTILE, QUANTILE_ERROR = 0.3, 1.85  # The noise is read at this quantile, whose error is so many of a mean's.
QUIET_SHARE = 0.08  # of frames: the quietest, which lie between bursts even if those are on most of the time
# Taken so many at a time, they are gaps if they have under this share of the mean power. Having
# been picked for being quiet, they then read too low by this factor.
GAP_TESTS = (1, 0.35, 1.25), (8, 0.55, 1.1)
QUIET_DEVIATIONS = 1.86  # under the mean, where the quietest share of a normal distribution lies
UNDER_FADING = 0.7  # of the quietest frames of steady noise. Gaps must be under this too.
TAPER_BINS = 1.8  # neighbouring bins that a frame's taper makes alike
# One bit caps a pulse at about the height of a spike. Noise reaches this share of that once in 10⁶ values.
FAINT_SPIKE, FEWEST_FAINT_SPIKES = 0.55, 3
LOUD_FRAME = 5  # times the noise. A frame's mean power never reaches that by chance.
SPARSE_BAND, SPARSE_BIN = 0.85, 0.5  # Noise under these shares of the mean shows that a band, or a bin, is not steady.


class Survey:
    """A scene as a few of its windows show it, less the receiver's own `offset`.

    `x` is those windows without their `tones`, scaled to a power of about 1. `fine` and `spectrum` are their spectra
    without any of the lone `lines`, and `deviation` is the relative error of a bin of `spectrum`.

    `steady` is the part of the spectrum that is there all the time. `spikes` is the spectrum of what comes briefly,
    and `spiky_share` is the share of the time that this takes. `unseen` is how much more power all the windows of a
    restless scene have than these few.
    """

    def __init__(self, look: Look, scene: Scene, offset: complex, followed: list[Followed]) -> None:
        self.look, self.scene, self.offset = look, scene, np.complex64(offset)
        powers = look.power_without(offset)[scene.whole]
        self.sampled = scene.whole[_typical(powers)]
        x, length = look.x[self.sampled] - self.offset, min(look.x.shape[1], POINTS)
        self.deviation = (2 * BINS / (len(x) * length)) ** 0.5
        spectra = fine_spectra(x)
        self.unseen = 0.0 if scene.steady else float(powers.mean() - spectra.sum(dtype=np.float64) / len(x))
        self._drifting, spectra = drifting_tone(spectra, self.sampled, scene.whole)
        whole = spectra.mean(axis=0, dtype=np.float64)
        self.lines, self.fine = lone_lines(whole, len(x), POINTS / length, followed)
        self.tones = self._tones_among_lines(whole, followed)
        self.spectrum = pooled(self.fine, BINS) + 1e-12 * whole.sum()
        self._strong_tones = [tone.frequency for tone in self.tones]
        self.x = self._cleared(x)
        self.tones = [self._drifting, *self.tones] if self._drifting else self.tones + self._buried_tones(followed)
        self._split_in_time()

    @property
    def power(self) -> float:
        """The power of the noise and of all emitters."""
        return float(self.spectrum.sum()) + sum(tone.power for tone in self.tones)

    @property
    def scaled_offset(self) -> np.complex64:
        """The offset that was taken off, on the scale of `x`."""
        return self.offset * np.float32(self.spectrum.sum() ** -0.5)

    @cached_property
    def row(self) -> np.ndarray:
        """The longest unbroken stretch of the scene, up to a few windows of it, scaled and cleared as `x` is."""
        if len(self.sampled) == 1:
            return self.x[0]
        spans = runs(np.isin(np.arange(len(self.look.x)), self.scene.whole))
        start, stop = spans[np.diff(spans).argmax()]
        start += max(stop - start - ROW_WINDOWS, 0) // 2
        return self._cleared(self.look.x[start : min(stop, start + ROW_WINDOWS)] - self.offset).ravel()

    @property
    def overall(self) -> np.ndarray | None:
        """The coarse spectrum of all of a restless scene's windows, unless a tone or an offset stands in it."""
        if self.scene.steady or len(self.sampled) == len(self.scene.whole):
            return None
        if self.tones or abs(self.offset) ** 2 > FAINT_OFFSET * self.spectrum.sum():
            return None
        return stretched(self.look.spectrum[self.scene.whole].mean(axis=0), BINS) * (FRAME / BINS)

    @cached_property
    def clipping(self) -> Clipping:
        return self.look.clipping(evenly(self.sampled, CLIPPING_WINDOWS))

    @property
    def distorts(self) -> bool:
        """Whether the converter clips enough to spread an emitter's power outside its band."""
        return self.clipping.share > DISTORTING

    @property
    def flattens(self) -> bool:
        """Whether the converter clips so much, or has so few levels, that the envelope says little."""
        return self.clipping.is_coarse or self.clipping.share > FLATTENING

    @property
    def spurious(self) -> float:
        """The share of a strong emitter's power that a harmonic of it may have in this receiver."""
        if self.clipping.share > LIMITING:
            return HARMONIC_IF_LIMITING
        return HARMONIC_IF_DISTORTING if self.distorts else HARMONIC_IF_LINEAR

    @property
    def distortion(self) -> float:
        """The share of a strong emitter's power that its harmonics may have together."""
        return HARMONICS * self.spurious

    @cached_property
    def _all_windows(self) -> np.ndarray:
        return self.look.x[self.scene.whole] - self.offset

    def _tones_among_lines(self, whole: np.ndarray, followed: list[Followed]) -> list[Tone]:
        """Measure the lines that are tones. One that belongs to hops, pulses or narrow noise goes back into `fine`."""
        if not self.lines:
            return []
        tones, weakest = [], WEAKEST_LINE * BINS * quantile(pooled(self.fine, BINS), 0.2)
        for line in self.lines:
            if line.power > weakest or followed_at(line.frequency, line.power, followed):
                if tone := as_tone(line, self._all_windows, self.scene.whole):
                    tones.append(tone)
                else:
                    near = np.arange(line.place - LINE_REACH, line.place + LINE_REACH + 1) % POINTS
                    self.fine[near] = whole[near]
        return tones

    def _buried_tones(self, followed: list[Followed]) -> list[Tone]:
        """Seek each followed tone that has no line, since a stronger emitter may have covered it."""
        tones: list[Tone] = []
        for each in followed if len(self.scene.whole) >= SEED_WINDOWS else []:
            seen = [line.frequency for line in self.lines if line.power > each.power / 2]
            seen += [tone.frequency for tone in self.tones + tones]
            if any(is_same_line(each.frequency, frequency) for frequency in seen):
                continue
            if tone := buried_tone(each, self._all_windows, self.scene.whole):
                tones.append(tone)
        return tones

    def _cleared(self, x: np.ndarray) -> np.ndarray:
        """Take the tones out of windows, and scale them so that their fourth moments stay within float32."""
        x = without_tones(without_drifting(x) if self._drifting else x, self._strong_tones)
        # Tones without any noise leave next to nothing, which must measure as noise does: as no emitter.
        if np.vdot(x, x).real < NOISELESS * x.size * self.spectrum.sum():
            return np.random.default_rng(0).standard_normal(2 * x.size, np.float32).view(np.complex64).reshape(x.shape)
        return x * np.float32(self.spectrum.sum() ** -0.5)

    def _split_in_time(self) -> None:
        """Set `steady`, `spikes`, `spiky_share` and `has_faint_spikes` from the spectra of short frames."""
        cells = cells_of(self.x).reshape(-1, FRAME)
        under, error = _steady_under(cells), QUANTILE_ERROR / len(cells) ** 0.5
        even, limit = np.maximum(under, smoothed(under, 5)), SPIKE * (1 + error)
        heights = (cells / (limit * np.maximum(even, quantile(even, 0.5) / 2) + 1e-12)).max(axis=1)
        self.has_faint_spikes = np.count_nonzero(heights > FAINT_SPIKE) >= FEWEST_FAINT_SPIKES
        in_time = squared(frames_of(self.x)).reshape(-1, FRAME).max(axis=1) > limit * even.sum()
        spiky = (heights > 1) | in_time | (cells.sum(axis=1) > LOUD_FRAME * even.sum())
        scale = self.spectrum.sum() * FRAME / BINS
        self.spiky_share = float(spiky.mean())
        self.spikes = stretched(np.maximum((cells[spiky] - under).sum(axis=0), 0), BINS) * (scale / len(cells))
        # The mean spectrum is the more exact, so the quantile replaces it only where it is clearly lower.
        ratio = under / (cells.mean(axis=0) + 1e-12)
        sparse = (smoothed(ratio, 5) < SPARSE_BAND / (1 + 3 * error)) | (ratio < SPARSE_BIN / (1 + 12 * error))
        lower = (stretched(np.minimum(smoothed(under, 3), 1.5 * under), BINS) + 1e-12) * scale
        self.steady = np.where(stretched(sparse.astype(float), BINS) > 0, lower, self.spectrum)


def _typical(powers: np.ndarray) -> np.ndarray:
    """Pick a few windows from all over a scene, or from all over its range of powers if those miss most of it."""
    picked = evenly(np.arange(len(powers)), SAMPLED_WINDOWS)
    if powers[picked].mean() >= MISSED * powers.mean():
        return picked
    return np.sort(np.append(evenly(powers.argsort()[:-1], SAMPLED_WINDOWS - 1), powers.argsort()[-1]))


def _steady_under(cells: np.ndarray) -> np.ndarray:
    """Estimate the power that is always there in each bin, from spectra of shape (frames, bins)."""
    under, powers = noise_under(np.ascontiguousarray(cells.T), NOISE_QUANTILE), cells.sum(axis=1)
    mean = cells.mean(axis=0)
    independent = float(mean.sum() ** 2 / (mean @ mean)) / TAPER_BINS  # values in a frame's power
    for frames, most, bias in GAP_TESTS:  # Bursts that are on most of the time hide the quantile.
        even = smoothed(powers, frames)
        quiet = even <= quantile(even, QUIET_SHARE)
        # Noise in a narrow passband fades by itself, this far by Wilson and Hilferty's approximation of χ².
        fading = max(1 - QUIET_DEVIATIONS / (3 * (frames * independent) ** 0.5), 0) ** 3
        if powers[quiet].mean() < min(most, UNDER_FADING * fading) * powers.mean():
            return np.minimum(under, bias * smoothed(cells[quiet].mean(axis=0), 3))
    return under
