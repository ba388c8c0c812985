"""Jammers, a sky and a correlator for judging mitigation, written apart from the product's. Noise has power 1."""

import numpy as np
from scipy import fft, signal

from tests.monitor import field, skies

CHIP_RATE = 1.023e6
LOWEST_DBHZ = 20.0  # A satellite under this is lost, and its C/N0 cannot be measured.


def replica(count, rate, prn, doppler, delay):
    """`delay` is in samples."""
    t = np.arange(count) / rate
    places = np.floor((t - delay / rate) * CHIP_RATE * (1 + doppler / skies.L1_HZ)).astype(int)
    return (skies.code(prn)[places % 1023] * np.exp(2j * np.pi * doppler * t)).astype(np.complex64)


SATELLITES = [(3, 1310.0, 211), (11, -2740.0, 1530), (19, 3420.0, 902), (27, -660.0, 77)]


def sky(count, rate, width=0.7, cn0_dbhz=47, seed=0):
    """`SATELLITES` and noise, through a front end that passes this share of the rate."""
    satellites = sum(replica(count, rate, *each) for each in SATELLITES) * np.sqrt(10 ** (cn0_dbhz / 10) / rate)
    random = np.random.default_rng(seed)
    x = field.filtered(satellites + field.gaussian(random, count), field.passband(width, floor_db=-99))
    return field.unit(x + 0.1 * field.gaussian(random, count)).astype(np.complex64)


def acquire(x, rate, prn):
    """The PRN, Doppler and delay of the highest peak in the first 20 ms."""
    size = round(rate / 1000)
    rows, code = x[: 20 * size].reshape(20, size), fft.fft(replica(size, rate, prn, 0, 0)).conj()

    def peak(doppler):
        turned = rows * np.exp(-2j * np.pi * doppler / rate * np.arange(size)).astype(np.complex64)
        power = (np.abs(fft.ifft(fft.fft(turned) * code)) ** 2).sum(axis=0)
        return power.max(), doppler, int(power.argmax())

    coarse = max(map(peak, range(-6000, 6001, 500)))[1]
    return prn, *max(map(peak, range(coarse - 200, coarse + 201, 100)))[1:]


class Correlator:
    """Measures C/N0 in any version of one sky. The clean sky gives each millisecond's carrier phase and data bit."""

    def __init__(self, clean, rate, satellites=SATELLITES):
        self.size = round(rate / 1000)
        replicas = np.array([self._rows(replica(len(clean), rate, *each)) for each in satellites])
        prompts = np.vecdot(replicas, self._rows(clean))
        self.replicas = replicas * (prompts / np.abs(prompts))[..., None]
        self.weights = np.abs(fft.fft(replicas)) ** 2 / self.size**2

    def _rows(self, x):
        return x[: len(x) // self.size * self.size].reshape(-1, self.size)

    def each(self, x):
        """Each satellite's C/N0 in dB-Hz. The noise is the mean power of the correlation over all delays."""
        rows = self._rows(x.astype(np.complex64))
        amplitude = np.maximum(np.vecdot(self.replicas, rows).real.mean(axis=1), 0)
        noise = np.vecdot(self.weights, np.abs(fft.fft(rows)) ** 2).mean(axis=1)
        return 10 * np.log10(np.maximum(1000 * amplitude**2 / (noise + 1e-30), 10 ** (LOWEST_DBHZ / 10)))

    def __call__(self, x):
        return float(self.each(x).mean())


def rough_sweep(count, rate, span, period, jitter=0.0, seed=0, *, flyback=0.06, bend=-0.5, ripple=0.2, middle=0.48):
    """As a cheap oscillator makes it: a bent ramp with a flyback, periods that vary, ripple and phase noise.

    The flyback takes a share of the period, and L1 lies at the share `middle` of the span.
    """
    times, random = int(np.ceil(2.4 * span * max(middle, 1 - middle) / rate)) + 1, np.random.default_rng(seed)
    t = np.arange(count * times) / (rate * times)
    starts = np.cumsum(period * (1 + jitter * random.normal(size=int(1.1 * t[-1] / period) + 9))) - 2 * period
    part = np.interp(t, starts, np.arange(len(starts))) % 1
    ramp = np.where(part < 1 - flyback, np.expm1(bend * part / (1 - flyback)) / np.expm1(bend), (1 - part) / flyback)
    steps = 2 * np.pi * span * (ramp - middle) / (rate * times)
    phase = np.cumsum(steps + random.normal(0, np.sqrt(2 * np.pi * 500 / (rate * times)), len(t))) % (2 * np.pi)
    envelope = (1 + ripple * np.sin(9 * ramp.astype(np.float32))) * (1 + 0.1 * np.sin((2e3 * t).astype(np.float32)))
    x = envelope * np.exp(1j * phase.astype(np.float32))
    return signal.resample_poly(x, 1, times, window=signal.firwin(16 * times + 1, 0.85 / times).astype(np.float32))


def drawn_sweep(random, count, rate):
    """Draw a rough sweep of 1 to 110 MHz and 5 to 50 µs, with up to 3% of jitter, from a sawtooth to a triangle."""
    span, period, jitter, flyback = np.exp(
        random.uniform(*np.log([[1e6, 5e-6, 3e-4, 0.02], [110e6, 50e-6, 0.03, 0.5]]))
    )
    bend, ripple, middle = random.uniform([-2, 0, 0.2], [2, 0.4, 0.8]).tolist()
    shape = {"flyback": flyback, "bend": bend, "ripple": ripple, "middle": middle}
    x = rough_sweep(count, rate, span, period, jitter, random.integers(2**32), **shape)
    return f"a sweep of {span / 1e6:.1f} MHz and {period * 1e6:.1f} µs with {jitter:.2%} of jitter", x


def clipped(x, deviations):
    """Through a converter whose full scale is this many of the signal's deviations, with no change of scale."""
    values = x.astype(np.complex64).view(np.float32)
    return np.clip(values, -deviations * values.std(), deviations * values.std()).view(np.complex64)


def levelled(x, samples):
    """Through an automatic gain with a time constant of this many samples."""
    power = np.abs(x) ** 2
    mean, _ = signal.lfilter([1 / samples], [1, 1 / samples - 1], power, zi=[power[:samples].mean()])
    return (x / np.sqrt(mean)).astype(np.complex64)


# Each kind's jammers, for a count of samples and a rate, before the front end.
JAMMERS = {
    "cw": {
        "a tone near L1": lambda n, rate: field.tone(n, rate, 112_345),
        "a tone 3 kHz wide": lambda n, rate: field.tone(n, rate, -331_000, 3e3),
    },
    "chirp": {
        "a steady sweep within the band": lambda n, rate: field.sweep(n, rate, 2e6, 18.37e-6),
        "a rough sweep within the band": lambda n, rate: rough_sweep(n, rate, 2.4e6, 8.97e-6, 0.003),
        "a rough sweep of 30 MHz": lambda n, rate: rough_sweep(n, rate, 30e6, 10.4e-6, 0.01),
        "a sweep of 1 ms": lambda n, rate: field.sweep(n, rate, 3e6, 1e-3),
    },
    "hopping": {"hops of 50 µs": lambda n, rate: field.hops(n, rate, 2e6, 50e-6)},
    "pulsed": {
        "pulses of 10 µs": lambda n, rate: field.pulses(n, rate, 10e-6, 103e-6, 3e5),
        "pulses of noise": lambda n, rate: field.pulses(n, rate, 40e-6, 170e-6) * field.band(n, rate, rate),
    },
    "narrowband": {"noise of 200 kHz": lambda n, rate: field.band(n, rate, 200e3, 250e3)},
    "prn": {"a code of 1.023 Mchip/s": lambda n, rate: field.code(n, rate, 1.023e6, 40e3)},
    "wideband": {
        "OFDM of 1.4 MHz": lambda n, rate: field.ofdm(n, rate, 1.4e6, 0.5e6),
        "noise that fills the band": lambda n, rate: field.band(n, rate, rate),
    },
    "two at once": {
        "a tone and a rough sweep": lambda n, rate: (
            field.tone(n, rate, 212_345) + field.unit(rough_sweep(n, rate, 12e6, 11.3e-6, 0.005))
        ),
        "a band and pulses": lambda n, rate: (
            field.unit(field.band(n, rate, 100e3, -300e3)) + field.unit(field.pulses(n, rate, 5e-6, 61e-6, 2e5))
        ),
    },
}
BY_NAME = {name: make for jammers in JAMMERS.values() for name, make in jammers.items()}


def received(x, width=0.7):
    """With power 1 behind a front end that passes this share of the rate."""
    return field.unit(field.filtered(x.astype(np.complex64), field.passband(width, floor_db=-99))).astype(np.complex64)


def jammer(name, count, rate, width=0.7):
    return received(BY_NAME[name](count, rate), width)
