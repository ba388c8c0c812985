"""Predictions that come from Python: arrays of labels or of probabilities, or a DataFrame."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rfibench.csv_files import Line
from rfibench.errors import RfibenchError, suggest
from rfibench.scoring.labels import Labelling
from rfibench.scoring.outputs import Outputs, checked_probabilities
from rfibench.scoring.predictions import parse_outputs
from rfibench.scoring.spelling import Spelling, class_named, read_labels
from rfibench.scoring.truth import OPTIONAL_SPLITS, UNSCORED_SPLITS, Truth


def outputs_of(given: Any, truth: Truth, spelling: Spelling | None = None) -> Outputs:
    """Read one seed's predictions from a DataFrame, from an array for each split, or from one array for `test`."""
    if hasattr(given, "itertuples"):
        rows = [given.columns, *given.itertuples(index=False)]
        lines = [Line(number, [str(cell).strip() for cell in row]) for number, row in enumerate(rows)]
        return parse_outputs("The table", lines, truth, spelling)
    by_split = given if isinstance(given, Mapping) else {"test": given}
    if unknown := [str(split) for split in by_split if split not in (*truth.splits, *UNSCORED_SPLITS)]:
        raise RfibenchError(
            f"The predictions have an unknown split {unknown[0]!r}; {suggest(unknown[0], truth.splits)}"
        )
    if absent := [split for split in truth.splits if split not in (*by_split, *OPTIONAL_SPLITS)]:
        raise RfibenchError(f"The predictions lack the split {absent[0]}; predict each of its rows.")
    arrays = {split: _array(split, by_split[split], truth) for split in truth.splits if split in by_split}
    probabilities = {
        split: _probabilities(split, array, truth.labelling)[None] for split, array in arrays.items() if array.ndim == 2
    }
    labels = _labels({split: array for split, array in arrays.items() if array.ndim == 1}, truth.labelling, spelling)
    labels |= Outputs.of_probabilities(probabilities, truth.labelling).labels
    return Outputs({split: labels[split] for split in arrays}, probabilities)


def _array(split: str, given: Any, truth: Truth) -> np.ndarray:
    rows = len(truth.splits[split].label)
    try:
        array = np.asarray(given.detach().cpu().double() if hasattr(given, "detach") else given)
    except ValueError as error:
        raise RfibenchError(f"The predictions for {split} do not form an array ({error}).") from None
    if array.ndim not in (1, 2) or len(array) != rows:
        raise RfibenchError(
            f"The predictions for {split} have the shape {array.shape}; give {rows:,} labels, "
            f"or probabilities of shape ({rows}, {len(truth.classes)}). Is `data` the dataset that was predicted?"
        )
    return array[:, 0] if array.shape[1:] == (1,) else array


def _probabilities(split: str, array: np.ndarray, labelling: Labelling) -> np.ndarray:
    """Check an array of probabilities, which has a column for each class. For sets, that of `clean` may be left out."""
    class_ids = range(len(labelling.classes))
    columns = class_ids if array.shape[1] == len(class_ids) else class_ids[labelling.kinds]
    if array.shape[1] != len(columns) or array.dtype.kind not in "biuf":
        raise RfibenchError(
            f"The predictions for {split} have {array.shape[1]} columns of {array.dtype}; "
            f"give one probability for each of {', '.join(labelling.classes)}."
        )
    return checked_probabilities(array.astype(float), columns, labelling, lambda row: f"Row {row} of {split}")


def _labels(arrays: dict[str, np.ndarray], labelling: Labelling, spelling: Spelling | None) -> dict[str, np.ndarray]:
    """Read arrays of labels.

    Numbers are taken as `rfibench.load` gives them, unless they could be the classes' names.
    """
    texts = {split: [str(value) for value in array.tolist()] for split, array in arrays.items()}
    places = {text: f"Row {row} of {split}" for split, own in texts.items() for row, text in enumerate(own)}
    if (
        spelling is None
        and all(array.dtype.kind in "iuf" and _are_labels(array, labelling) for array in arrays.values())
        and any(class_named(text, labelling.classes) is None for text in places)
    ):
        return {split: array.astype(np.int64)[None] for split, array in arrays.items()}
    labels, _ = read_labels(places, labelling, spelling)
    return {split: np.array([[labels[text] for text in own]]) for split, own in texts.items()}


def _are_labels(numbers: np.ndarray, labelling: Labelling) -> bool:
    return bool(((numbers >= 0) & (numbers < labelling.count) & (numbers == numbers.round())).all())
