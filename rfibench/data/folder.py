"""A dataset's folder while it is being written."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rfibench.data.card import CARD, write_card
from rfibench.data.manifest import MANIFEST, UNFINISHED, Manifest, Settings
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import Document, own_folder, read_json, require_same, write_json
from rfibench.progress import say, size

SHARD_BLOCKS = 8
PARAMETER_BYTES = 400


class _Unfinished(Document):
    """Stands in for the manifest while the shards are written."""

    settings: Settings


def row_bytes(record_length: int) -> int:
    return 8 * record_length + PARAMETER_BYTES


def is_finished(folder: Path, settings: Settings) -> bool:
    """Whether the folder holds this dataset, whole. Another dataset there is refused."""
    if not (folder / MANIFEST).exists():
        return False
    dataset = Dataset(folder)
    require_same(folder, dataset.manifest.settings, settings)
    if whole := (folder / CARD).exists() and not dataset.damaged_shards():
        say(f"{folder} is already built.")
    return whole


@contextmanager
def writing(folder: Path, settings: Settings, needed_bytes: int) -> Iterator[None]:
    """Own the folder for these settings, with any damaged shards removed. The block ends with `finish`."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if needed_bytes > (free_bytes := shutil.disk_usage(existing).free):
        raise RfibenchError(
            f"The dataset needs {size(needed_bytes)} and the disk has {size(free_bytes)} free; "
            "make it smaller, or put --out on a larger disk."
        )
    with own_folder(folder, MANIFEST, UNFINISHED):
        if (folder / MANIFEST).exists():
            dataset = Dataset(folder)
            require_same(folder, dataset.manifest.settings, settings)
            for shard in dataset.damaged_shards():
                (folder / shard.path).unlink(missing_ok=True)
        elif (folder / UNFINISHED).exists():
            require_same(folder, read_json(_Unfinished, folder / UNFINISHED).settings, settings)
        write_json(folder / UNFINISHED, _Unfinished(settings=settings))
        yield


def finish(folder: Path, manifest: Manifest) -> None:
    write_card(folder, manifest)
    write_json(folder / MANIFEST, manifest)
    (folder / UNFINISHED).unlink()
