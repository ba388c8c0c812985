"""The recordings that `mitigate` writes, as SigMF's own library reads them."""

import json
import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import sigmf

import rfibench
from rfibench.monitor.sky.readings import NOTES
from tests.monitor import field

RATE, COUNT = 4e6, 40_000
RAW = "--format", "cf32", "--sample-rate", "4M", "--no-sky"


@pytest.fixture
def tone():
    x = (field.noise(COUNT) + field.at(field.tone(COUNT, RATE, 2e5), 20)).astype(np.complex64)
    x.tofile("x.bin")
    return x


def opened(name="out"):
    recording = sigmf.fromfile(f"{name}.sigmf-meta")
    recording.validate()
    return recording


def write_sigmf(values, datatype, captures, annotations=(), **keys):
    values.tofile("x.sigmf-data")
    settings = {"core:version": "1.2.0", "core:datatype": datatype, "core:sample_rate": RATE}
    settings |= {f"core:{key}": value for key, value in keys.items()}
    Path("x.sigmf-meta").write_text(json.dumps({"global": settings, "captures": captures, "annotations": annotations}))


def test_captures_times_and_annotations_are_kept(tone):
    x = np.concatenate([tone, field.noise(500), field.noise(20_000, seed=1), tone[:2000], field.noise(300)])
    captures = [
        {"core:sample_start": start, "core:frequency": 1575.42e6 + 1e3 * k, "core:datetime": f"2026-05-01T12:0{k}:00Z"}
        for k, start in enumerate((0, 40_000, 40_500, 60_500, 62_500))
    ]
    mine = {"core:sample_start": 5, "core:sample_count": 9, "core:label": "mine"}
    write_sigmf((x.astype(complex).view(float) * 500).astype("<i2"), "ci16_le", captures, [mine], hw="a dongle")
    done = rfibench.mitigate("x.sigmf-meta", "out.sigmf-meta", sky=False)
    source, copy = opened("x"), opened()
    assert (copy.get_captures(), copy.get_global_field("core:hw")) == (captures, "a dongle")
    before, after = source.read_samples(), copy.read_samples()
    for clean in (slice(40_000, 60_500), slice(62_500, None)):
        assert after[clean].tobytes() == before[clean].tobytes()
    for each in (slice(40_000), slice(60_500, 62_500)):
        assert after[each].var() < before[each].var() / 50
    spans = [(each["core:sample_start"], each["core:sample_count"]) for each in copy.get_annotations()]
    assert spans == [(0, 40_000), (5, 9), (60_500, 2000)]
    assert copy.get_annotations()[0]["core:comment"] == "cw (model-labelled): notch"
    assert done.sky_status == "off"


def test_a_real_copy_opens_with_no_flags(tone):
    tone.real.tofile("x.bin")
    options = {"format": "rf32", "sample_rate": 8e6, "if_frequency": 2e6, "centre_frequency": 1575.42e6}
    rfibench.mitigate("x.bin", "out.sigmf-meta", **options, start_time="2026-05-01T12:00:00Z", sky=False)
    assert opened().get_captures() == [
        {"core:sample_start": 0, "core:frequency": 1573.42e6, "core:datetime": "2026-05-01T12:00:00Z"}
    ]
    again = rfibench.mitigate("out.sigmf-meta", "again.sigmf-meta", sky=False)
    assert (again.cleaned_share, opened("again").get_captures()) == (0, opened().get_captures())
    assert opened("again").get_global_field("rfibench:if_frequency") == 2e6


def test_each_stream_gets_its_own_copy(tone):
    clean = field.noise(COUNT, seed=2).astype(np.complex64)
    write_sigmf(np.stack([clean, tone], axis=1), "cf32_le", [{"core:sample_start": 0}], num_channels=2)
    done = rfibench.mitigate("x.sigmf-meta", "out.sigmf-meta", sky=False)
    assert [(each.out, each.cleaned_share) for each in done.recordings] == [
        ("out-0.sigmf-meta", 0),
        ("out-1.sigmf-meta", 1),
    ]
    assert opened("out-0").read_samples().tobytes() == clean.tobytes()
    assert rfibench.mitigate("x.sigmf-meta", "one.sigmf-meta", stream="1", sky=False).out == "one.sigmf-meta"


def test_nothing_of_the_users_is_overwritten(cli, tone):
    write_sigmf(tone, "cf32_le", [])
    Path("mine.sigmf-data").write_text("mine")
    cli("mitigate", "x.bin", *RAW, "--out", "out.sigmf-meta")
    tone[::-1].tofile("x.bin")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "x.sigmf-meta already exists" in cli.refusal("mitigate", "x.sigmf-meta", "--out", "x.sigmf-meta")
    assert "mine.sigmf-data already exists" in cli.refusal("mitigate", "x.sigmf-meta", "--out", "mine.sigmf-meta")
    assert "already exists" in cli.refusal("mitigate", "x.bin", *RAW, "--out", "out.sigmf-meta")
    assert "such as cleaned.sigmf-meta" in cli.refusal("mitigate", "x.bin", *RAW, "--out", "x.bin")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_refusal_leaves_no_file(cli, tone, monkeypatch):
    tone[:500].tofile("short.bin")
    assert "500 samples" in cli.refusal("mitigate", "short.bin", *RAW, "--out", "out.sigmf-meta")
    assert "is a folder" in cli.refusal("mitigate", ".", "--out", "out.sigmf-meta")
    usage = shutil.disk_usage(".")._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "needs 0.3 MB" in cli.refusal("mitigate", "x.bin", *RAW, "--out", "out.sigmf-meta")
    assert sorted(os.listdir()) == ["short.bin", "x.bin"]  # noqa: PTH208


def test_a_wider_search_is_suggested_only_where_there_was_none(cli, tone):
    flags = "--format", "cf32", "--sample-rate", "4M", "--out"
    assert "try --clock-ppm" in cli("mitigate", "x.bin", *flags, "file.sigmf-meta").stdout
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[tone.tobytes()], daemon=True).start()
    assert cli("mitigate", "pipe", *flags, "pipe.sigmf-meta").stdout.strip().endswith(NOTES["none"])


def test_a_stream_that_is_told_to_end_leaves_a_valid_recording(cli, tone):
    x = np.tile(tone, 11)
    arguments = "mitigate", "-", *RAW, "--out", "out.sigmf-meta", "--json"
    with cli.start(*arguments, stdin=subprocess.PIPE) as process:
        process.stdin.buffer.write(x.tobytes())
        process.stdin.flush()
        assert json.loads(Path("out.sigmf-meta").read_text())["global"]["core:datatype"] == "cf32_le"
        process.send_signal(signal.SIGTERM)
        samples = json.load(process.stdout)["samples"]
    assert process.returncode == 0
    assert len(x) / 3 < opened().sample_count == samples  # The rest may not have left the pipe.
    assert opened().read_samples().var() < 1.1
