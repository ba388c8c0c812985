"""`manifest.json`: what a dataset holds, and how to tell that it is whole."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from rfibench.errors import RfibenchError
from rfibench.files import Document, Frozen, is_cut_short, read_json
from rfibench.suites.base import Digest, SuiteName
from rfibench.suites.plan import MOST_ROWS, Plan
from rfibench.suites.real import RealSuite
from rfibench.suites.task import Task

MANIFEST = "manifest.json"
UNFINISHED = "unfinished.json"


class Shard(Frozen):
    path: str = Field(pattern=r"^data/\w+-\d{5}-of-\d{5}\.parquet$")
    split: str = Field(pattern=r"^\w+$")
    rows: int = Field(gt=0, le=MOST_ROWS)
    bytes: int
    sha256: Digest


class Source(Frozen):
    """One imported recording. The second hash covers how it was read and labelled."""

    file: str
    split: str
    sample_rate_hz: float
    sha256: Digest
    labels_sha256: Digest


class Imported(Frozen):
    sources: tuple[Source, ...]


def _kind(settings: object) -> str:
    keys = settings if isinstance(settings, dict) else getattr(settings, "__dict__", {})
    return "real" if "streams" in keys else "imported" if "sources" in keys else "plan"


Settings = Annotated[
    Annotated[Plan, Tag("plan")] | Annotated[Imported, Tag("imported")] | Annotated[RealSuite, Tag("real")],
    Discriminator(_kind),
]


class Manifest(Document):
    suite: SuiteName
    digest: Digest
    task: Task
    settings: Settings
    files: tuple[Shard, ...] = Field(min_length=1)

    @property
    def plan(self) -> Plan | None:
        """The plan that generates the rows, or None if they came from recordings."""
        return self.settings if isinstance(self.settings, Plan) else None

    @property
    def real(self) -> RealSuite | None:
        """The suite of real recordings that the rows were cut from, if they were."""
        return self.settings if isinstance(self.settings, RealSuite) else None

    @property
    def official(self) -> bool:
        return not isinstance(self.settings, Imported) and self.digest == self.settings.official_digest

    @property
    def result_keys(self) -> dict[str, Any]:
        """The keys by which a result names this dataset."""
        return {"suite": self.suite, "data_digest": self.digest, "official": self.official}

    @property
    def name(self) -> str:
        return self.plan.name if self.plan else self.suite

    @property
    def rows(self) -> dict[str, int]:
        """The number of rows in each split."""
        counts: dict[str, int] = {}
        for shard in self.files:
            counts[shard.split] = counts.get(shard.split, 0) + shard.rows
        return counts

    @model_validator(mode="after")
    def _follows_its_settings(self) -> Self:
        if (self.plan and (self.rows, self.task) != (self.plan.rows, self.plan.suite.task)) or (
            self.real and self.rows != {"test": len(self.real.rows.label)}
        ):
            raise ValueError(
                "its files or classes are not those of its settings; delete the dataset and build it again"
            )
        return self


def shard_path(split: str, number: int, count: int) -> str:
    return f"data/{split}-{number:05d}-of-{count:05d}.parquet"


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).exists():
        if (folder / UNFINISHED).exists():
            raise RfibenchError(f"{folder} is not finished; repeat the command that began it.")
        raise RfibenchError(f"{folder} is not a dataset (it has no {MANIFEST}); make one with rfibench build-dataset.")
    if is_cut_short(Manifest, folder / MANIFEST):
        raise RfibenchError(
            f"{folder / MANIFEST} was cut short; repeat the command that made the dataset, which mends it."
        )
    return read_json(Manifest, folder / MANIFEST)
