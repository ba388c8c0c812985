"""Tensors and one JSON document in a safetensors file, with a checksum over both. Nothing is ever pickled."""

import json
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors.torch import load, save
from torch import Tensor

from rfibench.files import Model, parse_json, write_bytes
from rfibench.scoring.tensor_files import METADATA_KEY, checksum, read_whole


def save_tensors(path: Path, tensors: dict[str, Tensor], document: BaseModel) -> None:
    copies = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    text = document.model_dump_json()
    parts = (
        (name, str(tensor.dtype), tensor.shape, tensor.reshape(-1).view(torch.uint8).numpy().data)
        for name, tensor in copies.items()
    )
    write_bytes(path, save(copies, {METADATA_KEY: json.dumps({"document": text, "sha256": checksum(parts, text)})}))


def load_tensors(path: Path, schema: type[Model]) -> tuple[dict[str, Tensor], Model]:
    file = read_whole(path)
    return load(file.content), parse_json(schema, file.document, path)
