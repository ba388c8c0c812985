"""The recordings on which the monitor is timed, and timing a command as a whole process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.monitor import skies

HERE = Path(__file__).absolute().parents[1]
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
# A process's peak memory starts from that of its parent, so a small process starts each command and measures it.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print("", time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def write_recordings():
    """Write 1.3 GB into the current folder."""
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


def command(words, checkout=HERE):
    """Return the seconds, the peak MiB and the output of one command. `-` reads the clean recording through cat."""
    os.sync()  # Writing back an earlier command's files would take a core.
    source = subprocess.Popen(["cat", "clean.bin"], stdout=subprocess.PIPE) if "-" in words.split() else None
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, sys.executable, "-m", "rfibench", *words.split()],
        env=os.environ | {"PYTHONPATH": str(checkout), "ORT_DISABLE_TELEMETRY": "1"},
        stdin=source and source.stdout,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    seconds, kibibytes = map(float, done.stderr.split()[-2:])
    return seconds, kibibytes / 1024, done.stdout
