"""Carrying out the steps of several experiments, on this machine or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import call
from typing import Any

from rfibench.cluster import Cluster
from rfibench.harness.experiment import Experiment, SeedOutcome
from rfibench.harness.predict import NotFiniteError
from rfibench.progress import say
from rfibench.runs.result import Result, Trial


def _seed(experiment: Experiment, trials: tuple[Trial, ...], seed: int) -> SeedOutcome | NotFiniteError:
    try:
        return experiment.run_seed(trials, seed)
    except NotFiniteError as error:
        say(f"Seed {seed} of {experiment.folder} diverged.")
        return NotFiniteError(str(error))  # without the traceback, which holds the model


def _result(experiment: Experiment, trials: tuple[Trial, ...], outcomes: list[Any]) -> Result | NotFiniteError:
    errors = [each for each in outcomes if isinstance(each, NotFiniteError)]
    return errors[0] if errors else experiment.result(trials, outcomes)


def carry_out(experiments: Sequence[Experiment], cluster: Cluster | None = None) -> Iterator[Result | NotFiniteError]:
    """Give each experiment's result, or the error of one that diverged, which does not stop the others.

    Without a cluster, one step follows another, since each uses all cores.
    """

    def spread(steps: Iterable[Callable[[], Any]], at_once: int | None = None) -> Iterator[Any]:
        return cluster.map(call, steps, at_once) if cluster else map(call, steps)

    tuned = list(zip(experiments, spread(each.tune for each in experiments), strict=True))
    outcomes = iter(list(spread(partial(_seed, each, trials, seed) for each, trials in tuned for seed in each.seeds)))
    # One at a time and after all training, since this step measures latency.
    return spread(
        (partial(_result, each, trials, list(islice(outcomes, len(each.seeds)))) for each, trials in tuned), 1
    )
