"""The keys that every suite file has, whatever its family."""

from abc import abstractmethod
from typing import Annotated, ClassVar, TypeVar

from pydantic import AfterValidator, Field

from rfibench.files import Frozen, spelt
from rfibench.suites.task import Task

Number = TypeVar("Number", bound=float)


def _rising(bounds: tuple[Number, Number]) -> tuple[Number, Number]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"the range runs backwards; write [{bounds[1]}, {bounds[0]}]")
    return bounds


Range = Annotated[tuple[Number, Number], AfterValidator(_rising)]
Decibels = Annotated[float, Field(ge=-100, le=100)]
ClassName = Annotated[
    str, spelt(r"[A-Za-z][A-Za-z0-9_-]{0,31}", "{name!r} must be a letter, then up to 31 of A-Z, a-z, 0-9, _ and -")
]
SuiteName = Annotated[
    str, spelt(r"[a-z0-9][a-z0-9_-]{0,47}", "{name!r} must be up to 48 of a-z, 0-9, _ and -, with no _ or - first")
]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Splits(Frozen):
    """`validation` and `test` take their share of the size and `train` the rest; `sweep` comes on top."""

    validation_percent: int = Field(15, ge=1, le=45)
    test_percent: int = Field(15, ge=1, le=45)
    sweep_rows: int = Field(50, ge=1, le=10_000, description="for each class and level, at most")


class BaseSuite(Frozen):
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
