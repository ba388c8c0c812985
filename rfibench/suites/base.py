"""The keys that every suite file has, whatever its family."""

import functools
from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from rfibench.errors import RfibenchError
from rfibench.files import Frozen, explain, spelt
from rfibench.suites.task import Task

_adapter: Any = functools.cache(TypeAdapter)


def _rising[Number: float](bounds: tuple[Number, Number]) -> tuple[Number, Number]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"the range runs backwards; write [{bounds[1]}, {bounds[0]}]")
    return bounds


type Range[Number: float] = Annotated[tuple[Number, Number], AfterValidator(_rising)]
Decibels = Annotated[float, Field(ge=-100, le=100)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Part = Annotated[float, Field(gt=0, le=1)]
Duration = Annotated[float, Field(ge=1e-7, le=1)]
# A table of a suite file that is checked only later, by `typed`, since its schema lives with the code that draws from
# it. That code imports NumPy and Numba, which reading a suite or a manifest must not wait for.
Ranges = dict[str, str | int | float | tuple[int | float, ...]]
ClassName = Annotated[
    str, spelt(r"[A-Za-z][A-Za-z0-9_-]{0,31}", "{name!r} must be a letter, then up to 31 of A-Z, a-z, 0-9, _ and -")
]
SuiteName = Annotated[
    str, spelt(r"[a-z0-9][a-z0-9_-]{0,47}", "{name!r} must be up to 48 of a-z, 0-9, _ and -, with no _ or - first")
]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


def typed[Table](kind: type[Table], ranges: Any, key: str) -> Table:
    """Check a table of a suite file against the type that its sampler takes, and convert it to that type."""
    try:
        return _adapter(kind).validate_python(ranges)
    except ValidationError as error:
        raise RfibenchError(f"[{key}] {explain(error)}") from None


class Splits(Frozen):
    """The sizes of the splits. `validation` and `test` take their share, `train` the rest, and `sweep` is extra."""

    validation_percent: int = Field(15, ge=1, le=45)
    test_percent: int = Field(15, ge=1, le=45)
    sweep_rows: int = Field(50, ge=1, le=10_000, description="for each class and level, at most")


class BaseSuite(Frozen):
    """The keys of every suite. A family adds its own, a method `render`, and a `card.md.j2` beside its schema."""

    typical_rows_per_core_s: ClassVar[int]

    name: SuiteName
    size: int
    snr: str
    record_length: int = Field(4096, ge=256, le=65536)
    splits: Splits = Splits()
    digest: Digest | None = Field(None, exclude=True, description="of the default build")

    @property
    @abstractmethod
    def task(self) -> Task: ...

    def _task(self, classes: Iterable[str], **known: Any) -> Task:
        """Make the suite's task from its classes, and from what else its family lets a model know."""
        return Task(suite=self.name, classes=tuple(classes), record_length=self.record_length, **known)

    @property
    def curve_splits(self) -> tuple[str, ...]:
        """The splits for curves. They are extra to the size, and have equally many rows for each cell and level."""
        return ("sweep",)

    def cells(self, split: str) -> tuple[int, ...]:
        """List the cells over which a split's rows are spread evenly, each as its label. A label may have several."""
        return tuple(range(len(self.task.classes)))

    def checked(self) -> Self:
        """Check any tables that the schema leaves open, and return the suite."""
        return self
