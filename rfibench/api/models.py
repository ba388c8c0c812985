"""Creating models, and measuring what they cost."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from rfibench.api.datasets import Place
from rfibench.harness.costs import measure_costs
from rfibench.harness.device import choose_device
from rfibench.harness.recipe import DEFAULT_RECIPE, load_recipe
from rfibench.harness.weights import load_weights
from rfibench.models.create import check_output, create
from rfibench.models.registry import find_model
from rfibench.scoring.result import Costs
from rfibench.scoring.stored import WEIGHTS, open_run
from rfibench.suites.catalog import DEFAULT_SUITE, load_suite


def create_model(
    name: str, recipe: str | Path = DEFAULT_RECIPE, suite: str | Path = DEFAULT_SUITE, *, overrides: Sequence[str] = ()
) -> nn.Module:
    """An untrained module from raw float32 records of shape (batch, 2, samples) to logits."""
    spec, task = find_model(name), load_suite(suite).task
    model = create(spec, task, load_recipe(spec, str(recipe), overrides).model)
    check_output(spec.name, model, task)
    return model


def load_model(run: Place, *, model: str | None = None) -> nn.Module:
    """The trained module of a run's first seed, or of a weights file. `model` names code outside rfibench."""
    path = Path(run) if Path(run).is_file() else open_run(Path(run)).seed_folders[0] / WEIGHTS
    return load_weights(path, find_model(model) if model else None)[0]


def profile(
    name: str,
    recipe: str | Path = DEFAULT_RECIPE,
    suite: str | Path = DEFAULT_SUITE,
    *,
    overrides: Sequence[str] = (),
    device: str = "auto",
    threads: int | None = None,
    latency: bool = True,
) -> Costs:
    """A model's parameters, FLOPs, latency and peak memory."""
    chosen, usual_threads = choose_device(device), torch.get_num_threads()
    model = create_model(name, recipe, suite, overrides=overrides)
    torch.set_num_threads(threads or usual_threads)
    try:
        return measure_costs(model, load_suite(suite).record_length, chosen, latency)
    finally:
        torch.set_num_threads(usual_threads)
