"""The shipped monitor on public recordings from real receivers, which are not part of the repository."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy import signal as scipy_signal

import rfibench
from tests.monitor import field

FOLDER = Path(os.environ.get("RFIBENCH_RECORDINGS", Path(__file__).parents[3] / "shared" / "recordings"))
# Stored type, whether complex, sample rate, IF and passband, all in Hz.
JAMMER_FREE = {
    "pocketsdr_l1_4msps_iq_int8.bin": ("i1", True, 4e6, 0, 2.5e6),
    "pocketsdr_l6_12msps_iq_int8.bin": ("i1", True, 12e6, 0, 8.7e6),
    "pocketsdr_l1_12msps_real_int8.bin": ("i1", False, 12e6, 3e6, 4.2e6),
    "nt1065_glonass_6625ksps_complex64.bin": ("<f4", True, 6.625e6, 0, 5e6),
}
pytestmark = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="set RFIBENCH_RECORDINGS to the folder of recordings that docs/recordings.md names"
)


def jammer(kind, random, count, rate_hz, band_hz):
    """Written apart from the suite's generator: rendered at eight times the rate, then cut to the passband."""
    t, centre_hz = np.arange(8 * count) / (8 * rate_hz), random.uniform(-0.25, 0.25) * band_hz
    envelope, offset_hz = np.ones(len(t)), np.zeros(len(t))
    if kind == "chirp":
        offset_hz = random.uniform(1e6, 16e6) * (t / random.uniform(6e-6, 45e-6) % 1 - 0.5)
    elif kind == "hopping":
        offset_hz = (
            0.4
            * band_hz
            * random.choice(np.linspace(-0.5, 0.5, 12), len(t))[(t * rate_hz / random.uniform(60, 500)).astype(int)]
        )
    elif kind == "pulsed":
        envelope = t / random.uniform(40e-6, 200e-6) % 1 < random.uniform(0.08, 0.4)
    elif kind == "narrowband":
        envelope = scipy_signal.sosfilt(
            scipy_signal.butter(5, random.uniform(0.01, 0.07) * band_hz, fs=8 * rate_hz, output="sos"),
            random.normal(size=(len(t), 2)) @ [1, 1j],
        )
    elif kind == "prn":
        envelope = random.choice([-1, 1], len(t))[(t * random.choice([1.023e6, 10.23e6])).astype(int)]
    x = envelope * np.exp(2j * np.pi * np.cumsum(centre_hz + offset_hz) / (8 * rate_hz))
    return scipy_signal.resample_poly(x, 1, 8, window=scipy_signal.firwin(257, band_hz / 2, fs=8 * rate_hz))


def test_a_clean_sky_stays_clean(capsys):
    clean = windows = 0
    for name, (dtype, is_complex, rate_hz, if_hz, _) in JAMMER_FREE.items():
        found = rfibench.classify(
            FOLDER / name,
            format="rc"[is_complex] + {"i1": "i8", "<f4": "f32"}[dtype],
            sample_rate=rate_hz,
            if_frequency=if_hz,
        )
        assert found.events == ()
        clean, windows = clean + found.shares["clean"] * found.windows, windows + found.windows
    print(f"{clean:.0f} of {windows} windows are clean")
    assert clean / windows >= 0.995


def test_added_jammers_are_named():
    random, shares = np.random.default_rng(0), {}
    for dtype, is_complex, rate_hz, if_hz, band_hz, name in (
        (*settings, name) for name, settings in JAMMER_FREE.items()
    ):
        values, count = np.fromfile(FOLDER / name, dtype).astype(float), 5 * 4096 if is_complex else 10 * 4096 + 128
        sky = values[: len(values) // 2 * 2].view(complex) if is_complex else values
        for kind in ("cw", "chirp", "hopping", "pulsed", "narrowband", "prn"):
            for jnr_db in (0, 0, 3, 10, 20, 30):
                x = jammer(kind, random, count, rate_hz, band_hz) * np.exp(
                    2j * np.pi * if_hz / rate_hz * np.arange(count)
                )
                x = x if is_complex else x.real
                np.save(
                    "x",
                    sky[random.integers(len(sky) - count) :][:count] + x * sky.std() / x.std() * 10 ** (jnr_db / 20),
                )
                shares.setdefault(kind, []).append(
                    rfibench.classify("x.npy", sample_rate=rate_hz, if_frequency=if_hz, sky=False).shares[kind]
                )
    print({kind: f"{np.mean(each):.1%}" for kind, each in shares.items()})
    assert np.mean(list(shares.values())) >= 0.97


@pytest.mark.parametrize("start", [0, 30])
@pytest.mark.parametrize("case", field.CASES)
def test_the_fields_cases_over_a_real_sky(case, start):
    sky = np.fromfile(FOLDER / "pocketsdr_l1_4msps_iq_int8.bin", "i1").astype(np.float32).view(np.complex64)
    field.check(case, field.unit(sky), 4e6, start)


def events_in(name, sample_format, rate_hz):
    found = rfibench.classify(FOLDER / name, format=sample_format, sample_rate=rate_hz)
    return {event.label: event for event in found.events} if len(found.events) < 3 else found.events


def test_real_interference_gives_exactly_its_events():
    tone = events_in("pysdr_l1_tone_4msps_cf32.iq", "cf32", 4e6)
    assert (list(tone), tone["cw"].frequency_hz) == (["cw"], pytest.approx(-417e3, abs=2e3))
    assert list(events_in("openofdm_wifi_20msps_ci16.dat", "ci16", 20e6)) == ["wideband"]
    dme = events_in("pascual_l5_dme_20msps_ci16.dat", "ci16", 20e6)
    assert (list(dme), dme["pulsed"].pulse_width_s) == (["pulsed"], pytest.approx(3.5e-6, abs=0.7e-6))
    both = events_in("pascual_l5_dme_tone_20msps_ci16.dat", "ci16", 20e6)
    assert (sorted(both), both["cw"].frequency_hz) == (["cw", "pulsed"], pytest.approx(1.5e6, abs=1e4))


def unpacked():
    """The files whose packing no flag describes, as arrays with their rate and IF."""
    packed = np.fromfile(FOLDER / "ugsdr_l1_33250ksps_packed.dat", "u1").reshape(-1, 16640)[:, 8:16633]
    nibbles, levels = np.stack([packed & 15, packed >> 4], axis=2).ravel(), np.array([1, 3, -3, -1], np.float32)
    yield levels[nibbles >> 2] + 1j * levels[nibbles & 3], 33.25e6, None
    packed = np.fromfile(FOLDER / "ugsdr_nt1065_79500ksps_packed.bin", "u1")
    for shift, if_hz in ((4, 11.75e6), (2, 23.55e6), (0, 27.6e6)):
        yield np.array([-1, 1, -3, 3], np.float32)[packed >> shift & 3], 79.5e6, if_hz


def test_the_other_clean_receivers_give_no_event(capsys):
    results = [rfibench.classify(FOLDER / "pascual_l1_20msps_ci16.dat", format="ci16", sample_rate=20e6)]
    results += rfibench.classify(FOLDER / "150408_125245_UTC.xml").recordings[:2]
    for x, rate_hz, if_hz in unpacked():
        np.save("x", x)
        results.append(rfibench.classify("x.npy", sample_rate=rate_hz, if_frequency=if_hz))
    print([(found.recording, found.windows, found.shares["clean"]) for found in results])
    assert [found.events for found in results] == [()] * 7
    for streams in (results[:1], results[1:3], results[3:4], results[4:]):  # those of each file
        assert np.mean([found.shares["clean"] for found in streams]) >= 0.995
