"""Trained weights, stored with all that it takes to rebuild their model."""

from pathlib import Path
from typing import Any

from torch import nn

from rfibench.errors import RfibenchError
from rfibench.files import Document
from rfibench.harness.tensors import load_tensors, save_tensors
from rfibench.models.create import check_output, create
from rfibench.models.registry import ModelSpec
from rfibench.suites.task import Task


class WeightsInfo(Document):
    model: str
    factory: str | None  # None for code outside rfibench
    settings: dict[str, Any]
    task: Task
    seed: int
    trained_on: str | None = None  # the dataset's digest


def save_weights(path: Path, model: nn.Module, info: WeightsInfo) -> None:
    save_tensors(path, model.state_dict(), info)


def load_weights(path: Path, named: ModelSpec | None = None) -> tuple[nn.Module, WeightsInfo]:
    """The model in evaluation mode, on the CPU.

    Outside code is imported only if the user `named` it, never on the file's word.
    """
    tensors, info = load_tensors(path, WeightsInfo)
    spec = named or ModelSpec(name=info.model, factory=info.factory or "")
    if not (named or spec.own_factory):
        raise RfibenchError(
            f"{path} belongs to {info.model!r}, which is not part of rfibench; "
            "name its code with --model FILE.py:FUNCTION, if you trust it."
        )
    model = create(spec, info.task, info.settings)
    check_output(spec.name, model, info.task)
    try:
        model.load_state_dict(tensors)
    except RuntimeError:
        raise RfibenchError(
            f"{path} does not fit {spec.name}; name the code that was trained ({info.model!r})."
        ) from None
    return model.eval(), info
