"""What `mitigate` does to the satellites, by a simulation and a correlator of the tests' own."""

from pathlib import Path

import numpy as np
import pytest
from scipy import signal

import rfibench
from rfibench.monitor.emitters import Emitter
from rfibench.monitor.mitigation.frames import analysed, synthesised
from rfibench.monitor.mitigation.lobe import Lobe
from rfibench.monitor.mitigation.pauses import Pauses
from rfibench.monitor.watch import Sighting, Watch
from tests.monitor import field, jamming

RATE, COUNT = 4e6, 64_000


@pytest.fixture(scope="module")
def sky():
    return jamming.sky(COUNT, RATE)


@pytest.fixture(scope="module")
def cn0(sky):
    return jamming.Correlator(sky, RATE)


def mitigated(x, rate=RATE, **options):
    np.save("x.npy", x.astype(np.complex64 if x.dtype.kind == "c" else np.float32))
    done = rfibench.mitigate("x.npy", "out.sigmf-meta", sample_rate=rate, **{"sky": False} | options)
    y = np.fromfile("out.sigmf-data", np.complex64 if x.dtype.kind == "c" else np.float32)
    assert len(y) == len(x) == done.samples
    return y, done


def jammed(sky, name, level_db):
    return sky + jamming.jammer(name, len(sky), RATE) * np.float32(10 ** (level_db / 20))


@pytest.fixture
def mislabel(monkeypatch):
    def give(label):
        def sightings(self, look, *_):
            yield Sighting(Emitter(label), np.arange(len(look.x)), look.x, look.power, None)

        monkeypatch.setattr(Watch, "sightings", sightings)

    return give


@pytest.mark.parametrize("size", [4, 32, 64, 1024])
def test_frames_go_together_again_with_no_delay(sky, size):
    assert synthesised(analysed(sky[:5001], size), 5001) == pytest.approx(sky[:5001], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "method", "most_lost_db"),
    [
        ("a tone near L1", "notch", 0.3),
        ("noise of 200 kHz", "notch", 1.3),
        ("a rough sweep within the band", "cancel", 1.8),
        ("a rough sweep of 30 MHz", "cancel", 1.5),
        ("hops of 50 µs", None, 2.8),
        ("pulses of noise", None, 1.6),  # They are on for 24% of the time, which is 1.2 dB.
        ("a code of 1.023 Mchip/s", None, 3.3),
        ("a tone and a rough sweep", None, 2.2),
    ],
)
def test_satellites_come_back_from_25_db_of_jamming(sky, cn0, name, method, most_lost_db):
    y, done = mitigated(x := jammed(sky, name, 25))
    assert cn0(x) < cn0(sky) - 18
    assert cn0(y) > cn0(sky) - most_lost_db
    assert method in (None, done.treatments[0].methods[0])


@pytest.mark.parametrize(("name", "bits"), [("a tone 3 kHz wide", 1), ("pulses of noise", 2), ("hops of 50 µs", 3)])
def test_coarse_samples_gain_what_is_predicted(sky, cn0, name, bits):
    y, done = mitigated(x := field.quantised(jammed(sky, name, 8), bits))
    assert cn0(y) - cn0(x) > 2
    assert done.treatments[0].predicted_gain_db == pytest.approx(cn0(y) - cn0(x), abs=1.5)


@pytest.mark.parametrize("if_hz", [2.2e6, 5.9e6])
def test_real_samples_stay_real_and_at_their_if(sky, cn0, if_hz):
    carrier = field.tone(2 * COUNT, 2 * RATE, if_hz) / np.exp(1j)
    x = (signal.resample(jammed(sky, "noise of 200 kHz", 20), 2 * COUNT) * carrier).real
    y, _ = mitigated(x, 2 * RATE, if_frequency=if_hz)
    assert cn0(signal.resample(y * carrier.conj(), COUNT)) > cn0(sky) - 1.3


@pytest.mark.parametrize(("label", "bits"), [("prn", 1), ("chirp", 2), ("cw", 8)])
def test_a_wrong_label_on_a_clean_sky_changes_nothing(sky, mislabel, label, bits):
    mislabel(label)
    y, done = mitigated(x := field.quantised(sky, bits))
    assert y.tobytes() == x.tobytes()
    assert [(each.labels, each.methods) for each in done.treatments] == [((label,), ())]


def test_a_dc_offset_does_not_hinder_cancelling(sky, cn0):
    assert cn0(mitigated(jammed(sky, "a rough sweep of 30 MHz", 20) + 0.7)[0]) > cn0(sky) - 1.3


def test_a_wrong_label_does_not_keep_pulses_in(sky, cn0, mislabel):
    mislabel("cw")
    assert cn0(mitigated(jammed(sky, "pulses of 10 µs", 20))[0]) > cn0(sky) - 0.8


@pytest.mark.parametrize("name", ["noise that fills the band", "OFDM of 1.4 MHz", "a code of 1.023 Mchip/s"])
def test_a_weak_jammer_like_noise_is_not_made_worse(sky, cn0, mislabel, name):
    mislabel("wideband")
    x = jammed(sky, name, -6)
    assert (cn0.each(mitigated(x)[0]) > cn0.each(x) - 0.3).all()


def test_a_very_strong_satellite_is_kept_though_it_is_called_a_jammer(sky, mislabel):
    mislabel("prn")
    x = (sky + 0.4 * jamming.replica(COUNT, RATE, 7, 900.0, 55)).astype(np.complex64)
    assert mitigated(x, sky=True)[0].tobytes() == x.tobytes()


def test_a_narrow_passband_is_not_taken_for_a_jammer():
    x = jamming.sky(2 * COUNT, 20e6, width=0.1)
    assert mitigated(x, 20e6)[0].tobytes() == x.tobytes()


@pytest.mark.parametrize("start", [0, 10 * field.WINDOW])
def test_the_side_lobes_serve_when_the_main_lobe_is_jammed(start):
    x = jamming.sky(4 * COUNT, 20e6, width=0.8)
    cn0 = jamming.Correlator(x[60_000:], 20e6)
    x[start:] += field.at(field.band(len(x) - start, 20e6, 2.4e6), 25)
    assert cn0(mitigated(x, 20e6)[0][60_000:]) > 34  # The side lobes hold 8% of 47 dB-Hz.


@pytest.mark.parametrize("name", ["a tone near L1", "a steady sweep within the band"])
def test_clean_stretches_keep_their_bits_and_blocks_leave_no_seam(name):
    clean, start, stop = field.noise(600_000).astype(np.complex64), 101_234, 533_333
    x = clean.copy()
    x[start:stop] += jamming.jammer(name, stop - start, RATE) * 30
    y, done = mitigated(x)
    changed = np.flatnonzero(y != x)
    assert changed[[0, -1]] == pytest.approx([start, stop], abs=8)
    errors = (np.abs(y - clean) ** 2).reshape(-1, 100).mean(axis=1)
    assert errors[start // 100 + 30 : stop // 100 - 30].max() < 0.4
    assert errors.max() < 20  # where the jammer, of power 900, comes on or goes off
    assert done.cleaned_share == pytest.approx((stop - start) / len(x), abs=1e-4)


def test_each_of_several_sweeps_is_filtered_when_there_is_no_time_to_search(sky, cn0, monkeypatch):
    monkeypatch.setattr("rfibench.monitor.mitigation.plans.MOST_SAVED", 0)
    first, second = (sky + field.at(field.sweep(COUNT, RATE, 3e6, period), 20) for period in (11e-6, 170e-6))
    y, done = mitigated(np.concatenate([first, sky, second]))
    assert [each.methods[0] == "cancel" for each in done.treatments] == [True, False]
    assert min(cn0(y[:COUNT]), cn0(y[-COUNT:])) > cn0(sky) - 2


def test_a_limiter_that_a_sweep_captures_now_and_then_is_not_made_worse(mislabel):
    mislabel("chirp")
    sky, rate = jamming.sky(40_960, 2.048e6, width=0.78, cn0_dbhz=50), 2.048e6
    x = field.quantised(sky + 10 * jamming.jammer("a sweep of 1 ms", len(sky), rate, 0.5), 1)
    cn0 = jamming.Correlator(sky, rate)
    assert cn0(mitigated(x, rate)[0]) > cn0(x) + 0.5


@pytest.mark.parametrize("receiver", [lambda x: field.quantised(x, 1), lambda x: jamming.levelled(x, 200)])
def test_a_jammers_pauses_are_kept_where_the_receiver_holds_its_power(sky, cn0, mislabel, receiver):
    mislabel("chirp")
    x = receiver(sky + 15 * field.bursts(field.sweep(COUNT, RATE, 2e6, 5.7e-6), RATE, 1.5e-3, 0.6))
    assert cn0(mitigated(x)[0]) > cn0(x) + 2


def test_a_steady_sweep_whose_floor_rises_and_falls_has_no_pauses(sky):
    lobe = Lobe(0.0, jamming.CHIP_RATE / RATE)
    x = sky + 30 * jamming.received(jamming.rough_sweep(COUNT, RATE, 5e6, 1.002 * lobe.segment / RATE, 0.001))
    assert not Pauses.of(x, lobe.spectra(x), lobe).is_pause.any()


def test_noise_that_is_on_for_most_of_the_time_is_blanked(sky, cn0):
    x = sky + 10 * field.bursts(jamming.jammer("noise that fills the band", COUNT, RATE), RATE, 0.7e-3, 0.82)
    assert cn0(mitigated(x)[0]) > cn0(sky) - 10  # The time that is free holds 18%, which is 7.4 dB less.


def test_samples_that_are_not_finite_do_not_spread(sky, cn0):
    x = jammed(sky, "a tone near L1", 20)
    x[30_000:30_003] = np.nan, np.inf, 1e30
    y, _ = mitigated(x)
    assert cn0(y) > cn0(sky) - 0.6


def test_the_satellites_are_measured_before_and_after(sky, cn0, cli):
    jammed(sky, "noise of 200 kHz", 3).tofile("x.bin")
    arguments = "mitigate", "x.bin", "--format", "cf32", "--sample-rate", "4M", "--out", "out.sigmf-meta"
    (reading,) = cli(*arguments, "--json").json()["sky"]
    assert [each["prn"] for each in reading["satellites"]] == [prn for prn, *_ in jamming.SATELLITES]
    for key, name in (("before_dbhz", "x.bin"), ("after_dbhz", "out.sigmf-data")):
        measured = cn0(np.fromfile(name, np.complex64))
        assert np.mean([each[key] for each in reading["satellites"]]) == pytest.approx(measured, abs=1)
    written = Path("out.sigmf-data").stat().st_mtime_ns
    assert "4 before and 4 after" in cli(*arguments).stdout
    assert Path("out.sigmf-data").stat().st_mtime_ns == written
