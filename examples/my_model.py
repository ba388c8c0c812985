"""A torch model of your own: rfibench run --model examples/my_model.py:build"""

from torch import nn

import rfibench


def build(task, width=16):
    """From raw records of shape (batch, 2, samples) to one logit for each class."""
    return nn.Sequential(
        rfibench.Waveform(task.record_length),
        nn.Conv1d(2, width, 32, stride=8),
        nn.ReLU(),
        nn.MaxPool1d(4),
        nn.Conv1d(width, 2 * width, 9, stride=2),
        nn.BatchNorm1d(2 * width),
        nn.ReLU(),
        nn.Conv1d(2 * width, 2 * width, 9, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Linear(2 * width, len(task.classes)),
    )
