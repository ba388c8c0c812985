"""Creating models, and measuring what they cost."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from rfibench.api.exporting import has_onnx
from rfibench.api.trained import find_trained
from rfibench.arguments import checked
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath
from rfibench.harness.costs import BATCH_SIZES, measure_costs, timed_on
from rfibench.harness.cpu import torch_threads
from rfibench.harness.device import choose_device
from rfibench.harness.recipe import DEFAULT_RECIPE, load_recipe
from rfibench.harness.selection import task_without
from rfibench.models.create import create, load_pretrained
from rfibench.models.registry import find_model
from rfibench.progress import say
from rfibench.runs.result import Profile
from rfibench.suites.catalog import DEFAULT_SUITE, load_suite
from rfibench.suites.task import Task


def _built(name: "str | nn.Module", recipe: str | Path, task: Task, overrides: Sequence[str]) -> nn.Module:
    spec = find_model(name)
    settings = load_recipe(spec, str(recipe), overrides)
    return create(spec, task_without(task, settings.leave_out), settings.model)


@checked
def create_model(
    name: str, recipe: str | Path = DEFAULT_RECIPE, suite: str | Path = DEFAULT_SUITE, *, overrides: Sequence[str] = ()
) -> nn.Module:
    """Build a model as it is before training. A pretrained one fetches its weights.

    Args:
        name: A registered name, `timm:BACKBONE`, `FILE.py:FUNCTION` or `MODULE:FUNCTION`.
        recipe: The recipe that sets the model's size: a name, or a TOML file.
        suite: The suite whose classes and records the model is for: a name, or a TOML file.
        overrides: Changes to the recipe, as `KEY=VALUE` strings.

    Returns:
        A torch module from raw float32 records of shape (batch, 2, samples) to one logit for each class.

    Example:
        >>> import rfibench, torch
        >>> rfibench.create_model("self-onn")(torch.randn(3, 2, 4096)).shape
        torch.Size([3, 6])
    """
    model = _built(name, recipe, load_suite(suite).task, overrides)
    load_pretrained(model)
    return model


@checked
def load_model(run: AnyPath, *, model: str | nn.Module | None = None) -> nn.Module:
    """Load a trained model, on the CPU and in evaluation mode.

    Args:
        run: A run or its folder, whose first seed is taken, a weights file, or `"monitor"` for the shipped model.
        model: For a model that is not part of rfibench, what `run` was given: its code, or the module.

    Returns:
        A torch module from raw float32 records of shape (batch, 2, samples) to one logit for each class.

    Example:
        >>> import rfibench
        >>> rfibench.load_model("monitor").training
        False
    """
    return find_trained(run).load(model)[0]


@checked
def profile(
    name: str | nn.Module,
    recipe: str | Path = DEFAULT_RECIPE,
    suite: str | Path = DEFAULT_SUITE,
    *,
    overrides: Sequence[str] = (),
    device: str = "auto",
    threads: int | None = None,
    latency: bool = True,
    onnx: bool = True,
) -> Profile:
    """Measure what a model costs for one record, with its preprocessing.

    Args:
        name: A name as for `create_model`, or a torch module, which is left as it is.
        recipe: The recipe that sets the model's size: a name, or a TOML file.
        suite: The suite whose classes and records the model is for: a name, or a TOML file.
        overrides: Changes to the recipe, as `KEY=VALUE` strings.
        device: `"auto"`, `"cpu"` or `"cuda"`. Latency is always measured on the CPU too.
        threads: How many CPU threads to use. By default, torch's choice.
        latency: Whether to time the model, which takes some seconds.
        onnx: Whether to time it in onnxruntime too, if the onnx extra is installed.

    Returns:
        The `parameters`, the `flops`, and `latency` rows with times in milliseconds and peak memory in megabytes.

    Example:
        >>> import rfibench
        >>> from torch import nn
        >>> rfibench.profile(nn.Sequential(nn.Flatten(), nn.Linear(8192, 6, bias=False)), latency=False).flops
        98304
    """
    if threads is not None and threads < 1:
        raise RfibenchError(f"--threads {threads} is out of range; use 1 or more.")
    chosen, task = choose_device(device), load_suite(suite).task
    model = _built(name, recipe, task, overrides)
    with torch_threads(threads):
        costs = Profile(**dict(measure_costs(model, task.record_length, timed_on(chosen) if latency else [])))
        return _with_onnx(costs, model, find_model(name).name, task) if latency and onnx and has_onnx() else costs


def _with_onnx(costs: Profile, model: nn.Module, name: str, task: Task) -> Profile:
    """Add the exported model's size and latency. It is timed on one thread too, as an embedded core would run it."""
    from rfibench.harness.export import onnx_latency, to_onnx

    say("Exporting to ONNX; --no-onnx skips this.")
    try:
        content = to_onnx(model, name, task)
    except RfibenchError as error:
        say(f"Note: {error}")
        return costs
    rows = (
        onnx_latency(content, task.record_length, batch, threads)
        for threads in dict.fromkeys((torch.get_num_threads(), 1))
        for batch in BATCH_SIZES
    )
    return costs.model_copy(update={"latency": (*costs.latency, *rows), "onnx_bytes": len(content)})
