"""An endless torch dataset of fresh records."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torch.utils.data import IterableDataset, get_worker_info

from rfibench.data.digest import BLOCK_ROWS
from rfibench.dsp.keys import split_key
from rfibench.generators.generate import fresh_rows
from rfibench.generators.rows import waveforms
from rfibench.suites.plan import Plan

ROWS = 2**48  # of one pass: five centuries of one core's work
MOST_WORKERS = 1024


class Stream(IterableDataset[tuple[Tensor, int]]):
    """An endless torch dataset of records of shape (2, samples), each with its label.

    Each rank, each DataLoader worker and each pass draws from a key of its own, which no stored split can have.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.task = plan, plan.suite.task
        self._known_rank = int(os.environ.get("RANK", 0))
        # In shared memory, since a worker iterates over a copy of the dataset.
        self._passes = torch.zeros(MOST_WORKERS, dtype=torch.int64).share_memory_()

    def _rank(self) -> int:
        return (
            distributed.get_rank() if distributed.is_available() and distributed.is_initialized() else self._known_rank
        )

    def __getstate__(self) -> dict[str, Any]:
        """Note the rank in the copy for a spawned worker, which is not in the process group and so cannot ask."""
        return vars(self) | {"_known_rank": self._rank()}

    def __iter__(self) -> Iterator[tuple[Tensor, int]]:
        worker = info.id if (info := get_worker_info()) else 0
        self._passes[worker] += 1
        source = f"{self.task.suite} rank {self._rank()} worker {worker} pass {int(self._passes[worker])}"
        return self._records(split_key(source, self.plan.seed, "stream"))

    def _records(self, key: np.ndarray) -> Iterator[tuple[Tensor, int]]:
        for block in range(ROWS // BLOCK_ROWS):
            rows = fresh_rows(self.plan, key, block, BLOCK_ROWS, ROWS)
            records, labels = waveforms(rows), np.asarray(rows["label"])
            # Copied, so that a record that is kept, or sent from a worker, does not take its block along.
            yield from zip((torch.from_numpy(record.copy()) for record in records), labels.tolist(), strict=True)
