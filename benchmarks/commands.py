"""Times each command as a whole process, with its peak memory, on a tiny input, the default and ten times the default.

python benchmarks/commands.py FOLDER    (needs 12 GB there)
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from rfibench.report.table import Table
from rfibench.scoring.predictions import write_predictions
from rfibench.scoring.truth import Truth
from rfibench.suites.plan import make_plan

WEIGHTS = Path(__file__).parents[1].absolute() / "leaderboard/weights/lfm-v1/matched-cnn-compact.safetensors"
SCALES = {"Tiny": (180, 1), "Default": (18_000, 200), "Ten times": (180_000, 2000)}  # records, and MB of recording


def measure(command):
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "rfibench", *command.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{time.perf_counter() - started:.2f} s, {usage.ru_maxrss / 1024:,.0f} MiB"


def prepare(size, megabytes):
    truth = Truth.of_plan(make_plan(size=size))
    write_predictions(Path("p.csv"), truth.classes, {split: part.label[None] for split, part in truth.splits.items()})
    random = np.random.default_rng(0)
    with Path("r.bin").open("wb") as file:
        for _ in range(megabytes):
            random.normal(0, 500, 500_000).astype("<i2").tofile(file)


Path(sys.argv[1]).mkdir(parents=True)
os.chdir(sys.argv[1])
shutil.copy(WEIGHTS, "w.safetensors")
cells = {}
for size, megabytes in SCALES.values():
    prepare(size, megabytes)
    for command in (
        f"build-dataset --size {size} --out d",
        "verify d",
        "show d",
        "score p.csv --data d",
        "evaluate w.safetensors --data d",
        "classify r.bin --format ci16_le --sample-rate 25e6",
    ):
        cells.setdefault(command.split()[0], []).append(measure(command))
    shutil.rmtree("d")
print(Table(["Command", *SCALES], [[name, *row] for name, row in cells.items()]).markdown())
others = [
    "--help",
    "ls models",
    "leaderboard check",
    "leaderboard show",
    "compare board:hybrid-compact board:vit-compact",
    "leaderboard build",
]
print(Table(["Command", "Time, memory"], [[command, measure(command)] for command in others]).markdown())
