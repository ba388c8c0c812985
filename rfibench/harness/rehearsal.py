"""Fine-tuning the monitor without forgetting: synthetic records of every kind and rate go in beside the user's."""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rfibench.data.digest import BLOCK_ROWS
from rfibench.dsp.keys import split_key
from rfibench.generators.generate import fresh_rows, generate
from rfibench.generators.rows import Rows, waveforms
from rfibench.harness.batches import Batches
from rfibench.harness.predict import logits_of
from rfibench.harness.saving import load_weights
from rfibench.harness.selection import REHEARSED_SUITE, Selection
from rfibench.models.registry import ModelSpec
from rfibench.runs.result import Rehearsal
from rfibench.scoring.labels import NO_LABEL, labelling_of
from rfibench.suites.plan import Plan, make_plan
from rfibench.suites.task import Task

FRESH_ROWS = 64  # at least, in each batch
FEWEST_STEPS = 8  # in an epoch. A small dataset is passed through several times, or a new class would not be learnt.
VALIDATION_ROWS, TEST_ROWS = 3 * BLOCK_ROWS, 6 * BLOCK_ROWS


def _labelled(plan: Plan, rows: Rows, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Synthetic rows as a model for this task reads and names them."""
    labels = labelling_of(plan.suite.task).translate(np.asarray(rows["label"]), labelling_of(task))
    return waveforms(rows)[labels != NO_LABEL, :, : task.record_length].copy(), labels[labels != NO_LABEL]


class RehearsedBatches(Batches):
    """Each batch of the user's rows, and as many fresh synthetic ones, or more."""

    def __init__(self, selection: Selection, seed: int, device: torch.device) -> None:
        super().__init__(selection, seed, device)
        self.plan, self.own_steps = make_plan(REHEARSED_SUITE), self.steps_per_epoch
        self.passes, self.fresh = math.ceil(FEWEST_STEPS / self.own_steps), max(FRESH_ROWS, self.batch_size)
        self.steps_per_epoch *= self.passes
        self.rows = self.rows * self.passes + self.fresh * self.steps_per_epoch

    def epoch(self, epoch: int, skip: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
        key, step = split_key("rehearsal", self.seed, "train"), epoch * self.steps_per_epoch + skip
        for number in range(skip // self.own_steps, self.passes):
            for own in super().epoch(epoch * self.passes + number, max(skip - number * self.own_steps, 0)):
                rows = fresh_rows(self.plan, key, step, self.fresh)
                fresh = (torch.from_numpy(part).to(self.device) for part in _labelled(self.plan, rows, self.task))
                iq, labels = (torch.cat(parts) for parts in zip(own, fresh, strict=True))
                # The monitor cuts a batch's first rows short, which must not always be the user's.
                order = torch.from_numpy(np.random.default_rng(step).permutation(len(labels))).to(self.device)
                yield iq[order], labels[order]
                step += 1

    def validation(self, blocks_each: int = 12) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        yield from super().validation(blocks_each)
        yield self._synthetic_validation

    @cached_property
    def _synthetic_validation(self) -> tuple[np.ndarray, np.ndarray]:
        return _labelled(self.plan, generate(self.plan, "validation", 0, VALIDATION_ROWS), self.task)


def rehearsal_scores(start: Path, tuned: list[Path], spec: ModelSpec, device: torch.device) -> Rehearsal:
    """Score the weights from before and after tuning on the first rows of the synthetic `test` split."""
    plan = make_plan(REHEARSED_SUITE)
    rows = generate(plan, "test", 0, TEST_ROWS)

    def accuracy(path: Path) -> float:
        model, info = load_weights(path, spec)
        iq, labels = _labelled(plan, rows, info.task)
        named = labelling_of(info.task).decide(logits_of(model.to(device), iq, device).numpy(), info.threshold)
        return float(np.sum(named == labels) / TEST_ROWS)

    after = float(np.mean([accuracy(path) for path in tuned]))
    return Rehearsal(suite=plan.suite.name, rows=TEST_ROWS, accuracy=after, accuracy_before=accuracy(start))
