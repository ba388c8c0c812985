"""Scoring predictions from any framework."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rfibench.api.datasets import names_a_suite, open_dataset
from rfibench.arguments import checked
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath
from rfibench.progress import say
from rfibench.runs.result import Result
from rfibench.runs.scored import save_scored
from rfibench.runs.shifts import REAL, SHIFTS, ShiftScores, save_shifts
from rfibench.runs.stored import is_stored_predictions, open_run
from rfibench.scoring import metrics
from rfibench.scoring.arrays import outputs_of
from rfibench.scoring.outputs import Outputs
from rfibench.scoring.predictions import read_outputs
from rfibench.scoring.spelling import Spelling
from rfibench.scoring.truth import Labels, Truth
from rfibench.suites.catalog import DEFAULT_SUITE
from rfibench.suites.plan import Plan, make_plan
from rfibench.suites.real import RealSuite, real_suite


@checked
def score(
    predictions: Any,
    data: AnyPath | None = None,
    *,
    labels_are: Spelling | None = None,
    name: str | None = None,
    out: AnyPath | None = None,
) -> Result:
    """Score the predictions of a model from any framework.

    Args:
        predictions: A CSV file or a DataFrame with the columns `split`, `id` and `label`, and if you like a
            probability `p_<class>` for each class. Or an array for the rows of `test` in order, or a dict with an array
            for each split. An array holds class names, or labels as `load` gives them, or probabilities of shape
            (rows, classes).
        data: The dataset that was predicted. A suite's name means its official dataset, which need not be on disk.
            The default is `lfm`.
        labels_are: Either "names" or "ids". It is needed only where the classes' names are numbers.
        name: The model's name in the result. The default is the file's name.
        out: A folder in which to keep the result as a run, for `compare` and `submit`. For `gnss-real`, it may be
            the same model's run on `gnss-mix`, which then keeps these scores too.

    Returns:
        The result, whose attributes are the keys of `result.json`.

    Example:
        >>> import rfibench
        >>> result = rfibench.score(["DDJ"] * 2700, "lfm")
        >>> round(result.accuracy, 3)
        0.167
    """
    truth, rows, where = _labelled(data)
    if isinstance(predictions, str | os.PathLike):
        path = Path(predictions)
        spelling = labels_are or ("names" if is_stored_predictions(path) else None)
        outputs = read_outputs(path, truth, spelling, rows)
        name = name or os.fsencode(path.stem).decode(errors="replace")
    else:
        outputs = outputs_of(predictions, truth, labels_are)
    known = {"model": name or "predictions", "seeds": (0,), "unknown_classes": outputs.unknown_classes(truth.classes)}
    result = Result.model_validate(known | where | dict(metrics.score(truth, *outputs)))
    if out and (real := real_suite(result.suite)) and _is_run_on(Path(out), real.scores):
        _keep_with_run(Path(out), ShiftScores.of(real.version, result.data_digest, truth, outputs.labels), REAL)
    elif out:
        save_as_run(Path(out), result, truth, outputs)
    return result


def _labelled(data: AnyPath | None) -> tuple[Truth, int | None, dict[str, Any]]:
    """Find the true labels, the number of rows in all splits, and the keys by which a result names the data."""
    if names_a_suite(data) and (real := real_suite(data)):
        return Truth.of_real(real), None, {"suite": real.name, "data_digest": real.digest, "official": True}
    if names_a_suite(data):
        plan = _official_plan(data)
        where = {"suite": plan.suite.name, "data_digest": plan.official_digest, "official": True}
        return Truth.of_plan(plan), sum(plan.rows.values()), where
    dataset = open_dataset(data)
    return truth_of(dataset), sum(dataset.manifest.rows.values()), dataset.manifest.result_keys


def _is_run_on(folder: Path, suite: str) -> bool:
    try:
        return open_run(folder).result.suite == suite
    except RfibenchError:
        return False


def _keep_with_run(folder: Path, scores: ShiftScores, name: str) -> None:
    """Add scores on other data to a run that `score` wrote. A run that rfibench trained must use its weights."""
    run = open_run(folder)
    if run.result.recipe_settings or len(run.result.seeds) > 1:
        raise RfibenchError(f"{folder} was trained by rfibench; score its weights with rfibench evaluate.")
    say(f"Kept as {save_shifts(folder, scores, name)}, for submit.")


def score_shifts(
    predictions: Path, data: AnyPath | None = None, *, labels_are: Spelling | None = None, out: Path | None = None
) -> ShiftScores:
    """Score a CSV file that covers every shifted split. `out` is the folder where `score` put the same model's run."""
    manifest = None if names_a_suite(data) else open_dataset(data).manifest
    plan = manifest.plan if manifest else _official_plan(data, shifts=True)
    if plan is None or plan.shifts is None:
        raise RfibenchError(f"{data} holds no shifts; leave out --shifts.")
    truth, digest = Truth.of_plan(plan), manifest.digest if manifest else str(plan.official_digest)
    scores = ShiftScores.of(plan.shifts.version, digest, truth, read_outputs(predictions, truth, labels_are).labels)
    if out:
        _keep_with_run(out, scores, SHIFTS)
    return scores


def truth_of(dataset: Dataset) -> Truth:
    """Find the true labels of a dataset's scored splits."""
    if isinstance(dataset.manifest.settings, RealSuite):
        return Truth.of_real(dataset.manifest.settings)
    if (plan := dataset.manifest.plan) is None:
        test = Labels(dataset.column("test", "label"), dataset.column("test", "snr_db"))
        return Truth(dataset.task.classes, {"test": test}, dataset.column("test", "file"), dataset.task.multi_label)
    if plan.shifts:
        raise RfibenchError(f"{dataset.folder} holds shifts; score them with --shifts, and do not train on them.")
    return Truth.of_plan(plan)


def save_as_run(folder: Path, result: Result, truth: Truth, outputs: Outputs, weights: Sequence[bytes] = ()) -> None:
    """Write a result to a folder as a run, with its predictions, its report and any weights."""
    from rfibench.report.run_report import write_run_report  # Matplotlib takes a while to import.

    save_scored(folder, result, truth, outputs, weights, write_run_report)


def _official_plan(data: AnyPath | None, shifts: bool = False) -> Plan:
    plan = make_plan(str(data or DEFAULT_SUITE), shifts=shifts)
    say(f"Using the labels of the official {plan.name} dataset.")
    return plan
