import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics as oracle

from rfibench.errors import RfibenchError
from rfibench.scoring.labels import LabelSets, SingleLabels
from rfibench.scoring.metrics import score
from rfibench.scoring.outputs import Outputs
from rfibench.scoring.truth import Labels, Truth

SETS = LabelSets(("clean", "cw", "chirp", "hopping", "pulsed", "narrowband", "prn", "wideband"))


def indicators(masks):
    return np.array([[int(digit) for digit in f"{mask:07b}"[::-1]] for mask in masks])


def scored(labels, predicted):
    truth = Truth(SETS.classes, {"test": Labels(np.array(labels), np.zeros(len(labels)))}, multi_label=True)
    return score(truth, {"test": np.atleast_2d(predicted)})


@given(st.lists(st.tuples(st.integers(0, 127), st.integers(0, 63), st.booleans()), min_size=2, max_size=60))
def test_scores_of_sets_equal_scikit_learns(rows):
    labels, predicted = [row[0] for row in rows], [true if right else other for true, other, right in rows]
    scores, true, named = scored(labels, predicted), indicators(labels), indicators(predicted)
    assert scores.accuracy == pytest.approx(oracle.accuracy_score(true, named))
    macro_f1 = oracle.f1_score(true, named, average="macro", zero_division=np.nan)
    assert scores.macro_f1 == pytest.approx(np.nan_to_num(macro_f1))
    assert np.allclose(
        [(each.precision, each.recall, each.f1, each.n) for each in scores.per_class[1:]],
        np.transpose(oracle.precision_recall_fscore_support(true, named, average=None, zero_division=0)),
    )
    assert np.array_equal(
        np.diag(scores.confusion_matrix)[1:], oracle.multilabel_confusion_matrix(true, named)[:, 1, 1]
    )


def test_the_macro_f1_interval_of_sets_agrees_with_a_bootstrap():
    random = np.random.default_rng(0)
    labels = random.choice([0, 1, 2, 4, 3, 6, 65], 1500)
    predicted = np.where(random.random(1500) < 0.7, labels, random.integers(8, size=1500))
    resampled = [scored(labels[rows], predicted[rows]).macro_f1 for rows in random.integers(1500, size=(400, 1500))]
    expected = np.quantile(resampled, [0.025, 0.975])
    assert scored(labels, predicted).macro_f1_interval == pytest.approx(expected, abs=0.005)


def test_singles_pairs_false_alarms_and_unseen_families():
    part = Labels(np.array([0, 1, 2, 3, 0, 1, 2, 3]), np.repeat([0.0, 10.0], 4))
    unseen = Labels(np.ones(4, int), np.array([0.0, 0, 10, 10]))
    truth = Truth(SETS.classes, {"test": part, "sweep": part, "unseen": unseen}, multi_label=True)
    predicted = np.array([[4, 0, 2, 1, 0, 1, 2, 3]])
    scores = score(truth, {"test": predicted, "sweep": predicted, "unseen": np.array([[0, 8, 64, 3]])})
    assert (scores.singles_accuracy.value, scores.pairs_accuracy.value) == (0.75, 0.5)
    assert [(each.snr_db, each.value, each.n) for each in scores.singles_curve] == [(0, 0.5, 2), (10, 1, 2)]
    assert [each.value for each in scores.pairs_curve] == [0, 1]
    assert (scores.false_alarm_rate.value, scores.unseen_detection.value) == (0.5, 0.75)
    assert [each.value for each in scores.unseen_curve] == [0.5, 1]
    assert [point.detection.value for point in scores.snr_curve] == pytest.approx([2 / 3, 1])
    assert scores.snr_curve[0].per_class == (0, 0.5, 0.5)


@pytest.mark.parametrize(
    ("threshold", "names"),
    [(0, ["clean", "cw+chirp", "cw"]), (-2, ["chirp", "cw+chirp", "cw"]), (2, ["clean", "cw", "clean"])],
)
def test_an_alarm_names_the_strongest_kind_and_others_above_zero_and_the_threshold(threshold, names):
    sets = LabelSets(SETS.classes[:3])
    logits = 5 + np.array([[0, -1.5, -1], [0, 3, 1], [0, 1, -1]])
    assert [sets.name(label) for label in sets.decide(logits, threshold)] == names


def test_the_threshold_gives_one_percent_of_false_alarms():
    logits, labels = np.random.default_rng(0).normal(size=(4000, 8)).astype(np.float32), np.repeat([0, 5], [3000, 1000])
    assert np.count_nonzero(SETS.decide(logits, SETS.threshold(logits, labels))[:3000]) == 30


def test_probabilities_are_a_softmax_or_a_sigmoid_for_each_kind():
    logits = 300 * np.random.default_rng(0).normal(size=(50, 8)) ** 5
    assert np.allclose(SingleLabels(SETS.classes).probabilities(logits), softmax(logits, axis=1))
    kinds = expit(logits[:, 1:] - logits[:, :1])
    assert np.allclose(SETS.probabilities(logits), np.c_[1 - kinds.max(axis=1), kinds])


def test_classes_are_matched_by_name_between_single_labels_and_sets():
    logits = {"test": np.array([[0.0, 2, 3], [0, -1, -1]])}
    classes = ("clean", "prn", "cw")
    for model, data, names in [
        (LabelSets(classes), SETS, ["cw+prn", "clean"]),
        (SingleLabels(classes), SETS, ["cw", "clean"]),
        (LabelSets(classes), SingleLabels(SETS.classes[::-1]), ["cw", "clean"]),
    ]:
        assert [data.name(label) for label in Outputs.of_logits(logits, model, data).labels["test"][0]] == names


def test_an_entrys_string_has_two_characters_for_a_set_and_one_for_a_class():
    assert SETS.to_string(np.array([0, 35, 36, 127])) == "000z103j"
    assert SETS.from_string("000z103j").tolist() == [0, 35, 36, 127]
    assert SingleLabels(("",) * 36).to_string(np.array([0, 10, 35])) == "0az"
    for text in ("000", "3k"):
        with pytest.raises(RfibenchError):
            SETS.from_string(text)
