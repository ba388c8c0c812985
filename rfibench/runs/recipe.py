"""The schema of a recipe, which a run stores."""

from operator import not_
from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from rfibench.files import Frozen

Augmentation = Literal["phase", "time_shift", "frequency_offset", "noise", "mixup"]


class Recipe(Frozen):
    """How a model is sized and trained. The learning rate has a linear warm-up and a cosine decay to zero."""

    epochs: int = Field(10, ge=1)
    batch_size: int = Field(48, ge=2)
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    warmup: float = Field(0.05, ge=0, lt=1, description="the share of all steps")
    max_gradient_norm: float = Field(1.0, gt=0)
    tune_steps: int = Field(300, ge=1, description="the length of one of --tune's trials")
    optimizer: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    augment: tuple[Augmentation, ...] = ()
    train_fraction: float = Field(1.0, gt=0, le=1, description="the share of each class's rows that is trained on")
    shots: int | None = Field(None, ge=1, description="the number of each class's rows that is trained on")
    fresh_rows: int = Field(0, ge=0, exclude_if=not_, description="the new rows of each epoch, in place of `train`")
    leave_out: tuple[str, ...] = Field((), description="classes that the model never sees, and cannot name")
    rehearse: bool = Field(True, exclude_if=bool, description="whether a monitor being fine-tuned keeps its kinds")
    model: dict[str, Any] = Field(default_factory=dict, description="the factory's keyword arguments")

    @field_validator("augment", "leave_out", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        """A list may be written as `a,b`, as one name, or as `none`. A class may be named by a number."""
        if isinstance(value, str):
            return [] if value == "none" else [name.strip() for name in value.split(",")]
        names = value if isinstance(value, list | tuple) else [value]
        return [str(name) if type(name) is int else name for name in names]

    @field_validator("augment")
    @classmethod
    def _in_order_of_use(cls, names: tuple[Augmentation, ...]) -> tuple[Augmentation, ...]:
        return tuple(name for name in get_args(Augmentation) if name in names)

    @model_validator(mode="after")
    def _one_way_to_shrink(self) -> Self:
        if self.shots and self.train_fraction < 1:
            raise ValueError("shots and train_fraction both say how many rows to train on; set one of them")
        if self.fresh_rows and (self.shots or self.train_fraction < 1 or self.leave_out):
            raise ValueError("fresh_rows replaces train, so shots, train_fraction and leave_out have no rows to choose")
        return self
