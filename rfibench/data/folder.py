"""A dataset's folder while it is being written."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rfibench.data.card import CARD, render_card
from rfibench.data.manifest import MANIFEST, UNFINISHED, Manifest, Settings
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import Document, Marker, own_folder, require_same, write_derived, write_json, write_text
from rfibench.progress import say, size

SHARD_BLOCKS = 8
PARAMETER_BYTES = 600


class _Unfinished(Document):
    """The schema of `unfinished.json`, which stands in for the manifest while the shards are written."""

    settings: Settings


FINISHED, BEGUN = Marker(MANIFEST, Manifest), Marker(UNFINISHED, _Unfinished)


def stored_settings(folder: Path) -> Settings | None:
    """Read the settings of the dataset in a folder, or return None if their file is missing or was cut short."""
    document = FINISHED.read(folder) or BEGUN.read(folder)
    return document.settings if document else None


def row_bytes(record_length: int) -> int:
    return 8 * record_length + PARAMETER_BYTES


def is_finished(folder: Path, settings: Settings) -> bool:
    """Say whether the folder holds the whole of this dataset. A folder with another dataset is refused."""
    if FINISHED.read(folder) is None:
        return False
    dataset = Dataset(folder)
    require_same(folder, dataset.manifest.settings, settings)
    if whole := (folder / CARD).exists() and not dataset.damaged_shards():
        say(f"{folder} is already built.")
    return whole


@contextmanager
def writing(folder: Path, settings: Settings, needed_bytes: int) -> Iterator[None]:
    """Check the disk space, lock the folder and remove any damaged shards. The caller ends the block with `finish`."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if needed_bytes > (free_bytes := shutil.disk_usage(existing).free):
        raise RfibenchError(
            f"The dataset needs {size(needed_bytes)} and the disk has {size(free_bytes)} free; "
            "make it smaller, or put --out on a larger disk."
        )
    with own_folder(folder, FINISHED, BEGUN):
        if stored := stored_settings(folder):
            require_same(folder, stored, settings)
        if FINISHED.read(folder):
            for shard in Dataset(folder).damaged_shards():
                (folder / shard.path).unlink(missing_ok=True)
        write_json(folder / UNFINISHED, _Unfinished(settings=settings))
        yield


def finish(folder: Path, manifest: Manifest) -> None:
    """Write the manifest. A card that describes these rows is left alone, since its owner may have edited it."""
    card = folder / CARD
    if not card.exists():
        write_text(card, render_card(folder, manifest))
    elif FINISHED.read(folder) is None and manifest.digest.encode() not in card.read_bytes():
        write_derived(card, render_card(folder, manifest))
    write_json(folder / MANIFEST, manifest)
    (folder / UNFINISHED).unlink()
