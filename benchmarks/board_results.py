"""Trains our own entries and puts them on the board. Run it from the repository's root, with one of these words:

paper        the paper's models at full size, one seed each, as far as a CPU can train them in hours
augmented    the lfm-v1 entries that use augmentation, pretraining or boosted trees
gnss         the entries on gnss-mix, with their scores on gnss-real, and monitor-compact on gnss-v1
latency      measures every entry's costs again, so the machine should be idle
gpu-kernels  tests the GPU scan, and times it with several tiles and against its peers
gpu          the paper's six at full size with three seeds
gpu-latency  measures every entry's latency on the GPU

Names of entries after the word choose some of them. Every step resumes, so stop it at any time and repeat it.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import torch

from rfibench.api.reproduction import reproduce
from rfibench.files import sha256
from rfibench.leaderboard.board import LOCAL_BOARD, Board

GROUP, *CHOSEN = sys.argv[1:]
ON_GPU = GROUP.startswith("gpu")
DEVICE, RUNS = ("cuda", Path("runs/gpu")) if ON_GPU else ("cpu", Path("runs"))
LARGEST_KEPT_BYTES = 5_000_000
PAPERS_SIX = "hybrid", "self-onn", "vision-mamba", "resnet18", "vgg16", "vit"
FURTHER_SCORES = {"lfm-v1": "--shifts", "gnss-mix-v1": "--data gnss-real"}


class Entry(NamedTuple):
    suite: str
    model: str
    recipe: str
    seeds: int = 1
    tune: bool = False

    @property
    def name(self):
        return f"{self.model}-{self.recipe}"


ENTRIES = {
    "paper": [Entry("lfm-v1", model, "paper", tune=True) for model in PAPERS_SIX if model != "vgg16"],
    "gpu": [Entry("lfm-v1", model, "paper", 3, tune=True) for model in PAPERS_SIX],
    "augmented": [
        *(Entry("lfm-v1", model, "augmented", 3) for model in ("hybrid", "self-onn", "resnet18")),
        Entry("lfm-v1", "resnet18", "pretrained"),
        Entry("lfm-v1", "features", "compact"),
    ],
    "gnss": [
        Entry("gnss-mix-v1", "features", "compact", 3),
        Entry("gnss-mix-v1", "monitor", "compact", 3),
        *(Entry("gnss-mix-v1", model, "augmented", 3 if model == "resnet18" else 1, tune=True) for model in PAPERS_SIX),
        Entry("gnss-mix-v1", "monitor", "shipped"),
        Entry("gnss-v1", "monitor", "compact"),
    ],
}


def step(name, command):
    done = RUNS / "steps" / name.replace("/", "-")
    if not done.exists():
        print(f"== {name}", flush=True)
        subprocess.run([sys.executable, "-m", *command.split()], check=True)
        done.parent.mkdir(parents=True, exist_ok=True)
        done.touch()


def put_on_the_board(entry):
    """A run with more seeds than the board's entry joins it under a longer name."""
    name, run = entry.name, RUNS / (entry.name + f"-{entry.suite}" * (entry.suite != "lfm-v1"))
    weights = run / ("seed-0" if entry.seeds > 1 else "") / "weights.safetensors"
    standings = (each.entry for each in Board.open(LOCAL_BOARD).standings)
    held = next((each for each in standings if (each.suite, each.name) == (entry.suite, name)), None)
    if held and not (weights.exists() and sha256(weights) in held.weights_sha256):
        if len(held.seeds) >= entry.seeds:
            return
        name += f"-{entry.seeds}-seeds"
    full_name, device, board = f"{entry.suite}/{name}", f"--device {DEVICE}", f"--board {LOCAL_BOARD}"
    training = f"--data {entry.suite} --recipe {entry.recipe} --repeats {entry.seeds}" + " --tune" * entry.tune
    step(f"{full_name}-run", f"rfibench run --model {entry.model} {training} {device} --out {run}")
    if entry.suite in FURTHER_SCORES:
        step(f"{full_name}-evaluate", f"rfibench evaluate {run} {FURTHER_SCORES[entry.suite]} {device}")
    step(f"{full_name}-submit", f"rfibench submit {run} --name {name} --author rfibench {board}")
    step(
        f"{full_name}-reproduce",
        f"rfibench leaderboard reproduce {full_name} --weights {run} --no-latency {device} {board}",
    )
    if weights.stat().st_size < LARGEST_KEPT_BYTES:
        (LOCAL_BOARD / "weights" / entry.suite).mkdir(exist_ok=True)
        shutil.copy(weights, LOCAL_BOARD / "weights" / f"{full_name}.safetensors")


def measure_latencies():
    for standing in Board.open(LOCAL_BOARD).standings:
        name = f"{standing.entry.suite}/{standing.name}"
        done = RUNS / "steps" / f"{name.replace('/', '-')}-latency"
        if standing.entry.author == "rfibench" and standing.name in (CHOSEN or [standing.name]) and not done.exists():
            print(f"== {name}", flush=True)
            reproduce(name, board=LOCAL_BOARD, device=DEVICE, predictions=False, cpu_too=False)
            done.parent.mkdir(parents=True, exist_ok=True)
            done.touch()


if ON_GPU and not torch.cuda.is_available():
    sys.exit("This needs a GPU, and torch finds none.")
if GROUP == "gpu-kernels":
    step("tests", "pytest tests/models/test_scan.py tests/harness/test_costs.py -k on_a_gpu")
    step("scan-speed", "pytest benchmarks/test_models.py -k on_a_gpu")
elif GROUP in ("latency", "gpu-latency"):
    measure_latencies()
else:
    for each in ENTRIES[GROUP]:
        if each.name in (CHOSEN or [each.name]):
            put_on_the_board(each)
