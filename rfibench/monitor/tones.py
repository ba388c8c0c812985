"""Lines in a scene's fine spectrum: which are steady tones, their frequencies, and the samples without them."""

import math
from typing import NamedTuple

import numpy as np

from rfibench.monitor.series import POINTS, frames_of, quantile, runs, squared, stretched, transform, vertex

BLOCK = 256  # samples over which a tone's amplitude is taken as steady
# Bins on each side of a line: the taper's main lobe, the line with room for phase noise, and its sidebands.
TIP, CORE, SKIRT = 2, 6, 24
SAME_LINE = 3  # bins by which a line may drift from one measurement to the next
MEDIAN_BINS = 64  # whose median is what lies beside a line
MOST_LINES = 12
FAINTEST_LINE = 1e-4  # of all power
CORE_SHARE = 0.45  # of the power within the skirt, which a line has in its core and a narrow band does not
SIDEBAND = 1.5  # times what lies beside the line. A bin in the skirt that is this high goes with the line.

PEER = 1 / 6  # of a line's power, from which another line may belong to the same comb
CROWD = 3  # A line is in a crowd if its peers, beyond the two strongest, have this many times its power.
COMB_TEETH = 3  # peers at equal steps, which make a comb
FAINT_TOOTH = 0.02  # of a line's power. Pulses of half their period have two peers, and further teeth only this high.
FADED = 0.1  # of a followed tone's power. A weaker line at its frequency is something else, such as a sweep's comb.

CLEAR_TONE = 6  # over the noise in a block, from which single blocks show whether the tone is on
OFF = 0.25  # of its usual power: a window with less does not hold the tone
SHORTEST_RUN = 4  # windows. What is on for fewer at a time is a pulse or a hop.
STEADY_LOW = 0.45  # of its median power, which a tone's weakest fifth of blocks keeps. Noise keeps only a third.
BURIED_PEAK = 20.0  # over the noise. Chance makes such a peak once in 10⁶ searches around one frequency.


class Line(NamedTuple):
    """A narrow peak: its bin in a fine spectrum, its power, and the power of a bin beside it."""

    place: int
    power: float
    beside: float

    @property
    def frequency(self) -> float:
        return self.place / POINTS - 0.5


class Tone(NamedTuple):
    """A carrier, and the windows in which it is on. One that drifts has the `span` that it went through."""

    frequency: float
    power: float
    windows: np.ndarray
    span: tuple[float, float] | None = None


class Followed(NamedTuple):
    """A tone that was on just before a scene, and the power of the noise against which it was measured."""

    frequency: float
    power: float
    noise: float


def line_band(frequency: float) -> tuple[float, float]:
    """Give a tone the band of one fine bin."""
    return frequency - 0.5 / POINTS, frequency + 0.5 / POINTS


def is_same_line(one: float, other: float) -> bool:
    return abs(one - other) < SAME_LINE / POINTS


def followed_at(frequency: float, power: float, followed: list[Followed]) -> Followed | None:
    """Find the followed tone that a line of this frequency and power continues."""
    fitting = (each for each in followed if is_same_line(frequency, each.frequency) and power > FADED * each.power)
    return next(fitting, None)


def lone_lines(
    fine: np.ndarray, averaged: int, padding: float, followed: list[Followed]
) -> tuple[list[Line], np.ndarray]:
    """Find the strongest lines that are no part of a band or of a comb, and give the spectrum without them too.

    Whatever repeats, such as a sweep, has a crowd of like lines, among which only a tone that is being `followed` can
    be told. `fine` is the mean of `averaged` spectra, each of which was padded to `padding` times its length.
    """
    # The median of a mean of k exponential values is about 1 - 1 / (3 k) of their mean, and the highest of a few
    # thousand such means stays under `chance` times it.
    beside = stretched(quantile(fine.reshape(-1, MEDIAN_BINS), 0.5), POINTS) / (1 - 1 / (3 * averaged))
    chance = 1 + 7 / math.sqrt(averaged) + 14 / averaged
    peaks = np.flatnonzero(fine > chance * beside)
    peaks = peaks[(fine[peaks] >= fine[peaks - 1]) & (fine[peaks] > fine[(peaks + 1) % POINTS])]
    if not len(peaks):
        return [], fine
    tip, core, skirt = (math.ceil(reach * padding) for reach in (TIP, CORE, SKIRT))
    excess = fine - beside
    tips = excess.take(peaks[:, None] + np.arange(-tip, tip + 1), mode="wrap").sum(axis=1)
    lines: list[Line] = []
    rest, tried = fine.copy(), np.zeros(POINTS, bool)
    for number in np.argsort(-tips)[: 3 * MOST_LINES]:
        place = int(peaks[number])
        if tried[place]:
            continue
        near, wide = ((place + np.arange(-reach, reach + 1)) % POINTS for reach in (core, skirt))
        line, tried[near] = Line(place, float(excess[near].sum()), float(beside[place])), True
        if line.power < FAINTEST_LINE * fine.sum() or len(lines) == MOST_LINES:
            break
        peers = (tips > PEER * tips[number]) & (peaks != place)
        teeth = (tips > FAINT_TOOTH * tips[number]) & (peaks != place)
        is_crowded = np.sort(tips[peers])[:-2].sum() > CROWD * tips[number]
        if (is_crowded or _is_in_comb(peaks[peers] - place, peaks[teeth] - place)) and (
            crowd := _reach_of(peaks[peers])
        )[place]:
            if not followed and peers.sum() > MOST_LINES:
                tried |= crowd  # Each weaker line there is in the same crowd.
            if not followed_at(line.frequency, line.power, followed):
                continue
        # The upright edge of a band also stands over the median around it, but only over one of its two sides.
        higher_side = max(quantile(fine[side], 0.5) for side in (wide[: skirt - core], wide[core - skirt :]))
        if line.power > CORE_SHARE * (rest - beside)[wide].sum() and fine[place] > chance * higher_side:
            lines.append(line)
            sidebands = wide[(fine[wide] > SIDEBAND * beside[wide]) & (fine[wide] < fine[place] / 4)]
            for bins in (near, sidebands):
                rest[bins], tried[bins] = beside[bins], True
    return lines, rest


def _reach_of(crowd: np.ndarray) -> np.ndarray:
    """Mark the bins in which a line may belong to a crowd of peaks: those no further from it than it is wide."""
    reach, width = np.zeros(POINTS, bool), crowd[-1] - crowd[0] + SKIRT
    reach.put(np.arange(crowd[0] - width, crowd[-1] + width), True, mode="wrap")
    return reach


def _is_in_comb(peers: np.ndarray, teeth: np.ndarray) -> bool:
    """Whether enough peaks lie at equal steps from a line, of which one may be faint. Both give distances in bins."""
    return any(
        step > TIP and _on_grid(peers, step) >= COMB_TEETH - 1 and _on_grid(teeth, step) >= COMB_TEETH
        for step in np.sort(np.abs(peers))[: COMB_TEETH + 1]
    )


def _on_grid(apart: np.ndarray, step: int) -> int:
    """Count the nearest multiples of a step at which there is a peak."""
    multiples = np.rint(apart / step)
    # Each peak is rounded to a bin, and so is the step, whose error grows with the multiple.
    is_near = np.abs(apart - multiples * step) <= 0.6 + 0.7 * np.abs(multiples)
    return len(set(multiples[is_near & (np.abs(multiples) <= COMB_TEETH)].tolist()) - {0})


def _phasor(frequency: float, count: int, step: int = 1) -> np.ndarray:
    return np.exp(-2j * np.pi * (frequency * step * np.arange(count) % 1)).astype(np.complex64)


def _amplitudes(x: np.ndarray, frequency: float, block: int = BLOCK) -> np.ndarray:
    """Measure a tone's complex amplitude in each block of each window, with its phase from the window's start."""
    blocks = frames_of(x, min(block, x.shape[1]))
    return blocks @ _phasor(frequency, blocks.shape[2]) * _phasor(frequency, *blocks.shape[1:]) / blocks.shape[2]


def _zoomed(amplitudes: np.ndarray, windows: np.ndarray, length: int, frequency: float) -> tuple[np.ndarray, float]:
    """Compute the power spectrum around a frequency from its amplitudes, and the frequency step between its bins.

    Windows follow each other, so a tone's phase runs on through all of them. That fixes its frequency to a few hertz.
    """
    series = np.zeros((windows[-1] - windows[0] + 1, amplitudes.shape[1]), np.complex64)
    series[windows - windows[0]] = amplitudes * _phasor(frequency, windows[-1] + 1, length)[windows, None]
    points = 4 << series.size.bit_length()
    spectrum = squared(transform(series.ravel(), points)) * (points / amplitudes.size) ** 2
    return np.fft.fftshift(spectrum), amplitudes.shape[1] / length / points


def _peak_frequency(spectrum: np.ndarray, place: int, step: float, middle: float) -> float:
    return (middle + (vertex(np.sqrt(spectrum), place) - len(spectrum) / 2) * step + 0.5) % 1 - 0.5


def as_tone(line: Line, x: np.ndarray, windows: np.ndarray) -> Tone | None:
    """Measure a line as a tone, unless it comes and goes as hops, pulses and noise do. `windows` numbers x's rows."""
    amplitudes = _amplitudes(x, line.frequency)
    powers, noise = squared(amplitudes), line.beside * POINTS / BLOCK
    typical = quantile(powers, 0.5)
    on = typical > OFF * quantile(typical, 0.8) if line.power > CLEAR_TONE * noise else np.ones(len(windows), bool)
    if not on.all():
        if np.diff(runs(on)).max(initial=0) < SHORTEST_RUN:
            return None
        amplitudes, powers, windows = amplitudes[on], powers[on], windows[on]
    low, middle = (float(quantile(powers.ravel(), share)) for share in (0.2, 0.5))
    if middle < line.power / 2 or (low < STEADY_LOW * middle and middle > CLEAR_TONE * noise):
        return None
    spectrum, step = _zoomed(amplitudes, windows, x.shape[1], line.frequency)
    frequency = _peak_frequency(spectrum, int(spectrum.argmax()), step, line.frequency)
    return Tone(frequency, line.power * len(on) / len(windows), windows)


def buried_tone(followed: Followed, x: np.ndarray, windows: np.ndarray) -> Tone | None:
    """Seek a followed tone that no longer shows as a line, by adding it up in phase through all of these windows."""
    spectrum, step = _zoomed(_amplitudes(x, followed.frequency), windows, x.shape[1], followed.frequency)
    middle, reach = len(spectrum) // 2, math.ceil(0.5 / POINTS / step)
    place = middle - reach + int(spectrum[middle - reach : middle + reach + 1].argmax())
    noise = float(quantile(spectrum, 0.5)) / math.log(2)
    power = float(spectrum[place]) - noise
    # Only a tone that has kept its power is believed, since the comb of a sweep may have a line here too.
    if power < BURIED_PEAK * noise or not 1 / 3 < power / followed.power < 3:
        return None
    return Tone(_peak_frequency(spectrum, place, step, followed.frequency), power, windows)


def without_tones(x: np.ndarray, frequencies: list[float], block: int = BLOCK) -> np.ndarray:
    """Subtract each tone from each window, with an amplitude that follows its phase noise and its fading."""
    for frequency in frequencies:
        amplitudes, length = _amplitudes(x, frequency, block), x.shape[1]
        places = (np.arange(length) + 0.5) / min(block, length) - 0.5
        before = np.clip(places.astype(int), 0, max(amplitudes.shape[1] - 2, 0))
        slopes = np.diff(amplitudes, append=amplitudes[:, -1:])
        interpolated = amplitudes[:, before] + slopes[:, before] * (places - before).astype(np.float32)
        x = x - interpolated * _phasor(-frequency, length)
    return x
