"""Training on records that the generator draws anew for each step, so that a model never sees one twice."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rfibench.dsp.keys import split_key
from rfibench.generators.generate import fresh_rows
from rfibench.generators.rows import waveforms
from rfibench.harness.batches import Batches
from rfibench.harness.selection import Selection
from rfibench.parallel import parallel_map


class FreshBatches(Batches):
    """Batches that all cores generate while the model trains. They depend on the seed and the step alone."""

    def __init__(self, selection: Selection, seed: int, device: torch.device) -> None:
        super().__init__(selection, seed, device)
        self.plan, self.key = selection.fresh_plan(), split_key("fresh rows", seed, "train")
        self.steps_per_epoch = -(-selection.recipe.fresh_rows // self.batch_size)
        self.rows = self.steps_per_epoch * self.batch_size

    def _batch(self, step: int) -> list[Tensor]:
        rows = fresh_rows(self.plan, self.key, step, self.batch_size)
        parts = [torch.from_numpy(part) for part in (waveforms(rows), np.asarray(rows["label"], np.int64))]
        # A GPU copies from pinned memory without holding up the training.
        return [part.pin_memory() for part in parts] if self.device.type == "cuda" else parts

    def epoch(self, epoch: int, skip: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
        steps = range(epoch * self.steps_per_epoch + skip, (epoch + 1) * self.steps_per_epoch)
        for iq, labels in parallel_map(self._batch, steps):
            yield iq.to(self.device, non_blocking=True), labels.to(self.device, non_blocking=True)
