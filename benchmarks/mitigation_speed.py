"""Times `mitigate` as a whole process under each jammer of the mitigation benchmark, at 20 dB over the noise.

python -m benchmarks.mitigation_speed [NAME]...    (needs 1.3 GB for temporary files)

Run it from the repository's root. With names, it takes only the jammers whose descriptions hold one of them.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.workloads import SAMPLES, command
from rfibench.report.table import Table
from tests.monitor import jamming

RATE, CHUNK = 10e6, 1_000_000


def write(name):
    x = jamming.sky(CHUNK, RATE) + 10 * jamming.jammer(name, CHUNK, RATE)
    chunk = (100 * x.view(np.float32)).astype("<i2")
    with Path("jammed.bin").open("wb") as file:
        for _ in range(SAMPLES // CHUNK):
            chunk.tofile(file)


def row_for(name):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write(name)
        seconds, mebibytes, _ = command(f"mitigate jammed.bin --format ci16 --sample-rate {RATE} --out x.sigmf-meta")
    return [name, f"{seconds:.1f} s", f"{SAMPLES / seconds / 1e6:.1f}", f"{mebibytes:.0f} MiB"]


if __name__ == "__main__":
    names = [name for name in jamming.BY_NAME if any(part in name for part in sys.argv[1:] or [""])]
    print(Table(["Jammer", "Time", "MS/s", "Peak memory"], list(map(row_for, names))).markdown())
