"""Receivers whose filters, converters and automatic gain could pass for interference, or hide it."""

import numpy as np
import pytest
from scipy import signal

from tests.monitor import field
from tests.monitor.field import WINDOW, at, band, labels, noise, quantised, tone

RATE, COUNT = 10e6, 60 * WINDOW


@pytest.fixture(scope="module")
def clean():
    return noise(COUNT)


def classify(x):
    return field.classify(x, RATE, sky=False)


def under_automatic_gain(x, samples):
    """Divide by the power, as a loop with this time constant has followed it."""
    power = np.abs(x) ** 2
    followed, _ = signal.lfilter([1 / samples], [1, 1 / samples - 1], power, zi=[power[:WINDOW].mean()])
    return x / np.sqrt(followed)


def test_a_passband_with_ripple_is_clean(clean):
    assert classify(field.filtered(clean, lambda f: 10 ** (2.2 / 20 * np.cos(40 * f)))).events == ()


def test_a_notch_at_zero_makes_no_two_bands_of_a_narrow_passband():
    assert classify(signal.lfilter([1, -1], [1, -0.95], noise(COUNT, width=0.3, order=3, floor_db=-25))).events == ()


def test_the_line_that_a_digital_mixer_puts_in_the_square_is_no_code():
    real = np.random.default_rng(0).normal(size=COUNT)
    mixed = quantised(real * tone(COUNT, RATE, 6e5), 1) / 2**0.5
    assert labels(classify(mixed + at(band(COUNT, RATE, 2.4e6, 4e5), 5, 20))) == ["wideband"]


@pytest.mark.parametrize("bits", [2, 4])
def test_a_slow_tone_that_rests_on_a_converters_steps_is_no_dropout(clean, bits):
    assert labels(classify(quantised(clean + at(tone(COUNT, RATE, 130), 22), bits))) == ["cw"]


def test_dropouts_that_hold_their_last_value_are_silent(clean):
    x = quantised(clean, 2)
    for start, value in ((10, 3 + 1j), (30, -1 + 1j)):
        x[start * WINDOW + 99 :][:999] = value
    assert labels(classify(x)) == ["silent", "silent"]


def test_noise_that_shrinks_a_tone_in_two_bits_is_still_a_step(clean):
    x = clean + at(tone(COUNT, RATE, 1.2e6), -4) + at(noise(COUNT, 1), 10, 25)
    assert labels(classify(quantised(x, 2, 1.1))) == ["cw", "power-step"]


@pytest.mark.parametrize("samples", [1000, 9000])
def test_a_jammer_that_was_on_from_the_start_leaves_no_event_behind(clean, samples):
    x = clean + at(tone(COUNT, RATE, -1.9e6), 7, 0, 25) + at(band(COUNT, RATE, 1.1e6, -1e6), 9, 0, 25)
    found = classify(quantised(under_automatic_gain(x, samples), 2))
    assert labels(found) == ["cw", "narrowband"]
    assert max(event.end_s for event in found.events) < (25 * WINDOW + 5 * samples + WINDOW) / RATE


def test_a_gain_that_recovers_from_a_jammer_is_no_event(clean):
    x = under_automatic_gain(clean + at(band(COUNT, RATE, 6e5, -2e5), 23, 15, 35), 5000)
    assert labels(classify(quantised(x, 3))) == ["narrowband"]


def test_the_pulses_of_a_beacon_are_found_behind_one_bit(clean):
    starts = np.random.default_rng(0).choice(COUNT, 25)
    envelope = np.convolve(np.isin(np.arange(COUNT), [starts, starts + 240]), signal.windows.gaussian(200, 30), "same")
    assert labels(classify(quantised(clean + 12 * envelope * tone(COUNT, RATE, 9e5), 1))) == ["pulsed"]
