"""Building, finding and loading datasets."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rfibench.arguments import checked
from rfibench.data.build import build
from rfibench.data.manifest import MANIFEST, Manifest
from rfibench.data.reader import Dataset, Records
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath, fingerprint, is_cut_short, require_new, write_bytes
from rfibench.progress import say
from rfibench.scoring.labels import labelling_of
from rfibench.suites.catalog import DEFAULT_SUITE, suite_names
from rfibench.suites.plan import Plan, make_plan
from rfibench.suites.real import real_suite

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DATA = Path("data")
HUB_PREFIX = "hf://"
EXAMPLE_DB = 20  # strong enough to see, and seldom so strong that it saturates the receiver


@dataclass(frozen=True, eq=False)
class Split(Records):
    """A whole split in memory: its arrays, its parameters as a table, and a picture of any of its records."""

    dataset: Dataset = field(kw_only=True)
    name: str = field(kw_only=True)

    def __repr__(self) -> str:
        return f"{len(self):,} rows of {self.name} from {self.dataset}"

    @cached_property
    def parameters(self) -> "pd.DataFrame":
        """Every stored column but the samples, with a row for each record. A model must not see these."""
        return self.dataset.parameters(self.name)

    @checked
    def plot(self, row: int = 0) -> "Figure":
        """Draw one record's waveform and spectrogram. The Matplotlib figure shows in a notebook, and has `savefig`."""
        from rfibench.report.canvas import to_png
        from rfibench.report.examples import record_pictures

        if not -len(self) <= row < len(self):
            raise RfibenchError(f"{self.name} has no row {row}; choose from 0 to {len(self) - 1}.")
        figure = record_pictures(dict([_example(self.dataset, self, row)]))
        # A notebook draws a figure by itself only once pyplot has been used.
        vars(figure)["_repr_png_"] = lambda: to_png(figure)
        return figure


@checked
def build_dataset(
    suite: str | Path = DEFAULT_SUITE,
    *,
    snr: str | float | None = None,
    size: int | None = None,
    seed: int = 0,
    shifts: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    from_folder: AnyPath | None = None,
    out: AnyPath | None = None,
) -> Dataset:
    """Write a dataset as Parquet, by default the suite's official one. A repeat checks it, and finishes or mends it.

    Args:
        suite: A suite's name, such as "lfm", "gnss" or "gnss-mix", or the path of your own suite file.
        snr: The levels in dB, written as "-10:20", "-10:20:2", "0" or "-5,0,5". The default is the suite's.
        size: The number of records in `train`, `validation` and `test` together. The default is the suite's.
        seed: Another seed gives other records.
        shifts: Write the rows of `test` under each of the suite's shifts instead.
        workers: How many shards are written at once. The default is one for each core. The data does not depend on it.
        ray: The address of a Ray cluster to build on.
        from_folder: For gnss-real, a folder with local copies of its recordings, which are then not downloaded.
        out: The folder to write. The default is one under `./data/`.

    Returns:
        The dataset, which has `folder`, `task`, `manifest` and `load(split)`, and can stand for its path.

    Example:
        >>> import rfibench
        >>> rfibench.build_dataset(snr="0:10:5", size=100, out="small").manifest.rows["train"]
        70
    """
    if workers is not None and workers < 1:
        raise RfibenchError(f"workers is {workers}; give 1 or more, or leave it out to use every core.")
    if real := real_suite(suite):
        from rfibench.gnss_real.build import build_real

        if (snr, size, seed, shifts, ray) != (None, None, 0, False, None):
            raise RfibenchError(f"{real.name} has fixed rows; leave out --snr, --size, --seed, --shifts and --ray.")
        sources = None if from_folder is None else Path(from_folder)
        dataset, pinned = build_real(real, Path(out) if out else DATA / real.name, sources), True
    elif from_folder is not None:
        raise RfibenchError("--from names the recordings of gnss-real; add --suite gnss-real, or leave out --from.")
    else:
        plan = make_plan(suite, None if snr is None else str(snr), size, seed, shifts)
        dataset, pinned = build(plan, Path(out) if out else default_folder(plan), workers, ray), plan.is_default
    if pinned and not dataset.manifest.official:
        raise RfibenchError(
            f"This machine built {dataset.manifest.name} with digest {dataset.manifest.digest}, which is not the "
            "official one; please report it, with your CPU and the versions of numpy and numba."
        )
    return dataset


def default_folder(plan: Plan) -> Path:
    """Name a dataset's folder under `./data`.

    Unless its settings are the official ones, the name ends in their hash.
    """
    return DATA / (plan.name if plan.is_default else f"{plan.name}-{fingerprint(plan)[:6]}")


def names_a_suite(data: AnyPath | None) -> bool:
    """Say whether `data` stands for a suite's official dataset. A dataset's folder of the same name comes first."""
    known = isinstance(data, str) and (data in suite_names() or real_suite(data) is not None)
    return data is None or (known and not (Path(data) / MANIFEST).exists())


def open_dataset(data: AnyPath | None = None, shifts: bool = False) -> Dataset:
    """Open the dataset in a folder or at `hf://USER/NAME[@REVISION]`, or the official one of a named suite.

    An official dataset that is missing is built, unless that would need a download.
    """
    if isinstance(data, Dataset):
        return data
    if data is None or names_a_suite(data):
        suite = str(data or DEFAULT_SUITE)
        real = None if shifts else real_suite(suite)
        folder = DATA / real.name if real else default_folder(make_plan(suite, shifts=shifts))
        if real and not (folder / MANIFEST).exists():  # Other people's recordings are downloaded only on request.
            raise RfibenchError(
                f"{real.name}, which is for testing alone, is not in {folder}; "
                f"make it with rfibench build-dataset --suite {suite}, which downloads its recordings."
            )
        built = (folder / MANIFEST).exists() and (real or not is_cut_short(Manifest, folder / MANIFEST))
        dataset = Dataset(folder) if built else build_dataset(suite, shifts=shifts)
        if not dataset.manifest.official:
            raise RfibenchError(
                f"{folder} is not the official dataset; name it with --data to use it, or move it away."
            )
    elif str(data).startswith(HUB_PREFIX):
        from rfibench.data.hub import download

        dataset = download(str(data).removeprefix(HUB_PREFIX))
    else:
        dataset = Dataset(Path(data))
    say(f"Using {dataset}.")
    return dataset


@checked
def load(data: AnyPath | None = None, split: str = "train") -> Split:
    """Read one split of a dataset into memory, with its checksums verified.

    Args:
        data: A dataset, its folder, `hf://USER/NAME[@REVISION]`, or a suite's name, whose official dataset is built
            if it is missing. The default is `lfm`.
        split: The split's name, such as "train", "validation", "test" or "sweep".

    Returns:
        The split. Its arrays are `iq`, of shape (rows, 2, samples), `label`, `snr_db` and `sample_rate_hz`, and
        `classes` holds the names. For sets of kinds, a label is a mask in which bit k - 1 stands for class k.
        `parameters` is a DataFrame of every other column, and `plot(row)` draws a record. A torch DataLoader takes
        the split as it is, and gives batches of records and labels.

    Example:
        >>> import rfibench
        >>> test = rfibench.load(rfibench.build_dataset(snr="10", size=100, out="tiny"), "test")
        >>> test.iq.shape
        (15, 2, 4096)
        >>> bool(test.parameters.jsr_db.between(0, 10).all())
        True
    """
    dataset = open_dataset(data)
    return Split(**vars(dataset.load(split)), dataset=dataset, name=split)


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Describe a dataset as the commands print it with `--json`."""
    manifest = dataset.manifest
    return {
        "folder": str(dataset.folder),
        "suite": manifest.suite,
        "digest": manifest.digest,
        "official": manifest.official,
        "classes": manifest.task.classes,
        "rows": manifest.rows,
        "snr_db": manifest.plan.snr_db if manifest.plan else [],
        "bytes": sum(shard.bytes for shard in manifest.files),
    }


def _example(dataset: Dataset, records: Records, row: int) -> tuple[str, tuple[np.ndarray, float]]:
    """Return a row's title for a picture, and its complex samples with their sample rate."""
    labelling, label, level_db = labelling_of(dataset.task), records.label[row], records.snr_db[row]
    level = "" if label == labelling.clean or np.isnan(level_db) else f", {level_db:g} dB"
    return labelling.name(label) + level, (records.iq[row, 0] + 1j * records.iq[row, 1], records.sample_rate_hz[row])


def draw_examples(dataset: Dataset, out: Path) -> None:
    """Draw each class on its own, from the dataset's first rows."""
    from rfibench.report.canvas import to_png
    from rfibench.report.examples import record_pictures

    if out.suffix.lower() != ".png":
        raise RfibenchError(
            f"The picture is a PNG file; write --out {out.with_suffix('.png') if out.name else 'classes.png'}."
        )
    labelling, examples = labelling_of(dataset.task), {}
    labels = [labelling.label_of([class_id]) for class_id in range(len(labelling.classes))]
    for records in dataset.chunks(dataset.manifest.files[0].split, 2):
        for label in labels:
            if label not in examples and len(rows := np.flatnonzero(records.label == label)):
                examples[label] = _example(dataset, records, rows[np.abs(records.snr_db[rows] - EXAMPLE_DB).argmin()])
        if len(examples) == len(labels):
            break
    if not examples:
        raise RfibenchError(f"No record of {dataset.folder} holds one class alone, so there is nothing to draw.")
    png = to_png(record_pictures(dict(examples[label] for label in sorted(examples))))
    require_new(out, png)
    write_bytes(out, png)
