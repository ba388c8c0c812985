"""Measures the peak memory of a monitor with `--out`, and the time that it takes to finish, after very many events.

python benchmarks/many_events.py [--from-samples 48000] [--from-lines 1000000]

The first run pipes noise with a dropout in every other window through `classify`. A million events would take 16 GB of
such samples, so the second run writes made-up events, in incidents of a hundred, straight to the output folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import Process
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

import numpy as np

from rfibench.monitor.classification import MOST_EVENTS, Classification
from rfibench.monitor.lines import End, EventLine
from rfibench.monitor.overview import Overview
from rfibench.monitor.tally import Scanned
from rfibench.monitor.windows import Axes
from rfibench.recordings.recording import Recording, one_capture
from rfibench.report.recording_folder import open_folder

RATE_HZ, WINDOW, STEP_S = 2.048e6, 4096, 0.1


def report(how, folder, finish_s, peak_kib):
    with (folder / "events.csv").open("rb") as table:
        events = sum(1 for _ in table) - 1
    print(f"{events:,} events {how}: {peak_kib / 1024:.0f} MiB, and {finish_s:.1f} s to finish.", flush=True)


def from_samples(events, folder):
    block = np.random.default_rng(0).normal(0, 20, (96, WINDOW, 2)).round().astype("i1")
    block[::2] = 0
    flags = f"--format ci8 --sample-rate {RATE_HZ} --trust-flags --out".split()
    command = [sys.executable, "-m", "rfibench", "classify", "-", *flags, folder]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for _ in range(events // 48):
        process.stdin.write(block)
    process.stdin.close()
    ended = time.perf_counter()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    report("from samples", folder, time.perf_counter() - ended, usage.ru_maxrss)


def from_lines(events, folder):
    stream, listed = Recording(None, "ci8", RATE_HZ, None, None, one_capture(None), name="made up"), []
    overview = Overview(Axes.of(stream, WINDOW))
    overview.add(np.linspace(0, events * STEP_S, 1025), np.ones((1024, len(overview.frequencies_hz))))
    with open_folder(folder, "monitor", stream) as out:
        for number in range(events):
            start_s, end_s = number * STEP_S, (number + 0.5) * STEP_S
            line = EventLine(start_s=start_s, end_s=end_s, label="cw", low_hz=1e5, high_hz=1.01e5, jnr_db=10)
            out.write(line)
            if number < MOST_EVENTS:
                listed.append(line.as_event())
            if number % 100 == 99:
                times = {"start_s": start_s - 99 * STEP_S, "end_s": end_s}
                out.write(End(**times, labels=("cw",), peak_jnr_db=10, levels={"cw": [(start_s, 10)]}, events=100))
        ended = time.perf_counter()
        found = Classification(
            recording=stream.title,
            model="monitor",
            sample_rate_hz=RATE_HZ,
            duration_s=events * STEP_S,
            windows=events,
            shares={"cw": 0.5},
            events=listed,
            events_left_out=events - len(listed),
        )
        out.add(Scanned(stream, found, overview))
        out.save(found)
    report("from lines", folder, time.perf_counter() - ended, getrusage(RUSAGE_SELF).ru_maxrss)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--from-samples", type=int, nargs="*", default=[48_000], metavar="EVENTS")
    parser.add_argument("--from-lines", type=int, nargs="*", default=[1_000_000], metavar="EVENTS")
    options = parser.parse_args()
    for run, counts in ((from_samples, options.from_samples), (from_lines, options.from_lines)):
        for count in counts:
            with tempfile.TemporaryDirectory() as scratch:
                # Each run has a process of its own, since a process's peak memory never falls.
                process = Process(target=run, args=(count, Path(scratch) / "out"))
                process.start()
                process.join()
