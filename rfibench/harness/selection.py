"""The classes and rows of a dataset that a recipe lets a model learn from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rfibench.data.reader import Dataset, Records
from rfibench.dsp.keys import permute, split_key
from rfibench.errors import RfibenchError, suggest
from rfibench.files import validate
from rfibench.runs.recipe import Recipe
from rfibench.runs.weights_file import read_info
from rfibench.scoring.labels import NO_LABEL, labelling_of
from rfibench.suites.catalog import load_suite
from rfibench.suites.plan import Plan
from rfibench.suites.task import Task

REHEARSED_SUITE = "gnss-mix-v1"


def task_without(task: Task, leave_out: tuple[str, ...]) -> Task:
    """Return the task without the classes that a recipe leaves out. A model is built for this task."""
    if unknown := [name for name in leave_out if name not in task.classes]:
        raise RfibenchError(f"leave_out: {task.suite} has no class {unknown[0]!r}; {suggest(unknown[0], task.classes)}")
    classes = tuple(name for name in task.classes if name not in leave_out)
    if leave_out and len(classes) < 2:
        raise RfibenchError(f"leave_out must leave two or more of the classes {', '.join(task.classes)}.")
    return validate(Task, dict(task) | {"classes": classes}, "leave_out")


@dataclass(frozen=True)
class Selection:
    """A dataset as a model sees it under a recipe's `leave_out`, `train_fraction` and `shots`.

    `start` is the weights that are fine-tuned on it, if any.
    """

    dataset: Dataset
    recipe: Recipe
    start: Path | None = None

    @cached_property
    def rehearses(self) -> bool:
        """Whether a monitor that knows all the synthetic kinds is being tuned on other data, and is to keep them."""
        if not (self.start and self.recipe.rehearse) or self.dataset.task.suite == REHEARSED_SUITE:
            return False
        info, kinds = read_info(self.start), load_suite(REHEARSED_SUITE).task.classes
        return info.model == "monitor" and info.task.multi_label and set(kinds) <= set(info.task.classes)

    @cached_property
    def task(self) -> Task:
        task = self.dataset.task
        if self.start and self.rehearses:
            # Classes of the user's own from an earlier tuning cannot be rehearsed, so they stay only if in the data.
            kept = load_suite(REHEARSED_SUITE).task
            rates_hz = *kept.sample_rates_hz, *task.sample_rates_hz
            wider = {
                "classes": tuple(dict.fromkeys([*kept.classes, *task.classes])),
                "sample_rates_hz": (min(rates_hz), max(rates_hz)),
                "multi_label": True,
            }
            task = validate(Task, dict(task) | wider, self.dataset.folder)
        return task_without(task, self.recipe.leave_out)

    def fresh_plan(self) -> Plan:
        """Return the plan from which `fresh_rows` are drawn, or say why there can be none."""
        if self.dataset.manifest.plan is None:
            raise RfibenchError(f"fresh_rows needs a generator, and {self.dataset.folder} has none; set fresh_rows=0.")
        if self.rehearses:
            raise RfibenchError("fresh_rows cannot be mixed with rehearsal; set fresh_rows=0 or rehearse=false.")
        return self.dataset.manifest.plan

    def relabel(self, labels: np.ndarray) -> np.ndarray:
        """Translate the dataset's labels into the model's. A row of a class that is left out gets `NO_LABEL`."""
        if self.task == self.dataset.task:
            return labels
        return labelling_of(self.dataset.task).translate(labels, labelling_of(self.task))

    def known(self, chunks: Iterable[Records]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the records and labels of the rows whose class the model knows."""
        for records in chunks:
            labels = self.relabel(records.label)
            if (kept := labels != NO_LABEL).all():
                yield records.iq, labels
            elif kept.any():
                yield records.iq[kept], labels[kept]

    def train_rows(self, seed: int) -> np.ndarray | None:
        """Choose the rows of `train` that a seed trains on, and return their indices, or None if it takes them all.

        Each seed draws its own rows from each class, and a smaller draw is part of a larger one. With sets of kinds,
        each set counts as a class.
        """
        recipe = self.recipe
        if not (recipe.leave_out or recipe.shots or recipe.train_fraction < 1):
            return None
        if (self.relabel(self.dataset.column("validation", "label")) == NO_LABEL).all():
            raise RfibenchError("leave_out leaves no row of validation; leave out less, or build a larger dataset.")
        labels = self.relabel(self.dataset.column("train", "label"))
        order = permute(np.arange(len(labels)), len(labels), split_key("selection", seed, "train"))
        classes = [order[labels[order] == label] for label in np.unique(labels[labels != NO_LABEL])]
        fewest = min(map(len, classes), default=0)
        if fewest < (recipe.shots or 1):
            raise RfibenchError(
                f"The smallest class has {fewest:,} rows in train, and the recipe asks for {recipe.shots or 1:,}; "
                "lower shots, or build a larger dataset."
            )
        drawn = [rows[: recipe.shots or max(round(recipe.train_fraction * len(rows)), 1)] for rows in classes]
        return np.sort(np.concatenate(drawn))
