"""Reading a dataset's splits, with each shard checked against the manifest before its first use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rfibench.data.digest import BLOCK_ROWS
from rfibench.data.manifest import Shard, read_manifest
from rfibench.data.shards import UNREADABLE, WAVEFORM_COLUMNS, read_blocks, read_schema, read_waveforms, scalar_names
from rfibench.errors import RfibenchError, suggest
from rfibench.files import sha256
from rfibench.generators.rows import Rows
from rfibench.parallel import parallel_map

if TYPE_CHECKING:
    import pandas as pd

SCALAR_COLUMNS = {"label": np.int64, "snr_db": np.float64, "sample_rate_hz": np.float64}


class Block(NamedTuple):
    shard: Shard
    group: int

    @property
    def rows(self) -> int:
        return min(BLOCK_ROWS, self.shard.rows - self.group * BLOCK_ROWS)


@dataclass(frozen=True, eq=False)
class Records:
    """Rows as arrays. It is also a sequence of (record, label), which a torch DataLoader takes as it is.

    Attributes:
        iq: The samples, as float32 of shape (rows, 2, samples).
        label: Each row's index into `classes`. For sets of kinds it is a mask, in which bit k - 1 stands for class k.
        snr_db: Each row's level, or NaN where that is unknown.
        sample_rate_hz: Each row's sample rate.
        classes: The names of the classes.
    """

    iq: np.ndarray
    label: np.ndarray
    snr_db: np.ndarray
    sample_rate_hz: np.ndarray
    classes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, row: int | slice) -> tuple[np.ndarray, np.ndarray]:
        return self.iq[row], self.label[row]


class Dataset:
    """A dataset's folder and its manifest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.task = self.manifest.task
        self._checked: set[Shard] = set()

    def __repr__(self) -> str:
        kind = "official" if self.manifest.official else "unofficial"
        return f"{self.folder} ({self.manifest.name}, {kind}, digest {self.manifest.digest[:12]})"

    def __fspath__(self) -> str:
        return str(self.folder)

    def damaged_shards(self, shards: Sequence[Shard] | None = None) -> list[Shard]:
        """List the shards that are missing or differ from their checksum, among these or by default among all."""

        def is_whole(shard: Shard) -> bool:
            path = self.folder / shard.path
            return path.is_file() and sha256(path) == shard.sha256

        unchecked = [
            shard for shard in (self.manifest.files if shards is None else shards) if shard not in self._checked
        ]
        self._checked.update(
            shard for shard, whole in zip(unchecked, parallel_map(is_whole, unchecked), strict=True) if whole
        )
        return [shard for shard in unchecked if shard not in self._checked]

    def require_whole(self, shards: Sequence[Shard] | None = None) -> None:
        if damaged := self.damaged_shards(shards):
            path = self.folder / damaged[0].path
            state = "is damaged (its checksum differs from the manifest's)" if path.exists() else "is missing"
            raise RfibenchError(
                f"{path} {state}; repeat the command that made the dataset, which rewrites only that file."
            )

    @contextmanager
    def decoding(self, shard: Shard) -> Iterator[Path]:
        """Yield a shard's path, and explain any failure to decode it.

        A shard from a stranger can match its checksum and still not be what the manifest describes.
        """
        try:
            yield self.folder / shard.path
        except UNREADABLE as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise RfibenchError(
                f"{self.folder / shard.path} does not hold the rows that the manifest describes; "
                "delete the dataset, and build or fetch it again."
            ) from error

    def blocks(self, split: str) -> list[Block]:
        """List a split's blocks of up to 256 rows, in stored order."""
        if split not in self.manifest.rows:
            if self.manifest.real:
                raise self.manifest.real.test_only_error()
            raise RfibenchError(f"{self.folder} has no split {split!r}; {suggest(split, self.manifest.rows)}")
        shards = [shard for shard in self.manifest.files if shard.split == split]
        return [Block(shard, group) for shard in shards for group in range(-(-shard.rows // BLOCK_ROWS))]

    def read(self, blocks: Sequence[Block]) -> Records:
        """Read the rows of some blocks, decoding them on all cores straight into one array."""
        self.require_whole(list(dict.fromkeys(block.shard for block in blocks)))
        starts = np.cumsum([0, *(block.rows for block in blocks)])
        iq = np.empty((starts[-1], 2, self.task.record_length), np.float32)
        scalars = {name: np.empty(starts[-1], dtype) for name, dtype in SCALAR_COLUMNS.items()}

        def fill(number: int) -> None:
            shard, group = blocks[number]
            part = slice(starts[number], starts[number + 1])
            with self.decoding(shard) as path:
                rows = read_waveforms(path, group, iq[part], list(scalars))
                for name, column in scalars.items():
                    column[part] = self._checked_column(rows, name, blocks[number])

        for _ in parallel_map(fill, range(len(blocks))):
            pass
        return Records(iq, **scalars, classes=self.task.classes)

    def _whole_shards(self, split: str) -> list[Shard]:
        shards = list(dict.fromkeys(block.shard for block in self.blocks(split)))
        self.require_whole(shards)
        return shards

    def parameters(self, split: str) -> "pd.DataFrame":
        """Read every column of a split except the waveforms."""
        import pandas as pd

        tables = []
        for shard in self._whole_shards(split):
            with self.decoding(shard) as path:
                names = [name for name in read_schema(path).names if name not in WAVEFORM_COLUMNS]
                tables.append(pd.read_parquet(path, columns=names))
        return pd.concat(tables, ignore_index=True)

    def column(self, split: str, name: str) -> np.ndarray:
        """Read one column of a split, without reading the waveforms.

        The column must have a single value in each row.
        """
        with self.decoding(self._whole_shards(split)[0]) as path:
            names = scalar_names(path)
        if name not in names and name not in SCALAR_COLUMNS:
            raise RfibenchError(f"{self.folder} has no column {name!r} with one value a row; {suggest(name, names)}")
        parts = []
        for shard, own in groupby(self.blocks(split), lambda block: block.shard):
            with self.decoding(shard) as path:
                stored = zip(read_blocks(path, None, [name]), own, strict=True)
                parts += [self._checked_column(rows, name, block) for rows, block in stored]
        return np.concatenate(parts)

    def _checked_column(self, rows: Rows, name: str, block: Block) -> np.ndarray:
        column = np.asarray(rows[name]).reshape(block.rows)
        if name == "label" and not (
            column.dtype.kind in "iu" and 0 <= column.min() <= column.max() < self.task.label_count
        ):
            raise ValueError("a label has no class")
        return column

    def load(self, split: str) -> Records:
        """Read a whole split into memory."""
        return self.read(self.blocks(split))

    def chunks(self, split: str, blocks_each: int = 12) -> Iterator[Records]:
        """Read a split in order, a few blocks at a time, so that memory does not grow with its size."""
        blocks = self.blocks(split)
        for start in range(0, len(blocks), blocks_each):
            yield self.read(blocks[start : start + blocks_each])
