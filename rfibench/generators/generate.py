"""Generating any rows of any split from a plan."""

import numpy as np

from rfibench.generators.rows import Batch, Rows
from rfibench.suites.catalog import Suite
from rfibench.suites.plan import Plan


def generate(plan: Plan, split: str, start: int, stop: int) -> Rows:
    """Generate the rows of a split from `start` up to, but not including, `stop`."""
    indices = np.arange(start, stop, dtype=np.int64)
    shift = plan.shifts.splits[split] if plan.shifts else None
    return plan.suite.render(Batch(plan.key(split), indices, *plan.assign(split, indices), split, shift))


def render(suite: Suite, key: np.ndarray, indices: np.ndarray, labels: np.ndarray, snr_db: np.ndarray) -> Rows:
    """Generate rows like those of `train`, with these labels and levels, from any random key."""
    return suite.render(Batch(key, indices, labels, snr_db))
