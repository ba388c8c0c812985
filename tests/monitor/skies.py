"""GPS satellites and a plain correlator, written apart from the product's. Noise has power 1 over the sampled band."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import fft

from tests.monitor import field

L1_HZ = 1575.42e6
# The two stages of G2 that IS-GPS-200 adds for each PRN. The product uses the table of delays instead.
TAPS = "26 37 48 59 19 2a 18 29 3a 23 34 56 67 78 89 9a 14 25 36 47 58 69 13 46 57 68 79 8a 16 27 38 49"  # hexadecimal


class Signal(NamedTuple):
    prn: int
    cn0_dbhz: float
    doppler_hz: float
    delay_chips: float


@functools.cache
def code(prn):
    g1, g2, chips = [1] * 10, [1] * 10, []
    first, second = (int(digit, 16) - 1 for digit in TAPS.split()[prn - 1])
    for _ in range(1023):
        chips.append(g1[9] ^ g2[first] ^ g2[second])
        g1, g2 = [g1[2] ^ g1[9], *g1[:9]], [g2[1] ^ g2[2] ^ g2[5] ^ g2[7] ^ g2[8] ^ g2[9], *g2[:9]]
    return 1 - 2 * np.array(chips, np.float32)


def drawn(levels_dbhz, seed=0, clock_hz=0.0):
    """Satellites with these levels, and any PRNs, Doppler shifts and delays."""
    random = np.random.default_rng(seed)
    prns = random.permutation(32)[: len(levels_dbhz)] + 1
    return [
        Signal(int(prn), level, clock_hz + random.uniform(-4500, 4500), random.uniform(0, 1023))
        for prn, level in zip(prns, levels_dbhz, strict=True)
    ]


def rendered(signals, count, rate, carrier_hz=0.0):
    """With data bits, and with the code's own Doppler shift."""
    t, x = np.arange(count) / rate, np.zeros(count, np.complex64)
    for prn, cn0_dbhz, doppler_hz, delay_chips in signals:
        chips = (t * 1.023e6 * (1 + doppler_hz / L1_HZ) - delay_chips + 1023 * (prn % 20 + 2)).astype(np.int32)
        bits = np.random.default_rng(prn).choice(np.float32([-1, 1]), chips[-1] // 20460 + 1)
        turns = (t * (carrier_hz + doppler_hz) + prn / 7) % 1
        angle = (2 * np.pi * turns).astype(np.float32)
        amplitude = code(prn)[chips % 1023] * bits[chips // 20460] * np.float32((10 ** (cn0_dbhz / 10) / rate) ** 0.5)
        x.real += amplitude * np.cos(angle)
        x.imag += amplitude * np.sin(angle)
    return x


def sky(signals, seconds, rate, seed=0, carrier_hz=0.0):
    count = round(seconds * rate)
    return rendered(signals, count, rate, carrier_hz) + field.gaussian(np.random.default_rng(seed), count)


def correlated(x, rate, prn, doppler_hz):
    """Return the C/N0 and the delay in chips that a correlator over the whole band finds, with sums of 1 ms."""
    size = round(rate / 1000)
    blocks = (x * field.tone(len(x), rate, -doppler_hz))[: len(x) // size * size].reshape(-1, size).astype(np.complex64)
    replica = code(prn)[(np.arange(size) * 1023 / size).astype(int)]
    profile = np.mean(np.abs(fft.ifft(fft.fft(blocks) * fft.fft(replica).conj())) ** 2, axis=0)
    return 10 * np.log10(1000 * (profile.max() / profile.mean() - 1)), profile.argmax() * 1023 / size


def with_gain_control(clean, added, start):
    """Add something from this sample on, and turn the gain down so that the power stays as it was."""
    x = clean.copy()
    x[start:] = clean[start:] + added[start:]
    x[start:] *= clean.std() / x[start:].std()
    return x


def like_its_noise(x, level_db, seed=5):
    """Gaussian noise with the smooth spectrum of these samples, at this level over them."""
    shape = np.mean(np.abs(fft.fft(x[: len(x) // 256 * 256].reshape(-1, 256) * np.hanning(256))) ** 2, axis=0) ** 0.5
    white = field.gaussian(np.random.default_rng(seed), len(x))
    noise = field.filtered(white, lambda f: np.interp(f, fft.fftfreq(256), shape, period=1))
    return field.unit(noise) * x.std() * 10 ** (level_db / 20)
