"""Fixtures that many tests share. Nothing here reaches beyond this machine."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

os.environ |= {
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RFIBENCH_SOURCES_URL": "file:///nonexistent",
}
if "PYTEST_XDIST_WORKER" in os.environ:  # The workers already fill the cores.
    os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import rfibench
from rfibench.cli.main import main
from rfibench.scoring.outputs import Outputs
from rfibench.scoring.predictions import write_outputs
from rfibench.scoring.truth import Truth
from rfibench.suites.plan import make_plan

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
# A job in the background ignores Ctrl-C or a hang-up, and the commands that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

DROPOUT_MODEL = """
from torch import nn
def build(task, width=8):
    layers = nn.Conv1d(2, width, 64, 64), nn.BatchNorm1d(width), nn.Dropout()
    return nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(len(task.classes)))
"""


# Each of two workers takes a whole file at a time, so a long file that came last would leave the other worker idle.
LONGEST_FILES = {"test_install.py", "test_cluster.py", "test_build.py", "test_docs.py", "test_interruptions.py"}


def pytest_configure(config):
    config.option.loadscopereorder = False  # By default, xdist starts with the files that have the most tests.


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


def obey_permissions():
    """For `preexec_fn`: root gives up CAP_DAC_OVERRIDE, by which it writes anywhere."""
    if os.geteuid() == 0:
        drop_capability, dac_override = 24, 1
        ctypes.CDLL(None).prctl(drop_capability, dac_override, 0, 0, 0)


@dataclass
class Outcome:
    stdout: str
    stderr: str

    def json(self):
        return json.loads(self.stdout)


class CommandLine:
    """Runs rfibench in this process, or in one of its own."""

    def __call__(self, *arguments):
        result = CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return Outcome(result.stdout, result.stderr)

    def refusal(self, *arguments):
        """The message of a command that must fail, without a traceback."""
        result = CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)
        assert result.exit_code != 0, result.output
        assert "Error: " in result.stderr
        return result.stderr.partition("Error: ")[2]

    def start(self, *arguments, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.Popen(
            [sys.executable, "-m", "rfibench", *map(str, arguments)], env=os.environ | (env or {}), **options
        )

    def process(self, *arguments, env=None):
        process = self.start(*arguments, env=env)
        outcome = Outcome(*process.communicate())
        assert process.returncode == 0, outcome.stderr
        return outcome


@pytest.fixture(scope="session")
def cli():
    return CommandLine()


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent


@pytest.fixture
def mine():
    Path("mine.py").write_text(DROPOUT_MODEL)
    return "mine.py:build"


@pytest.fixture(scope="session")
def wait_for():
    """The first file to match a pattern, which a running command is about to write."""

    def wait(process, pattern):
        while True:
            ended = process.poll() is not None
            if found := next(Path().glob(pattern), None):
                return found
            assert not ended, process.communicate()[1]
            time.sleep(0.002)

    return wait


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _draw_only_where_figures_are_tested(request, monkeypatch):
    """A report's figures take longer than a tiny run does."""
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("rfibench.report.run_report.result_charts", lambda _: [])


@pytest.fixture(autouse=True, scope="session")
def _time_briefly():
    from rfibench.harness import latency

    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"ENOUGH_PASSES": 3, "ENOUGH_S": 0, "WARM_UP_S": 1e-6}.items():
            patch.setattr(latency, name, value)
        yield


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """140 rows of train, 30 each of validation and test, and 24 of sweep."""
    return rfibench.build_dataset(snr="-10:20:10", size=200, out=tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_run(tiny, tmp_path_factory):
    return rfibench.run("self-onn", tiny, repeats=2, overrides=["epochs=2"], out=tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="session")
def guesser():
    """Writes predictions for the official data that are right about as often as asked."""

    def write(path, accuracy, seed=0, shifts=False):
        truth, random = Truth.of_plan(make_plan(shifts=shifts)), np.random.default_rng(seed)
        guesses = {
            split: (part.label + (random.random(len(part.label)) > accuracy))[None] % 6
            for split, part in truth.splits.items()
        }
        write_outputs(Path(path), truth.labelling, Outputs(guesses, {}))
        return path

    return write


@pytest.fixture(scope="session")
def write_sigmf():
    """Through the SigMF project's own library."""

    import sigmf

    def write(stem, x, rate_hz, annotations=(), archive=False):
        x.astype(np.complex64).tofile(f"{stem}.sigmf-data")
        meta = sigmf.SigMFFile(
            data_file=f"{stem}.sigmf-data", global_info={"core:datatype": "cf32_le", "core:sample_rate": rate_hz}
        )
        meta.add_capture(0, {"core:frequency": 1575.42e6})
        for label, start, count in annotations:
            meta.add_annotation(start, count, {"core:label": label})
        meta.archive(f"{stem}.sigmf") if archive else meta.tofile(f"{stem}.sigmf-meta")

    return write


@pytest.fixture(scope="session")
def labelled_recordings(write_sigmf, tmp_path_factory):
    """Six recordings of 40 gnss records for each of three classes: SigMF with annotations, and raw with labels.csv.

    `Two-band`, a tone beside a band of noise, is a class that the monitor has never seen.
    """
    from rfibench.generators.generate import generate

    folder, lines = tmp_path_factory.mktemp("recordings"), ["file,label"]
    rows = generate(make_plan("gnss", snr="10:20", seed=7), "train", 0, 2000)
    x = rows["i"] + 1j * rows["q"]
    clean, tones, chirps, bands = (x[rows["label"] == label][:240] for label in (0, 1, 2, 5))
    both = tones / tones.std(axis=1, keepdims=True) + bands / bands.std(axis=1, keepdims=True)
    for label, records in {"clean": clean, "chirp": chirps, "Two-band": both}.items():
        for number, samples in enumerate(records.reshape(6, -1)):
            if number % 2:
                samples.astype(np.complex64).tofile(folder / f"{label}-{number}.bin")
                lines.append(f"{label}-{number}.bin,{label}")
            else:
                write_sigmf(folder / f"{label}-{number}", samples, 10e6, [(label, 0, len(samples))])
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    return folder
