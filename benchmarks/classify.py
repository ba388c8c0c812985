"""Times `classify` and the exported monitor beside an earlier release, and compares their events.

python benchmarks/classify.py CHECKOUT FOLDER [--rounds N]    (needs 1.3 GB in FOLDER)

CHECKOUT holds the earlier release, such as `git worktree add ../released 70d0dc4` makes. Each command is a whole
process. The two take turns, after one run each that fills the caches, and the table gives the medians.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).absolute().parents[1]))
from rfibench.monitor.runtime import open_session
from rfibench.report.table import Table
from tests.monitor import skies

SAMPLES, CHUNK = 100_000_000, 250_000
COMPLEX = "--format ci16_le --sample-rate 25e6"
WORK = {
    "100 million samples, clean": f"clean.bin {COMPLEX}",
    "100 million samples, jammed": f"jammed.bin {COMPLEX}",
    "100 million samples, real IF": "real.bin --format ri8 --sample-rate 25e6 --if-frequency 6e6",
    "100 million samples at 2.5 MS/s": "slow.bin --format ci8 --sample-rate 2.5e6",
    "100 million samples, from a pipe": f"- {COMPLEX}",
    "1 MB": f"small.bin {COMPLEX}",
}


def write_recordings():
    n = np.arange(CHUNK)
    sweep = np.exp(2j * np.pi * np.cumsum(0.4 * (n / 250 % 1 - 0.5)))

    def sky(rate, carrier_hz=0.0):
        """Eight chunks of noise with ten satellites, which the monitor then has to follow."""
        x = skies.sky(skies.drawn(np.linspace(39, 48, 10)), 8 * CHUNK / rate, rate, carrier_hz=carrier_hz)
        return 700 * x.view(np.float32).reshape(8, CHUNK, 2)

    chunks = sky(25e6)
    contents = {
        "clean.bin": [chunk.astype("<i2") for chunk in chunks],
        "jammed.bin": [(chunk + 2000 * sweep.view(float).reshape(-1, 2)).astype("<i2") for chunk in chunks],
        "real.bin": [(chunk[:, 0] / 25).round().astype("i1") for chunk in sky(25e6, 6e6)],
        "slow.bin": [(chunk / 25).round().astype("i1") for chunk in sky(2.5e6)],
    }
    for name, parts in contents.items():
        with Path(name).open("wb") as file:
            for number in range(SAMPLES // CHUNK):
                parts[number % len(parts)].tofile(file)
    contents["clean.bin"][0].tofile("small.bin")
    Path("snapshots").mkdir(exist_ok=True)
    for number in range(1000):
        contents["jammed.bin" if number % 2 else "clean.bin"][0][200 * number :][:2000].tofile(
            f"snapshots/{number}.ci16"
        )


def rfibench(checkout, words):
    """The seconds, the peak memory in MiB and the output of one command. `-` reads the clean recording through cat."""
    started = time.perf_counter()
    source = subprocess.Popen(["cat", "clean.bin"], stdout=subprocess.PIPE) if "-" in words.split() else None
    process = subprocess.Popen(
        [sys.executable, "-m", "rfibench", *words.split()],
        env=os.environ | {"PYTHONPATH": str(checkout), "ORT_DISABLE_TELEMETRY": "1"},
        stdin=source and source.stdout,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, words
    return time.perf_counter() - started, usage.ru_maxrss / 1024, output


def outline(output):
    found = json.loads(output)
    return [(event["label"], event["start_s"], event["end_s"]) for event in found["events"]]


def classify_rows(checkouts, rounds):
    for checkout in checkouts:
        rfibench(checkout, f"classify {WORK['100 million samples, real IF']}")
    for name, words in WORK.items():
        runs = [[rfibench(checkout, f"classify {words} --json") for checkout in checkouts] for _ in range(rounds)]
        assert outline(runs[0][0][2]) == outline(runs[0][1][2]), f"{name}: the events differ"
        before, now = np.median([[run[:2] for run in pair] for pair in runs], axis=0)
        yield [
            f"classify, {name}",
            *(f"{s:.2f} s, {mib:.0f} MiB" for s, mib in (before, now)),
            f"{before[0] / now[0]:.1f}",
        ]
    runs = [rfibench(checkouts[1], f"classify snapshots {COMPLEX} --json")[:2] for _ in range(rounds)]
    yield ["classify, 1,000 files of 2,000 samples", "", "{:.2f} s, {:.0f} MiB".format(*np.median(runs, axis=0)), ""]


def export_rows(files):
    for threads, batch in ((1, 1), (1, 64), (2, 1), (2, 64)):
        feed, times_us = {"iq": np.random.default_rng(0).standard_normal((batch, 2, 4096), np.float32)}, [[], []]
        for _ in range(3):
            for file, own in zip(files, times_us, strict=True):
                session = open_session(file.read_bytes(), threads)  # One at a time, since idle threads spin.
                for _ in range(200 if batch == 1 else 8):
                    started = time.perf_counter()
                    session.run(None, feed)
                    own.append((time.perf_counter() - started) * 1e6 / batch)
                del session
        before, now = map(statistics.median, times_us)
        work = f"The exported monitor, a window, in batches of {batch} on {threads} thread{'s' * (threads > 1)}"
        yield [work, f"{before:.0f} µs", f"{now:.0f} µs", f"{before / now:.1f}"]


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("checkout", type=Path)
parser.add_argument("folder", type=Path)
parser.add_argument("--rounds", type=int, default=3)
options = parser.parse_args()
checkouts = options.checkout.absolute(), Path(__file__).absolute().parents[1]
options.folder.mkdir(parents=True, exist_ok=True)
os.chdir(options.folder)
if not Path("snapshots/999.ci16").exists():
    write_recordings()
if not Path("released.onnx").exists():
    rfibench(checkouts[0], "export monitor --out released.onnx")
rows = [
    *classify_rows(checkouts, options.rounds),
    *export_rows([Path("released.onnx"), checkouts[1] / "baselines/monitor.onnx"]),
]
print(Table(["Work", "Earlier release", "Now", "Speed ratio"], rows).markdown())
