"""Any rows of any split, from a plan."""

import numpy as np

from rfibench.generators.gnss.records import generate_gnss
from rfibench.generators.lfm import generate_lfm
from rfibench.generators.lfm_shifts import generate_shifted
from rfibench.generators.rows import Rows
from rfibench.suites.catalog import Suite
from rfibench.suites.lfm import LfmSuite
from rfibench.suites.plan import Plan


def generate(plan: Plan, split: str, start: int, stop: int) -> Rows:
    indices = np.arange(start, stop, dtype=np.int64)
    rows = plan.key(split), indices, *plan.assign(split, indices)
    if plan.shifts and isinstance(plan.suite, LfmSuite):
        return generate_shifted(plan.suite, plan.shifts.splits[split], *rows)
    return render(plan.suite, *rows)


def render(suite: Suite, key: np.ndarray, indices: np.ndarray, labels: np.ndarray, snr_db: np.ndarray) -> Rows:
    if isinstance(suite, LfmSuite):
        return generate_lfm(suite, key, indices, labels, snr_db)
    return generate_gnss(suite, key, indices, labels, snr_db)
