"""Finding trained weights: those of a run, a file or a live module, or those that ship with the package.

Only loading them imports torch.
"""

import shutil
import tempfile
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath, packaged
from rfibench.models.registry import ModelSpec, find_model
from rfibench.monitor.network import MONITOR
from rfibench.runs.stored import WEIGHTS, Run, open_run
from rfibench.runs.weights_file import WeightsInfo, read_info
from rfibench.suites.task import Task

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Trained:
    """A trained model's weights, as one file for each seed, and the run that they belong to if there is one."""

    weights: list[Path]
    run: Run | None = None
    live: ModelSpec | None = None  # the module from which the weights were taken

    @property
    def info(self) -> WeightsInfo:
        return read_info(self.weights[0])

    def load(self, code: "str | nn.Module | None", seed_number: int = 0) -> "tuple[nn.Module, WeightsInfo]":
        """Rebuild one seed's model on the CPU. `code` is how the user named a model that is not part of rfibench."""
        from rfibench.harness.saving import load_weights

        return load_weights(self.weights[seed_number], self.live if code is None else find_model(code))


def from_module(module: "nn.Module", data: Dataset | Task, device: str = "auto") -> Trained:
    """Take the weights of a module that the user has trained for some data, and leave the module as it is.

    They lie in a temporary file for as long as the result lives. Given a dataset, the threshold for sets of kinds is
    set on its `validation`, as in a run.
    """
    from rfibench.harness.device import choose_device
    from rfibench.harness.predict import alarm_threshold
    from rfibench.harness.saving import save_weights
    from rfibench.models.create import create

    spec, task, threshold = find_model(module), data if isinstance(data, Task) else data.task, 0.0
    model = create(spec, task, {})
    if isinstance(data, Dataset) and "validation" in data.manifest.rows:
        chosen, validation = choose_device(device), ((each.iq, each.label) for each in data.chunks("validation"))
        threshold = alarm_threshold(model.to(chosen), task, validation, chosen)
    trained = Trained([Path(tempfile.mkdtemp()) / WEIGHTS], live=spec)
    weakref.finalize(trained, shutil.rmtree, trained.weights[0].parent, ignore_errors=True)
    info = WeightsInfo(model=spec.name, factory=None, settings={}, task=task, seed=0, threshold=threshold)
    save_weights(trained.weights[0], model, info)
    return trained


def find_trained(place: AnyPath) -> Trained:
    """Find the weights in a file or a run. `monitor` always means the shipped ones; write `./monitor` for a folder."""
    if place == MONITOR:
        return Trained([packaged("baselines") / f"{MONITOR}.safetensors"])
    if Path(place).is_file():
        return Trained([Path(place)])
    run = open_run(Path(place))
    if run.result.recipe is None and not (run.seed_folders[0] / WEIGHTS).exists():
        raise RfibenchError(f"{run.folder} holds scored predictions and no weights; name a run of rfibench run.")
    return Trained([folder / WEIGHTS for folder in run.seed_folders], run)
