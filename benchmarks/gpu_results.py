"""All the work that needs a GPU, from the repository's root.

Every step resumes, so stop it at any time and repeat it.
"""

import subprocess
import sys
from pathlib import Path

import torch

PAPER_MODELS = ("hybrid", "self-onn", "vision-mamba", "resnet18", "vgg16", "vit")
DONE = Path("runs/gpu-steps")


def step(name, *words):
    if not (DONE / name).exists():
        print(f"== {name}", flush=True)
        subprocess.run([sys.executable, "-m", *map(str, words)], check=True)
        DONE.mkdir(parents=True, exist_ok=True)
        (DONE / name).touch()


if not torch.cuda.is_available():
    sys.exit("This needs a GPU, and torch finds none.")

step("tests", "pytest", "tests/models/test_scan.py", "tests/harness/test_costs.py", "-k", "gpu")
for weights in [*sorted(Path("leaderboard/weights").glob("*/*.safetensors")), Path("baselines/monitor.safetensors")]:
    entry = "gnss-v1/monitor-shipped" if weights.stem == "monitor" else f"{weights.parent.name}/{weights.stem}"
    step(
        entry.replace("/", "-"), "rfibench", "leaderboard", "reproduce", entry, "--weights", weights, "--device", "cuda"
    )
for model in PAPER_MODELS:
    run, name = f"runs/{model}-paper", f"{model}-paper"
    step(
        f"{name}-run",
        "rfibench",
        "run",
        "--model",
        model,
        "--recipe",
        "paper",
        "--tune",
        "--repeats",
        3,
        "--device",
        "cuda",
        "--out",
        run,
    )
    step(f"{name}-shifts", "rfibench", "evaluate", run, "--shifts")
    step(f"{name}-submit", "rfibench", "submit", run, "--name", name, "--author", "rfibench")
    step(
        f"{name}-reproduce",
        "rfibench",
        "leaderboard",
        "reproduce",
        name,
        "--weights",
        f"{run}/seed-0/weights.safetensors",
    )
step("scan-speed", "pytest", "benchmarks/test_models.py", "-k", "gpu")
