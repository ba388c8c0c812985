"""Running one seed's model on a board's datasets, and on the same kind of data drawn from a fresh seed."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from rfibench.errors import RfibenchError
from rfibench.leaderboard.attachments import LEAST_AGREEMENT, FreshRate, SeedCheck, disagreement
from rfibench.leaderboard.scored_data import Part, scored_data
from rfibench.leaderboard.standing import Standing
from rfibench.progress import say
from rfibench.scoring.truth import Predictions, Truth
from rfibench.suites.plan import Plan

if TYPE_CHECKING:
    from rfibench.data.reader import Dataset

# The shifts are ten copies of `test`, so their fresh data is made this many times smaller to save time.
FRESH_SHIFTS_DIVISOR = 5
TEST_ACCURACY = "accuracy on test"

# From some splits of a dataset to one seed's labels for them, in the classes of the board's data.
Predict = Callable[["Dataset | Plan", Iterable[str]], Predictions]


def check_seed(
    standing: Standing, seed: int, predict: Predict, sources: Mapping[Part, "Dataset | Plan"], fresh_seed: int
) -> SeedCheck:
    """Run a seed's model on each source. A model that does not give the submitted predictions is refused at once."""
    entry, place = standing.entry, standing.entry.seeds.index(seed)
    kept: dict[str, dict[str, str]] = {}
    rates: list[FreshRate] = []
    agreements = {}
    for part, source in sources.items():
        data = scored_data(entry.suite)[part]
        say(f"Running seed {seed} on {data.name}" + ", and on like data from a fresh seed." * bool(data.plan))
        given = {split: labels[0] for split, labels in predict(source, data.truth.splits).items()}
        if claimed := standing.claims.get(part):
            agreements[part] = min(float((given[split] == claimed[split][place]).mean()) for split in given)
            if agreements[part] < LEAST_AGREEMENT:
                what = "predictions" if part == "suite" else f"predictions for {data.name}"
                way_out = "" if part == "suite" else f" With --no-{part} those stay claimed."
                raise RfibenchError(
                    f"{entry.name} is not reproduced: {disagreement(seed, agreements[part], what)}.{way_out}"
                )
        strings = {split: data.truth.labelling.to_string(labels) for split, labels in given.items()}
        if part == "suite":
            strings = {split: text for split, text in strings.items() if text != entry.predictions[split][place]}
        if strings:
            kept[data.digest] = strings
        if data.plan:
            rates += _fresh_rates(data.plan, fresh_seed, data.truth, given, predict)
    return SeedCheck(
        seed=seed,
        weights_sha256=entry.weights_sha256[place],
        agreement=agreements["suite"],
        fresh_accuracy=next(rate.fresh for rate in rates if rate.name == TEST_ACCURACY),
        fresh_rates=tuple(rates),
        predictions=kept,
    )


def _fresh_rates(plan: Plan, seed: int, truth: Truth, given: Predictions, predict: Predict) -> list[FreshRate]:
    """Measure each split again on rows that cannot have been learnt by heart."""
    fresh = plan.model_copy(update={"seed": seed, "size": plan.size // (FRESH_SHIFTS_DIVISOR if plan.shifts else 1)})
    fresh_truth, rates = Truth.of_plan(fresh), []
    for split, labels in predict(fresh, truth.splits).items():
        new = _outcomes(fresh_truth, split, labels[0])
        rates += [
            FreshRate(
                name=f"{name} on {split}",
                official=hits.mean(),
                official_rows=len(hits),
                fresh=new[name].mean(),
                fresh_rows=len(new[name]),
            )
            for name, hits in _outcomes(truth, split, given[split]).items()
            if len(hits) and len(new[name])
        ]
    return rates


def _outcomes(truth: Truth, split: str, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """Return which rows are right, by each measure that the board shows."""
    labels, clean = truth.splits[split].label, truth.labelling.clean
    outcomes = {"accuracy": predicted == labels}
    if clean is not None:
        outcomes["the share of clean rows without an alarm"] = predicted[labels == clean] == clean
        outcomes["detection"] = predicted[labels != clean] != clean
    return outcomes
