"""The scores that need probabilities: ROC for detection, calibration, and telling unknown classes from known ones."""

from typing import Any

import numpy as np

from rfibench.scoring.labels import Labelling
from rfibench.scoring.scores import CalibrationBin, RocPoint

CALIBRATION_BINS = 15
ROC_POINTS = 40


def probability_scores(
    labelling: Labelling, labels: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray
) -> dict[str, Any]:
    """Score probabilities of shape (seeds, rows, classes), which are NaN for a class that the model does not know."""
    unknown, clean = np.isnan(probabilities[0, 0]), labelling.clean
    probabilities = np.nan_to_num(probabilities)
    scores = _calibration(labelling.confidence(probabilities, predicted), predicted == labels)
    if clean is not None and not unknown[clean]:
        suspicion, jammed = -probabilities[..., clean], labels != clean
        scores |= {"detection_auroc": auroc(suspicion, jammed), "roc": _roc(suspicion, jammed)}
    doubt = -labelling.confidence(probabilities, labelling.most_probable(probabilities))
    return scores | {"open_set_auroc": auroc(doubt, labelling.members(labels) @ unknown)}


def auroc(values: np.ndarray, positive: np.ndarray) -> float | None:
    """Return the chance that a positive row has a higher value than a negative one, as the mean over seeds.

    A tie counts as half. The result is None unless there are rows of both sorts.
    """
    if positive.all() or not positive.any():
        return None
    ranks = [
        np.searchsorted(np.sort(seed[~positive]), seed[positive], side).mean()
        for seed in values
        for side in ("left", "right")
    ]
    return float(np.mean(ranks) / np.count_nonzero(~positive))


def _roc(values: np.ndarray, positive: np.ndarray) -> list[RocPoint]:
    """Find the most that can be detected with each number of false alarms, on a grid that is densest near none."""
    if positive.all() or not positive.any():
        return []
    negatives = np.count_nonzero(~positive)
    alarms = np.unique(np.r_[0, np.geomspace(1, negatives, ROC_POINTS).round()]).astype(int)
    missed = [
        np.searchsorted(np.sort(seed[positive]), np.r_[np.sort(seed[~positive])[::-1], -np.inf][alarms], "right")
        for seed in values
    ]
    return [
        RocPoint(false_alarm_rate=round(count / negatives, 6), detection=round(1 - share, 6))
        for count, share in zip(alarms, np.mean(missed, axis=0) / np.count_nonzero(positive), strict=True)
    ]


def _calibration(confidence: np.ndarray, hits: np.ndarray) -> dict[str, Any]:
    """Compare confidence with accuracy in bins of equal width. Each seed has its own ECE, and the bins pool them."""
    bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], confidence)

    def totals(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(*seed, CALIBRATION_BINS) for seed in zip(bins, values, strict=True)])

    promised, kept, rows = totals(confidence), totals(hits), totals(np.ones_like(hits))
    pooled = zip(promised.sum(axis=0), kept.sum(axis=0), rows.sum(axis=0), strict=True)
    return {
        "ece": np.abs(promised - kept).sum() / hits.size,
        "calibration": [
            CalibrationBin(confidence=round(total / n, 6), accuracy=round(right / n, 6), n=n)
            for total, right, n in pooled
            if n
        ],
    }
