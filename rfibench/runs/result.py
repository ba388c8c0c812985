"""The schema of `result.json`."""

import operator
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rfibench.files import Document, Frozen
from rfibench.scoring.scores import Scores
from rfibench.suites.uses import Use

RESULT = "result.json"


class FlopsBreakdown(Frozen):
    front_end: NonNegativeInt
    layers: NonNegativeInt
    scan: NonNegativeInt


class Latency(Frozen):
    device: str
    device_name: str
    threads: int
    precision: str
    batch_size: PositiveInt
    median_ms: PositiveFloat
    p95_ms: PositiveFloat
    passes: int
    peak_memory_mb: float | None
    million_samples_per_s: float


class Costs(Frozen):
    """What it costs to classify one record, preprocessing included. Predictions from other frameworks have no costs."""

    parameters: NonNegativeInt | None = None
    flops: NonNegativeInt | None = None
    flops_breakdown: FlopsBreakdown | None = None
    uncounted_ops: tuple[str, ...] = ()
    latency: tuple[Latency, ...] = ()

    def fastest(self, device: str = "cpu", batch_size: int = 1) -> Latency | None:
        rows = [row for row in self.latency if (row.device, row.batch_size) == (device, batch_size)]
        return min(rows, key=lambda row: row.median_ms, default=None)

    def _repr_html_(self) -> str:
        from rfibench.report.notebook import result_html

        return result_html(self)


class Profile(Costs):
    onnx_bytes: int | None = None


class Environment(Frozen):
    device: str
    device_name: str
    threads: int
    precision: str
    scan_backend: str | None
    versions: dict[str, str]
    commit: str | None


class Epoch(Frozen):
    seed: int
    epoch: int
    train_loss: float
    train_accuracy: float
    validation_loss: float
    validation_accuracy: float


class Trial(Frozen):
    """One of `--tune`'s short runs, scored on `validation`. A trial that diverged has no loss."""

    learning_rate: float
    accuracy: float
    loss: float | None


class Rehearsal(Frozen):
    """A fine-tuned monitor's accuracy on synthetic rows, as the mean over seeds, and that of its starting weights."""

    suite: str
    rows: int
    accuracy: float
    accuracy_before: float


class Identity(Document):
    """Which model was scored on which data. It is a class of its own so that these keys come first in the file."""

    model: str
    recipe: str | None = None
    suite: str
    data_digest: str
    official: bool
    seeds: tuple[NonNegativeInt, ...] = Field(min_length=1)


class Result(Costs, Scores, Identity):
    """A model's scores on one dataset, with its costs and how it was trained."""

    recipe_settings: dict[str, Any] | None = None
    unknown_classes: tuple[str, ...] = Field((), description="those of the data that the model cannot name")
    overrides: tuple[str, ...] = ()
    tuning: tuple[Trial, ...] = ()
    rehearsal: Rehearsal | None = Field(None, exclude_if=operator.not_)
    uses: tuple[Use, ...] = ()
    trained_on: str | None = Field(None, description="the digest of the data whose `train` split was used")
    train_seconds: float | None = Field(None, description="the mean over seeds")
    environment: Environment | None = None
    history: tuple[Epoch, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.model}-{self.recipe}" if self.recipe else self.model

    @property
    def augmentation(self) -> tuple[str, ...] | None:
        """What the training data was augmented with. It is None if that was not declared, and empty if nothing."""
        declared = (self.recipe_settings or {}).get("augment")
        return None if declared is None else tuple(declared)
