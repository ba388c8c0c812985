"""The checksum of a file of tensors, which can be checked without torch."""

import hashlib
import json
import operator
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field
from safetensors import SafetensorError, deserialize, safe_open

from rfibench.errors import RfibenchError
from rfibench.files import Document, parse_json
from rfibench.suites.task import Task

# One key, because safetensors writes several in no fixed order, and the same weights should have the same hash.
METADATA_KEY = "rfibench"
_KINDS = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex"}
_TORCH_DTYPES = {
    **{f"{code}{bits}": f"torch.{kind}{bits}" for code, kind in _KINDS.items() for bits in (8, 16, 32, 64)},
    "BOOL": "torch.bool",
    "F8_E4M3": "torch.float8_e4m3fn",
    "F8_E5M2": "torch.float8_e5m2",
}


class TensorFile(NamedTuple):
    content: bytes
    document: str


def checksum(tensors: Iterable[tuple[str, str, Sequence[int], memoryview]], document: str) -> str:
    """Hash a JSON document together with each tensor's name, dtype, shape and bytes."""
    hasher = hashlib.sha256(document.encode())
    for name, dtype, shape, content in sorted(tensors, key=lambda tensor: tensor[0]):
        hasher.update(f"{name} {dtype} {list(shape)}".encode())
        hasher.update(content)
    return hasher.hexdigest()


def read_whole(path: Path) -> TensorFile:
    """Read a file of tensors, and refuse it unless it matches the checksum that it carries."""
    if not path.is_file():
        raise RfibenchError(f"{path} is missing; check the path, or repeat the run that made it.")
    with suppress(SafetensorError, KeyError, TypeError, ValueError, AttributeError, RecursionError):
        with safe_open(path, "numpy") as file:
            stored = json.loads(file.metadata()[METADATA_KEY])
        content = path.read_bytes()
        parts = (
            (name, _TORCH_DTYPES[each["dtype"]], each["shape"], each["data"]) for name, each in deserialize(content)
        )
        if checksum(parts, stored["document"]) == stored["sha256"]:
            return TensorFile(content, stored["document"])
    raise RfibenchError(f"{path} is damaged, or was not written by rfibench; fetch it again, or repeat its run.")


class WeightsInfo(Document):
    """The metadata in a file of weights, which is enough to rebuild the model and to turn its logits into labels."""

    model: str
    factory: str | None  # None for code outside rfibench
    settings: dict[str, Any]
    task: Task
    seed: int
    trained_on: str | None = None  # the dataset's digest
    threshold: float = Field(0.0, exclude_if=operator.not_)  # of the alarm, for sets of kinds


def read_info(path: Path) -> WeightsInfo:
    return parse_json(WeightsInfo, read_whole(path).document, path)
