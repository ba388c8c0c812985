"""Every score, from predictions and true labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rfibench.scoring.confidence import probability_scores
from rfibench.scoring.groups import score_groups
from rfibench.scoring.intervals import macro_f1_interval, rate, wilson
from rfibench.scoring.labels import Labelling
from rfibench.scoring.outputs import Probabilities
from rfibench.scoring.scores import ClassScores, Rate, RateAtLevel, RecordingScore, Scores, SnrPoint
from rfibench.scoring.truth import Labels, Predictions, Truth

HIGH_SNR_DB = 10
HELD_ACCURACY = 0.97


def score(truth: Truth, predictions: Predictions, probabilities: Probabilities | None = None) -> Scores:
    """Compute each score as the mean over seeds. A score whose split or probabilities are missing stays empty."""
    labelling, labels, predicted = truth.labelling, truth.splits["test"].label, predictions["test"]
    hits, clean = predicted == labels, labelling.clean
    accuracies = hits.mean(axis=1)
    curve = _snr_curve(labelling, truth.splits["sweep"], predictions["sweep"]) if "sweep" in predictions else []
    test_probabilities = (probabilities or {}).get("test")
    return Scores(
        classes=truth.classes,
        multi_label=truth.multi_label,
        accuracy=accuracies.mean(),
        accuracy_interval=wilson(accuracies.mean(), len(labels)),
        seed_accuracies=accuracies.tolist(),
        accuracy_spread=accuracies.std(ddof=1) if len(accuracies) > 1 else None,
        false_alarm_rate=None if clean is None else rate(predicted[:, labels == clean] != clean),
        per_recording=() if truth.files is None else _by_recording(truth.files, hits),
        by={name: score_groups(column, truth, predictions) for name, column in truth.columns.items()},
        **_class_scores(labelling, labels, predicted),
        **curve_scores(curve),
        **_set_scores(truth, predictions) if truth.multi_label else {},
        **{} if test_probabilities is None else probability_scores(labelling, labels, predicted, test_probabilities),
    )


def _class_scores(labelling: Labelling, labels: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """Score each class on whether it is named where it is present.

    Off its diagonal, the confusion matrix counts the rows that hold one class and are said to hold another that they
    do not. With one class a row, that is the usual matrix.
    """
    # Rows with the same true and predicted label count alike, so only the distinct outcomes are unpacked.
    distinct, places = np.unique(np.vstack([labels, predicted]), return_inverse=True)
    outcomes, outcome_of = np.unique(places[0] * len(distinct) + places[1:], return_inverse=True)
    counts = np.stack([np.bincount(seed, minlength=len(outcomes)) for seed in outcome_of])
    true, named = (labelling.members(distinct[part]) for part in np.divmod(outcomes, len(distinct)))

    hits, called, actual = counts @ (true & named), counts @ named, counts @ true
    precision, recall, f1 = _ratio(hits, called), _ratio(hits, actual), _ratio(2 * hits, called + actual)
    kinds, total = labelling.kinds, counts.sum(axis=0)
    macro_f1 = float(_ratio(f1[:, kinds].sum(axis=1), np.count_nonzero((called + actual)[:, kinds], axis=1)).mean())
    return {
        "macro_f1": macro_f1,
        "macro_f1_interval": macro_f1_interval(macro_f1, true[:, kinds], named[:, kinds], total, len(labels)),
        "per_class": [
            ClassScores(
                name=name,
                precision=precision[:, k].mean(),
                recall=recall[:, k].mean(),
                f1=f1[:, k].mean(),
                n=actual[0, k],
            )
            for k, name in enumerate(labelling.classes)
        ],
        "confusion_matrix": ((true.T * total) @ (named & ~true) + np.diag(hits.sum(axis=0))).tolist(),
    }


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.maximum(bottom, 1)


def _by_recording(files: np.ndarray, hits: np.ndarray) -> tuple[RecordingScore, ...]:
    names, places, counts = np.unique(files, return_inverse=True, return_counts=True)
    accuracies = np.bincount(places, hits.mean(axis=0)) / counts
    return tuple(
        RecordingScore(file=name, accuracy=accuracy, n=n)
        for name, accuracy, n in zip(names, accuracies, counts, strict=True)
    )


def _levels(snr_db: np.ndarray) -> dict[float, np.ndarray]:
    """Find the rows at each level, from the lowest."""
    return {level: np.flatnonzero(snr_db == level) for level in np.unique(snr_db[~np.isnan(snr_db)]).tolist()}


def _snr_curve(labelling: Labelling, sweep: Labels, predicted: np.ndarray) -> list[SnrPoint]:
    present = labelling.members(sweep.label)
    found = (present & labelling.members(predicted)).mean(axis=0)
    data_classes, clean, points = np.flatnonzero(present.any(axis=0))[-1] + 1, labelling.clean, []
    for level, rows in _levels(sweep.snr_db).items():
        labels, called = sweep.label[rows], predicted[:, rows]
        accuracy = np.count_nonzero(called == labels) / called.size
        tallies = zip(found[rows].sum(axis=0).tolist(), present[rows].sum(axis=0).tolist(), strict=True)
        points.append(
            SnrPoint(
                snr_db=level,
                accuracy=accuracy,
                interval=wilson(accuracy, len(rows)),
                n=len(rows),
                per_class=tuple(round(hits / n, 6) if n else None for hits, n in tallies)[:data_classes],
                detection=None if clean is None else rate(called[:, labels != clean] != clean),
            )
        )
    return points


def curve_scores(curve: Sequence[SnrPoint]) -> dict[str, Any]:
    """Add a curve's two summaries: the accuracy at high levels, and the level from which accuracy stays high."""
    high, high_accuracy, held_from = [point for point in curve if point.snr_db >= HIGH_SNR_DB], None, None
    if n := sum(point.n for point in high):
        value = sum(point.accuracy * point.n for point in high) / n
        high_accuracy = Rate(value=value, interval=wilson(value, n), n=n)
    for point in reversed(curve):
        if point.accuracy < HELD_ACCURACY:
            break
        held_from = point.snr_db
    return {"snr_curve": tuple(curve), "high_snr_accuracy": high_accuracy, "snr_97_db": held_from}


def _set_scores(truth: Truth, predictions: Predictions) -> dict[str, Any]:
    """Score the rows with one emitter and those with two separately, and the share of `unseen` that raises an alarm."""

    def curve(hits: np.ndarray, snr_db: np.ndarray) -> list[RateAtLevel]:
        rates = {level: rate(hits[:, rows]) for level, rows in _levels(snr_db).items()}
        return [RateAtLevel(snr_db=level, **dict(each)) for level, each in rates.items() if each]

    scores: dict[str, Any] = {}
    for name, emitters in {"singles": 1, "pairs": 2}.items():
        test = truth.splits["test"].label
        scores[f"{name}_accuracy"] = rate((predictions["test"] == test)[:, np.bitwise_count(test) == emitters])
        if "sweep" in predictions:
            labels, snr_db = truth.splits["sweep"]
            rows = np.bitwise_count(labels) == emitters
            scores[f"{name}_curve"] = curve((predictions["sweep"] == labels)[:, rows], snr_db[rows])
    if "unseen" in predictions:
        alarms = predictions["unseen"] != truth.labelling.clean
        scores |= {"unseen_detection": rate(alarms), "unseen_curve": curve(alarms, truth.splits["unseen"].snr_db)}
    return scores
