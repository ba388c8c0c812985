"""The measurements from which a scene's emitters are named, of all that is left once its tones are taken out.

Frequencies are in cycles a sample, and times are in samples.
"""

from functools import cached_property

import numpy as np

from rfibench.monitor import modulation
from rfibench.monitor.bands import NARROW, edges, humps_in, significant, width_of
from rfibench.monitor.floor import HELD_POWER, Noise
from rfibench.monitor.periods import Period, period_of
from rfibench.monitor.pulses import Pulses, gaps_of, in_band, pulses_in
from rfibench.monitor.series import BINS, POINTS, around, quantile, runs, smoothed, spectra_in, squared, stretched
from rfibench.monitor.survey import Survey

WEAKEST_BAND = 10**-1.1  # of the noise's power. A passband's ripple and drift account for less.
RAISED = 1.25  # A spectrum is raised from 1 dB over a floor that was learnt,
RAISED_OVER_GUESS = 1.5  # and from 1.8 dB over one that was guessed from the same spectrum.
NEARLY_WIDE = 0.7 * NARROW  # A wide emitter may show no more than this, if the passband cuts off the rest.

FLICKER_WIDTH = 1.5 * NARROW  # the widest hump that flicker noise makes at 0 Hz
FLICKER_REACH = 0.03  # of the rate: how far from 0 Hz it may peak in real samples, whose input blocks DC
FLICKER_POWER = 1.0  # of the noise's power: the most that it has in complex samples,
FLICKER_POWER_IF_DOUBTED = 0.25  # or this much, if the network is certain of a narrow band

RIPPLE_HEIGHT = 3.5  # times its troughs, which is 5.4 dB: the most that a filter's ripple reaches
TROUGH_SHARE = 0.2  # Ripple comes back down to the floor in at least this share of the band that it spans.

BAND_FOOT = 0.01  # of a narrow band's peak, down to which its fine spectrum is read
LINE_BINS, LINE_SHARE = POINTS // 32, 0.7  # Power lies in lines if so few bins hold so much of it.
BEND_WINDOWS = 6  # the strongest, in which a sweep is sought
SHORTEST_PERIOD = 8  # samples. Anything faster is a beat among a converter's harmonics,
FEWEST_CYCLES = 0.8  # as is a period that is shorter than this over the band's width.
SLOW_SWEEP_BEAT = 0.15  # A clear sweep repeats more than this, unless it is slow and merely beats with a spur.
PULSED_KURTOSIS = 2.3  # Noise has 2, and pulses too frequent to stand out as spikes still raise it.
LONG_BURST = 25  # A packet's length times its band is over this. That of a plain pulse is about 1.
NOISY_KURTOSIS = 1.5  # halfway between a constant envelope and noise
NO_CARRIER = 0.2  # of the power. A carrier or a code puts more than this into a line of x².
CARRIER_REACH = 0.06  # of the rate, around a carrier, in which a code's main lobe is highest


class Evidence:
    """Measurements of one scene against its noise. Each is made only when a decision first needs it.

    `excess` is the spectrum of what stands significantly over the noise, and the scene `is_evident` if that holds
    enough power. It `has_risen` if the whole noise spectrum is higher than before, as under a very wide emitter.
    """

    def __init__(self, survey: Survey, noise: Noise, is_real: bool, expects_narrowband: bool) -> None:
        self.survey, self.noise = survey, noise
        self.total, self.noise_power = float(survey.spectrum.sum()), float(noise.spectrum.sum())
        least = RAISED if noise.learnt else RAISED_OVER_GUESS
        raised = significant(survey.spectrum, noise.spectrum, survey.deviation, least)
        self.excess = np.where(raised, np.maximum(survey.spectrum - noise.spectrum, 0), 0)
        if not noise.learnt:
            self._drop_flicker(is_real, FLICKER_POWER_IF_DOUBTED if expects_narrowband else FLICKER_POWER)
        self.is_evident = bool(self.excess.sum() > WEAKEST_BAND * self.noise_power)
        self.is_spiky = bool(survey.spikes.any())
        self.has_risen = bool(self.noise_power > RAISED * noise.before.sum())

    def _drop_flicker(self, is_real: bool, most_power: float) -> None:
        """Take a hump at 0 Hz of the samples out of the excess, since the receiver's own flicker noise lies there."""
        for start, stop in runs(self.excess > 0):
            hump = self.excess[start:stop]
            if is_real:
                is_own = start <= 1 and hump.argmax() < FLICKER_REACH * BINS
            else:
                is_own = abs(start + hump.argmax() - BINS / 2) <= 2 and hump.sum() < most_power * self.noise_power
            if is_own and stop - start < FLICKER_WIDTH * BINS:
                hump[:] = 0

    @property
    def shows_power(self) -> bool:
        """Whether there is more power than the noise's in any form: in a band, in spikes, or everywhere."""
        return self.is_evident or self.is_spiky or self.has_risen

    @cached_property
    def power(self) -> np.ndarray:
        """The spectrum of all that is not noise, including what fills the passband and what comes only in spikes."""
        if self.has_risen:
            return np.maximum(self.survey.spectrum - self.noise.before, 0)
        if self.is_evident:
            return self.excess
        return self.survey.spikes if self.is_spiky else self.survey.spectrum

    @cached_property
    def band(self) -> tuple[float, float]:
        return self._edges_of(self.power)

    @property
    def width(self) -> float:
        return self.band[1] - self.band[0]

    def band_of(self, power: np.ndarray) -> tuple[float, float]:
        """Find the edges of a part of the power, given its spectrum."""
        return self.band if power is self.power else self._edges_of(power)

    def _edges_of(self, power: np.ndarray) -> tuple[float, float]:
        """Find the edges of a spectrum, and refine those of a narrow one in the fine spectrum."""
        low, high = edges(power)
        if high - low > NARROW / 2 or not self.is_evident:
            return low, high
        inside = np.repeat(power > BAND_FOOT * power.max(), POINTS // BINS)
        under = stretched(np.maximum(self.survey.spectrum - power, 0), POINTS) * BINS / POINTS
        fine = np.where(inside, self.survey.fine - np.minimum(under, quantile(under[inside], 0.5)), 0)
        return edges(fine) if fine.sum() > 0 else (low, high)

    @cached_property
    def may_be_ripple(self) -> bool:
        """Whether the excess is only a row of low humps over a guessed floor, as a filter's own ripple is."""
        if self.noise.learnt or self.width <= NEARLY_WIDE:
            return False
        low, high = (round((edge + 0.5) * BINS) for edge in self.band)
        heights = (smoothed(self.survey.spectrum, 5) / smoothed(self.noise.spectrum, 5))[low:high]
        return bool(heights.max() < RIPPLE_HEIGHT and (heights < RAISED).mean() > TROUGH_SHARE)

    @property
    def may_be_moving_gain(self) -> bool:
        """Whether the excess is only the noise itself, while an automatic gain comes back from a dip.

        The noise is read in the quietest moments, so it then seems far too low, and nothing steady stands over it.
        """
        gain, (least, most) = self.noise.gain, HELD_POWER
        is_held = gain < least and self.total < most * self.noise_power / gain
        has_steady = bool(self.survey.steady.sum() > RAISED_OVER_GUESS * self.noise_power)
        return is_held and self.width > NEARLY_WIDE and not has_steady

    @cached_property
    def humps(self) -> list[np.ndarray]:
        """The spectrum of each narrow band that stands out of the excess, strongest first."""
        return [hump for hump in humps_in(self.excess, self.noise.spectrum) if self.is_worth_naming(hump)]

    def is_worth_naming(self, power: np.ndarray) -> bool:
        return bool(power.sum() > WEAKEST_BAND * self.noise_power)

    @property
    def comes_and_goes(self) -> bool:
        """Whether most of the excess is at its frequency only for a part of the time."""
        return bool(self.survey.spikes.sum() > self.excess.sum() / 2)

    @property
    def lies_in_lines(self) -> bool:
        return bool(np.sort(self.survey.fine)[-LINE_BINS:].sum() > LINE_SHARE * self.excess.sum())

    @cached_property
    def kurtosis(self) -> float:
        """The envelope's fourth moment: 1 if it is constant, 2 for noise, and more for pulses."""
        return modulation.kurtosis_of(squared(self.survey.x))

    @cached_property
    def bend(self) -> modulation.Bend:
        """How steadily the frequency moves in the strongest windows."""
        x = self.survey.x
        strongest = np.argsort(-np.vecdot(x, x).real)[:BEND_WINDOWS]
        bend = modulation.bend_of(x[np.sort(strongest)])
        may_be_slow = self.is_evident and not self.survey.scene.steady and len(strongest) == BEND_WINDOWS
        if may_be_slow and not bend.is_clear and self.kurtosis < PULSED_KURTOSIS:
            # A slow sweep that rises in some windows and falls in others shows only in each window alone.
            _, middle, _ = sorted(modulation.bend_of(x[[window]]) for window in strongest[:3])
            bend = middle if middle.is_clear else bend
        if bend.is_significant and bend.one_way < bend.share / 2 and self.code.share**2 > bend.share:
            return modulation.Bend(0.0, 0.0, 0.0)  # The subcarrier of a BOC code turns the product by half a cycle too.
        return bend

    @cached_property
    def sweep_period(self) -> Period | None:
        period = self._if_plausible(modulation.sweep_period(self.survey.row, self.width))
        is_faint = period and period.share < SLOW_SWEEP_BEAT and not self.survey.scene.steady
        return None if is_faint and self.bend.is_clear else period

    @cached_property
    def pulse_period(self) -> Period | None:
        return self._if_plausible(period_of(self.pulse_envelope))

    def _if_plausible(self, period: Period | None) -> Period | None:
        if period and period.steps >= SHORTEST_PERIOD and period.steps * self.width > FEWEST_CYCLES:
            return period
        return None

    @cached_property
    def _pulse_filter(self) -> np.ndarray:
        """The gains of a filter that keeps the pulses' band, and turns down any steady band within it."""
        low, high = edges(self.survey.spikes) if self.is_spiky else self.band
        places, margin = (np.arange(BINS) + 0.5) / BINS - 0.5, (high - low) / 8 + 0.5 / BINS
        inside = (places > low - margin) & (places < high + margin)
        steady = self.survey.steady if self.is_spiky else self.noise.spectrum
        return smoothed(inside * np.minimum(2 * self.noise.spectrum / steady, 1) ** 0.5, 3)

    @cached_property
    def pulse_envelope(self) -> np.ndarray:
        """The power of each sample in the scene's longest unbroken stretch, within the pulses' band."""
        return squared(in_band(self.survey.row[None], self._pulse_filter)[0])

    @cached_property
    def pulses(self) -> Pulses | None:
        """The pulses that can be seen one by one in the survey's windows."""
        if not self.is_spiky and self.kurtosis < PULSED_KURTOSIS:
            return None
        return self._pulses_in(squared(in_band(self.survey.x, self._pulse_filter)))

    @property
    def long_pulses(self) -> Pulses | None:
        """The pulses in the longest unbroken stretch, where the windows' ends do not cut them."""
        return self._pulses_in(self.pulse_envelope[None])

    def _pulses_in(self, envelope: np.ndarray) -> Pulses | None:
        return pulses_in(envelope, float((self._pulse_filter > 0).mean()))

    @cached_property
    def has_bursts(self) -> bool:
        """Whether the pulses are wide, long and like noise, as Wi-Fi's packets are."""
        if not (self.is_spiky and (pulses := self.pulses)):
            return False
        band = width_of(self.survey.spikes)
        if band <= NEARLY_WIDE or pulses.width * band <= LONG_BURST:
            return False
        if pulses.kurtosis > NOISY_KURTOSIS:
            return True
        # Clipping steadies a packet's envelope, but unlike a sweep or a carrier it stays without any structure.
        return self.survey.distorts and not self.bend.is_significant and self.code.share < NO_CARRIER

    @cached_property
    def gaps(self) -> np.ndarray | None:
        """Windows with their pulses blanked, and scaled so that their mean power is that between the pulses."""
        if self.pulse_period:
            x, kept = self.survey.row[None], gaps_of(self.pulse_envelope, self.pulse_period.steps)
        elif self.pulses:
            x, kept = self.survey.x, self.pulses.gaps
        else:
            return None
        return x * (kept / np.sqrt(kept.mean())).astype(np.float32) if kept.any() else None

    @cached_property
    def spectrum_in_gaps(self) -> np.ndarray | None:
        """The spectrum between the pulses, noise included."""
        return None if self.gaps is None else spectra_in(self.gaps, BINS).mean(axis=0) * self.total

    @cached_property
    def code(self) -> modulation.Code:
        return modulation.code_of(self.survey.x, self.noise.own_code)

    @cached_property
    def carrier(self) -> float:
        """A code's carrier. Squaring cannot tell it from one half the rate away, but the spectrum can."""
        carriers = self.code.frequency, self.code.frequency % 1 - 0.5
        return max(carriers, key=lambda carrier: around(self.power, carrier, CARRIER_REACH).mean())
