"""Checking that a dataset is whole, and is what its settings generate."""

import numpy as np

from rfibench.data.digest import BLOCK_ROWS, block_hash, dataset_digest
from rfibench.data.manifest import Shard
from rfibench.data.reader import Dataset
from rfibench.data.shards import intact_hashes, read_blocks
from rfibench.errors import RfibenchError
from rfibench.generators.generate import generate
from rfibench.parallel import parallel_map
from rfibench.progress import progress
from rfibench.suites.plan import Plan

SAMPLED_BLOCKS = 3


def verify(dataset: Dataset) -> int:
    """Check every checksum and the digest, then regenerate a sample of each split. Returns the rows regenerated."""
    verify_digest(dataset)
    plan = dataset.manifest.plan
    return sum(_regenerate(dataset, plan, split) for split in plan.rows) if plan else 0


def verify_digest(dataset: Dataset) -> None:
    """Refuse a dataset unless every shard matches its checksum, and the rows give the manifest's digest."""
    manifest = dataset.manifest
    with progress("Verifying", sum(manifest.rows.values())) as advance:

        def rehash(shard: Shard) -> tuple[str, bytes]:
            dataset.require_whole([shard])
            advance(shard.rows)
            return shard.split, intact_hashes(dataset.folder / shard.path) or b""

        digest = dataset_digest(parallel_map(rehash, manifest.files))
    if digest != manifest.digest:
        raise RfibenchError(f"The rows of {dataset.folder} do not match its manifest; delete it and build it again.")


def _regenerate(dataset: Dataset, plan: Plan, split: str) -> int:
    blocks = dataset.blocks(split)
    numbers = np.unique(np.linspace(0, len(blocks) - 1, SAMPLED_BLOCKS).astype(int)).tolist()
    for number in numbers:
        block, start = blocks[number], number * BLOCK_ROWS
        with dataset.decoding(block.shard) as path:
            (stored,) = read_blocks(path, [block.group])
        if block_hash(stored) != block_hash(generate(plan, split, start, start + block.rows)):
            raise RfibenchError(
                f"{split} rows from {start} on in {dataset.folder} are not what its settings generate; "
                "delete it and build it again."
            )
    return sum(blocks[number].rows for number in numbers)
