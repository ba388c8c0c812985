"""Generating any rows of any split from a plan."""

import numpy as np

from rfibench.generators.rows import Batch, Rows
from rfibench.suites.plan import Plan

ALL_ROWS = 2**40


def generate(plan: Plan, split: str, start: int, stop: int) -> Rows:
    """Generate the rows of a split from `start` up to, but not including, `stop`."""
    indices = np.arange(start, stop, dtype=np.int64)
    shift = plan.shifts.splits[split] if plan.shifts else None
    return plan.suite.render(Batch(plan.key(split), indices, *plan.assign(split, indices), split, shift))


def fresh_rows(plan: Plan, key: np.ndarray, step: int, count: int, total: int = ALL_ROWS) -> Rows:
    """Generate one step's `count` rows, out of a `total` that any random key gives.

    Their classes and levels are as likely as in `train`.
    """
    indices = np.arange(step * count, (step + 1) * count, dtype=np.int64)
    return plan.suite.render(Batch(key, indices, *plan.balanced(indices, total, key)))
