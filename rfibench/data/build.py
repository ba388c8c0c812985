"""Writing a dataset shard by shard, on all cores, so that an interrupted build resumes."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from rfibench.data.digest import BLOCK_ROWS, dataset_digest
from rfibench.data.folder import SHARD_BLOCKS, finish, is_finished, row_bytes, writing
from rfibench.data.manifest import Manifest, Shard, shard_path
from rfibench.data.reader import Dataset
from rfibench.data.shards import intact_hashes, write_shard
from rfibench.files import sha256
from rfibench.generators.rows import Rows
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
    for split, count in rows.items():
        length = BLOCK_ROWS * max(SHARD_BLOCKS, -(-count // (BLOCK_ROWS * MOST_SHARDS_A_SPLIT)))
        starts = range(0, count, length)
        for number, start in enumerate(starts):
            yield Span(shard_path(split, number, len(starts)), split, start, min(start + length, count))


def build(plan: Plan, folder: Path, workers: int | None = None) -> Dataset:
    """Make the dataset, finish it, or mend it, whichever the folder needs."""
    if is_finished(folder, plan):
        return Dataset(folder)
    missing = sum(span.stop - span.start for span in spans(plan.rows) if not (folder / span.path).exists())
    needed_bytes = missing * row_bytes(plan.suite.record_length)
    with writing(folder, plan, needed_bytes):
        expected_s = 1 + missing / (plan.suite.typical_rows_per_core_s * min(workers or cores(), cores()))
        say(
            f"Building {plan.name} in {folder}: {missing:,} records, {size(needed_bytes)}, "
            f"about {duration(expected_s)}."
        )
        finish(folder, _write_shards(plan, folder, workers))
    return Dataset(folder)


def _make_shard(plan: Plan, folder: Path, span: Span, advance: Callable[[int], None]) -> tuple[Shard, bytes]:
    from rfibench.generators.generate import generate  # Numba takes a while to import, and a finished build skips it.

    def blocks() -> Iterator[Rows]:
        for start in range(span.start, span.stop, BLOCK_ROWS):
            stop = min(start + BLOCK_ROWS, span.stop)
            yield generate(plan, span.split, start, stop)
            advance(stop - start)

    path, rows = folder / span.path, span.stop - span.start
    if hashes := intact_hashes(path):
        advance(rows)
    else:
        hashes = write_shard(path, blocks(), plan.suite.task.classes)
    return Shard(path=span.path, split=span.split, rows=rows, bytes=path.stat().st_size, sha256=sha256(path)), hashes


def _write_shards(plan: Plan, folder: Path, workers: int | None) -> Manifest:
    files: list[Shard] = []

    def written() -> Iterator[tuple[str, bytes]]:
        with progress("Building", sum(plan.rows.values())) as advance:
            made = parallel_map(lambda span: _make_shard(plan, folder, span, advance), spans(plan.rows), workers)
            for shard, hashes in made:
                files.append(shard)
                yield shard.split, hashes

    digest = dataset_digest(written())
    return Manifest(suite=plan.suite.name, digest=digest, task=plan.suite.task, settings=plan, files=tuple(files))
