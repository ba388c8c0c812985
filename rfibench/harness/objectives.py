"""What training minimises, and what it counts as a hit, for single labels and for sets of kinds."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rfibench.suites.task import Task


class Objective(NamedTuple):
    """`loss(logits, labels, smoothing)` is a mean over rows, and `hits(logits, labels)` a boolean for each."""

    loss: Callable[[Tensor, Tensor, float], Tensor]
    hits: Callable[[Tensor, Tensor], Tensor]


def _class_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    return functional.cross_entropy(logits, labels, label_smoothing=smoothing)


def _class_hits(logits: Tensor, labels: Tensor) -> Tensor:
    return logits.argmax(1) == labels


def _kinds(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each kind's log-odds, and whether the row holds that kind."""
    bits = torch.arange(logits.shape[1] - 1, device=labels.device)
    return logits[:, 1:] - logits[:, :1], (labels[:, None] >> bits & 1).bool()


def _set_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Binary cross-entropy, summed over the kinds."""
    log_odds, present = _kinds(logits, labels)
    targets = present.to(log_odds.dtype) * (1 - smoothing) + smoothing / 2
    return functional.binary_cross_entropy_with_logits(log_odds, targets, reduction="sum") / len(labels)


def _set_hits(logits: Tensor, labels: Tensor) -> Tensor:
    log_odds, present = _kinds(logits, labels)
    return ((log_odds > 0) == present).all(1)


def runner_up_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Teach the monitor's clean logit what to add to the second strongest kind's log-odds.

    The sum is to say whether the two strongest kinds are the row's set, or the strongest alone. A row that holds
    neither set is named wrongly either way, so it does not count.
    """
    log_odds, kinds = _kinds(logits.detach(), labels)[0].topk(2)
    alone, both = (labels[:, None] == (1 << kinds).cumsum(1)).to(logits.dtype).unbind(1)
    return functional.binary_cross_entropy_with_logits(log_odds[:, 1] + logits[:, 0], both, weight=alone + both)


SINGLE_LABELS = Objective(_class_loss, _class_hits)
LABEL_SETS = Objective(_set_loss, _set_hits)


def objective_of(task: Task) -> Objective:
    return LABEL_SETS if task.multi_label else SINGLE_LABELS
