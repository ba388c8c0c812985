import numpy as np
import pytest
from scipy import signal as scipy_signal

from rfibench.dsp.ca_code import ca_codes
from rfibench.dsp.filters import HALF_SPAN, Passband, convolve, design
from rfibench.generators.generate import generate
from rfibench.generators.gnss import records, waveforms
from rfibench.generators.gnss.clock import MARGIN, Clock
from rfibench.generators.gnss.sky import Sky, add_sky
from rfibench.suites.plan import make_plan

PLAN = make_plan("gnss")
KEY = PLAN.key("train")
# IS-GPS-200's first ten chips of PRN 1 to 32, in octal.
FIRST_CHIPS = """1440 1620 1710 1744 1133 1455 1131 1454 1626 1504 1642 1750 1764 1772 1775 1776
1156 1467 1633 1715 1746 1763 1063 1706 1743 1761 1770 1774 1127 1453 1625 1712"""


def rendered(jammer, clock):
    x = waveforms.KINDS[type(jammer)][1](jammer, clock, KEY, 0)
    return (x[0] + 1j * x[1])[MARGIN * clock.oversampling : -MARGIN * clock.oversampling]


def frequency_hz(x, rate_hz):
    return np.angle(x[1:] * x[:-1].conj()) * rate_hz / (2 * np.pi)


def sweep(span_hz, period_s):
    return waveforms.Sweep(0.0, span_hz, period_s, 1.0, 0.0, 0.3, 0.0, 0.0, 0.0, 1.0, 0.0)


def test_ca_codes_start_as_the_specification_says_and_are_gold_codes():
    assert [f"{int(''.join(map(str, code[:10])), 2):o}" for code in ca_codes()] == FIRST_CHIPS.split()
    first, second = np.fft.fft(1 - 2 * ca_codes()[[0, 20]])
    assert set(np.fft.ifft(first * second.conj()).real.round()) == {-65, -1, 63}


def test_a_satellite_is_acquired_at_its_code_phase_and_power():
    clock, signal = Clock(4.092e6, 4092), np.zeros((2, 4092 + 2 * MARGIN))
    add_sky(signal, Sky(*np.array([[7.0], [45.0], [2000.0], [100.1], [0.0]])), ca_codes(), clock)
    baseband = (signal[0] + 1j * signal[1])[MARGIN:-MARGIN] * np.exp(-2j * np.pi * 2000 * np.arange(4092) / 4.092e6)
    amplitude = np.mean(baseband * np.roll(1 - 2 * ca_codes()[6], -100).repeat(4))
    assert 10 * np.log10(amplitude.real**2 * 4.092e6) == pytest.approx(45, abs=1e-6)


def test_a_sweep_covers_its_span_once_a_period():
    found = frequency_hz(rendered(sweep(10e6, 20e-6), Clock(20e6, 4096, 2)), 40e6)
    assert (found.min(), found.max()) == pytest.approx((-5e6, 5e6), rel=0.01)
    assert np.diff(np.flatnonzero(np.diff(found) < -5e6)) == pytest.approx(800, abs=1)


def test_a_sweep_wider_than_the_band_leaves_it_and_does_not_alias():
    x = waveforms.render_sweep(sweep(80e6, 50e-6), Clock(10e6, 4096, 2), KEY, 0)
    power = (convolve(x, design(Passband(0.8, 0.0, 16.0), 2), 2) ** 2).sum(axis=0)[2 * HALF_SPAN :][:4000]
    assert np.mean(power > 0.25) == pytest.approx(8 / 80, abs=0.015)
    assert np.mean(power < 1e-3) > 0.75


def test_dme_pulses_have_their_width_and_spacing():
    envelope = np.abs(rendered(waveforms.DmePairs(1e6, np.array([50e-6]), np.zeros(1), 0.0), Clock(20e6, 4096)))
    peaks = scipy_signal.find_peaks(envelope)[0]
    assert peaks / 20 == pytest.approx([50, 62])
    assert scipy_signal.peak_widths(envelope, peaks)[0] / 20 == pytest.approx(3.5, abs=0.02)


def test_a_gated_carrier_has_its_duty():
    assert np.abs(
        rendered(waveforms.Gated(1e6, 25.6e-6, 6.4e-6, 1e-6, 0.0), Clock(20e6, 4096, 2))
    ).mean() == pytest.approx(0.25, abs=0.002)


def test_hops_dwell_on_their_frequencies():
    channels_hz = np.resize([1e6, -2e6, 3e6], 30)
    found = frequency_hz(rendered(waveforms.Hops(channels_hz, np.zeros(30), 10e-6, 0.0), Clock(20e6, 4096)), 20e6)
    assert found[100 - MARGIN :: 200] == pytest.approx(channels_hz[:21])


def test_a_noise_band_is_3_db_down_at_its_edges():
    frequencies, density = scipy_signal.welch(
        rendered(waveforms.NoiseBand(2e6, 1e6, 2.0), Clock(10e6, 2_000_000)),
        10e6,
        nperseg=500,
        return_onesided=False,
        detrend=False,
    )
    relative = [density[np.abs(frequencies - f).argmin()] / density[100] for f in (1.5e6, 2.5e6, 3e6)]
    assert relative == pytest.approx([0.5, 0.5, 1 / 257], rel=0.25)


def test_a_code_squares_to_a_tone_and_flips_at_its_chip_rate():
    x = rendered(waveforms.Code(1e6, 1.023e6, 0.0, 0.0), Clock(10e6, 40960, 2))
    assert frequency_hz(x**2, 20e6) == pytest.approx(2e6)
    assert np.mean(np.abs(frequency_hz(x, 20e6) - 1e6) > 1e3) * 20e6 == pytest.approx(1.023e6 / 2, rel=0.05)


def test_the_jammer_to_noise_ratio_is_measured_back_from_stored_rows():
    """With a fine converter, a row less its background is its jammer."""
    rows = generate(PLAN, "train", 0, 1200)
    linear = (
        (rows["bits"] == 12) & (rows["automatic_gain"] == 1) & (rows["clip_deviations"] > 12) & (rows["real_if"] == 0)
    )
    chosen = np.flatnonzero(linear & (rows["snr_db"] >= 10) & (rows["label"] > 0))
    assert set(rows["label"][chosen]) == {1, 2, 3, 4, 5, 6}
    for index, scene in zip(chosen, records.draw_scenes(PLAN.suite, KEY, chosen, rows["label"][chosen]), strict=True):
        background = records.background(scene, KEY, index)[:, records.RECORD]
        jammer = np.stack([rows["i"][index], rows["q"][index]]) - background
        assert 10 * np.log10(2 * np.mean(jammer**2)) == pytest.approx(rows["snr_db"][index], abs=0.7)
        assert 1.0 - 0.1 < 2 * np.mean(background**2) < 2


def test_drawn_ranges():
    rows = generate(PLAN, "validation", 0, 700)
    assert np.log(rows["sample_rate_hz"]).mean() == pytest.approx(np.log(2e6 * 60e6) / 2, abs=0.12)
    assert (np.mean(rows["bits"] == 2), rows["real_if"].mean()) == pytest.approx((0.4, 0.2), abs=0.06)
    spurs = rows["spur_levels_db"]
    assert (
        max(np.sum(10 ** (levels / 10)) for levels in np.split(spurs.values, spurs.offsets[1:-1])) <= 10**-1.2 + 1e-12
    )
    chirps = rows["label"] == 2
    assert np.array_equal(~np.isnan(rows["sweep_period_s"]), chirps)
    assert 5e-6 <= rows["sweep_period_s"][chirps].min() < rows["sweep_period_s"][chirps].max() <= 50e-6
    assert all(len(np.unique(record)) <= 4 for record in rows["i"][(rows["bits"] == 2) & (rows["real_if"] == 0)])
