import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as oracle

from rfibench.scoring.intervals import wilson
from rfibench.scoring.metrics import score
from rfibench.scoring.paired import paired_test
from rfibench.scoring.truth import Labels, Truth
from rfibench.suites.plan import make_plan

CLASSES = tuple("abcdef")


def scored(labels, predicted):
    return score(
        Truth(CLASSES, {"test": Labels(np.array(labels), np.zeros(len(labels)))}), {"test": np.atleast_2d(predicted)}
    )


@pytest.mark.filterwarnings("ignore:A single label")
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 4)), min_size=1, max_size=80))
def test_scores_equal_scikit_learns_also_when_a_class_is_never_predicted(pairs):
    labels, predicted = zip(*pairs, strict=True)
    scores = scored(labels, predicted)
    assert scores.accuracy == pytest.approx(oracle.accuracy_score(labels, predicted))
    assert scores.macro_f1 == pytest.approx(oracle.f1_score(labels, predicted, average="macro", zero_division=0))
    assert np.array_equal(scores.confusion_matrix, oracle.confusion_matrix(labels, predicted, labels=range(6)))
    per_class = oracle.precision_recall_fscore_support(
        labels, predicted, labels=range(6), average=None, zero_division=0
    )
    assert np.allclose(
        [(each.precision, each.recall, each.f1, each.n) for each in scores.per_class], np.transpose(per_class)
    )
    assert scores.macro_f1_interval[0] - 1e-6 <= scores.macro_f1 <= scores.macro_f1_interval[1] + 1e-6


@pytest.mark.parametrize(("hits", "n"), [(0, 50), (1198, 1200), (300, 300), (17, 40)])
def test_wilson_equals_scipys(hits, n):
    assert wilson(hits / n, n) == pytest.approx(stats.binomtest(hits, n).proportion_ci(method="wilson"), abs=1e-6)


def test_the_macro_f1_interval_agrees_with_a_bootstrap():
    random = np.random.default_rng(0)
    labels = random.integers(6, size=1500)
    predicted = np.where(random.random(1500) < 0.5 + labels / 12, labels, random.integers(3, size=1500))
    resampled = [scored(labels[rows], predicted[rows]).macro_f1 for rows in random.integers(1500, size=(1000, 1500))]
    assert scored(labels, predicted).macro_f1_interval == pytest.approx(
        np.quantile(resampled, [0.025, 0.975]), abs=0.003
    )


def test_seeds_are_averaged_and_do_not_narrow_the_interval():
    scores = scored([0, 1, 2, 3], [[0, 1, 2, 3], [0, 1, 0, 0]])
    assert (scores.accuracy, scores.seed_accuracies, scores.accuracy_interval) == (0.75, (1, 0.5), wilson(0.75, 4))
    assert scores.accuracy_spread == pytest.approx(0.125**0.5)


def test_the_curve_and_its_summaries():
    truth = Truth.of_plan(make_plan())
    sweep = truth.splits["sweep"]
    wrong = (sweep.snr_db < 0) | ((sweep.snr_db == 12) & (sweep.label == 0))
    scores = score(truth, {"test": truth.splits["test"].label[None], "sweep": (sweep.label + wrong)[None] % 6})
    assert [(point.snr_db, point.n) for point in scores.snr_curve] == [(level, 300) for level in range(-10, 21)]
    assert scores.snr_curve[22].per_class == (0, 1, 1, 1, 1, 1)
    assert (scores.snr_97_db, scores.high_snr_accuracy.value) == (13, pytest.approx(1 - 50 / 3300))


def test_false_alarms_and_detection():
    truth = Truth.of_plan(make_plan("gnss"))
    test, sweep = truth.splits["test"].label.copy(), truth.splits["sweep"]
    test[np.flatnonzero(test == 0)[:6]] = 3
    scores = score(truth, {"test": test[None], "sweep": np.where(sweep.snr_db < 0, 0, 1)[None]})
    assert (scores.false_alarm_rate.value, scores.false_alarm_rate.n) == (0.01, 600)
    assert [point.detection.value for point in scores.snr_curve] == [0] * 5 + [1] * 21


def test_with_one_seed_the_paired_test_agrees_with_mcnemars():
    first, second = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [2000, 130, 100, 470], axis=1).astype(bool)
    test = paired_test("a", first[None], "b", second[None])
    assert test.single_seed
    assert test.p_value == pytest.approx(stats.binomtest(130, 230).pvalue, abs=0.015)


def test_spread_between_seeds_widens_the_paired_test():
    def hits(*accuracies):
        return np.arange(2000) < 2000 * np.array(accuracies)[:, None]

    assert not paired_test("a", hits(0.82, 0.82, 0.82), "b", hits(0.8, 0.8, 0.8)).tied
    assert paired_test("a", hits(0.72, 0.82, 0.92), "b", hits(0.8, 0.8, 0.8)).tied
