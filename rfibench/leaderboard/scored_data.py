"""The datasets on which the board scores an entry, known by their labels alone."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rfibench.errors import RfibenchError
from rfibench.scoring.truth import Predictions, Truth
from rfibench.suites.plan import Plan, make_plan
from rfibench.suites.real import real_suite_for

# An entry holds its predictions for its suite's own data. Those for any other part are attached to it.
Part = Literal["suite", "shifts", "real"]


@dataclass(frozen=True)
class ScoredData:
    """One official dataset. If its rows are generated, it has a plan, and can be drawn again from a fresh seed."""

    name: str
    version: int
    digest: str
    truth: Truth
    plan: Plan | None

    def decode(self, strings: Mapping[str, Sequence[str]], seeds: int) -> Predictions:
        """Read stored predictions, which must cover every row of every split for each seed."""
        if unknown := sorted(strings.keys() - self.truth.splits.keys()):
            raise RfibenchError(f"it has predictions for an unknown split, {unknown[0]!r}.")
        labelling, predictions = self.truth.labelling, {}
        for split, labels in self.truth.splits.items():
            lengths = [len(text) // labelling.width for text in strings.get(split, ())]
            if lengths != [len(labels.label)] * seeds:
                raise RfibenchError(
                    f"predictions for {split} are missing: "
                    f"it needs {len(labels.label):,} for each of {seeds} seeds, and has {sum(lengths):,} in all."
                )
            predictions[split] = np.stack([labelling.from_string(text) for text in strings[split]])
        return predictions


@functools.cache
def scored_data(suite: str) -> dict[Part, ScoredData]:
    """Return the datasets of an official suite's board. Nothing is rendered or downloaded."""
    plan = make_plan(suite)
    found: dict[Part, ScoredData] = {"suite": _generated(plan)}
    if plan.suite.shifts:
        found["shifts"] = _generated(make_plan(suite, shifts=True))
    if real := real_suite_for(suite):
        found["real"] = ScoredData(real.name, real.version, real.digest, Truth.of_real(real), None)
    return found


def _generated(plan: Plan) -> ScoredData:
    version = plan.shifts.version if plan.shifts else 1
    return ScoredData(plan.name, version, str(plan.official_digest), Truth.of_plan(plan), plan)
