"""The learning-rate search, the same for every model: a few short trials, scored on `validation`."""

import copy
from itertools import chain, count, islice
from pathlib import Path

from torch import nn

from rfibench.data.digest import BLOCK_ROWS
from rfibench.files import Document, is_cut_short, read_json, write_json
from rfibench.harness.batches import Batches
from rfibench.harness.objectives import objective_of
from rfibench.harness.predict import NotFiniteError, loss_and_accuracy
from rfibench.harness.steps import Trainer, fit_front_ends
from rfibench.progress import progress, say
from rfibench.runs.recipe import Recipe
from rfibench.runs.result import Trial

RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
FIRST_RATES = (1e-3, 3e-3)
VALIDATION_ROWS_PER_STEP = 10


class Tuning(Document):
    trials: tuple[Trial, ...] = ()


def best_rate(trials: tuple[Trial, ...]) -> float:
    """Pick the best trial's rate, by accuracy and then by loss.

    If all diverged, pick the lowest, to search downward.
    """
    return max(
        trials, key=lambda trial: (trial.loss is not None, trial.accuracy, -(trial.loss or 0), -trial.learning_rate)
    ).learning_rate


def _next_rate(trials: tuple[Trial, ...]) -> float | None:
    """Choose the next rate to try: the first rates, then the best one's neighbours. Return None when all are tried."""
    place = RATES.index(best_rate(trials)) if trials else 0
    tried = [trial.learning_rate for trial in trials]
    return next((rate for rate in (*FIRST_RATES, *RATES[max(place - 1, 0) : place + 2]) if rate not in tried), None)


def tune(model: nn.Module, batches: Batches, recipe: Recipe, path: Path) -> tuple[Trial, ...]:
    """Search for a learning rate on copies of an untrained model. Trials are kept in `path`, so the search resumes."""
    trials = read_json(Tuning, path).trials if path.exists() and not is_cut_short(Tuning, path) else ()
    if _next_rate(trials):
        fit_front_ends(model, batches)
    while rate := _next_rate(trials):
        trial = _trial(copy.deepcopy(model), batches, recipe.model_copy(update={"learning_rate": rate}))
        say(
            f"Learning rate {rate:g}: "
            + ("diverged" if trial.loss is None else f"validation accuracy {trial.accuracy:.2%}")
        )
        trials = (*trials, trial)
        write_json(path, Tuning(trials=trials))
    return trials


def _trial(model: nn.Module, batches: Batches, recipe: Recipe) -> Trial:
    steps = min(recipe.tune_steps, recipe.epochs * batches.steps_per_epoch)
    trainer = Trainer(model, recipe, batches.seed, steps, batches.device, objective_of(batches.task))
    blocks = -(-recipe.tune_steps * VALIDATION_ROWS_PER_STEP // BLOCK_ROWS)
    try:
        with progress(f"Trying {recipe.learning_rate:g}", steps, "steps") as advance:
            for iq, labels in islice(chain.from_iterable(map(batches.epoch, count())), steps):
                trainer.step(iq, labels)
                advance(1)
        loss, accuracy = loss_and_accuracy(model, batches.task, islice(batches.validation(blocks), 1), batches.device)
    except NotFiniteError:
        return Trial(learning_rate=recipe.learning_rate, accuracy=0, loss=None)
    return Trial(learning_rate=recipe.learning_rate, accuracy=accuracy, loss=loss)
