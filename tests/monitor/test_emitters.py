"""Emitters that hide, follow or resemble each other, and converters that bend them. All is simulated in `field`."""

import numpy as np
import pytest

from rfibench.monitor.series import evenly
from rfibench.monitor.survey import SAMPLED_WINDOWS
from rfibench.suites.plan import make_plan
from tests.monitor import field
from tests.monitor.field import WINDOW, at, band, labels, noise, pulses, quantised, sweep, tone

RATE, COUNT = 10e6, 60 * WINDOW


@pytest.fixture(scope="module")
def clean():
    return noise(COUNT)


def classify(x):
    return field.classify(x, RATE, sky=False)


def outline(found):
    return [(e.label, round(e.start_s * RATE / WINDOW), round(e.end_s * RATE / WINDOW)) for e in found.events]


def by_label(found):
    assert len(found.events) == len(set(labels(found))), found.events
    return {event.label: event for event in found.events}


def test_a_tone_outlasts_a_band_that_buries_it(clean):
    x = clean + at(tone(COUNT, RATE, 71e3), -6) + at(band(COUNT, RATE, 4e6, -35e3), 20, 20, 45)
    assert outline(classify(x)) == [("cw", 0, 60), ("wideband", 20, 45)]


def test_noise_a_little_wider_than_the_passband_is_one_step():
    x = noise(COUNT, width=0.5, order=3) + at(band(COUNT, RATE, 0.83 * RATE), 15, 20)
    assert outline(classify(x)) == [("power-step", 20, 60)]


@pytest.mark.parametrize("label", ["chirp", "wideband"])
def test_a_steady_emitter_shows_between_stronger_pulses(clean, label):
    steady = sweep(COUNT, RATE, 5e6, 20e-6) if label == "chirp" else band(COUNT, RATE, 3.5e6, 1e6)
    found = by_label(classify(clean + at(pulses(COUNT, RATE, 10e-6, 130e-6, -5e5), 10, 12) + at(steady, 5, 12)))
    assert {name: event.jnr_db for name, event in found.items()} == pytest.approx({"pulsed": 10, label: 5}, abs=1.5)
    assert found[label].period_s == (pytest.approx(20e-6, rel=0.01) if label == "chirp" else None)


def test_a_tone_is_found_where_pulses_were_before(clean):
    x = clean + at(pulses(COUNT, RATE, 20e-6, 422.5e-6, 7.6e5), 10, 0, 26) + at(tone(COUNT, RATE, 7.6e5), 10, 26)
    assert labels(classify(x)) == ["cw", "pulsed"]


@pytest.mark.parametrize(("width_s", "period_s"), [(250e-6, 500e-6), (1e-3, 2e-3)])
def test_pulses_that_cross_windows_keep_their_width(clean, width_s, period_s):
    (event,) = classify(clean + 10 * pulses(COUNT, RATE, width_s, period_s, 1e6)).events
    assert (event.label, event.period_s) == ("pulsed", pytest.approx(period_s, rel=0.01))
    assert event.pulse_width_s == pytest.approx(width_s, rel=0.05)


@pytest.mark.parametrize("first", [0, 7])
def test_long_packets_that_fill_the_passband_are_one_wide_band(clean, first):
    on = (np.arange(COUNT) // WINDOW - first) % 19 < 9
    assert labels(classify(clean + on * at(field.ofdm(COUNT, RATE, 0.83 * RATE, size=64), 15))) == ["wideband"]


@pytest.mark.parametrize(("chip_rate", "level_db"), [(1.023e6, 0), (2.046e6, 5)])
def test_a_code_from_the_first_sample_has_its_level(chip_rate, level_db):
    white = field.gaussian(np.random.default_rng(9), COUNT)
    (event,) = classify(white + at(field.code(COUNT, RATE, chip_rate, 5e4), level_db)).events
    assert (event.label, event.jnr_db) == ("prn", pytest.approx(level_db, abs=0.5))
    assert event.high_hz - event.low_hz < 2.5 * chip_rate


def test_the_line_that_a_sweep_has_at_the_centre_leaves_no_tone_behind(clean):
    assert outline(classify(clean + at(sweep(COUNT, RATE, 1.5e6, 6.4e-6), 10, 0, 30))) == [("chirp", 0, 30)]


def test_a_gain_too_low_for_the_converter_is_no_saturation(clean):
    x = quantised(clean * np.where(np.arange(COUNT) < 30 * WINDOW, 1, 0.1), 2)
    assert outline(classify(x)) == [("power-step", 30, 60)]


def test_sparse_pulses_are_found_behind_two_bits(clean):
    x = quantised(clean + 6 * pulses(COUNT, RATE, 6e-6, 1.1e-3, 5e5), 2)
    assert labels(classify(x)) == ["pulsed"]


def test_a_snapshot_keeps_a_second_emitter_that_only_the_network_can_tell(clean):
    def certain_of_both(iq):
        return np.tile(np.isin(make_plan("gnss-mix").suite.task.classes, ["cw", "hopping"]), (len(iq), 1))

    for level_db, expected in {10: [("cw", True), ("hopping", False)], -8: [("cw", True)]}.items():
        snapshot = (clean + at(tone(COUNT, RATE, 7e5), level_db))[:WINDOW]
        found = field.classify_as_made([snapshot], RATE, probabilities=certain_of_both)
        assert sorted((event.label, event.jnr_db is not None) for event in found.events) == expected


def test_a_tone_is_no_part_of_a_comb_that_lies_far_from_it(clean):
    x = at(pulses(COUNT, RATE, 32e-6, 132e-6), 3, 20) + at(tone(COUNT, RATE, 2.04e6), -5, 20)
    assert labels(classify(clean + x)) == ["cw", "pulsed"]


@pytest.mark.parametrize(("start", "frequency_hz"), [(0, 0), (20, 0), (20, 150)])
def test_pulses_at_the_centre_are_no_code(clean, start, frequency_hz):
    (event,) = classify(clean + 0.2 + at(pulses(COUNT, RATE, 40e-6, 100e-6, frequency_hz), 10, start)).events
    assert (event.label, event.jnr_db) == ("pulsed", pytest.approx(10, abs=1))
    assert (event.period_s, event.pulse_width_s) == pytest.approx((100e-6, 40e-6), rel=0.01)


def test_pulses_of_half_their_period_are_not_three_tones(clean):
    (event,) = classify(clean + at(pulses(COUNT, RATE, 10e-6, 20e-6, 7e5), 10, 20)).events
    assert (event.label, event.period_s) == ("pulsed", pytest.approx(20e-6, rel=0.01))


def test_pulses_that_fall_between_the_surveyed_windows_are_found(clean):
    missed = np.setdiff1d(np.arange(60), evenly(np.arange(60), SAMPLED_WINDOWS))[::2]
    on = np.isin(np.arange(COUNT) // WINDOW, missed) * pulses(COUNT, RATE, 50e-6, WINDOW / RATE, 5e5)
    assert labels(classify(clean + at(on, 10))) == ["pulsed"]


@pytest.mark.parametrize(("span_hz", "level_db"), [(8e3, 30), (40e3, 10), (200e3, 0)])
def test_a_carrier_that_drifts_is_one_tone_with_the_band_that_it_visited(clean, span_hz, level_db):
    carrier = np.exp(2j * np.pi * np.cumsum(np.linspace(5e5, 5e5 + span_hz, COUNT)) / RATE)
    (event,) = classify(clean + at(carrier, level_db)).events
    assert (event.label, event.jnr_db) == ("cw", pytest.approx(level_db, abs=0.5))
    assert (event.low_hz, event.high_hz) == pytest.approx((5e5, 5e5 + span_hz), abs=span_hz / 10)


def test_two_tones_twenty_bins_apart_are_two_tones(clean):
    x = clean + at(tone(COUNT, RATE, 5e5), 4) + at(tone(COUNT, RATE, 5.5e5), 1.5)
    assert sorted(event.frequency_hz for event in classify(x).events) == pytest.approx([5e5, 5.5e5], abs=100)


def test_a_code_on_a_subcarrier_is_no_sweep(clean):
    subcarrier = np.sign(tone(COUNT, RATE, 1.023e6).real)
    assert labels(classify(clean + at(field.code(COUNT, RATE, 1.023e6) * subcarrier, 15, 20))) == ["prn"]


def test_a_slow_sweep_that_turns_back_is_a_sweep_behind_two_bits(clean):
    x = np.exp(2j * np.pi * np.cumsum(0.2 * tone(COUNT, RATE, 275).real))
    assert labels(classify(quantised(clean + at(x, 15, 20), 2, 0.4))) == ["chirp"]


def test_a_wide_sweep_from_the_first_sample_has_its_level_though_its_phase_never_repeats(clean):
    jumps = np.exp(2j * np.pi * np.random.default_rng(0).random(COUNT))[np.arange(COUNT) // 100]
    (event,) = classify(clean + at(sweep(COUNT, RATE, 1.1 * RATE, 10e-6) * jumps, 15)).events
    assert (event.label, event.jnr_db) == ("chirp", pytest.approx(15, abs=1.5))


def test_pulses_at_the_ends_of_windows_have_their_level(clean):
    x = np.roll(np.arange(COUNT) % (3 * WINDOW) < 10, 59) * tone(COUNT, RATE, 5e5)
    (event,) = classify(clean + at(x, -6)).events
    assert (event.label, event.jnr_db) == ("pulsed", pytest.approx(-6, abs=0.5))
