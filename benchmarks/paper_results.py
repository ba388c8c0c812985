"""Trains the paper's models at full size and puts them on the board, from the repository's root.

python benchmarks/paper_results.py cpu     three models, one seed each
python benchmarks/paper_results.py cuda    all six with three seeds, and all else that needs a GPU

Every step resumes, so stop it at any time and repeat it.
"""

import subprocess
import sys
from pathlib import Path

import torch

from rfibench.files import sha256
from rfibench.leaderboard.board import LOCAL_BOARD, Board

DEVICE = sys.argv[1]
RUNS = Path("runs/gpu" if DEVICE == "cuda" else "runs")


def step(name, command):
    done = RUNS / "steps" / name.replace("/", "-")
    if not done.exists():
        print(f"== {name}", flush=True)
        subprocess.run([sys.executable, "-m", *command.split()], check=True)
        done.parent.mkdir(parents=True, exist_ok=True)
        done.touch()


def reproduce(name, weights):
    step(f"{name}-reproduce", f"rfibench leaderboard reproduce {name} --weights {weights} --device {DEVICE}")


def full_size(model, seeds):
    """A run with more seeds than the board's entry joins it under a longer name."""
    name, run = f"{model}-paper", RUNS / f"{model}-paper"
    weights = run / ("seed-0" if seeds > 1 else "") / "weights.safetensors"
    held = next((each.entry for each in Board.open(LOCAL_BOARD).standings if each.name == name), None)
    if held and not (weights.exists() and sha256(weights) in held.weights_sha256):
        if len(held.seeds) >= seeds:
            return
        name += f"-{seeds}-seeds"
    training = f"--recipe paper --tune --repeats {seeds} --device {DEVICE}"
    step(f"{name}-run", f"rfibench run --model {model} {training} --out {run}")
    step(f"{name}-shifts", f"rfibench evaluate {run} --shifts --device {DEVICE}")
    step(f"{name}-submit", f"rfibench submit {run} --name {name} --author rfibench")
    reproduce(name, weights)


if DEVICE == "cpu":
    for model in ("self-onn", "resnet18", "hybrid"):
        full_size(model, 1)
elif not torch.cuda.is_available():
    sys.exit("This needs a GPU, and torch finds none.")
else:
    step("tests", "pytest tests/models/test_scan.py tests/harness/test_costs.py -k gpu")
    for weights in sorted(LOCAL_BOARD.glob("weights/*/*.safetensors")):
        reproduce(f"{weights.parent.name}/{weights.stem}", weights)
    reproduce("gnss-v1/monitor-shipped", "baselines/monitor.safetensors")
    for model in ("hybrid", "self-onn", "vision-mamba", "resnet18", "vgg16", "vit"):
        full_size(model, 3)
    step("scan-speed", "pytest benchmarks/test_models.py -k gpu")
