"""What a model said about each row: a label, and perhaps each class's probability."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from rfibench.errors import RfibenchError
from rfibench.scoring.labels import Labelling, labelling
from rfibench.scoring.truth import Predictions

# Probabilities are rounded before they are scored, so that a predictions file holds exactly what was scored.
DECIMALS = 8
SUM_TOLERANCE = 0.05  # enough for probabilities that were saved with two decimals

# For each split, probabilities of shape (seeds, rows, classes). Those of a class that the model does not know are NaN.
Probabilities = dict[str, np.ndarray]


class Outputs(NamedTuple):
    """The labels for each split, and the probabilities for those splits that have any."""

    labels: Predictions
    probabilities: Probabilities

    @classmethod
    def of_logits(
        cls, logits: Mapping[str, np.ndarray], model: Labelling, data: Labelling, threshold: float = 0.0
    ) -> Self:
        """Decide one seed's rows, and state them in the data's classes, which must include the model's.

        Where the data has one class a row, a model of sets names only its strongest kind.
        """
        rule = labelling(model.classes, model.multi_label and data.multi_label)
        columns = [data.classes.index(name) for name in model.classes]
        labels, probabilities = {}, {}
        for split, rows in logits.items():
            labels[split] = rule.translate(rule.decide(rows, threshold), data)[None]
            probabilities[split] = np.full((1, len(rows), len(data.classes)), np.nan)
            probabilities[split][..., columns] = rule.probabilities(rows).round(DECIMALS)
        return cls(labels, probabilities)

    @classmethod
    def of_probabilities(cls, probabilities: Probabilities, data: Labelling) -> Self:
        """Give each row its most probable label."""
        labels = {split: data.most_probable(np.nan_to_num(seeds)) for split, seeds in probabilities.items()}
        return cls(labels, probabilities)

    @classmethod
    def join(cls, seeds: Sequence[Self]) -> Self:
        """Stack several seeds. Probabilities are kept only if every seed has them."""

        def stacked(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
            shared = [split for split in parts[0] if all(split in part for part in parts)]
            return {split: np.concatenate([part[split] for part in parts]) for split in shared}

        return cls(stacked([one.labels for one in seeds]), stacked([one.probabilities for one in seeds]))

    def seed(self, number: int) -> Self:
        """Return the outputs of one seed, counted from 0."""
        return type(self)(*({split: seeds[number, None] for split, seeds in part.items()} for part in self))

    def unknown_classes(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        """Name the classes for which the model gives no probability."""
        first_row = next((seeds[0, 0] for seeds in self.probabilities.values()), np.zeros(len(classes)))
        return tuple(name for name, probability in zip(classes, first_row, strict=True) if np.isnan(probability))


def checked_probabilities(
    given: np.ndarray, class_ids: Sequence[int], data: Labelling, place_of: Callable[[int], str]
) -> np.ndarray:
    """Spread a user's probabilities for some classes over all of them. `place_of` names a row in a message."""
    for row, column in np.argwhere(~((given >= 0) & (given <= 1 + 1e-6)))[:1]:
        raise RfibenchError(
            f"{place_of(row)}: {given[row, column]:g} is not a probability; give numbers from 0 to 1, "
            f"and turn logits into those with a {'sigmoid' if data.multi_label else 'softmax'}."
        )
    probabilities = np.full((len(given), len(data.classes)), np.nan)
    probabilities[:, class_ids] = given
    if not data.multi_label:
        for row in np.flatnonzero(abs(given.sum(axis=1) - 1) > SUM_TOLERANCE)[:1]:
            raise RfibenchError(
                f"{place_of(row)}: the probabilities of {', '.join(data.classes[k] for k in class_ids)} sum to "
                f"{given[row].sum():.3g}; give one for each class that the model knows, so that they sum to 1."
            )
    elif 0 not in class_ids:
        probabilities[:, 0] = 1 - given.max(axis=1).clip(max=1)
    return probabilities
