import os
import shutil
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import pyarrow.parquet as pq

import rfibench
from rfibench.generators.generate import generate
from rfibench.suites.plan import make_plan


def in_turns(timed, ours, theirs, rounds, clear=lambda: None):
    """Return the median time of each side. They take turns, so that they share a busy machine's slow spells."""
    their_times = []

    def their_turn():
        their_times.append(timeit.timeit(theirs, clear, number=1))
        clear()

    return timed(ours, rounds, setup=their_turn), statistics.median(their_times[1:])


def test_generation(timed, peer, report):
    plan = make_plan()
    report(
        "Generation on one core, a record",
        timed(lambda: generate(plan, "train", 0, 256), 50) / 256,
        "TorchSig's tone",
        peer("generation"),
        10,
    )


def test_build(timed, report, tmp_path):
    def python(*words):
        return lambda: subprocess.run([sys.executable, *words, tmp_path / "out"], check=True, capture_output=True)

    def clear():
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        os.sync()

    floor = python(Path(__file__).with_name("noise_floor.py"))
    ours_s, theirs_s = in_turns(timed, python("-m", "rfibench", "build-dataset", "--out"), floor, 5, clear)
    report("build-dataset, whole process", ours_s, "NumPy noise, hashed, to Parquet", theirs_s, 1)
    clear()


def test_load(timed, report, dataset):
    files = sorted(dataset.folder.glob("data/train-*"))
    ours_s, theirs_s = in_turns(timed, lambda: rfibench.load(dataset.folder, "train"), lambda: pq.read_table(files), 15)
    report("Loading train, with checksums", ours_s, "pyarrow's read_table", theirs_s, 1 / 1.5)
