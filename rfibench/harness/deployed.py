"""A trained model as `classify` and `export` use it: with its decision rule, so that it gives probabilities."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from rfibench.harness.cpu import torch_threads
from rfibench.monitor.network import Network
from rfibench.monitor.runtime import PRESENT, PROBABILITIES
from rfibench.runs.weights_file import WeightsInfo
from rfibench.suites.task import Task


class Decision(nn.Module):
    """The rules of `scoring.labels` that turn logits into a decision, written in torch so that they can be exported.

    It turns logits into the `outputs`: each class's probability, and for sets of kinds which classes are present.
    """

    def __init__(self, task: Task, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold
        self.outputs = [PROBABILITIES, PRESENT] if task.multi_label else [PROBABILITIES]

    def forward(self, logits: Tensor) -> tuple[Tensor, ...]:
        if PRESENT not in self.outputs:
            return (logits.softmax(dim=1),)
        log_odds = logits[:, 1:] - logits[:, :1]
        strongest = log_odds.amax(dim=1, keepdim=True)
        alarm = strongest > self.threshold
        kinds = alarm & ((log_odds > max(self.threshold, 0.0)) | (log_odds >= strongest))
        # Mirrored about the threshold, so that `clean` has the largest probability just where there is no alarm.
        clean = 2 * self.threshold - strongest
        return torch.cat([clean, log_odds], dim=1).sigmoid(), torch.cat([~alarm, kinds], dim=1)


def threshold_of(model: nn.Module, info: WeightsInfo) -> float:
    """Return the threshold for an alarm in use.

    A model that calibrates itself has a stricter one built in, and gets 0.
    """
    return 0.0 if hasattr(model, "calibrate") else info.threshold


@contextmanager
def as_network(model: nn.Module, info: WeightsInfo) -> Iterator[Network]:
    """Wrap a torch model for the monitor's engine.

    It uses one thread, since the engine gives each core its own batch.
    """
    whole = nn.Sequential(model, Decision(info.task, threshold_of(model, info))).eval()

    def probabilities(iq: np.ndarray) -> np.ndarray:
        if torch.get_num_threads() > 1:  # Each thread has its own setting.
            torch.set_num_threads(1)
        with torch.inference_mode():
            return whole(torch.from_numpy(iq))[0].float().numpy()

    with torch_threads(1):
        yield Network(info.model, info.task, getattr(model, "shortest_record", info.task.record_length), probabilities)
