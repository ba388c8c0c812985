"""Any rows of any split, from a plan."""

import numpy as np

from rfibench.generators.lfm import generate_lfm
from rfibench.generators.rows import Rows
from rfibench.suites.plan import Plan


def generate(plan: Plan, split: str, start: int, stop: int) -> Rows:
    indices = np.arange(start, stop, dtype=np.int64)
    return generate_lfm(plan.suite, plan.key(split), indices, *plan.assign(split, indices))
