"""The checksum of a file of tensors, which can be checked without torch."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from safetensors import SafetensorError, deserialize, safe_open

from rfibench.errors import RfibenchError

# One key, because safetensors writes several in no fixed order, and the same weights should have the same hash.
METADATA_KEY = "rfibench"
_KINDS = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex"}
_TORCH_DTYPES = {
    **{f"{code}{bits}": f"torch.{kind}{bits}" for code, kind in _KINDS.items() for bits in (8, 16, 32, 64)},
    "BOOL": "torch.bool",
    "F8_E4M3": "torch.float8_e4m3fn",
    "F8_E5M2": "torch.float8_e5m2",
}


def checksum(tensors: Iterable[tuple[str, str, Sequence[int], memoryview]], document: str) -> str:
    """Over a JSON document, and each tensor's name, dtype, shape and bytes."""
    hasher = hashlib.sha256(document.encode())
    for name, dtype, shape, content in sorted(tensors, key=lambda tensor: tensor[0]):
        hasher.update(f"{name} {dtype} {list(shape)}".encode())
        hasher.update(content)
    return hasher.hexdigest()


def whole_document(path: Path) -> str | None:
    """The document that a file holds, or None if the file is damaged."""
    try:
        with safe_open(path, "numpy") as file:
            stored = json.loads(file.metadata()[METADATA_KEY])
        found = deserialize(path.read_bytes())
        tensors = [(name, _TORCH_DTYPES[each["dtype"]], each["shape"], each["data"]) for name, each in found]
        return stored["document"] if checksum(tensors, stored["document"]) == stored["sha256"] else None
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError, RecursionError):
        return None


def require_whole(path: Path) -> str:
    if not path.is_file():
        raise RfibenchError(f"{path} is missing; check the path, or repeat the run that made it.")
    if (document := whole_document(path)) is None:
        raise RfibenchError(f"{path} is damaged, or was not written by rfibench; fetch it again, or repeat its run.")
    return document
