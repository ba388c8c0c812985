"""Cutting a recording into the complex baseband windows that a model reads, in flat memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rfibench.monitor.real_samples import portable_from_real
from rfibench.monitor.series import runs
from rfibench.recordings.recording import Recording, input_span

BATCH_WINDOWS = 32  # few enough to stay in a core's cache
# Noise never holds one value this long, so such a run is a dropout, which would otherwise look like a pulse's edge.
SILENT_RUN = 128
_RUN = b"\1" * (SILENT_RUN - 1)
BRIEF_REST = 32  # samples. Noise in a usual passband holds no value for as long, even with one bit.
SLOW_SHARE = 0.6  # of samples, which repeat the one before beside the rests of a slow tone. In noise a quarter do.
AT_END = 0.98  # of the largest value: the two ends of an integer format differ by a step
QUIETEST_POWER, LOUDEST_POWER = 1e-30, 1e30  # what float32 arithmetic on the samples can hold


class Cuts(NamedTuple):
    """Samples as they were read, of shape (samples, channels), in which a window of `span` starts at every `hop`.

    Window k stands for the recording's samples edges[k] to edges[k + 1].
    """

    samples: np.ndarray
    span: int
    hop: int
    edges: np.ndarray

    @property
    def windows(self) -> int:
        return len(self.edges) - 1

    @property
    def rows(self) -> np.ndarray:
        """A view of shape (windows, channels, span)."""
        return sliding_window_view(self.samples, self.span, axis=0)[:: self.hop]


class Windows(NamedTuple):
    """`iq` is float32 of shape (windows, 2, samples), without DC; it is zero where a window is silent or not finite."""

    iq: np.ndarray
    power: np.ndarray
    silent: np.ndarray
    not_finite: np.ndarray


def cut(
    recording: Recording,
    length: int,
    start: int = 0,
    stop: int | None = None,
    rest: bool = True,
    batch: int = BATCH_WINDOWS,
) -> Iterator[Cuts]:
    """Yield windows of `length` complex samples that lie side by side, about `batch` at a time.

    With `rest`, what is left over gets a last window that reaches back, or a short one if it is all there is.
    """
    span, hop = input_span(recording, length), length * (2 if recording.is_real else 1)
    held = last = np.empty((0, 1 if recording.is_real else 2), np.float32)
    for block in recording.read(start, stop, batch * hop):
        held = np.concatenate([held, block]) if len(held) else block
        if (count := (len(held) - span) // hop + 1) > 0:
            yield Cuts(held[: (count - 1) * hop + span], span, hop, start + hop * np.arange(count + 1))
            last, held, start = held[(count - 1) * hop : count * hop], held[count * hop :], start + count * hop
    if rest and len(held) > (span - hop if len(last) else 0):
        samples = np.concatenate([last, held])[-span:]
        yield Cuts(samples, len(samples), hop, np.array([start, start + len(held)]))


def prepare(recording: Recording, cuts: Cuts) -> Windows:
    """Centre each window and bring it to baseband, on its own, and with the same rounding on every processor."""
    iq = np.array(cuts.rows, np.float32, order="C")
    with np.errstate(over="ignore", invalid="ignore"):  # Such windows are reported as not finite.
        iq -= iq.mean(axis=2, keepdims=True, dtype=np.float64).astype(np.float32)
        power = np.vecdot(iq, iq).sum(axis=1, dtype=np.float64) / iq.shape[2]
    silent, not_finite = faults(cuts, power)
    iq[silent | not_finite] = 0
    if recording.is_real:
        iq = portable_from_real(iq[:, 0])
    if (axes := Axes.of(recording, iq.shape[2])).offset:
        turned = axes.turned((iq[:, 0] + 1j * iq[:, 1]).astype(np.complex64))
        iq = np.stack([turned.real, turned.imag], axis=1)
    return Windows(iq, power, silent, not_finite)


def faults(cuts: Cuts, power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the windows that are silent, and those that are not finite."""
    not_finite = ~(power < LOUDEST_POWER)
    return (_dropouts(cuts) | (power < QUIETEST_POWER)) & ~not_finite, not_finite


def _dropouts(cuts: Cuts) -> np.ndarray:
    """Mark the windows in which one value lasts too long for noise, unless a slow tone rests on it."""
    samples = np.ascontiguousarray(cuts.samples, np.float32)
    values = samples.view(np.complex64 if samples.shape[1] == 2 else np.float32)[:, 0]
    words = values.view(f"u{values.itemsize}")
    repeats = words[1:] == words[:-1]
    if _RUN not in (text := repeats.tobytes()):  # A search for so long a text skips most of the bytes.
        return np.zeros(cuts.windows, bool)
    starts = range(0, cuts.windows * cuts.hop, cuts.hop)
    places = np.array([text.find(_RUN, start, start + cuts.span - 1) for start in starts])
    stuck = places >= 0
    may_be_tone = stuck & (values[places] != 0)
    if may_be_tone.any():
        stuck[may_be_tone] = ~_are_rests_of_a_tone(places[may_be_tone], samples, values, repeats)
    return stuck


def _are_rests_of_a_tone(
    places: np.ndarray, samples: np.ndarray, values: np.ndarray, repeats: np.ndarray
) -> np.ndarray:
    """Tell for each place within a long run of one value whether a strong tone near 0 Hz explains the run.

    Such a tone rests on several values in turn. Each lies at the converter's ends, or is reached and left slowly.
    """
    rests = runs(repeats)
    rests = rests[rests[:, 1] - rests[:, 0] >= BRIEF_REST]
    if np.count_nonzero(np.unique(values[rests[:, 0]])) < 2:
        return np.zeros(len(places), bool)
    at_ends = np.abs(samples[places]).min(axis=1) >= AT_END * np.abs(samples[np.isfinite(values)]).max(initial=0)
    starts, stops = rests[np.searchsorted(rests[:, 0], places, "right") - 1].T
    steps = np.arange(1, BRIEF_REST + 1)
    beside = np.hstack([starts[:, None] - steps, stops[:, None] + steps])
    return at_ends | (repeats.take(beside, mode="clip").mean(axis=1) > SLOW_SHARE)


def _alias(recording: Recording) -> float:
    """Find where the IF appears once sampled, in cycles a sample from -1/2 to 1/2."""
    return ((recording.if_frequency_hz or 0) / recording.sample_rate_hz + 0.5) % 1 - 0.5


def band_offset(recording: Recording) -> float:
    """Find where the IF lies in the complex samples before they are moved to baseband, in cycles a sample."""
    return 2 * abs(_alias(recording)) - 0.5 if recording.is_real else _alias(recording)


class Axes(NamedTuple):
    """What a recording's windows of `length` complex samples mean in seconds and hertz.

    `offset` is where the IF lies in them. `rate_hz` is negative where real sampling mirrors the band.
    """

    length: int
    window_s: float
    offset: float
    rate_hz: float

    @classmethod
    def of(cls, recording: Recording, length: int) -> "Axes":
        rate_hz, mirrored = recording.complex_rate_hz, recording.is_real and _alias(recording) < 0
        return cls(length, length / rate_hz, band_offset(recording), -rate_hz if mirrored else rate_hz)

    def hertz(self, frequency: Any) -> Any:
        """Convert cycles a sample to hertz from the IF."""
        return (frequency - self.offset) * self.rate_hz

    def turned(self, x: np.ndarray) -> np.ndarray:
        """Move the IF to zero frequency."""
        return x * np.exp(-2j * np.pi * self.offset * np.arange(x.shape[-1])).astype(np.complex64) if self.offset else x

    def centred(self, x: np.ndarray) -> np.ndarray:
        """Make a copy with the IF at zero frequency, and the band the right way round."""
        return np.array(self.turned(x) if self.rate_hz > 0 else self.turned(x).conj())
