"""Whether two models differ, by a paired bootstrap over rows and seeds."""

import numpy as np

from rfibench.files import Frozen

RESAMPLES = 4000
SIGNIFICANCE = 0.05


class PairedTest(Frozen):
    """The test of one model's accuracy minus another's. With a single seed, it cannot allow for luck in training."""

    first: str
    second: str
    difference: float
    interval: tuple[float, float]
    p_value: float
    single_seed: bool

    @property
    def tied(self) -> bool:
        return self.p_value >= SIGNIFICANCE


def paired_test(first: str, first_hits: np.ndarray, second: str, second_hits: np.ndarray) -> PairedTest:
    """Test whether two models differ in accuracy, from booleans of shape (seeds, rows) that mark their right answers.

    Both models are scored on the same resampled rows, and each model's seeds are resampled separately.
    """
    # NumPy freezes RandomState's values, so a tie on the board does not depend on the release.
    random = np.random.RandomState(0)
    rows = first_hits.shape[1]
    # Rows with the same pattern of hits are interchangeable, so resampling needs only each pattern's count.
    patterns, counts = np.unique(np.vstack([first_hits, second_hits]), axis=1, return_counts=True)
    accuracies = random.multinomial(rows, counts / rows, RESAMPLES) @ patterns.T.astype(float)
    means = []
    for by_seed in np.split(accuracies, [len(first_hits)], axis=1):
        means.append(
            np.take_along_axis(by_seed, random.randint(by_seed.shape[1], size=by_seed.shape), axis=1).mean(axis=1)
        )
    differences = (means[0] - means[1]) / rows
    tail = min(np.count_nonzero(differences <= 0), np.count_nonzero(differences >= 0))
    return PairedTest(
        first=first,
        second=second,
        difference=first_hits.mean() - second_hits.mean(),
        interval=tuple(np.quantile(differences, [0.025, 0.975])),
        p_value=min(1.0, 2 * (tail + 1) / (RESAMPLES + 1)),
        single_seed=min(len(first_hits), len(second_hits)) == 1,
    )
