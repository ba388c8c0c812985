"""Times `classify` and the exported monitor beside an earlier release, and compares their events.

python -m benchmarks.classify CHECKOUT FOLDER [--rounds N]    (needs 1.3 GB in FOLDER)

CHECKOUT holds the earlier release, such as `git worktree add ../released 70d0dc4` makes. Each command is a whole
process. The two take turns, after one run each that fills the caches, and the table gives the medians.
"""

import argparse
import json
import os
import statistics
import time
from pathlib import Path

import numpy as np

from benchmarks.workloads import COMPLEX, HERE, WORK, command, write_recordings
from rfibench.monitor.runtime import open_session
from rfibench.report.table import Table


def outline(output):
    found = json.loads(output)
    return [(event["label"], event["start_s"], event["end_s"]) for event in found["events"]]


def classify_rows(checkouts, rounds):
    for checkout in checkouts:
        command(f"classify {WORK['100 million samples, real IF']}", checkout)
    for name, words in WORK.items():
        runs = [[command(f"classify {words} --json", checkout) for checkout in checkouts] for _ in range(rounds)]
        assert outline(runs[0][0][2]) == outline(runs[0][1][2]), f"{name}: the events differ"
        before, now = np.median([[run[:2] for run in pair] for pair in runs], axis=0)
        yield [
            f"classify, {name}",
            *(f"{s:.2f} s, {mib:.0f} MiB" for s, mib in (before, now)),
            f"{before[0] / now[0]:.1f}",
        ]
    runs = [command(f"classify snapshots {COMPLEX} --json")[:2] for _ in range(rounds)]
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
checkouts = options.checkout.absolute(), HERE
options.folder.mkdir(parents=True, exist_ok=True)
os.chdir(options.folder)
if not Path("snapshots/999.ci16").exists():
    write_recordings()
if not Path("released.onnx").exists():
    command("export monitor --out released.onnx", checkouts[0])
rows = [
    *classify_rows(checkouts, options.rounds),
    *export_rows([Path("released.onnx"), checkouts[1] / "baselines/monitor.onnx"]),
]
print(Table(["Work", "Earlier release", "Now", "Speed ratio"], rows).markdown())
