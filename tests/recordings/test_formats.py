"""A recording that is written in any format reads back equal, with its time and frequency."""

import bz2
import gzip
import json
import lzma
import os
import shutil
import struct
import tarfile
import threading
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import sigmf
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from sigmf.convert.wav import wav_to_sigmf

from rfibench.recordings.description import annotated
from rfibench.recordings.readers import find_recordings
from tests.recordings.writers import (
    assert_reads_back,
    chunk,
    noise,
    opened,
    samples,
    sbf_block,
    sbf_snapshot,
    sdriq,
    sigmf_pair,
    stored,
    wav,
)

SEEDS, COUNTS = st.integers(0, 2**16), st.integers(1000, 6000)
TYPES = st.sampled_from(["i1", "u1", "<i2", ">i2", "<u2", "<i4", ">u4", "<f4", ">f4", "<f8"])
few = settings(max_examples=15)


def datatype(dtype, channels=2):
    dtype = np.dtype(dtype)
    return f"{'rc'[channels - 1]}{dtype.kind}{8 * dtype.itemsize}" + {"<": "_le", ">": "_be", "|": ""}[dtype.str[0]]


def tunings(recording):
    return [
        (each.start, each.time and each.time.isoformat(), each.centre_frequency_hz) for each in recording.captures()
    ]


@few
@given(SEEDS, COUNTS, TYPES, st.sampled_from([1, 2]))
def test_raw(seed, count, dtype, channels):
    stored(x := noise(seed, count, channels), dtype).tofile("x.bin")
    assert_reads_back(*opened("x.bin", format=datatype(dtype, channels), sample_rate="4M", if_frequency=1e6), x, seed)


@few
@given(SEEDS, st.sampled_from([1, 2, 4]), st.sampled_from([1, 2]))
def test_packed(seed, bits, channels):
    half = 2 ** (bits - 1)
    codes = np.clip(np.floor(noise(seed, 8000, channels) * 6 * half), -half, half - 1).astype(int)
    text = "".join(format(code % 2**bits, f"0{bits}b") for code in codes.ravel())
    Path("x.bin").write_bytes(int(text, 2).to_bytes(len(text) // 8))
    (found,) = opened("x.bin", format=f"{'rc'[channels - 1]}i{bits}", sample_rate="4000k", if_frequency="1M")
    assert_reads_back(found, (codes + 0.5) / half, seed)


@few
@given(
    SEEDS,
    st.sampled_from(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]),
    st.sampled_from([("WAV", "LITTLE"), ("WAV", "BIG"), ("RF64", "FILE"), ("WAVEX", "FILE")]),
    st.sampled_from([1, 2]),
)
def test_wav_as_libsndfile_writes_it(seed, subtype, container, channels):
    x = noise(seed, 3001, channels)
    soundfile.write("x.wav", stored(x, "i2") if "PCM" in subtype else x, 4_000_000, subtype, *container[::-1])
    assert_reads_back(*opened("x.wav", if_frequency=1e6), x, seed)


@pytest.mark.parametrize("counted", [0, 400, 0xFFFFFFFF])
def test_wav_is_read_to_its_end(counted, capsys):
    Path("x.wav").write_bytes(wav(stored(x := noise(0), "i2").tobytes(), counted=counted))
    assert_reads_back(*opened("x.wav"), x)
    assert "read to its end" in capsys.readouterr().err


def test_a_wav_of_24_bits_near_full_scale():
    x = np.exp(0.3j * np.arange(9000)).view(float).reshape(-1, 2) * 0.9
    soundfile.write("x.wav", x, 4_000_000, "PCM_24")
    assert samples(*opened("x.wav")) == pytest.approx(x, abs=1e-6)


def test_wav_whose_length_wrapped_keeps_its_last_chunk_out():
    Path("x.wav").write_bytes(head := wav(stored(noise(0), "i2").tobytes()))
    with Path("x.wav").open("r+b") as file:
        file.seek(len(head) + 2**32)
        file.write(chunk(b"LIST", bytes(301)))
    assert opened("x.wav")[0].length == 3000 + 2**30


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize(
    "auxi",
    [
        struct.pack("<8H16xI128x", 2026, 5, 5, 1, 12, 0, 7, 0, 1_575_420_000),
        '<?xml version="1.0"?><Definition RadioCenterFreq="1575420000" UTCSeconds="1777636807"/>'.encode("utf-16-le"),
    ],
    ids=["structure", "xml"],
)
def test_auxi_gives_time_and_frequency(auxi, place):
    Path("x.wav").write_bytes(wav(stored(x := noise(0), "i2").tobytes(), **{place: chunk(b"auxi", auxi)}))
    (found,) = opened("x.wav")
    assert_reads_back(found, x)
    assert tunings(found) == [(0, "2026-05-01T12:00:07+00:00", 1575.42e6)]


@few
@given(SEEDS, st.sampled_from([16, 24]), st.sampled_from([1_700_000_000, 1_700_000_000_000]))
def test_sdriq(seed, bits, stamp):
    x = noise(seed)
    Path("x.sdriq").write_bytes(
        sdriq((x * 2 ** (bits - 1)).astype("<i2" if bits == 16 else "<i4").tobytes(), bits, stamp)
    )
    (found,) = opened("x.sdriq")
    assert_reads_back(found, x, seed)
    assert (found.sample_rate_hz, tunings(found)) == (4e6, [(0, "2023-11-14T22:13:20+00:00", 1575.42e6)])


@settings(max_examples=6)
@given(SEEDS, st.sampled_from([1, 3, 300]), st.binary(max_size=9))
def test_sbf(seed, count, between):
    """The longest log spans several reads."""
    x = noise(seed, 2000 * count).reshape(count, -1, 2)
    others = sbf_block(4007, b"$@" * 9) + b"$GPGGA," + between + b"\r\n"
    pairs = (
        sbf_snapshot(each, 395_273_000 + 200 * k) + others + sbf_snapshot(-each, antenna=1) for k, each in enumerate(x)
    )
    Path("log.25_").write_bytes(b"".join(pairs))
    main, aux = opened("log.25_")
    assert_reads_back(main, x.reshape(-1, 2), seed)
    assert_reads_back(*opened("log.25_", stream="AUX1"), -x.reshape(-1, 2), seed)
    assert (main.title, aux.stream, main.sample_rate_hz) == ("log.25_:main/1584MHz", "aux1/1584MHz", 60e6)
    assert (
        tunings(main)[:2]
        == [
            (0, "2025-05-22T13:47:35+00:00", 1584e6),
            (2000, "2025-05-22T13:47:35.200000+00:00", 1584e6),
        ][:count]
    )


def save(container, **arrays):
    if container == "mat":
        scipy.io.savemat("x.mat", arrays, do_compression=True)
    elif container == "h5":
        with h5py.File("x.h5", "w") as file:
            file.update(arrays)
    else:
        np.savez_compressed("x", **arrays) if container == "npz" else np.save("x", arrays["iq"])
    return f"x.{container}"


# From snapshots of shape (rows, samples, 2).
LAYOUTS = {
    "complex rows": lambda x: x @ [1, 1j],
    "complex columns": lambda x: (x @ [1, 1j]).T.astype(np.complex64, order="C"),
    "fortran rows": lambda x: np.asfortranarray(x @ [1, 1j]),
    "pairs": lambda x: stored(x, ">i2"),
    "planes": lambda x: stored(x, "u1").transpose(0, 2, 1).copy(),
    "default integers": lambda x: (x * 2**15).astype(np.int64),
    "interleaved": lambda x: stored(x, "i1").reshape(len(x), -1),
}


@pytest.mark.parametrize("container", ["npy", "npz", "mat", "h5"])
@few
@given(SEEDS, st.sampled_from([(1, 70_000), (1, 1000), (3, 960), (5, 2000)]), st.sampled_from(sorted(LAYOUTS)))
def test_arrays(container, seed, shape, layout):
    x = noise(seed, np.prod(shape)).reshape(*shape, 2)
    path = save(container, iq=LAYOUTS[layout](x), Fs=4e6, gain=np.arange(shape[0]), label=np.arange(shape[0]) // 2)
    (found,) = opened(path, format="ci8", sample_rate=4e6 if container == "npy" else None)
    assert_reads_back(found, x.reshape(-1, 2), seed)
    assert [each.start for each in found.captures()] == list(range(0, len(x) * shape[1], shape[1]))
    assert [each.label for each in found.annotations()] == ["0", "1", "2"][: (len(x) + 1) // 2 * (container != "npy")]


def test_matlab_7_3_stores_columns_as_rows_and_complex_numbers_as_pairs():
    x = noise(0, 1200 * 1000).reshape(1200, 1000, 2)
    with h5py.File("x.mat", "w", userblock_size=512) as file:
        file["iq"] = x.astype("f4").view([("real", "f4"), ("imag", "f4")])[..., 0].T
        file["iq"].attrs.update(MATLAB_class=np.bytes_("single"), sample_rate=4e6, center_frequency=1e9)
    (found,) = opened("x.mat")
    np.testing.assert_array_equal(samples(found, 999_500, 1_000_500), x.reshape(-1, 2)[999_500:1_000_500])
    assert tunings(found)[1] == (1000, None, 1e9)


def test_each_array_of_samples_is_a_stream():
    x, y = noise(0), noise(1)
    first, second = opened(save("npz", l1=x @ [1, 1j], I=y[:, 0], Q=y[:, 1], t=np.arange(3000.0)), sample_rate=4e6)
    assert (first.stream, second.stream) == ("l1", "IQ")
    assert_reads_back(second, y)


@few
@given(SEEDS, st.sampled_from([".gz", ".xz", ".bz2", ".zip", ".tar.gz"]), st.sampled_from(["x.cs16", "x.wav", "x.npy"]))
def test_archives(seed, ending, name):
    data = stored(x := noise(seed), "i2")
    np.save("x", data.T.copy())
    Path("x.cs16").write_bytes(data.tobytes())
    Path("x.wav").write_bytes(wav(data.tobytes()))
    if library := {".gz": gzip, ".xz": lzma, ".bz2": bz2}.get(ending):
        content = Path(name).read_bytes()
        Path(name + ending).write_bytes(library.compress(content[:999]) + library.compress(content[999:]))
    else:
        shutil.make_archive(name, "zip" if ending == ".zip" else "gztar", ".", name)
    assert_reads_back(*opened(name + ending, sample_rate=4e6), x, seed)


def test_an_archive_of_several_recordings():
    sigmf_pair("a", stored(x := noise(0), "i2").tobytes())
    with zipfile.ZipFile("all.zip", "w", zipfile.ZIP_DEFLATED) as archive, tarfile.open("all.tar", "w") as tar:
        for path in Path().glob("a.*"):
            archive.write(path, f"day/{path}")
            tar.add(path)
        archive.writestr("b_2Msps.cu8", stored(x, "u1").tobytes())
        archive.writestr("README.md", "Two recordings.")
        archive.writestr("__MACOSX/._b_2Msps.cu8", "fork")
    found = [*opened("all.zip"), *opened("all.tar")]
    assert [each.title for each in found] == ["all.zip/b_2Msps.cu8", "all.zip/day/a.sigmf-meta", "all.tar"]
    assert all(np.array_equal(samples(each), x) for each in found)


@few
@given(SEEDS, TYPES, st.lists(st.integers(0, 9), min_size=3, max_size=3), st.sampled_from([1, 3]), st.integers(0, 5))
def test_sigmf(seed, dtype, headers, channels, offset):
    """With three captures, each behind a header, and channels in turn."""
    x = noise(seed, 3000 * channels).reshape(3, 1000, channels, 2)
    data = b"".join(bytes(header) + stored(each, dtype).tobytes() for header, each in zip(headers, x, strict=True))
    captures = [
        {"sample_start": offset + 1000 * k, "header_bytes": headers[k], "frequency": 1e9 + k * 1e6} for k in range(3)
    ]
    notes = [{"sample_start": offset + 1200, "label": "cw"}]
    more = {"num_channels": channels, "offset": offset, "trailing_bytes": 3, "dataset": "x.bin"}
    sigmf_pair("x", data + b"end", datatype(dtype), captures, notes, **more)
    for channel, found in enumerate(opened("x.bin")):
        assert_reads_back(found, x[:, :, channel].reshape(-1, 2), seed)
        assert tunings(found) == [(1000 * k, None, 1e9 + k * 1e6) for k in range(3)]
        assert list(found.annotations()) == [("cw", 1200, 2000)]


def test_sigmf_packets_that_follow_on_are_one_capture():
    captures = [{"sample_start": 500 * k, "datetime": f"2026-05-01T12:00:00.{125 * k:06d}Z"} for k in range(4)]
    sigmf_pair("x", stored(noise(0), "i2").tobytes(), captures=[*captures, {"sample_start": 2000}])
    assert tunings(*opened("x.sigmf-meta")) == [(0, "2026-05-01T12:00:00+00:00", None), (2000, None, None)]


@pytest.mark.parametrize("in_place", [False, True])
def test_sigmf_converted_from_wav(in_place):
    Path("iq.wav").write_bytes(wav(stored(x := noise(0), "i2").tobytes()))
    wav_to_sigmf("iq.wav", "x", create_ncd=in_place)
    assert_reads_back(*opened("x.sigmf-meta"), x)


@pytest.mark.parametrize("name", ["x.sigmf-meta", "x.wav", "y.cs16", "x.sdriq", "y.cs16.gz", "y.packed"])
def test_written_annotations_open_beside_the_samples(name):
    data = stored(x := noise(0), "i2").tobytes()
    captures = [
        {"frequency": 1e9, "datetime": "2026-05-01T12:00:00.123456789Z"},
        {"sample_start": 1000, "frequency": 2e9},
    ]
    source = sigmf_pair("x", data, captures=captures, annotations=[{"sample_start": 7, "comment": "kept"}])
    files = {"x.wav": wav(data, after=chunk(b"LIST", b"abc")), "y.cs16": data + b"?", "x.sdriq": sdriq(data)}
    for path, content in (files | {"y.cs16.gz": gzip.compress(data), "y.packed": os.urandom(99)}).items():
        Path(path).write_bytes(content)
    (found,) = opened(name, sample_rate=4e6, format="ci2" if name == "y.packed" else None)
    document = annotated(found, [{"core:sample_start": 5, "core:sample_count": 9, "core:label": "cw"}])
    Path("events.sigmf-meta").write_text(json.dumps(document))
    written = sigmf.fromfile("events.sigmf-meta")
    written.validate()
    if not document["global"].get("core:metadata_only"):
        np.testing.assert_array_equal(written.read_samples(5, 9), (x @ [1, 1j])[5:14])
        assert written.sample_count == len(x)
    if name == "x.sigmf-meta":
        assert (document["captures"], document["annotations"][1:]) == (source["captures"], source["annotations"])


@pytest.mark.parametrize(
    ("name", "dtype", "rate_hz", "time", "frequency_hz"),
    [
        ("g001_1575.42M_2048k.cu8", "u1", 2.048e6, None, 1575.42e6),
        ("gqrx_20260501_120007_1575420000_4000000_fc.raw", "f4", 4e6, "2026-05-01T12:00:07+00:00", 1575.42e6),
        ("HackRF-20260501_120007-1_575GHz-2_048MSps-2MHz.complex16s", "i1", 2.048e6, None, 1575e6),
        ("SDRSharp_20260501_120007Z_1575420000Hz_IQ_3Msps.CS16", "i2", 3e6, "2026-05-01T12:00:07+00:00", 1575.42e6),
    ],
)
def test_names(name, dtype, rate_hz, time, frequency_hz, capsys):
    stored(x := noise(0), dtype).tofile(name)
    (found,) = opened(name)
    assert_reads_back(found, x)
    assert (found.sample_rate_hz, tunings(found)) == (rate_hz, [(0, time, frequency_hz)])
    assert f"its name gives the format {datatype(dtype)}, the rate" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["tone_500k.cs8", "sweep_20MHz.cs8", "l1_16msps.cs8", "l1_2_5msps.cs8"])
def test_a_vague_or_rounded_name_does_not_contradict_the_flags(name):
    stored(noise(0), "i1").tofile(name)
    assert opened(name, sample_rate=16.368e6, centre_frequency="1575.42M")[0].sample_rate_hz == 16.368e6


@few
@given(SEEDS, st.sampled_from([("RAW8", 2), ("RAW16", 4), ("RAW32", 8)]))
def test_pocketsdr(seed, kind):
    """Its first channel is real, and the others store Q inverted."""
    name, count = kind
    codes = np.random.default_rng(seed).integers(4, size=(2000, count, 2))
    (codes[..., 0] + 4 * codes[..., 1]).reshape(2000, -1, 2).dot([1, 16]).astype("u1").tofile("x.bin")
    lines = f"FMT  = {name}", "F_S  = 12", "F_LO = 1572.42" + ",1176.45" * (count - 1), "IQ   = 1" + ",2" * (count - 1)
    Path("x.bin.tag").write_text("\n".join(["TIME = 2026/05/01 12:00:18.000", *lines]))
    first, *_, last = opened("x.bin")
    levels = np.array([1, 3, -1, -3])[codes] / 4
    assert_reads_back(first, levels[:, 0, :1], seed)
    assert_reads_back(last, levels[:, -1] * [1, -1], seed)
    assert (first.if_frequency_hz, tunings(first)) == (3e6, [(0, "2026-05-01T12:00:00+00:00", 1575.42e6)])


@pytest.mark.parametrize("invert", [False, True])
def test_a_tag_flips_q_once(invert):
    stored(x := noise(0), "i1").tofile("x.bin")
    Path("x.bin.tag").write_text("FMT  = INT8X2\nF_S  = 4\nF_LO = 1575.42\nIQ   = 2\n")
    assert_reads_back(*opened("x.bin", invert_spectrum=invert), x * [1, -1])


def test_flags_give_time_and_frequency():
    stored(x := noise(0), "i1").tofile("x.cs8")
    (found,) = opened(
        "x.cs8",
        sample_rate="4M",
        centre_frequency="1.57542G",
        start_time="2026-05-01T14:00+02:00",
        invert_spectrum=True,
    )
    assert_reads_back(found, x * [1, -1])
    assert list(found.captures()) == [(0, 3000, datetime(2026, 5, 1, 12, tzinfo=UTC), 1575.42e6)]


def test_a_pipe_by_its_path():
    os.mkfifo("live.cs16")
    content = stored(x := noise(0, 50_000), "i2").tobytes()
    threading.Thread(target=Path("live.cs16").write_bytes, args=[content], daemon=True).start()
    np.testing.assert_array_equal(samples(*opened("live.cs16", sample_rate=4e6)), x)


def test_a_folder_gives_each_recording_once():
    data = stored(noise(0), "i2").tobytes()
    sigmf_pair("a", data)
    sigmf_pair("events", data, dataset="a.sigmf-data")
    sigmf_pair("b", data, dataset="samples.bin")
    for name in ("c.bin", "c.bin.tag", "notes.txt", ".hidden", "plot.png"):
        Path(name).write_bytes(data)
    assert [path.name for path in find_recordings([Path(), Path("a.sigmf-data")])] == [
        "a.sigmf-meta",
        "b.sigmf-meta",
        "c.bin",
    ]
    assert opened("samples.bin")[0].datatype == "ci16_le"
