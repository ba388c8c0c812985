"""Receivers and emitters, simulated with SciPy alone and apart from the suites' generator. Noise has power 1."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import fft, signal

import rfibench
from rfibench.files import packaged
from rfibench.monitor.engine import scan
from rfibench.monitor.runtime import open_network
from rfibench.monitor.tally import Settings
from rfibench.recordings.recording import Recording, one_capture

WINDOW = 4096


def gaussian(random, count):
    return random.standard_normal((count, 2), np.float32).view(np.complex64)[:, 0] * np.float32(0.5**0.5)


def unit(x):
    return x / np.sqrt(np.mean(np.abs(x) ** 2))


def filtered(x, gain_at):
    """With a gain for each frequency in cycles a sample."""
    return fft.ifft(fft.fft(x) * gain_at(fft.fftfreq(len(x))).astype(np.float32))


def passband(width=0.7, order=5, floor_db=-15, centre=0.0, tilt_db=0.0):
    """The gain of a front end whose stopband ends in a flat floor."""

    def gain_at(f):
        power = 10 ** (tilt_db * f / 10) / (1 + (2 * (f - centre) / width) ** (2 * order))
        return np.sqrt(power + 10 ** (floor_db / 10))

    return gain_at


def noise(count, seed=0, **shape):
    return unit(filtered(gaussian(np.random.default_rng(seed), count), passband(**shape)))


def quantised(x, bits, deviations=None):
    """Through a converter whose full scale is this many of the signal's deviations. It gives odd whole numbers."""
    half, values = 2 ** (bits - 1), x.astype(np.complex64).view(np.float32)
    steps = np.floor(values * np.float32(half / ((deviations or max(bits, 2)) * values.std())))
    return (2 * np.clip(steps, -half, half - 1) + 1).view(np.complex64)


def at(x, level_db, start=0, stop=None):
    """An emitter whose mean power is this level, switched on for a stretch of windows."""
    windows = np.arange(len(x)) / WINDOW
    return unit(x) * 10 ** (level_db / 20) * ((windows >= start) & (windows < (stop or np.inf)))


def tone(count, rate, frequency, linewidth=0.0, seed=0):
    wander = np.random.default_rng(seed).normal(0, np.sqrt(2 * np.pi * linewidth / rate), count).cumsum()
    return np.exp(1j * (2 * np.pi * frequency / rate * np.arange(count) + wander + 1))


def sweep(count, rate, span, period, centre=0.0):
    """A sawtooth, made at a rate that holds all of it and then cut to the sampled band."""
    times = int(np.ceil(1.2 * (span + 2 * abs(centre)) / rate))
    t = np.arange(count * times) / (rate * times)
    x = np.exp(2j * np.pi * np.cumsum(centre + span * (t / period % 1 - 0.5)) / (rate * times))
    return signal.resample_poly(x, 1, times, window=signal.firwin(24 * times + 1, 0.85 / times)) if times > 1 else x


def hops(count, rate, spread, dwell, seed=0):
    channels = np.random.default_rng(seed).choice(np.linspace(-0.5, 0.5, 12), count) * spread
    return np.exp(2j * np.pi * np.cumsum(channels[(np.arange(count) / rate / dwell).astype(int)]) / rate)


def pulses(count, rate, width, period, frequency=0.0):
    """With a peak power of 1."""
    return ((np.arange(count) / rate + 0.7 * period) % period < width) * tone(count, rate, frequency)


def band(count, rate, width, centre=0.0, seed=1):
    """Noise in a band with upright edges."""
    return filtered(gaussian(np.random.default_rng(seed), count), lambda f: abs(f * rate - centre) < width / 2)


def ofdm(count, rate, width, centre=0.0, size=256, seed=1):
    """QPSK on each subcarrier within the band, with a cyclic prefix."""
    symbols = np.random.default_rng(seed).integers(4, size=(count // size + 1, size))
    bodies = fft.ifft(1j**symbols * (abs(fft.fftfreq(size)) * rate < width / 2))
    x = np.hstack([bodies[:, -size // 8 :], bodies]).ravel()[:count]
    return filtered(x, lambda f: abs(f) * rate < 0.55 * width) * tone(count, rate, centre)


def bursts(x, rate, length, duty, seed=2):
    """Packets of about this length, at random times."""
    spans = np.random.default_rng(seed).uniform(0.5, 1.5, (int(len(x) / rate / length) + 9, 2)) * [1 / duty - 1, 1]
    return x * (np.searchsorted(spans.ravel().cumsum() * length * rate, np.arange(len(x))) % 2)


def code(count, rate, chip_rate, frequency=0.0, seed=3):
    chips = np.random.default_rng(seed).choice([-1, 1], int(count * chip_rate / rate) + 2)
    x = signal.resample_poly(chips[(np.arange(4 * count) * chip_rate / (4 * rate)).astype(int)].astype(float), 1, 4)
    return x * tone(count, rate, frequency)


def classify(x, rate, **options):
    np.save("x.npy", x.astype(np.complex64))
    return rfibench.classify("x.npy", sample_rate=rate, **options)


def classify_as_made(blocks, rate, **changes):
    """Classify a stream of these blocks without storing it, by the shipped network with any changes to it."""

    def read(*_):
        return (x.astype(np.complex64, copy=False).view(np.float32).reshape(-1, 2) for x in blocks)

    stream = Recording(None, "cf32_le", rate, None, read, one_capture(None), name="made")
    (scanned,) = scan(replace(open_network(packaged("baselines") / "monitor.onnx"), **changes), [stream], Settings())
    return scanned.found


def labels(found):
    return sorted(event.label for event in found.events)


def _band(centre, width, rate):
    return {"low_hz": (centre - width / 2, 0.03 * rate), "high_hz": (centre + width / 2, 0.03 * rate)}


def _period(period):
    return {"period_s": (period, period / 100)}


# For a count of samples and a rate: each emitter, with its level and its event's label and measures ± their errors.
CASES = {
    "a tone and a sweep": lambda n, rate: [
        (tone(n, rate, 512_345), 10, "cw", {"frequency_hz": (512_345, 100)}),
        (sweep(n, rate, 0.6 * rate, 10.3e-6), 10, "chirp", _period(10.3e-6) | _band(0, 0.6 * rate, 2 * rate)),
    ],
    "a sweep far wider than the band": lambda n, rate: [(sweep(n, rate, 20e6, 12.3e-6), 10, "chirp", _period(12.3e-6))],
    "a sweep of 1 ms": lambda n, rate: [(sweep(n, rate, 20e6, 1e-3), 10, "chirp", _period(1e-3))],
    "a sweep of 10 ms": lambda n, rate: [(sweep(n, rate, 20e6, 10e-3), 10, "chirp", {})],
    "LTE over 20%": lambda n, rate: [
        (ofdm(n, rate, 0.2 * rate, 0.1 * rate), 10, "wideband", _band(0.1 * rate, 0.2 * rate, rate))
    ],
    "LTE over 40%": lambda n, rate: [(ofdm(n, rate, 0.4 * rate), 10, "wideband", _band(0, 0.4 * rate, rate))],
    "noise over 60%": lambda n, rate: [
        (band(n, rate, 0.6 * rate), 10, "wideband", {"low_hz": (-0.3 * rate, 0.03 * rate)})
    ],
    "a tone 30 Hz off the centre": lambda n, rate: [(tone(n, rate, 30), 20, "cw", {"frequency_hz": (30, 10)})],
    "a tone 200 Hz off the centre": lambda n, rate: [(tone(n, rate, -200), 20, "cw", {"frequency_hz": (-200, 10)})],
    "a tone at the centre that stops": lambda n, rate: [
        (1.0 * (np.arange(n) < 0.7 * n), 20, "cw", {"frequency_hz": (0, 10)})
    ],
    "noise of 200 kHz": lambda n, rate: [(band(n, rate, 200e3, 300e3), 10, "narrowband", _band(300e3, 200e3, 1e6))],
    "Wi-Fi": lambda n, rate: [(bursts(ofdm(n, rate, 0.8 * rate, size=64), rate, 300e-6, 0.3), 10, "wideband", {})],
    "hops": lambda n, rate: [(hops(n, rate, 0.5 * rate, 50e-6), 5, "hopping", _period(50e-6))],
    "a code": lambda n, rate: [(code(n, rate, 1.023e6, 1e5), 5, "prn", {"frequency_hz": (1e5, 2e3)})],
    "pulses": lambda n, rate: [
        (pulses(n, rate, 10e-6, 103e-6, 3e5), 3, "pulsed", _period(103e-6) | {"pulse_width_s": (10e-6, 1e-6)})
    ],
    "radar of 1 µs at 100 Hz, 25 dB at its peak": lambda n, rate: [
        (pulses(n, rate, 1e-6, 10e-3, 2e5), -15, "pulsed", {"pulse_width_s": (1e-6, 0.3e-6)} | _period(10e-3))
    ],
}
# These are on for only part of the time.
ROUGH_LEVELS = ("a tone at the centre that stops", "a sweep of 10 ms", "radar of 1 µs at 100 Hz, 25 dB at its peak")


def check(case, clean, rate, start, **options):
    """Add a case to noise of power 1 from this window on, and hold its events to what was added."""
    emitters = CASES[case](len(clean), rate)
    found = classify(clean + sum(at(x, level_db, start) for x, level_db, *_ in emitters), rate, **options)
    assert labels(found) == sorted(label for _, _, label, _ in emitters), found.events
    for _, level_db, label, measures in emitters:
        (event,) = (each for each in found.events if each.label == label)
        assert event.start_s == pytest.approx(start * WINDOW / rate, abs=0.01)
        hides_the_passband = (case, start) == ("noise over 60%", 0)
        error_db = 3 if hides_the_passband or case in ROUGH_LEVELS else 1.5
        assert event.jnr_db == pytest.approx(level_db, abs=error_db), event
        for key, (value, error) in measures.items():
            assert getattr(event, key) == pytest.approx(value, abs=error), (key, event)
