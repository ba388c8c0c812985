"""Scoring trained weights on a dataset."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rfibench.api.comparison import BOARD_PREFIX, is_entry
from rfibench.api.datasets import open_dataset
from rfibench.api.scores import save_as_run, truth_of
from rfibench.api.trained import Trained, find_trained, from_module
from rfibench.arguments import checked
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath, write_json
from rfibench.harness.costs import measure_costs, timed_on
from rfibench.harness.device import choose_device
from rfibench.harness.predict import predict_outputs
from rfibench.monitor.network import require_rate
from rfibench.progress import say
from rfibench.runs.result import Result
from rfibench.runs.shifts import REAL, SHIFTS, ShiftScores, stored_shifts
from rfibench.runs.weights_file import WeightsInfo
from rfibench.scoring import metrics
from rfibench.scoring.groups import GROUPED_SPLITS
from rfibench.scoring.labels import DIGITS
from rfibench.scoring.outputs import Outputs
from rfibench.scoring.truth import Truth
from rfibench.suites.catalog import official_suites
from rfibench.suites.real import real_suite

if TYPE_CHECKING:
    from torch import nn


class _Subject(NamedTuple):
    """The weights, the data to score them on, and the keys of a result that are already known about them."""

    trained: Trained
    dataset: Dataset
    known: dict[str, Any]


@checked
def evaluate(
    run: "AnyPath | nn.Module",
    data: AnyPath | None = None,
    *,
    by: str | Sequence[str] = (),
    model: "str | nn.Module | None" = None,
    board: AnyPath | None = None,
    device: str = "auto",
    out: AnyPath | None = None,
) -> Result:
    """Score a trained model on a dataset.

    Classes are matched by name, and rows of a class that the model does not know count as errors.

    Args:
        run: A run, whose every seed is scored; a weights file; `"monitor"` for the shipped model; `board:NAME` for the
            weights that a leaderboard keeps; or a module that you have trained, from records of shape
            (batch, 2, samples) to one logit for each class of the data. A module's costs are measured too.
        data: A dataset, its folder, or a suite's name. The default is the official dataset of the model's suite, and
            for a module that of `lfm`.
        by: One or more of the dataset's columns, such as `"bits"`. The result's `by` has the scores against each.
        model: The code for stored weights of a model that is not part of rfibench: `FILE.py:FUNCTION`, or a module.
        board: A leaderboard's folder, to use in place of the packaged entries and `./leaderboard`.
        device: "auto", "cpu" or "cuda".
        out: A folder in which to keep the result and the weights as a run, for `compare` and `submit`.

    Returns:
        The result, whose attributes are the keys of `result.json`.

    Example:
        >>> import rfibench
        >>> dataset = rfibench.build_dataset("gnss", snr="20,30", size=100)
        >>> result = rfibench.evaluate("monitor", dataset, by="snr_db")
        >>> [group.name for group in result.by["snr_db"]]
        ['20', '30']
    """
    trained, dataset, known = _subject(run, data, board, device)
    info, truth = trained.info, truth_of(dataset)
    columns = {
        name: {split: _column(dataset, split, name) for split in GROUPED_SPLITS if split in truth.splits}
        for name in ([by] if isinstance(by, str) else by)
    }
    truth = replace(truth, classes=_all_classes(info, dataset), columns=truth.columns | columns)
    outputs = _predict(trained, dataset, truth, model, device)
    if not known:
        module, chosen = trained.load(model)[0], choose_device(device)
        costs = measure_costs(module, info.task.record_length, [] if trained.live is None else timed_on(chosen))
        known = {"model": info.model, "seeds": (info.seed,), "trained_on": info.trained_on, **dict(costs)}
    scores = dict(metrics.score(truth, *outputs)) | {"unknown_classes": outputs.unknown_classes(truth.classes)}
    result = Result.model_validate(known | dataset.manifest.result_keys | scores)
    real, own_run = real_suite(result.suite), trained.run
    if real and result.official and own_run and own_run.result.suite == real.scores:
        stored_shifts(own_run.folder, len(trained.weights), REAL)  # This refuses a user's file of that name.
        write_json(own_run.folder / REAL, ShiftScores.of(real.version, real.digest, truth, outputs.labels))
        say(f"Kept as {own_run.folder / REAL}, for submit.")
    if out:
        save_as_run(Path(out), result, truth, outputs, [path.read_bytes() for path in trained.weights])
    return result


@checked
def evaluate_shifts(
    run: "AnyPath | nn.Module",
    data: AnyPath | None = None,
    *,
    model: "str | nn.Module | None" = None,
    board: AnyPath | None = None,
    device: str = "auto",
) -> ShiftScores:
    """Score a trained model under every shift. A run keeps the scores in its folder, from where `submit` takes them.

    Args:
        run: The model, in any of the forms that `evaluate` takes.
        data: A dataset of shifts. The default is the official one of the model's suite, which is built if missing.
        model: The code for stored weights of a model that is not part of rfibench: `FILE.py:FUNCTION`, or a module.
        board: A leaderboard's folder, to use in place of the packaged entries and `./leaderboard`.
        device: "auto", "cpu" or "cuda".

    Returns:
        The scores. `accuracy` maps each shift's name to its `value`, its 95% `interval` and its `n` rows.

    Example:
        >>> import rfibench
        >>> shifts = rfibench.build_dataset(snr="10", size=40, shifts=True)
        >>> scores = rfibench.evaluate_shifts(rfibench.create_model("self-onn"), shifts)
        >>> scores.accuracy["multipath_mild"].n
        6
    """
    trained, dataset, _ = _subject(run, data, board, device, shifts=True)
    plan, digest = dataset.manifest.plan, dataset.manifest.digest
    if plan is None or plan.shifts is None:
        raise RfibenchError(
            f"{dataset.folder} holds no shifts; leave out --data, or build them with rfibench build-dataset --shifts."
        )
    truth = replace(Truth.of_plan(plan), classes=_all_classes(trained.info, dataset))
    earlier = stored_shifts(trained.run.folder, len(trained.weights)) if trained.run else None
    if earlier and earlier.data_digest == digest:
        if earlier.follows_from_its_predictions(truth):
            return earlier
        say(f"The scores in the run's {SHIFTS} do not follow from its predictions, so they are computed again.")
        earlier = None
    scores = ShiftScores.of(plan.shifts.version, digest, truth, _predict(trained, dataset, truth, model, device).labels)
    if trained.run and (dataset.manifest.official or not earlier):
        write_json(trained.run.folder / SHIFTS, scores)
    elif trained.run:
        say("These scores are only printed: a run keeps one set, and prefers the official shifts.")
    return scores


def _subject(
    run: "AnyPath | nn.Module", data: AnyPath | None, board: AnyPath | None, device: str, shifts: bool = False
) -> _Subject:
    """Find the weights and the dataset that the arguments of `evaluate` name."""
    if not isinstance(run, str | os.PathLike):
        dataset = open_dataset(data, shifts)
        real = real_suite(dataset.manifest.suite)  # Real data has no validation split for setting a threshold.
        return _Subject(from_module(run, open_dataset(real.scores) if real else dataset, device), dataset, {})
    if is_entry(run):
        data = open_dataset(data, shifts) if data else None
        suite = data.manifest.suite if data else None
        trained, known = _entry(str(run), board, real.scores if (real := real_suite(suite)) else suite)
    else:
        trained = find_trained(run)
        known = dict(trained.run.result) if trained.run else {}
    return _Subject(trained, _dataset_for(trained.info, data, shifts), known)


def _entry(reference: str, board: AnyPath | None, suite: str | None) -> tuple[Trained, dict[str, Any]]:
    """Find the weights that the board keeps of an entry, and what the entry says about those seeds."""
    from rfibench.leaderboard.board import Board

    listed = Board.open(Path(board) if board else None)
    standing = listed.find(reference.removeprefix(BOARD_PREFIX), suite)
    trained = Trained(listed.weights(standing))
    seeds = [Trained([path]).info.seed for path in trained.weights]
    history = [epoch for epoch in standing.result.history if epoch.seed in seeds]
    known = {key: getattr(standing.result, key) for key in Result.model_fields}
    return trained, known | {"seeds": seeds, "history": history}


def _dataset_for(info: WeightsInfo, data: AnyPath | None, shifts: bool) -> Dataset:
    """Open the dataset on which to score a model, and refuse one whose classes or sample rates do not suit it."""
    if data is None and info.task.suite not in official_suites():
        raise RfibenchError(
            f"{info.model} was trained on {info.task.suite}, which has no official dataset; name one with --data."
        )
    dataset = open_dataset(data or info.task.suite, shifts)
    if set(info.task.classes).isdisjoint(dataset.task.classes):
        raise RfibenchError(
            f"{info.model} knows {', '.join(info.task.classes)}, and {dataset.folder} has none of those "
            f"({', '.join(dataset.task.classes)}); train or fine-tune on that data with rfibench run."
        )
    for rate_hz in dataset.task.sample_rates_hz:
        require_rate(dataset.folder, rate_hz, info.model, info.task)
    return dataset


def _all_classes(info: WeightsInfo, dataset: Dataset) -> tuple[str, ...]:
    """List the dataset's classes, and then those that only the model has."""
    classes = tuple(dict.fromkeys([*dataset.task.classes, *info.task.classes]))
    if len(classes) > len(DIGITS):
        raise RfibenchError(
            f"The model and the data have {len(classes)} classes between them, and the limit is {len(DIGITS)}."
        )
    return classes


def _column(dataset: Dataset, split: str, name: str) -> np.ndarray:
    """Read a parameter as numbers or as text, whichever it is."""
    values = dataset.column(split, name)
    if values.dtype.kind in "iuf":
        return np.where(np.isfinite(values), values.astype(float), np.nan)
    return np.array(["" if value is None else str(value) for value in values.tolist()])


def _predict(trained: Trained, dataset: Dataset, truth: Truth, model: "str | nn.Module | None", device: str) -> Outputs:
    """Predict every row of the scored splits with each seed's weights."""
    chosen, length, seeds = choose_device(device), dataset.task.record_length, []
    for number in range(len(trained.weights)):
        module, info = trained.load(model, number)
        longest = info.task.record_length
        if not getattr(module, "shortest_record", longest) <= length <= longest:
            raise RfibenchError(
                f"{info.model} reads records of {longest} samples, and {dataset.folder} has {length}; "
                "train it on that data."
            )
        seeds.append(predict_outputs(module, info, dataset, truth.splits, truth.labelling, chosen))
    return Outputs.join(seeds)
