"""A dataset's digest, which depends on its values alone: not on shards, workers or the Parquet writer.

It is the SHA-256 over each split's name and the SHA-256 of each of its blocks of 256 rows, in order.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from rfibench.generators.rows import Ragged, Rows

BLOCK_ROWS = 256


def block_hash(rows: Rows) -> bytes:
    """Hash a block of rows, column by column: the name, a zero byte, then the values in little-endian order.

    Lists of varying length are preceded by their int32 offsets, and a null counts as the quiet NaN 0x7FF8 << 48.
    Text is UTF-8, with a zero byte between rows.
    """
    hasher = hashlib.sha256()
    for name, column in rows.items():
        hasher.update(name.encode() + b"\0")
        for array in (column.offsets, column.values) if isinstance(column, Ragged) else (column,):
            if array.dtype.kind == "U":
                array = np.frombuffer("\0".join(array.tolist()).encode(), np.uint8)
            elif array.dtype == np.float64:
                array = np.where(np.isnan(array), np.nan, array)
            hasher.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return hasher.digest()


def dataset_digest(shards: Iterable[tuple[str, bytes]]) -> str:
    """Compute a dataset's digest from the split and the joined block hashes of each shard, in stored order."""
    hasher, current = hashlib.sha256(), None
    for split, block_hashes in shards:
        if split != current:
            hasher.update(split.encode() + b"\0")
            current = split
        hasher.update(block_hashes)
    return hasher.hexdigest()
