import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle
from sklearn.calibration import calibration_curve

from rfibench.scoring.labels import labelling
from rfibench.scoring.metrics import score
from rfibench.scoring.outputs import Outputs
from rfibench.scoring.truth import Labels, Truth

CLASSES = ("cw", "clean", "chirp", "prn")
LABELS = np.arange(800) % 4
TRUTH = Truth(CLASSES, {"test": Labels(LABELS, np.zeros(800))})


def guessed(seed, decimals=8):
    logits = 2 * (np.random.default_rng(seed).normal(size=(800, 4)) + np.eye(4)[LABELS])
    return softmax(logits, axis=1).round(decimals)


def scored(*seeds):
    return score(TRUTH, *Outputs.of_probabilities({"test": np.stack(seeds)}, TRUTH.labelling))


@pytest.mark.parametrize("decimals", [8, 1], ids=["distinct", "with ties"])
def test_detection_equals_scikit_learns(decimals):
    probabilities = guessed(0, decimals)
    scores, suspicion = scored(probabilities), 1 - probabilities[:, 1]
    assert scores.detection_auroc == pytest.approx(oracle.roc_auc_score(LABELS != 1, suspicion))
    false_alarms, detection, _ = oracle.roc_curve(LABELS != 1, suspicion, drop_intermediate=False)
    assert (scores.roc[0].false_alarm_rate, scores.roc[-1].false_alarm_rate) == (0, 1)
    for point in scores.roc:
        assert point.detection == pytest.approx(detection[false_alarms <= point.false_alarm_rate].max(), abs=1e-6)


def test_calibration_equals_scikit_learns():
    probabilities = guessed(0)
    scores, confidence = scored(probabilities), probabilities.max(axis=1)
    accuracy, promised = calibration_curve(
        probabilities.argmax(axis=1) == LABELS, confidence, n_bins=15, strategy="uniform"
    )
    rows = np.histogram(confidence, 15, (0, 1))[0]
    expected = np.c_[promised, accuracy, rows[rows > 0]]
    assert np.allclose([(each.confidence, each.accuracy, each.n) for each in scores.calibration], expected, atol=1e-6)
    assert scores.ece == pytest.approx(np.average(abs(accuracy - promised), weights=rows[rows > 0]))


def test_several_seeds_give_the_mean():
    both, first, second = scored(guessed(0), guessed(1)), scored(guessed(0)), scored(guessed(1))
    for key in ("ece", "detection_auroc"):
        assert getattr(both, key) == pytest.approx((getattr(first, key) + getattr(second, key)) / 2)


def test_open_set_auroc_needs_a_class_that_the_model_does_not_know():
    logits = np.log(guessed(0)[:, :3] + 1e-9)
    outputs = Outputs.of_logits({"test": logits}, labelling(CLASSES[:3], False), TRUTH.labelling)
    expected = oracle.roc_auc_score(LABELS == 3, -softmax(logits, axis=1).max(axis=1))
    assert score(TRUTH, *outputs).open_set_auroc == pytest.approx(expected, abs=1e-5)
    assert scored(guessed(0)).open_set_auroc is None


def test_sets_drawn_from_a_models_own_probabilities_are_calibrated():
    random, sets = np.random.default_rng(0), labelling(("clean", "cw", "chirp", "prn"), True)
    logits = np.c_[np.zeros(20000), 3 * random.normal(size=(20000, 3)) - 2]
    labels = (random.logistic(size=(20000, 3)) < logits[:, 1:]) @ [1, 2, 4]
    truth = Truth(sets.classes, {"test": Labels(labels, np.zeros(20000))}, multi_label=True)
    honest, overconfident = (score(truth, *Outputs.of_logits({"test": k * logits}, sets, sets)) for k in (1, 3))
    assert honest.ece < 0.015 < 0.15 < overconfident.ece
    assert honest.detection_auroc == pytest.approx(
        oracle.roc_auc_score(labels > 0, logits[:, 1:].max(axis=1)), abs=1e-5
    )
