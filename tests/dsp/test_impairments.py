"""Each impairment against its closed form."""

import numpy as np
import pytest
from scipy import signal as scipy_signal
from scipy import stats

from rfibench.dsp import impairments
from rfibench.dsp.filters import HALF_SPAN, Passband, convolve, design
from rfibench.dsp.real_if import from_real, to_real

RANDOM = np.random.default_rng(0)


def planes(x):
    return np.stack([x.real, x.imag])


def joined(x):
    return x[0] + 1j * x[1]


def tone(frequency, count=4096):
    return np.exp(2j * np.pi * frequency * np.arange(count))


def noise(count):
    return RANDOM.normal(0, 0.5**0.5, (2, count))


@pytest.mark.parametrize("step", [1, 2, 16])
def test_convolve_matches_numpy(step):
    x, taps = noise(3000), noise(64 * step + 1)
    assert joined(convolve(x, taps, step)) == pytest.approx(np.convolve(joined(x), joined(taps), "valid")[::step])


@pytest.mark.parametrize("oversampling", [1, 4])
def test_passband_is_a_butterworth(oversampling):
    frequencies = np.linspace(-0.3, 0.4, 29)
    taps = joined(design(Passband(width=0.5, centre=0.05, order=4.0), oversampling))
    found = np.abs(scipy_signal.freqz(taps, worN=frequencies, fs=oversampling)[1])
    expected = np.abs(scipy_signal.freqs(*scipy_signal.butter(4, 0.25, analog=True), frequencies - 0.05)[1])
    assert found == pytest.approx(expected, abs=0.01)


def test_ripple_and_tilt_have_their_stated_depths():
    def levels_db(**shape):
        taps = joined(design(Passband(width=0.8, centre=0.0, order=30.0, **shape), 1))
        return 20 * np.log10(np.abs(scipy_signal.freqz(taps, worN=np.linspace(-0.3, 0.3, 200), fs=1)[1]))

    assert np.ptp(levels_db(ripple_db=2.0, ripple_cycles=2.0)) == pytest.approx(2, abs=0.05)
    assert np.ptp(levels_db(tilt_db=3.0)) == pytest.approx(3 * 0.6 / 0.8, abs=0.05)


def test_imbalance_mirrors_a_tone_by_the_image_rejection_ratio():
    x, gain, skew = planes(tone(1 / 8)), 10 ** (1 / 20), np.radians(6)
    impairments.unbalance(x, 1.0, skew)
    spectrum = np.abs(np.fft.fft(joined(x))) ** 2
    assert spectrum[-512] / spectrum[512] == pytest.approx(
        (1 - 2 * gain * np.cos(skew) + gain**2) / (1 + 2 * gain * np.cos(skew) + gain**2)
    )


def test_carrier_offset_moves_a_tone():
    x = planes(tone(0.1))
    impairments.mistune(x, 0.025, 0.0, np.zeros(4096))
    assert joined(x) == pytest.approx(tone(0.125))


def test_phase_noise_has_a_lorentzian_lines_correlation():
    x, linewidth, lag = planes(tone(0, 2_000_000)), 0.002, 100
    impairments.mistune(x, 0.0, linewidth, noise(2_000_000)[0])
    assert np.mean(joined(x)[lag:] * joined(x)[:-lag].conj()) == pytest.approx(
        np.exp(-np.pi * linewidth * lag), abs=0.02
    )


def test_a_fine_converter_adds_a_twelfth_of_its_step_squared():
    before = noise(200_000)
    impairments.quantise(after := before.copy(), 8, 8.0, True)
    assert np.var(after - before) == pytest.approx((16 / 256) ** 2 / 12, rel=0.01)


def test_two_bits_give_the_optimal_uniform_quantisers_distortion():
    before = RANDOM.normal(size=(2, 200_000))
    impairments.quantise(after := before.copy(), 2, 2 * 0.9957, False)
    assert np.unique(after) / 0.9957 == pytest.approx([-1.5, -0.5, 0.5, 1.5])
    assert np.mean((after - before) ** 2) == pytest.approx(0.1188, rel=0.01)


def test_impulsive_noise_keeps_its_power_and_has_the_mixtures_kurtosis():
    x, share, excess = noise(2_000_000), 0.05, 10.0
    impairments.make_impulsive(x, share, 10.0, RANDOM.random(2_000_000))
    assert np.mean(np.abs(joined(x)) ** 2) == pytest.approx(1, rel=0.01)
    assert stats.kurtosis(x[0], fisher=False) == pytest.approx(
        3 * (1 - share + share * excess**2) / (1 - share + share * excess) ** 2, rel=0.03
    )


def test_real_sampling_puts_a_tone_at_a_quarter_of_the_rate_and_back():
    real = to_real(planes(tone(0.125, 1024 + 2 * HALF_SPAN)))
    assert np.abs(np.fft.rfft(real)).argmax() / len(real) == 0.25 + 0.125 / 2
    assert joined(from_real(real)) == pytest.approx(tone(0.125, 1024 - 2 * HALF_SPAN), abs=2e-3)
