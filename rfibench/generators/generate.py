"""Any rows of any split, from a plan."""

import numpy as np

from rfibench.generators.gnss.records import generate_gnss
from rfibench.generators.lfm import generate_lfm
from rfibench.generators.lfm_shifts import generate_shifted
from rfibench.generators.rows import Rows
from rfibench.suites.gnss import GnssSuite
from rfibench.suites.plan import Plan


def generate(plan: Plan, split: str, start: int, stop: int) -> Rows:
    indices = np.arange(start, stop, dtype=np.int64)
    rows = plan.key(split), indices, *plan.assign(split, indices)
    if isinstance(plan.suite, GnssSuite):
        return generate_gnss(plan.suite, *rows)
    if plan.shifts:
        return generate_shifted(plan.suite, plan.shifts.splits[split], *rows)
    return generate_lfm(plan.suite, *rows)
