"""Writing rows that came from recordings as an ordinary dataset."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from rfibench.data.digest import dataset_digest
from rfibench.data.folder import SHARD_BLOCKS, finish, is_finished, row_bytes, writing
from rfibench.data.manifest import Manifest, Settings, Shard, shard_path
from rfibench.data.reader import Dataset
from rfibench.data.shards import describe_shard, write_shard
from rfibench.errors import RfibenchError
from rfibench.generators.rows import Rows
from rfibench.suites.task import Task


def write_imported(
    folder: Path, settings: Settings, task: Task, splits: Mapping[str, Iterable[Rows]], rows: int
) -> Dataset:
    """Write a dataset from the blocks of each split.

    `rows` is about how many there are, for checking the disk space.
    """
    if is_finished(folder, settings):
        return Dataset(folder)
    with writing(folder, settings, rows * row_bytes(task.record_length)):
        written = [each for split, blocks in splits.items() for each in _write_split(folder, split, iter(blocks), task)]
        digest = dataset_digest((shard.split, hashes) for shard, hashes in written)
        files = tuple(shard for shard, _ in written)
        finish(folder, Manifest(suite=task.suite, digest=digest, task=task, settings=settings, files=files))
    return Dataset(folder)


def _write_split(folder: Path, split: str, blocks: Iterator[Rows], task: Task) -> list[tuple[Shard, bytes]]:
    """Write one split's shards. They get their names last, since a name holds the number of shards."""
    drafts: list[tuple[Path, bytes]] = []
    for first in blocks:
        path = folder / "data" / f".{split}-{len(drafts)}"
        own = chain([first], islice(blocks, SHARD_BLOCKS - 1))
        drafts.append((path, write_shard(path, own, task.classes, task.multi_label)))
    if not drafts:
        raise RfibenchError(
            f"Every window of the {split} split is silent or not finite; check --format and the labels' times."
        )
    written = []
    for number, (draft, hashes) in enumerate(drafts):
        name = shard_path(split, number, len(drafts))
        draft.replace(folder / name)
        written.append((describe_shard(folder, name, split), hashes))
    return written
