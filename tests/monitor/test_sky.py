"""The satellites, on skies that are simulated apart from the product."""

import functools
import os
import threading
from pathlib import Path

import numpy as np
import pytest

import rfibench
from rfibench.errors import RfibenchError
from tests.monitor import field, skies
from tests.monitor.skies import L1_HZ, Signal

RATE = 2.6e6
LEVELS = (52, 49.5, 47, 45, 42, 40, 38)
SIGNALS = skies.drawn(LEVELS)


@functools.cache
def clean(seconds=0.16):
    return skies.sky(SIGNALS, seconds, RATE)


def added(signals, start_s=0.0):
    x = skies.rendered(signals, len(clean()), RATE)
    x[: round(start_s * RATE)] = 0
    return clean() + x


def assert_reads(reading, signals, error_db=1.0):
    assert {each.prn: each.cn0_dbhz for each in reading.satellites} == pytest.approx(
        {each.prn: each.cn0_dbhz for each in signals}, abs=error_db
    )
    assert {each.prn: each.doppler_hz for each in reading.satellites} == pytest.approx(
        {each.prn: each.doppler_hz for each in signals}, abs=50
    )


def test_the_tests_own_codes_start_as_the_specification_says():
    first_chips = {prn: "".join("01"[int(chip < 0)] for chip in skies.code(prn)[:10]) for prn in (1, 17, 32)}
    assert {prn: f"{int(chips, 2):o}" for prn, chips in first_chips.items()} == {1: "1440", 17: "1156", 32: "1712"}


def test_each_satellite_is_measured_to_a_decibel():
    found = field.classify(clean(), RATE)
    assert (found.events, found.sky_status, found.sky[0].time_s) == ((), "seen", 0)
    for reading in found.sky:
        assert_reads(reading, SIGNALS)


def test_l1_is_found_off_the_centre_at_an_odd_rate():
    x = skies.sky(SIGNALS[:3], 0.05, 6_123_457.0, carrier_hz=-1.42e6)
    assert_reads(field.classify(x, 6_123_457.0, centre_frequency=L1_HZ + 1.42e6).sky[0], SIGNALS[:3])


@pytest.mark.parametrize("if_hz", [2.1e6, 6.1e6])
def test_real_samples_of_one_bit_lose_two_decibels(if_hz):
    signals = [each._replace(cn0_dbhz=each.cn0_dbhz + 3) for each in SIGNALS[1:4]]  # Taking the real part costs 3 dB.
    np.sign(skies.sky(signals, 0.05, 8e6, carrier_hz=if_hz).real).astype("i1").tofile("real.bin")
    found = rfibench.classify("real.bin", format="ri8", sample_rate=8e6, if_frequency=if_hz)
    assert_reads(found.sky[0], [each._replace(cn0_dbhz=each.cn0_dbhz - 2) for each in SIGNALS[1:4]])


def test_a_centre_that_is_really_the_oscillator_still_shows_the_sky():
    x = skies.sky(SIGNALS[:2], 0.01, RATE, carrier_hz=1e5)
    assert_reads(field.classify(x, RATE, if_frequency=1e5, centre_frequency=L1_HZ - 1e5).sky[0], SIGNALS[:2])


@pytest.mark.parametrize(
    ("seconds", "options", "status"),
    [
        (0.03, {}, "none"),
        (0.004, {}, "too-short"),
        (0.03, {"centre_frequency": "1176.45M"}, "out-of-band"),
        (0.03, {"sky": False}, "off"),
    ],
)
def test_without_satellites_clean_comes_with_a_warning(seconds, options, status):
    found = field.classify(field.noise(round(seconds * RATE)), RATE, **options)
    assert (found.sky_status, found.events) == (status, ())
    assert "noise may fill the band" in found.sky_note
    assert not any(reading.satellites for reading in found.sky)


@pytest.mark.parametrize("emitter", ["tone", "sweep"])
def test_periodic_jammers_make_no_false_satellites(emitter):
    count = round(0.04 * RATE)
    x = field.tone(count, RATE, 123e3) if emitter == "tone" else field.sweep(count, RATE, 2e6, 250e-6)
    found = field.classify(field.gaussian(np.random.default_rng(0), count) + field.at(x, 20), RATE)
    assert (found.sky_status, len(found.events)) == ("none", 1)


def test_a_clock_far_off_is_searched_for_on_request_and_on_a_pipe():
    signals = skies.drawn(LEVELS[:4], clock_hz=-38e3)
    x = skies.sky(signals, 0.1, RATE)
    assert field.classify(x[:52_000], RATE).sky_status == "none"
    assert_reads(field.classify(x, RATE, clock_ppm=30).sky[0], signals)
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[x.tobytes()], daemon=True).start()
    lines = []
    found = rfibench.classify("pipe", format="cf32_le", sample_rate=RATE, on_line=lines.append)
    assert_reads(found.sky[-1], signals)
    assert (lines[-1].sky_status, lines[-1].satellites) == ("seen", 4)
    assert lines[-1].cn0_dbhz == pytest.approx(np.mean(LEVELS[:4]), abs=1)
    with pytest.raises(RfibenchError, match="0 to 200"):
        field.classify(x, RATE, clock_ppm=-30)


JAMMERS = {
    "a sweep": lambda n: field.at(field.sweep(n, RATE, 2e6, 11.3e-6), 8),
    "a band on the carrier": lambda n: field.at(field.band(n, RATE, 200e3, 100e3), 5),
    "a band at the code's null": lambda n: field.at(field.band(n, RATE, 100e3, 1.02e6), 10),
    "a code": lambda n: field.at(field.code(n, RATE, 1.023e6, 5e4), 0),
}


@pytest.mark.parametrize("name", JAMMERS)
def test_the_loss_is_a_plain_correlators_whether_measured_or_predicted(name):
    weak = [Signal(7, 50, 1200, 100.2), Signal(9, 46, -2900, 800.7)]
    before = skies.sky(weak, 0.16, RATE)
    jammer, half = JAMMERS[name](len(before)), len(before) // 2
    cn0_dbhz = [skies.correlated(x, RATE, 7, 1200)[0] for x in (before, before + jammer)]
    (event,) = field.classify(with_start := skies.with_gain_control(before, jammer, half), RATE).events
    assert (event.cn0_loss_db, event.cn0_loss_basis) == (pytest.approx(np.subtract(*cn0_dbhz), abs=1.5), "measured")
    (event,) = field.classify(with_start[half:][:100_000], RATE).events
    assert (event.cn0_loss_db, event.cn0_loss_basis) == (pytest.approx(np.subtract(*cn0_dbhz), abs=1.5), "predicted")


@pytest.mark.parametrize(("level_db", "basis", "loss_db"), [(10, "measured", 10.4), (30, "at-least", 19)])
def test_noise_under_automatic_gain_is_a_weak_sky(level_db, basis, loss_db):
    noise = field.at(field.gaussian(np.random.default_rng(1), len(clean())), level_db)
    found = field.classify(skies.with_gain_control(clean(), noise, round(0.08 * RATE)), RATE, out="folder")
    (event,), (incident,) = found.events, found.incidents
    assert (event.label, event.cn0_loss_basis, incident.labels) == ("weak-sky", basis, ("weak-sky",))
    assert (event.start_s, event.end_s) == pytest.approx((0.08, 0.16), abs=0.005)
    assert event.cn0_loss_db == incident.cn0_loss_db == pytest.approx(loss_db, abs=1.5)
    assert (found.shares["weak-sky"], found.shares["clean"]) == pytest.approx((0.5, 0.5), abs=0.03)
    assert "C/N0 against time" in Path("folder/report.html").read_text(encoding="utf-8")


def test_a_weak_tone_that_was_always_on_does_not_excuse_a_fall():
    x = clean() + field.at(field.tone(len(clean()), RATE, -417e3), -6)
    noise = field.at(field.gaussian(np.random.default_rng(1), len(x)), 10)
    assert "weak-sky" in field.labels(field.classify(skies.with_gain_control(x, noise, len(x) // 2), RATE))


def test_noise_from_the_first_sample_is_a_weak_sky_against_a_baseline():
    np.save("baseline.npy", skies.sky(skies.drawn(LEVELS, seed=9), 0.04, RATE, seed=9))
    x = (clean() + field.at(field.gaussian(np.random.default_rng(1), len(clean())), 10))[:200_000] / 11**0.5
    (event,) = field.classify(x, RATE, baseline="baseline.npy").events
    assert (event.label, event.start_s, event.cn0_loss_db) == ("weak-sky", 0, pytest.approx(10.4, abs=1.5))


def test_a_weak_sky_ends_when_the_satellites_are_back():
    x = np.tile(skies.sky([each._replace(doppler_hz=0) for each in SIGNALS[:4]], 0.1, RATE), 16)
    x[round(0.5 * RATE) : round(1.0 * RATE)] = field.gaussian(np.random.default_rng(1), round(0.5 * RATE))
    (event,) = field.classify(x, RATE).events
    assert (event.label, 0.48 <= event.start_s < 1, 0.98 <= event.end_s < 1.5) == ("weak-sky", True, True)


def copies(gain_db, chips, doppler_hz=0.0, signals=SIGNALS):
    return [Signal(s.prn, s.cn0_dbhz + gain_db, s.doppler_hz + doppler_hz, s.delay_chips + chips) for s in signals]


@pytest.mark.parametrize(
    ("signals", "start_s", "evidence"),
    [
        (copies(3, 2), 0, "two peaks"),
        (copies(3, -2), 0.06, "two peaks"),
        (copies(3, 300, 2600, SIGNALS[1:4]), 0.12, "two peaks"),
        (skies.drawn([*LEVELS, *np.linspace(42, 48, 11)])[7:], 0, "more than a sky holds"),
        (skies.drawn([*LEVELS, 56, 58, 60, 62])[7:], 0, "implausible power"),
        (skies.drawn([*LEVELS, *[53] * 8])[7:], 0, "equal power"),
    ],
)
def test_a_spoofer_is_an_event_with_its_evidence(signals, start_s, evidence):
    (event,) = (each for each in field.classify(added(signals, start_s), RATE).events if each.label == "spoofing")
    assert (event.start_s, event.end_s) == pytest.approx((start_s, 0.16), abs=0.021)
    assert evidence in event.evidence


def test_a_very_strong_satellite_is_no_spoofer_and_hides_no_other():
    strong = skies.drawn([*LEVELS, 64])[-1]
    found = field.classify(added([strong])[:260_000], RATE)
    assert "spoofing" not in field.labels(found)
    assert {each.prn for each in found.sky[0].satellites} <= {each.prn for each in (*SIGNALS, strong)}
    assert len(found.sky[0].satellites) >= 7


def test_multipath_and_lost_samples_are_no_spoofer():
    echoes = [*copies(-4, 0.6, 2), *copies(-6, 1.3, -1), *copies(-6, 3, 1, SIGNALS[:3])]
    x = np.delete(added(echoes), slice(round(0.03 * RATE), round(0.0304 * RATE)))
    assert field.classify(x, RATE).events == ()
