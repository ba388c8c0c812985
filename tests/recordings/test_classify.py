import csv
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sigmf
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal as scipy_signal

import rfibench
from rfibench.errors import RfibenchError
from rfibench.recordings.readers import open_recording
from rfibench.recordings.recording import Hints

RATE, WINDOW = 10e6, 4096
WINDOW_S = WINDOW / RATE
RAW = ("--format", "cf32_le", "--sample-rate", RATE)


def noise(windows, seed=0):
    return np.random.default_rng(seed).normal(0, 0.5**0.5, (int(windows * WINDOW), 2)) @ [1, 1j]


@pytest.fixture(scope="module")
def scene():
    """A tone at +1.3 MHz in windows 20 to 40, and a sweep over ±2 MHz in 60 to 80, in whole numbers that fit 8 bits."""
    x, t = noise(100.3), np.arange(20 * WINDOW) / RATE
    x[20 * WINDOW : 40 * WINDOW] += 2 * np.exp(2j * np.pi * 1.3e6 * t)
    x[60 * WINDOW : 80 * WINDOW] += 2 * np.exp(2j * np.pi * np.cumsum(4e6 * (t / 17e-6 % 1 - 0.5)) / RATE)
    return np.round(16 * x) / 128


def classify(x, **options):
    x.astype(np.complex64).tofile("x.bin")
    return rfibench.classify("x.bin", format="cf32_le", sample_rate=RATE, **options)


def outline(found):
    return [(event.label, round(event.start_s / WINDOW_S), round(event.end_s / WINDOW_S)) for event in found.events]


def test_events_have_their_times_power_and_band(scene):
    found = classify(scene)
    tone, sweep = found.events
    assert outline(found) == [("cw", 20, 40), ("chirp", 60, 80)]
    assert (found.windows, found.duration_s, found.shares["clean"]) == (101, len(scene) / RATE, 61 / 101)
    assert (tone.over_floor_db, tone.power_dbfs) == pytest.approx((10 * np.log10(5), 10 * np.log10(5 / 64)), abs=0.2)
    assert (tone.low_hz, tone.high_hz) == pytest.approx((1.3e6, 1.3e6), abs=0.1e6)
    assert (sweep.low_hz, sweep.high_hz) == pytest.approx((-2e6, 2e6), abs=0.3e6)


def test_every_format_and_block_size_gives_the_same_events(scene, write_sigmf):
    expected, pairs = classify(scene).events, np.stack([scene.real, scene.imag], axis=1)
    raw = {
        "ci8": (pairs * 128).astype("i1"),
        "cu8": (pairs * 128 + 128).astype("u1"),
        "ci16_le": (pairs * 2**15).astype("<i2"),
    }
    raw |= {
        "ci16_be": (pairs * 2**15).astype(">i2"),
        "cu16_le": (pairs * 2**15 + 2**15).astype("<u2"),
        "cf64_le": pairs,
    }
    found = {f"batch {batch}": classify(scene, batch=batch) for batch in (1, 7)}
    for name, values in raw.items():
        values.tofile(name)
        found[name] = rfibench.classify(name, format=name, sample_rate=RATE)
    for name, values in {"vector": scene, "columns": raw["ci8"], "rows": pairs.T.copy(), "fortran": pairs.T}.items():
        np.save(name, values)
        found[name] = rfibench.classify(f"{name}.npy", sample_rate=RATE)
    for container, subtype in (("WAV", "PCM_U8"), ("WAV", "FLOAT"), ("RF64", "PCM_16"), ("WAVEX", "PCM_24")):
        soundfile.write("x.WAV", pairs if subtype == "FLOAT" else raw["ci16_le"], int(RATE), subtype, format=container)
        found[subtype] = rfibench.classify("x.WAV")
    write_sigmf("pair", scene, RATE)
    write_sigmf("packed", scene, RATE, archive=True)
    found |= {name: rfibench.classify(name) for name in ("pair.sigmf-meta", "pair.sigmf-data", "packed.sigmf")}
    assert [name for name, each in found.items() if each.events != expected] == []


@pytest.mark.parametrize(("real", "if_hz"), [(True, 5e6), (True, 15e6), (True, 24.5e6), (False, 1e6)])
def test_an_if_gives_the_same_events_and_frequencies(scene, real, if_hz):
    x = scipy_signal.resample(scipy_signal.lfilter(scipy_signal.firwin(31, 0.7), 1, scene), len(scene) * (1 + real))
    x = x * np.exp(2j * np.pi * if_hz / (RATE * (1 + real)) * np.arange(len(x))) + 0.05
    np.save("x", x.real if real else x)
    found = rfibench.classify("x.npy", sample_rate=RATE * (1 + real), if_frequency=if_hz)
    assert np.array([row[1:] for row in outline(found)]) == pytest.approx(np.array([(20, 40), (60, 80)]), abs=1)
    assert [event.label for event in found.events] == ["cw", "chirp"]
    assert found.events[0].low_hz == pytest.approx(1.3e6, abs=0.1e6)


def test_silence_and_nan_are_never_a_class():
    x = noise(40)
    x[int(10.5 * WINDOW) : int(14.2 * WINDOW)], x[25 * WINDOW + 5], x[26 * WINDOW] = 0.25, np.nan, np.inf
    assert outline(classify(x)) == [("silent", 10, 15), ("non-finite", 25, 27)]
    assert classify(np.zeros(5000), out="out").shares["silent"] == 1


def test_a_lasting_step_in_power_is_an_event():
    x = noise(90)
    x[30 * WINDOW : 60 * WINDOW] *= 2**0.5
    found = classify(x)
    assert outline(found) == [("power-step", 30, 60)]
    assert (found.events[0].over_floor_db, found.shares["power-step"]) == pytest.approx((3, 1 / 3), abs=0.15)


def test_one_jammer_after_another_is_two_events(scene):
    assert outline(classify(np.concatenate([scene[: 40 * WINDOW], scene[60 * WINDOW :]]))) == [
        ("cw", 20, 40),
        ("chirp", 40, 60),
    ]


def test_a_snapshot_is_classified_as_it_is(scene):
    assert [[event.label for event in classify(scene[start * WINDOW :][:2000]).events] for start in (0, 20, 60)] == [
        [],
        ["cw"],
        ["chirp"],
    ]


def test_out_adds_files_and_leaves_the_recording(cli, scene, write_sigmf):
    write_sigmf("x", scene, RATE)
    before = [path.read_bytes() for path in sorted(Path().glob("x.*"))]
    assert "chirp" in cli("classify", "x.sigmf-meta", "--out", "out").stdout
    assert [row["label"] for row in csv.DictReader(Path("out/events.csv").read_text().splitlines())] == ["cw", "chirp"]
    written = sigmf.SigMFFile(json.loads(Path("out/events.sigmf-meta").read_text()))
    written.validate()
    first = written.get_annotations()[0]
    assert (first["core:sample_start"], first["core:freq_lower_edge"]) == (
        20 * WINDOW,
        pytest.approx(1576.72e6, abs=0.1e6),
    )
    assert Path("out/spectrogram.png").exists()
    assert "holds other files" in cli.refusal("classify", "x.sigmf-meta", "--out", ".")
    assert [path.read_bytes() for path in sorted(Path().glob("x.*"))] == before


def test_a_stream_prints_each_event_as_it_ends(cli, scene):
    content = scene.astype(np.complex64).tobytes()
    with cli.start("classify", "-", *RAW, stdin=subprocess.PIPE, text=False) as process:
        process.stdin.write(content[: 50 * WINDOW * 8 + 3])
        process.stdin.flush()
        assert process.stdout.readline().startswith(b"Class: cw; Start, s: 0.008192; End, s: 0.016384")
        rest, notes = process.communicate(content[50 * WINDOW * 8 + 3 : -4])
    assert rest.startswith(b"Class: chirp")
    assert b"part of a sample" in notes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["x.bin"], "add --format"),
        (["x.bin", "--format", "cf32_le"], "add --sample-rate"),
        (["x.bin", "--format", "int8", "--sample-rate", 4e6], "such as ci8"),
        (["x.bin", "--format", "ri8", "--sample-rate", 12e6], "add --if-frequency"),
        (["x.bin", "--format", "ci8", "--sample-rate", 1e6], "trained on 2 to 60 MS/s"),
        (["short.bin", *RAW], "needs 960 or more"),
        (["empty.bin", *RAW], "no samples"),
        (["absent.bin", *RAW], "not a file"),
    ],
)
def test_refusals(cli, arguments, cause):
    for name, windows in {"x": 2, "short": 0.1, "empty": 0}.items():
        noise(windows).astype(np.complex64).tofile(f"{name}.bin")
    assert cause in cli.refusal("classify", *arguments)


def test_a_model_without_a_clean_class_must_be_asked_for(cli, tiny_run):
    noise(5).astype(np.complex64).tofile("x.bin")
    command = "classify", "x.bin", "--format", "cf32_le", "--sample-rate", 25e6, "--model", tiny_run.folder
    assert "--assume-interference" in cli.refusal(*command)
    assert cli(*command, "--assume-interference", "--json").json()["windows"] == 5


@pytest.mark.parametrize("name", ["x.npy", "x.wav", "x.sigmf-meta", "x.sigmf"])
@given(place=st.integers(0, 400), byte=st.integers(0, 255), kept=st.sampled_from([None, 0, 30, 1100, 2100]))
def test_a_damaged_file_gives_samples_or_a_message(write_sigmf, name, place, byte, kept):
    if not (whole := Path("whole") / name).exists():
        whole.parent.mkdir()
        np.save("whole/x", noise(0.1))
        soundfile.write("whole/x.wav", np.zeros((400, 2)), int(RATE))
        write_sigmf("whole/x", noise(0.1), RATE, archive=name == "x.sigmf")
        noise(0.1).tofile("x.sigmf-data")
    content = bytearray(whole.read_bytes())
    content[place % len(content)] = byte
    Path(name).write_bytes(content[:kept])
    try:
        recording = open_recording(Path(name), Hints(sample_rate_hz=RATE))
        assert sum(map(len, recording.read(0, None, 100))) == recording.length
    except RfibenchError as error:
        assert str(error).endswith(".")
