"""Writing and reading a dataset's Parquet files, or shards. Each block of 256 rows is one row group."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rfibench.data.digest import block_hash
from rfibench.data.manifest import Shard
from rfibench.data.pages import plain_samples
from rfibench.files import atomic, sha256
from rfibench.generators.rows import Ragged, Rows
from rfibench.kernels import switch
from rfibench.suites.task import MOST_KINDS

CONTENT_KEY = b"rfibench.content"
WAVEFORM_COLUMNS = ("i", "q")
SETS = "labels"
UNREADABLE = (OSError, ValueError, LookupError, TypeError, pa.ArrowException)
# Noise does not compress, and statistics of samples help no query. A page of this size is encoded within the cache.
WRITER_OPTIONS = {
    "compression": "none",
    "use_dictionary": False,
    "write_statistics": False,
    "data_page_version": "2.0",
    "data_page_size": 2**18,
    "write_batch_size": 2**14,
}


def _flat(values: np.ndarray) -> pa.Array:
    # Built from buffers, because `pa.array` imports pandas, which takes longer than a shard.
    validity = None
    if values.dtype == np.float64 and np.isnan(values).any():
        validity = pa.py_buffer(np.packbits(~np.isnan(values), bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, buffers)


def _to_arrow(column: np.ndarray | Ragged) -> pa.Array:
    if isinstance(column, Ragged):
        buffers, values = [None, pa.py_buffer(column.offsets)], _flat(column.values)
        return pa.Array.from_buffers(pa.list_(values.type), len(column), buffers, children=[values])
    if column.dtype.kind == "U":
        texts = [text.encode() for text in column.tolist()]
        offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        return pa.Array.from_buffers(pa.string(), len(texts), [None, *map(pa.py_buffer, (offsets, b"".join(texts)))])
    if column.ndim == 1:
        return _flat(column)
    kind = pa.list_(pa.field("element", pa.float32(), nullable=False), column.shape[1])
    return pa.Array.from_buffers(kind, len(column), [None], children=[_flat(column)])


def _from_arrow(column: pa.Array) -> np.ndarray | Ragged:
    if pa.types.is_list(column.type):
        return Ragged(np.from_dlpack(column.offsets), np.from_dlpack(column.values))
    if pa.types.is_string(column.type):
        return np.array(column.to_pylist())
    if pa.types.is_fixed_size_list(column.type):
        return np.from_dlpack(column.values).reshape(len(column), -1)
    return column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column)


def _listed(masks: np.ndarray) -> Ragged:
    """Turn the masks of sets into a list of class ids for each row, as the Hub's multi-label datasets have them."""
    rows, bits = np.nonzero(masks[:, None] >> np.arange(MOST_KINDS) & 1)
    return Ragged(np.searchsorted(rows, np.arange(len(masks) + 1)).astype(np.int32), bits + 1)


def _masks(lists: Ragged) -> np.ndarray:
    """Turn each row's list of class ids back into a mask."""
    if not np.all((lists.values >= 1) & (lists.values <= MOST_KINDS)):
        raise ValueError("a label has no kind")
    masks = np.zeros(len(lists), np.int64)
    np.bitwise_or.at(masks, np.repeat(np.arange(len(lists)), np.diff(lists.offsets)), 1 << (lists.values - 1))
    return masks


def _stored(rows: Rows, multi_label: bool) -> dict[str, pa.Array]:
    return dict(
        (SETS, _to_arrow(_listed(np.asarray(column)))) if multi_label and name == "label" else (name, _to_arrow(column))
        for name, column in rows.items()
    )


def _schema(arrays: dict[str, pa.Array], classes: tuple[str, ...]) -> pa.Schema:
    fields = [pa.field(name, array.type, nullable=name not in WAVEFORM_COLUMNS) for name, array in arrays.items()]
    label = {"names": classes, "_type": "ClassLabel"}
    features = {SETS: {"feature": label, "_type": "Sequence"}} if SETS in arrays else {"label": label}
    return pa.schema(fields, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def write_shard(path: Path, blocks: Iterable[Rows], classes: tuple[str, ...], multi_label: bool = False) -> bytes:
    """Write the blocks, and return their joined hashes."""
    encoded = ((block_hash(rows), _stored(rows, multi_label)) for rows in blocks)
    first = next(encoded)
    schema, hashes = _schema(first[1], classes), b""
    with atomic(path) as partial, pq.ParquetWriter(partial, schema, **WRITER_OPTIONS) as writer:
        for digest, arrays in chain([first], encoded):
            writer.write_batch(pa.RecordBatch.from_arrays(list(arrays.values()), schema=schema))
            hashes += digest
        writer.add_key_value_metadata({CONTENT_KEY: hashlib.sha256(hashes).hexdigest()})
    return hashes


def _read_block(file: pq.ParquetFile, group: int, columns: list[str] | None) -> Rows:
    """Read one block. Sets of kinds are asked for as `label`, and come as masks."""
    table = file.read_row_group(group, columns and [*columns, *[SETS] * ("label" in columns)], use_threads=False)
    stored = ((name, _from_arrow(table[name].chunk(0))) for name in table.column_names)
    return dict(
        ("label", _masks(column)) if name == SETS and isinstance(column, Ragged) else (name, column)
        for name, column in stored
    )


def read_blocks(path: Path, groups: Iterable[int] | None = None, columns: list[str] | None = None) -> Iterator[Rows]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for group in range(file.num_row_groups) if groups is None else groups:
            yield _read_block(file, group, columns)


def read_waveforms(path: Path, group: int, iq: np.ndarray, columns: list[str]) -> Rows:
    """Fill `iq`, of shape (rows, 2, samples), from one block, and return its other named columns."""
    with path.open("rb", buffering=0) as raw, pq.ParquetFile(path, pre_buffer=False) as file:
        for part, name in enumerate(WAVEFORM_COLUMNS):
            chunk = file.metadata.row_group(group).column(file.schema_arrow.names.index(name))
            samples = plain_samples(raw, chunk, iq[:, part].size) if switch.enabled() else None
            values = _read_block(file, group, [name])[name] if samples is None else samples
            iq[:, part] = np.asarray(values).reshape(iq[:, part].shape)
        return _read_block(file, group, columns)


def intact_hashes(path: Path) -> bytes | None:
    """Return the joined hashes of a shard's blocks, or None unless it still holds what was written to it."""
    try:
        hashes = b"".join(map(block_hash, read_blocks(path)))
        written = (pq.read_metadata(path).metadata or {}).get(CONTENT_KEY)
    except UNREADABLE:
        return None
    return hashes if written == hashlib.sha256(hashes).hexdigest().encode() else None


def read_schema(path: Path) -> pa.Schema:
    return pq.read_schema(path)


def scalar_names(path: Path) -> list[str]:
    """Name the columns that `read_blocks` gives with one value a row."""
    fields = read_schema(path)
    return [
        "label" if field.name == SETS else field.name
        for field in fields
        if field.name == SETS or not field.type.num_fields
    ]


def describe_shard(folder: Path, name: str, split: str) -> Shard:
    path = folder / name
    rows = pq.read_metadata(path).num_rows
    return Shard(path=name, split=split, rows=rows, bytes=path.stat().st_size, sha256=sha256(path))
