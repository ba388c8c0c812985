"""A model from another framework: scikit-learn on a few signal features.

python examples/sklearn_features.py data/lfm-v1 predictions.csv
"""

import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import rfibench


def features(records):
    """Quantiles of the envelope at two time scales, and of the spectrum."""
    x = records.iq[:, 0] + 1j * records.iq[:, 1]
    power = np.abs(x) ** 2
    views = [(power, 8), (power, 128), (np.abs(np.fft.fft(x)) ** 2, 32)]
    smoothed = [view.reshape(len(x), -1, width).mean(axis=2) for view, width in views]
    quantiles = [
        np.quantile(view / view.mean(axis=1, keepdims=True), np.linspace(0, 1, 21), axis=1) for view in smoothed
    ]
    return np.concatenate(quantiles).T


data, out = sys.argv[1:]
train = rfibench.load(data, "train")
forest = RandomForestClassifier(random_state=0, n_jobs=-1).fit(features(train), train.label)

tables = []
for split in ("test", "sweep"):
    labels = forest.predict(features(rfibench.load(data, split)))
    tables.append(pd.DataFrame({"split": split, "id": range(len(labels)), "label": np.array(train.classes)[labels]}))
pd.concat(tables).to_csv(out, index=False)
