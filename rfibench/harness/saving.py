"""Saving and loading torch tensors, and trained models with all that it takes to rebuild them."""

import json
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors.torch import load, save
from torch import Tensor, nn

from rfibench.errors import RfibenchError
from rfibench.files import parse_json, write_bytes
from rfibench.models.create import create
from rfibench.models.registry import ModelSpec
from rfibench.runs.weights_file import METADATA_KEY, WeightsInfo, checksum, read_whole


def save_weights(path: Path, model: nn.Module, info: WeightsInfo) -> None:
    save_tensors(path, model.state_dict(), info)


def load_weights(path: Path, named: ModelSpec | None = None) -> tuple[nn.Module, WeightsInfo]:
    """Rebuild a trained model from its weights file, on the CPU and in evaluation mode.

    Code outside rfibench is imported only if the user has `named` it, and never because the file names it.
    """
    tensors, info = load_tensors(path, WeightsInfo)
    spec = named or ModelSpec(name=info.model, factory=info.factory or "")
    if not (named or spec.own_factory):
        raise RfibenchError(
            f"{path} belongs to {info.model!r}, which is not part of rfibench; "
            "name its code with --model FILE.py:FUNCTION, if you trust it."
        )
    model = create(spec, info.task, info.settings)
    try:
        model.load_state_dict(tensors)
    except RuntimeError:
        raise RfibenchError(
            f"{path} does not fit {spec.name}; name the code that was trained ({info.model!r})."
        ) from None
    return model.eval(), info


def save_tensors(path: Path, tensors: dict[str, Tensor], document: BaseModel) -> None:
    """Write tensors and a JSON document as one safetensors file, with a checksum over both."""
    copies = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    text = document.model_dump_json()
    parts = (
        (name, str(tensor.dtype), tensor.shape, tensor.reshape(-1).view(torch.uint8).numpy().data)
        for name, tensor in copies.items()
    )
    write_bytes(path, save(copies, {METADATA_KEY: json.dumps({"document": text, "sha256": checksum(parts, text)})}))


def load_tensors[Model: BaseModel](path: Path, schema: type[Model]) -> tuple[dict[str, Tensor], Model]:
    file = read_whole(path)
    return load(file.content), parse_json(schema, file.document, path)
