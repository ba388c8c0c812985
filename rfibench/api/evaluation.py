"""Scoring stored weights on other data."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rfibench.api.datasets import Place, open_dataset
from rfibench.api.scores import save_scored, truth_of
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import write_json
from rfibench.harness.device import choose_device
from rfibench.harness.predict import predict
from rfibench.harness.weights import load_weights
from rfibench.models.registry import find_model
from rfibench.progress import say
from rfibench.scoring import metrics
from rfibench.scoring.result import Result
from rfibench.scoring.shifts import SHIFTS, ShiftScores, stored_shifts
from rfibench.scoring.stored import WEIGHTS, Run, join_seeds, open_run
from rfibench.scoring.truth import Predictions, Truth
from rfibench.suites.task import Task


def evaluate(
    run: Place, data: Place | None = None, *, model: str | None = None, device: str = "auto", out: Place | None = None
) -> Result:
    """Score each seed of a run on a dataset, by default its suite's official one. `model` names code outside rfibench."""
    stored = open_run(Path(run))
    dataset = open_dataset(data or stored.result.suite)
    truth, manifest = truth_of(dataset), dataset.manifest
    predictions = predict_run(stored, dataset, truth.splits, model, device)
    where = {"suite": manifest.suite, "data_digest": manifest.digest, "official": manifest.official}
    result = stored.result.model_copy(update=dict(metrics.score(truth, predictions)) | where)
    if out:
        save_scored(Path(out), result, truth, predictions)
    return result


def evaluate_shifts(
    run: Place, data: Place | None = None, *, model: str | None = None, device: str = "auto"
) -> ShiftScores:
    """Score each seed of a run under every shift, and keep that in the run's folder, from where `submit` takes it."""
    stored = open_run(Path(run))
    dataset = open_dataset(data or stored.result.suite, shifts=True)
    plan, digest = dataset.manifest.settings, dataset.manifest.digest
    if plan.shifts is None:
        raise RfibenchError(
            f"{dataset.folder} holds no shifts; leave out --data, or build them with rfibench build-dataset --shifts."
        )
    earlier = stored_shifts(stored.folder, len(stored.result.seeds))
    if earlier and earlier.data_digest == digest:
        return earlier
    truth = Truth.of_plan(plan)
    scores = ShiftScores.of(
        plan.shifts.version, digest, truth, predict_run(stored, dataset, truth.splits, model, device)
    )
    if earlier and not dataset.manifest.official:
        say(f"These scores are not kept, since {stored.folder} holds those of other shifts.")
    else:
        write_json(stored.folder / SHIFTS, scores)
    return scores


def predict_run(run: Run, dataset: Dataset, splits: Iterable[str], model: str | None, device: str) -> Predictions:
    return join_seeds(
        [predict_weights(folder / WEIGHTS, dataset, splits, model, device) for folder in run.seed_folders]
    )


def predict_weights(path: Path, dataset: Dataset, splits: Iterable[str], model: str | None, device: str) -> Predictions:
    """As the dataset's class ids, matched by name."""
    chosen = choose_device(device)
    module, info = load_weights(path, find_model(model) if model else None)
    class_ids = _match_classes(info.task, dataset)
    return {split: class_ids[labels] for split, labels in predict(module.to(chosen), dataset, splits, chosen).items()}


def _match_classes(trained: Task, dataset: Dataset) -> np.ndarray:
    task = dataset.task
    if set(trained.classes) != set(task.classes):
        raise RfibenchError(
            f"The model's classes ({', '.join(trained.classes)}) are not those of {dataset.folder} "
            f"({', '.join(task.classes)}); train it on that data."
        )
    if trained.record_length != task.record_length:
        raise RfibenchError(
            f"The model reads records of {trained.record_length} samples, and {dataset.folder} has {task.record_length}; train it on that data."
        )
    return np.array([task.classes.index(name) for name in trained.classes])
