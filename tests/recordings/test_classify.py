import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sigmf
import soundfile
from click.testing import CliRunner
from scipy import signal as scipy_signal

import rfibench
from rfibench.cli.main import main
from rfibench.errors import RfibenchError
from rfibench.report import recording_folder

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


def measured(found):
    return [event.model_dump(exclude={"recording", "start_time", "centre_frequency_hz"}) for event in found.events]


def test_events_have_their_times_power_and_band(scene):
    found = classify(scene)
    tone, sweep = found.events
    assert outline(found) == [("cw", 20, 40), ("chirp", 60, 80)]
    assert (found.windows, found.duration_s, found.shares["clean"]) == (101, len(scene) / RATE, 61 / 101)
    assert (tone.over_floor_db, tone.power_dbfs) == pytest.approx((10 * np.log10(5), 10 * np.log10(5 / 64)), abs=0.2)
    assert (tone.low_hz, tone.high_hz) == pytest.approx((1.3e6, 1.3e6), abs=0.1e6)
    assert (sweep.low_hz, sweep.high_hz) == pytest.approx((-2e6, 2e6), abs=0.3e6)


def test_every_format_and_block_size_gives_the_same_events(scene, write_sigmf):
    expected, pairs = measured(classify(scene)), np.stack([scene.real, scene.imag], axis=1)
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
    assert [name for name, each in found.items() if measured(each) != expected] == []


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
        assert process.stdout.readline().startswith(b"Incident started: cw")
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
        (["x.bin", "--format", "rf32", "--sample-rate", 12e6], "add --if-frequency"),
        (["x.bin", "--format", "cf32", "--sample-rate", 1e6], "trained on 2 to 100 MS/s"),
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


def test_each_capture_has_its_own_floor_time_and_frequency(scene):
    """The second capture is 6 dB louder, which within one capture would be a step in power."""
    x = np.concatenate([scene[: 30 * WINDOW], 2 * scene[10 * WINDOW : 50 * WINDOW], scene[:500]])
    x.astype(np.complex64).tofile("x.sigmf-data")
    captures = [
        {"core:sample_start": 0, "core:frequency": 1575.42e6, "core:datetime": "2026-05-01T12:00:00Z"},
        {"core:sample_start": 30 * WINDOW, "core:frequency": 1176.45e6, "core:datetime": "2026-05-01T13:00:00Z"},
        {"core:sample_start": 70 * WINDOW, "core:frequency": 1227.6e6},
    ]
    settings = {"core:datatype": "cf32_le", "core:sample_rate": RATE, "core:version": "1.2.0"}
    note = {"core:sample_start": 5, "core:sample_count": 9, "core:label": "mine"}
    Path("x.sigmf-meta").write_text(json.dumps({"global": settings, "captures": captures, "annotations": [note]}))
    found = rfibench.classify("x.sigmf-meta", out="out")
    assert (outline(found), found.windows) == ([("cw", 20, 30), ("cw", 40, 60)], 70)
    assert [
        (event["start_time"], event["centre_frequency_hz"]) for event in found.model_dump(mode="json")["events"]
    ] == [
        ("2026-05-01T12:00:00.008192Z", 1575.42e6),
        ("2026-05-01T13:00:00.004096Z", 1176.45e6),
    ]
    assert found.events[1].over_floor_db == pytest.approx(10 * np.log10(5), abs=0.2)

    beside = sigmf.sigmffile.fromfile(shutil.copy("out/events.sigmf-meta", "."))
    beside.validate()
    assert np.array_equal(beside.read_samples(), x.astype(np.complex64))
    assert (beside.get_captures(), beside.get_annotations()[0]) == (captures, note)
    assert beside.get_annotations()[2]["core:freq_lower_edge"] == pytest.approx(1177.75e6, abs=0.1e6)


def test_flags_give_events_their_time_and_frequency(cli, scene):
    scene.astype(np.complex64).tofile("x.bin")
    flags = "--centre-frequency", "1575.42M", "--start-time", "2026-05-01T14:00:00+02:00", "--invert-spectrum"
    tone = cli("classify", "x.bin", *RAW, *flags, "--json").json()["events"][0]
    assert (tone["recording"], tone["start_time"]) == ("x.bin", "2026-05-01T12:00:00.008192Z")
    assert tone["centre_frequency_hz"] + tone["low_hz"] == pytest.approx(1574.12e6, abs=0.1e6)
    assert "2026-05-01 12:00:00.008" in cli("classify", "x.bin", *RAW, *flags).stdout


@pytest.fixture
def snapshots(scene):
    """Snapshots of several lengths in two folders, where their names repeat. Those in `b` hold the tone."""
    for folder, start in (("a", 0), ("b", 20 * WINDOW)):
        Path("all", folder).mkdir(parents=True)
        for number, length in enumerate((960, 2000, 2000, 9000)):
            np.save(f"all/{folder}/{number}", scene[start + 9000 * number :][:length])
    return [f"{folder}/{number}.npy" for folder in "ab" for number in range(4)]


def test_many_files_give_what_each_gives_alone(snapshots):
    found = rfibench.classify("all", sample_rate=RATE)
    alone = [rfibench.classify(Path("all", name), sample_rate=RATE) for name in snapshots]
    assert [each.recording for each in found.recordings] == snapshots
    assert [(measured(each), each.shares) for each in found.recordings] == [(measured(e), e.shares) for e in alone]
    assert [event.recording for event in found.events] == snapshots[4:]
    assert (found.recording, found.sample_rate_hz, found.windows, found.shares["cw"]) == (None, RATE, 12, 0.5)


def test_one_bad_file_is_named_and_the_rest_are_done(snapshots, tmp_path, monkeypatch):
    bad, command = Path("all/a/1.npy"), ["classify", str(tmp_path / "all"), "--sample-rate", "10M", "--out", "out"]
    whole = bad.read_bytes()
    bad.write_bytes(whole[:999])
    monkeypatch.setattr(recording_folder, "MOST_PICTURES", 1)
    result = CliRunner().invoke(main, [*command, "--json"], catch_exceptions=False)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["windows"], len(found["events"])) == (1, 11, 4)
    assert [each["recording"] for each in found["recordings"] if "error" in each] == ["a/1.npy"]
    assert "a/1.npy" in result.stderr
    assert str(tmp_path) not in result.stdout
    assert len(list(Path("out/recordings").glob("*/events.sigmf-meta"))) == 7
    assert [path.parent.name for path in Path("out/recordings").glob("*/*.png")] == ["b_0.npy"]

    bad.write_bytes(whole)
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    assert json.loads(Path("out/classification.json").read_text())["windows"] == 12
    with pytest.raises(RfibenchError, match=r"No recording could be classified.*--sample-rate"):
        rfibench.classify("all")


def test_a_repeat_keeps_edits_and_another_result_is_refused(cli, scene):
    classify(scene, out="out")
    for name in ("events.csv", "events.sigmf-meta"):
        Path("out", name).write_text("edited")
    Path("out/spectrogram.png").unlink()
    classify(scene, out="out")
    assert [Path("out", name).read_text() for name in ("events.csv", "events.sigmf-meta")] == ["edited"] * 2
    assert Path("out/spectrogram.png").exists()
    with pytest.raises(RfibenchError, match="other settings"):
        classify(scene[WINDOW:], out="out")
    Path("x.bin").rename("y.bin")
    assert "another recording" in cli.refusal("classify", "y.bin", *RAW, "--out", "out")


def test_a_folder_of_the_first_release_is_repeated_and_left_as_it_is(scene):
    stored = classify(scene).model_dump(mode="json", exclude={"recordings"}) | {"events": measured(classify(scene))}
    Path("out").mkdir()
    Path("out/classification.json").write_text(json.dumps(stored))
    Path("out/events.csv").write_text("edited")
    classify(scene, out="out")
    assert json.loads(Path("out/classification.json").read_text()) == stored
    assert Path("out/events.csv").read_text() == "edited"


def test_a_name_that_is_not_utf8_is_shown_escaped(cli, scene):
    name = os.fsdecode(b"caf\xe9 $_$.npy")
    np.save(name, scene)
    found = cli("classify", name, "--sample-rate", RATE, "--out", "out", "--json").json()
    assert found["events"][0]["recording"] == found["recording"]
    assert found["recording"].startswith("caf") and found["recording"].isprintable()


def test_a_closed_stdin_is_refused(cli):
    process = cli.start("classify", "-", *RAW, preexec_fn=lambda: os.close(0))
    assert (process.communicate()[1][:7], process.returncode) == ("Error: ", 1)


def test_a_hybrid_classifies_where_numba_has_only_its_own_threads(cli, repository):
    noise(200).astype(np.complex64).tofile("x.bin")
    weights = repository / "leaderboard/weights/lfm-v1/hybrid-compact.safetensors"
    command = "classify", "x.bin", "--format", "cf32_le", "--sample-rate", 25e6, "--assume-interference", "--json"
    environment = {"NUMBA_THREADING_LAYER": "workqueue", "OMP_NUM_THREADS": "2"}
    assert cli.process(*command, "--model", weights, env=environment).json()["windows"] == 200


@pytest.mark.parametrize("arguments", [{"recording": 3}, {"recording": []}, {"batch": 0}, {"sample_rate": "fast"}])
def test_a_wrong_argument_is_refused(arguments):
    with pytest.raises(RfibenchError):
        rfibench.classify(**{"recording": "x.bin"} | arguments)
