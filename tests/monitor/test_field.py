"""What the monitor must say of the cases that a fence meets, each simulated apart from the suites' generator.

The cases of `CASES` are also added to real recordings, in tests/recordings/test_real.py.
"""

import numpy as np
import pytest

import rfibench
from rfibench.errors import RfibenchError
from tests.monitor import field
from tests.monitor.field import CASES, WINDOW, at, band, classify, labels, noise, pulses, quantised, sweep, tone

RATE, COUNT = 4e6, 122 * WINDOW


@pytest.fixture(scope="module")
def clean():
    return noise(COUNT)


@pytest.mark.parametrize("start", [0, 30])
@pytest.mark.parametrize("case", CASES)
def test_each_emitter_is_one_event_with_its_measures(clean, case, start):
    field.check(case, clean, RATE, start, sky=False)


def test_a_steady_weak_tone_and_then_noise_are_two_events(clean):
    x = clean + at(tone(COUNT, RATE, 712_345), -8) + at(field.gaussian(np.random.default_rng(1), COUNT), 10, 50)
    steady, step = classify(x, RATE).events
    assert (steady.label, steady.start_s, steady.end_s) == ("cw", 0, COUNT / RATE)
    assert (step.label, step.start_s) == ("power-step", 50 * WINDOW / RATE)
    assert steady.jnr_db == pytest.approx(-8, abs=0.5)


def test_two_tones_have_an_event_each_and_a_mirror_image_has_none(clean):
    x = at(tone(COUNT, RATE, 700_030), 25) + at(tone(COUNT, RATE, -200_070), 5, 40, 80)
    found = classify(clean + x + 0.06 * x.conj(), RATE).events
    assert [event.frequency_hz for event in found] == pytest.approx([700_030, -200_070], abs=10)


def test_a_constant_offset_is_the_receivers_own(clean):
    assert classify((clean + 10) * 10 ** np.linspace(0, 0.15, COUNT), RATE).events == ()


@pytest.mark.parametrize(("bits", "frequency_hz"), [(1, 2e3), (2, 2e3), (2, 510e3), (8, 510e3)])
def test_a_clipped_tone_is_one_tone(clean, bits, frequency_hz):
    (event,) = classify(quantised(clean + at(tone(COUNT, RATE, frequency_hz), 30), bits, 0.06), RATE).events
    assert (event.label, event.frequency_hz) == ("cw", pytest.approx(frequency_hz, abs=100))


def test_a_carrier_with_phase_noise_and_sidebands_is_one_tone(clean):
    carrier = tone(COUNT, RATE, 500e3, linewidth=2e3) * (1 + 0.3 * tone(COUNT, RATE, 15e3).real)
    assert labels(classify(clean + at(carrier, 20), RATE)) == ["cw"]


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_a_converter_alone_is_no_event_and_far_too_much_gain_is_saturation(clean, bits):
    assert classify(quantised(clean, bits), RATE).shares["clean"] == 1
    if bits > 2:
        assert labels(classify(quantised(clean, bits, 0.2), RATE)) == ["saturated"]


def over_time(seconds, gain_db, jammer=lambda _: 0):
    """Classify noise at 2 MS/s under a gain that depends on the time, with a jammer that does."""
    block, random = 96 * WINDOW, np.random.default_rng(0)
    pool = noise(2 * block).astype(np.complex64)
    times_s = np.arange(0, seconds, block / 2e6)
    blocks = ((pool[random.integers(block) :][:block] + jammer(t)) * float(10 ** (gain_db(t) / 20)) for t in times_s)
    return field.classify_as_made(blocks, 2e6)


def test_drift_is_no_event_and_hides_no_jammer_even_if_it_goes_on_under_one():
    train = at(pulses(96 * WINDOW, 2e6, 12.8e-6, 256e-6), 3).astype(np.complex64)
    (event,) = over_time(7, lambda t: min(t / 2, 3), lambda t: train if 1 < t < 6 else 0).events
    assert (event.label, [event.start_s, event.end_s]) == ("pulsed", pytest.approx([1.1, 6.1], abs=0.1))


def test_twenty_decibels_in_a_minute_are_a_step_from_six_on_until_the_jammer_is_off():
    (event,) = over_time(61, lambda t: t / 3 if t < 60 else 0).events
    assert (event.label, [event.start_s, event.end_s]) == ("power-step", pytest.approx([18, 60], abs=0.6))


def test_white_noise_that_nears_slowly_leaves_no_step_behind():
    white = field.gaussian(np.random.default_rng(1), 96 * WINDOW)
    (event,) = over_time(12, lambda _: 0, lambda t: white * float(10 ** ((2.5 * t - 15) / 20) * (t < 10))).events
    assert (event.label, event.end_s) == ("power-step", pytest.approx(10, abs=0.2))


def test_a_deeply_modulated_carrier_stays_one_tone():
    carrier = tone(96 * WINDOW, 2e6, 5e5) * (1 + 0.75 * tone(96 * WINDOW, 96 * WINDOW, 330).real)
    assert labels(over_time(1.5, lambda _: 0, lambda _: 6 * carrier)) == ["cw"]


@pytest.mark.parametrize("step_db", [2, -2])
def test_an_abrupt_two_decibels_is_a_step(clean, step_db):
    (event,) = classify(clean * 10 ** (step_db / 20 * (np.arange(COUNT) > 49.3 * WINDOW)), RATE).events
    assert (event.label, event.over_floor_db) == ("power-step", pytest.approx(step_db, abs=0.15))


def test_a_band_that_nears_slowly_is_not_learnt():
    count = 1000 * WINDOW
    ramp, floor = 10 ** np.linspace(0, 20 / 20, count, dtype=np.float32), np.resize(noise(250 * WINDOW), count)
    found = classify(floor + (ramp - 1) * np.resize(at(band(COUNT, RATE, 1.2e6, 2e5), -9), count), RATE)
    assert (len(found.incidents), found.events[-1].label, found.events[-1].end_s) == (1, "wideband", count / RATE)


def test_a_baseline_makes_a_narrow_passband_and_a_spur_normal_and_shows_what_fills_the_band():
    def received(seed):
        return noise(COUNT, seed, width=0.1, floor_db=-25) + at(tone(COUNT, RATE, 1.1e6), -5)

    np.save("base", received(1).astype(np.complex64))
    assert classify(received(2), RATE).events
    assert classify(received(2), RATE, baseline="base.npy").events == ()
    jammed = received(2) + at(band(COUNT, RATE, 2e6), 10)
    assert labels(classify(jammed, RATE, baseline="base.npy")) == ["wideband"]


def test_a_baseline_shows_a_wide_band_that_could_be_the_passband():
    white = [field.gaussian(np.random.default_rng(seed), COUNT) for seed in (1, 2)]
    np.save("base", white[0])
    (event,) = classify(white[1] + at(band(COUNT, RATE, 2.4e6, seed=5), 5), RATE, baseline="base.npy").events
    assert (event.label, event.jnr_db) == ("wideband", pytest.approx(5, abs=0.5))


def test_a_baseline_that_does_not_fit_is_refused(clean, write_sigmf):
    write_sigmf("other", clean, 2 * RATE)
    np.save("zeros", np.zeros(9000, np.complex64))
    for name, cause in {"other.sigmf-meta": "same settings", "zeros.npy": "no noise", "-": "not a file"}.items():
        with pytest.raises(RfibenchError, match=cause):
            classify(clean, RATE, baseline=name)


def test_a_fading_drive_by_is_one_incident_with_its_peak():
    count = 1000 * WINDOW
    t = np.linspace(-1, 1, count, dtype=np.float32)
    fading = 10 ** ((20 - 35 * t**2) / 20) * np.maximum(np.cos(30 * t), 0)
    x = np.resize(noise(250 * WINDOW), count) + fading * np.resize(sweep(250 * WINDOW, RATE, 2e6, 16e-6), count)
    found, apart = classify(x, RATE), classify(x, RATE, hold=0.01)
    (incident,) = found.incidents
    assert (incident.labels, len(apart.incidents) > 5) == (("chirp",), True)
    assert (incident.peak_jnr_db, incident.peak_s) == (
        pytest.approx(20, abs=1),
        pytest.approx(count / RATE / 2, abs=0.02),
    )


@pytest.mark.parametrize(("rate_hz", "period_s"), [(25e6, 1e-3), (25e6, 10e-3), (60e6, 10e-3)])
def test_a_slow_sweep_within_the_band_is_one_event(rate_hz, period_s):
    count = int(4.2 * period_s * rate_hz)
    x = field.gaussian(np.random.default_rng(0), count) + at(sweep(count, rate_hz, 20e6, period_s), 10)
    (event,) = classify(x, rate_hz).events
    assert (event.label, event.period_s) == ("chirp", pytest.approx(period_s, rel=0.01))
    assert (event.low_hz, event.high_hz) == pytest.approx((-10e6, 10e6), abs=0.025 * rate_hz + 0.4e6)


def test_a_burst_across_two_windows_is_found(clean):
    assert len(classify(clean + at(tone(COUNT, RATE, 3e5), 20, 40.5, 41.5), RATE).events) == 1


def test_hold_must_be_a_time():
    with pytest.raises(RfibenchError, match="--hold"):
        rfibench.classify("x.npy", hold=float("nan"))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("cycle", [[1, -1], [1, 1j, -1, -1j], np.exp(2j * np.pi * np.arange(10) / 10)])
def test_a_tone_without_any_noise_is_a_tone(cycle):
    np.save("x", np.resize(np.asarray(cycle, np.complex64), 40_960))
    assert "cw" in {event.label for event in rfibench.classify("x.npy", sample_rate=4e6, trust_flags=True).events}
