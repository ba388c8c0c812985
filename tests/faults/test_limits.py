"""Past a limit comes a refusal within little memory and processor time. Below it, memory stays flat."""

import os
import resource
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce a cap on memory")

MIB = 2**20
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # Each thread's stack counts towards the cap.


def capped(cli, mebibytes, processor_s, *arguments):
    def cap():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # Memory grows with the cores.
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (processor_s,) * 2)

    process = cli.start(*arguments, env=ONE_THREAD | {"ARROW_DEFAULT_MEMORY_POOL": "system"}, preexec_fn=cap)
    stderr = process.communicate()[1]
    return process.returncode, stderr


@pytest.mark.parametrize(
    ("command", "huge_file", "cause"),
    [
        ("build-dataset --size 1000000001", None, "past the limit"),
        ("build-dataset --size 1000000000", None, "the disk has"),
        ("build-dataset --seed 4294967296", None, "out of range"),
        ("build-dataset --snr -61:0", None, "-60"),
        ("build-dataset --snr 0:100:0.000000001", None, "1,000"),
        ("build-dataset --snr 0:1e999999999", None, "--snr"),
        ("run --model hybrid --repeats 1000000000", None, "out of range"),
        ("build-dataset --suite x.toml", "x.toml", "larger than the limit"),
        ("run --model hybrid --recipe x.toml", "x.toml", "larger than the limit"),
        ("show x", "x/manifest.json", "larger than the limit"),
        ("import-recordings x.sigmf-meta --out y", "x.sigmf-meta", "larger than the limit"),
        ("leaderboard check --board x", "x/entries/lfm-v1/x.json", "larger than the limit"),
        ("score x.csv", "x.csv", "larger than the limit"),
    ],
)
def test_a_refusal_needs_little(cli, command, huge_file, cause):
    if huge_file:
        Path(huge_file).parent.mkdir(parents=True, exist_ok=True)
        with Path(huge_file).open("wb") as file:
            file.truncate(8192 * MIB)
    status, stderr = capped(cli, 500, 20, *command.split())
    assert status == 1
    assert cause in stderr.partition("Error: ")[2]
    assert "Traceback" not in stderr


def test_a_dataset_larger_than_the_memory_builds_and_verifies(cli, tiny):
    """The official dataset has 864 MiB."""
    for command in ("build-dataset --workers 2", "verify data/lfm-v1"):
        status, stderr = capped(cli, 600, 120, *command.split())
        assert status == 0, stderr
