"""Shuffled training batches, in flat memory however large the split."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rfibench.data.reader import Block, Dataset
from rfibench.dsp.keys import permute, split_key

WINDOW_BLOCKS = 128  # 1 GiB of records of the usual length


class Batches:
    """Each epoch shuffles the blocks across shards, then the rows within each window of blocks.

    A split that is one window is read once, and kept on the device if it fits. The order depends on the seed and the
    epoch alone.
    """

    def __init__(self, dataset: Dataset, batch_size: int, device: torch.device) -> None:
        self.dataset, self.batch_size, self.device = dataset, batch_size, device
        self.blocks = dataset.blocks("train")
        self.rows = dataset.manifest.rows["train"]
        self._loaded: tuple[list[Block], Tensor, Tensor] | None = None
        self.steps_per_epoch = sum(len(self._starts(window)) for window in self._windows(self.blocks))

    def _windows(self, blocks: list[Block]) -> list[list[Block]]:
        return [blocks[start : start + WINDOW_BLOCKS] for start in range(0, len(blocks), WINDOW_BLOCKS)]

    def _starts(self, window: list[Block]) -> range:
        """A last lone row joins the batch before it, since batch norm cannot train on one."""
        return range(0, max(sum(block.rows for block in window) - 1, 1), self.batch_size)

    def _load(self, window: list[Block]) -> tuple[Tensor, Tensor]:
        if self._loaded is None or self._loaded[0] != window:
            self._loaded = None
            records = self.dataset.read(window)
            fits = self.device.type == "cuda" and records.iq.nbytes < torch.cuda.mem_get_info(self.device)[0] / 4
            home = self.device if fits else "cpu"
            self._loaded = window, torch.from_numpy(records.iq).to(home), torch.from_numpy(records.label).to(home)
        return self._loaded[1:]

    def sample(self) -> Iterator[Tensor]:
        """The records of the first window, in order: the whole split, or a fair sample of a large one."""
        for iq in self._load(self.blocks[:WINDOW_BLOCKS])[0].split(self.batch_size):
            yield iq.to(self.device)

    def epoch(self, seed: int, epoch: int, skip: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
        """Records and labels on the device, less the first `skip` batches."""

        def shuffled(size: int, what: str) -> np.ndarray:
            return permute(np.arange(size), size, split_key(f"epoch {epoch}", seed, what))

        blocks = self.blocks
        if len(blocks) > WINDOW_BLOCKS:  # The short last block stays last, so each epoch has the same steps.
            blocks = [*(blocks[place] for place in shuffled(len(blocks) - 1, "blocks")), blocks[-1]]
        for number, window in enumerate(self._windows(blocks)):
            starts = self._starts(window)
            if skip < len(starts):
                iq, labels = self._load(window)
                order = torch.from_numpy(shuffled(len(iq), f"window {number}")).to(iq.device)
                for rows in order.tensor_split(list(starts[1:]))[skip:]:
                    yield iq.index_select(0, rows).to(self.device), labels[rows].to(self.device)
                del iq, labels
            skip = max(skip - len(starts), 0)
