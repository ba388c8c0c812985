"""Writing a dataset shard by shard, on all cores or on a cluster, so that an interrupted build resumes."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rfibench.cluster import connect
from rfibench.data.digest import BLOCK_ROWS, block_hash, dataset_digest
from rfibench.data.folder import SHARD_BLOCKS, finish, is_finished, row_bytes, stored_settings, writing
from rfibench.data.manifest import MANIFEST, UNFINISHED, Manifest, Shard, shard_path
from rfibench.data.reader import Dataset
from rfibench.data.shards import UNREADABLE, describe_shard, intact_hashes, read_blocks, write_shard
from rfibench.errors import RfibenchError
from rfibench.parallel import cores, parallel_map
from rfibench.progress import duration, progress, say, size
from rfibench.suites.plan import Plan

MOST_SHARDS_A_SPLIT = 8192  # keeps the manifest of the largest dataset within its size limit


class Span(NamedTuple):
    """The rows of one shard."""

    path: str
    split: str
    start: int
    stop: int


def spans(rows: dict[str, int]) -> Iterator[Span]:
    """Divide each split's rows into shards."""
    for split, count in rows.items():
        length = BLOCK_ROWS * max(SHARD_BLOCKS, -(-count // (BLOCK_ROWS * MOST_SHARDS_A_SPLIT)))
        starts = range(0, count, length)
        for number, start in enumerate(starts):
            yield Span(shard_path(split, number, len(starts)), split, start, min(start + length, count))


def build(plan: Plan, folder: Path, workers: int | None = None, ray: str | None = None) -> Dataset:
    """Make the dataset, finish it, or mend it, whichever the folder needs. `ray` is a cluster's address."""
    if is_finished(folder, plan):
        return Dataset(folder)
    if any((folder / name).exists() for name in (MANIFEST, UNFINISHED)) and not stored_settings(folder):
        _require_own_shards(plan, folder)
    missing = sum(span.stop - span.start for span in spans(plan.rows) if not (folder / span.path).exists())
    needed_bytes = missing * row_bytes(plan.suite.record_length)
    with connect(ray, [folder / UNFINISHED]) as cluster, writing(folder, plan, needed_bytes):
        usable = cluster.cores() if cluster else cores()
        expected_s = 1 + missing / (plan.suite.typical_rows_per_core_s * min(workers or usable, usable))
        say(
            f"Building {plan.name} in {folder}: {missing:,} records, {size(needed_bytes)}, "
            f"about {duration(expected_s)}."
        )
        spread = cluster.map if cluster else parallel_map
        with closing(spread(partial(_make_shard, plan, folder), spans(plan.rows), workers)) as made:
            finish(folder, _manifest(plan, made))
    return Dataset(folder)


def _require_own_shards(plan: Plan, folder: Path) -> None:
    """Refuse a folder whose shards are not this plan's. The rows decide, since the stored settings were cut short."""
    from rfibench.generators.generate import generate

    own = {folder / span.path: span for span in spans(plan.rows)}

    def is_own(path: Path) -> bool:
        if not (span := own.get(path)):
            return False
        try:
            (block,), rows = read_blocks(path, [0]), describe_shard(folder, span.path, span.split).rows
        except UNREADABLE:  # It is damaged too, and is written again.
            return True
        expected = generate(plan, span.split, span.start, min(span.start + BLOCK_ROWS, span.stop))
        return rows == span.stop - span.start and block_hash(block) == block_hash(expected)

    if not all(parallel_map(is_own, sorted(folder.glob("data/*.parquet")))):
        raise RfibenchError(
            f"{folder} was made with other settings, and its manifest was cut short; "
            "repeat the command that made it, choose another --out, or delete it."
        )


def _make_shard(plan: Plan, folder: Path, span: Span) -> tuple[Shard, bytes]:
    """Write one shard unless it is already intact, and return its description and the hashes of its blocks."""
    from rfibench.generators.generate import generate  # Numba takes a while to import, and a finished build skips it.

    path, starts = folder / span.path, range(span.start, span.stop, BLOCK_ROWS)
    blocks = (generate(plan, span.split, start, min(start + BLOCK_ROWS, span.stop)) for start in starts)
    task = plan.suite.task
    hashes = intact_hashes(path) or write_shard(path, blocks, task.classes, task.multi_label)
    return describe_shard(folder, span.path, span.split), hashes


def _manifest(plan: Plan, made: Iterable[tuple[Shard, bytes]]) -> Manifest:
    files: list[Shard] = []

    def written() -> Iterator[tuple[str, bytes]]:
        with progress("Building", sum(plan.rows.values())) as advance:
            for shard, hashes in made:
                files.append(shard)
                advance(shard.rows)
                yield shard.split, hashes

    digest = dataset_digest(written())
    return Manifest(suite=plan.suite.name, digest=digest, task=plan.suite.task, settings=plan, files=tuple(files))
