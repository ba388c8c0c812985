"""Tensors and one JSON document in a safetensors file, with a checksum over both. Nothing is ever pickled."""

import hashlib
import json
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from rfibench.errors import RfibenchError
from rfibench.files import Model, parse_json, write_bytes

# One key, because safetensors writes several in no fixed order, and the same weights should have the same hash.
METADATA_KEY = "rfibench"


def _checksum(tensors: dict[str, Tensor], document: str) -> str:
    hasher = hashlib.sha256(document.encode())
    for name, tensor in sorted(tensors.items()):
        hasher.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        hasher.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()


def save_tensors(path: Path, tensors: dict[str, Tensor], document: BaseModel) -> None:
    copies = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    text = document.model_dump_json()
    write_bytes(path, save(copies, {METADATA_KEY: json.dumps({"document": text, "sha256": _checksum(copies, text)})}))


def load_tensors(path: Path, schema: type[Model]) -> tuple[dict[str, Tensor], Model]:
    if not path.is_file():
        raise RfibenchError(f"{path} is missing; check the path, or repeat the run that made it.")
    try:
        with safe_open(path, "pt") as file:
            stored = json.loads(file.metadata()[METADATA_KEY])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        whole = _checksum(tensors, stored["document"]) == stored["sha256"]
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError):
        whole = False
    if not whole:
        raise RfibenchError(f"{path} is damaged, or was not written by rfibench; fetch it again, or repeat its run.")
    return tensors, parse_json(schema, stored["document"], path)
