"""`manifest.json`: what a dataset holds, and how to tell that it is whole."""

from pathlib import Path

from pydantic import Field

from rfibench.errors import RfibenchError
from rfibench.files import Document, Frozen, read_json
from rfibench.suites.base import Digest, SuiteName
from rfibench.suites.plan import Plan
from rfibench.suites.task import Task

MANIFEST = "manifest.json"
UNFINISHED = "unfinished.json"


class Shard(Frozen):
    path: str = Field(pattern=r"^data/\w+-\d{5}-of-\d{5}\.parquet$")
    split: str = Field(pattern=r"^\w+$")
    rows: int = Field(gt=0)
    bytes: int
    sha256: Digest


class Manifest(Document):
    suite: SuiteName
    digest: Digest
    task: Task
    settings: Plan
    files: tuple[Shard, ...] = Field(min_length=1)

    @property
    def official(self) -> bool:
        return self.digest == self.settings.official_digest

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def rows(self) -> dict[str, int]:
        """The number of rows in each split."""
        counts: dict[str, int] = {}
        for shard in self.files:
            counts[shard.split] = counts.get(shard.split, 0) + shard.rows
        return counts


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).exists():
        if (folder / UNFINISHED).exists():
            raise RfibenchError(f"{folder} is not finished; repeat the command that began it.")
        raise RfibenchError(f"{folder} is not a dataset (it has no {MANIFEST}); make one with rfibench build-dataset.")
    return read_json(Manifest, folder / MANIFEST)
