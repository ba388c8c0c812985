"""Starting from trained weights, with a new head where the classes differ."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from rfibench.errors import RfibenchError
from rfibench.harness.saving import load_tensors
from rfibench.models.create import create
from rfibench.models.registry import ModelSpec
from rfibench.runs.weights_file import WeightsInfo
from rfibench.suites.task import Task


def initialise_from(path: Path, model: nn.Module, spec: ModelSpec, task: Task, settings: dict[str, Any]) -> None:
    """Copy the trained weights in a file into a model, whose classes may differ from those that were trained.

    In a tensor with an axis of classes, a class that was trained keeps its values, matched by name. A new class keeps
    the values that the model was built with.
    """
    trained, info = load_tensors(path, WeightsInfo)
    # An axis that grows when the task gains a class is an axis of classes.
    wider_task = task.model_copy(update={"classes": (*task.classes, "")})
    wider = create(spec, wider_task, settings)
    state, wider_state = model.state_dict(), wider.state_dict()
    misfit = RfibenchError(
        f"The weights in {path} ({info.model}) do not fit {spec.name} under this recipe; use the same --model and size."
    )
    if state.keys() != trained.keys():
        raise misfit
    for name, tensor in state.items():
        axes = [
            axis
            for axis, (side, wider_side) in enumerate(zip(tensor.shape, wider_state[name].shape, strict=True))
            if side != wider_side
        ]
        expected = [len(info.task.classes) if axis in axes else side for axis, side in enumerate(tensor.shape)]
        if list(trained[name].shape) != expected or len(axes) > 1:
            raise misfit
        with torch.no_grad():
            if not axes:
                tensor.copy_(trained[name])
                continue
            for label in set(task.classes) & set(info.task.classes):
                tensor.select(axes[0], task.classes.index(label)).copy_(
                    trained[name].select(axes[0], info.task.classes.index(label))
                )
