"""Runs peers in their own environment, and prints the tables at the end. Nothing here passes or fails on time."""

import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
import torch

import rfibench
from rfibench.harness.device import choose_device
from rfibench.harness.environment import device_name
from rfibench.harness.steps import Trainer
from rfibench.report.table import Table
from rfibench.runs.recipe import Recipe

# What rfibench sets for itself: glibc keeps freed memory.
TUNED_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
TABLES = defaultdict(list)  # the rows under each row of headers


@pytest.fixture(scope="session")
def peer():
    """Seconds for one unit of the named work of peers.py."""

    def seconds(work, tuned=True):
        command = [os.environ.get("PEERS_PYTHON", sys.executable), Path(__file__).with_name("peers.py"), work]
        done = subprocess.run(
            command, env=os.environ | (TUNED_ALLOCATOR if tuned else {}), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return float(done.stdout.split()[-1])

    return seconds


@pytest.fixture
def timed(benchmark):
    """The median seconds of some work, after a warm-up."""

    def seconds(work, rounds, warm_ups=1, **options):
        os.sync()  # Writing back an earlier benchmark's files would take a core.
        benchmark.pedantic(work, rounds=rounds, warmup_rounds=warm_ups, **options)
        return benchmark.stats.stats.median

    return seconds


@pytest.fixture
def add_row():
    return lambda headers, *cells: TABLES[headers].append(cells)


@pytest.fixture
def training_step():
    """The step that `run` takes with a full-size model, from raw records."""

    def step_of(name, batch):
        trainer = Trainer(rfibench.create_model(name, "paper"), Recipe(), 0, 1000, choose_device("cpu"))
        iq, labels = torch.randn(batch, 2, 4096), torch.randint(6, (batch,))
        return lambda: trainer.step(iq, labels)

    return step_of


@pytest.fixture
def report(benchmark, add_row):
    def add(work, ours_s, against, theirs_s, target=None):
        ratio = benchmark.extra_info[against] = theirs_s / ours_s
        verdict = "" if target is None else f"{target:.2g}x, {'met' if ratio >= target else 'missed'}"
        times = (f"{seconds * 1e3:,.4g} ms" for seconds in (ours_s, theirs_s))
        add_row(
            ("Work", "Against", "Ours", "Theirs", "Speed ratio", "Target"),
            work,
            against,
            *times,
            f"{ratio:.2f}",
            verdict,
        )

    return add


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return rfibench.build_dataset(out=tmp_path_factory.mktemp("lfm"))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"\nOn {device_name(choose_device('cpu'))}, {os.cpu_count()} cores\n")
    for headers, rows in TABLES.items():
        terminalreporter.write_line(Table(headers, rows, text_columns=1 + (headers[1] == "Against")).markdown())
