"""From labelled recordings to a dataset."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from rfibench.arguments import checked
from rfibench.data.digest import BLOCK_ROWS
from rfibench.data.imported import write_imported
from rfibench.data.manifest import Imported, Source
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import MAX_DOCUMENT_BYTES, AnyPath
from rfibench.generators.rows import Rows
from rfibench.monitor.windows import cut, prepare
from rfibench.progress import progress, say
from rfibench.recordings.collection import Labelled, find_labelled
from rfibench.recordings.flags import Flags, Hertz
from rfibench.recordings.recording import input_span
from rfibench.recordings.selection import long_enough, window_length, with_splits
from rfibench.recordings.splitting import SHARES
from rfibench.recordings.stretches import folded
from rfibench.scoring.labels import DIGITS
from rfibench.suites.catalog import load_suite
from rfibench.suites.plan import check_seed
from rfibench.suites.task import Task

SUITE = "recordings"
MOST_SOURCE_BYTES = 0.9 * MAX_DOCUMENT_BYTES  # The manifest lists them all, and must stay readable.


@checked
def import_recordings(
    recordings: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    labels: AnyPath | None = None,
    rename: Mapping[str, str] | None = None,
    format: str | None = None,
    sample_rate: Hertz | None = None,
    if_frequency: Hertz | None = None,
    centre_frequency: Hertz | None = None,
    start_time: datetime | str | None = None,
    invert_spectrum: bool = False,
    stream: str | None = None,
    trust_flags: bool = False,
    test_only: bool = False,
    seed: int = 0,
) -> Dataset:
    """Cut labelled recordings into windows, and write them as a dataset that is split by recording.

    A recording's labels come from the CSV file, else from its own annotations or array of labels, else from the
    name of its folder. Folders named train and test keep their recordings in those splits.

    Args:
        recordings: Files, archives or folders, in any format that `classify` reads.
        out: The dataset's folder. Repeating an import returns the dataset that is there.
        labels: A CSV file with the columns file and label, and optionally start_s and end_s in seconds.
        rename: New names for labels, as in `{"NoJam": "clean"}`. Two labels with one new name become one class.
        format: How raw samples are stored, such as "ci8", for the files that do not say.
        sample_rate: Samples a second, such as 10e6 or "10M", for the files that do not say.
        if_frequency: Where the band's centre lies in the samples, in hertz. Real samples need it.
        centre_frequency: The radio frequency in hertz, as `classify` takes it. A dataset does not store it.
        start_time: The first sample's time, as `classify` takes it. A dataset does not store it.
        invert_spectrum: Flip Q, for a front end that mirrors the band.
        stream: The one band, antenna or array to take from files that have several.
        trust_flags: Let these arguments win over a file's header, its name and the check of its samples.
        test_only: Put every recording in the test split, for a dataset that is only scored.
        seed: Decides which recording goes to which split.

    Returns:
        The dataset.

    Example:
        >>> import numpy as np, rfibench
        >>> from pathlib import Path
        >>> Path("site/clean").mkdir(parents=True)
        >>> np.save("site/clean/roof.npy", np.random.default_rng(0).normal(size=(8192, 2)))
        >>> dataset = rfibench.import_recordings("site", "imported", sample_rate="10M", test_only=True)
        >>> dataset.task.classes, dataset.manifest.rows
        (('clean',), {'test': 2})
    """
    check_seed(seed)
    known = load_suite("gnss").task
    flags = Flags.parse(
        format, sample_rate, if_frequency, centre_frequency, start_time, invert_spectrum, stream, trust_flags
    )
    places = [Path(each) for each in ([recordings] if isinstance(recordings, str | PathLike) else recordings)]
    labelled = find_labelled(places, Path(labels) if labels else None, flags, rename or {})
    length = window_length(labelled, known.record_length)
    labelled = long_enough(labelled, length)
    # Labels that differ only in letter case are one class, spelt as the monitor's if it has that class.
    spellings = {folded(each.label): each.label for item in reversed(labelled) for each in reversed(item.stretches)}
    classes = tuple(key if key in known.classes else spellings[key] for key in sorted(spellings))
    if not 1 <= len(classes) <= len(DIGITS) or (len(classes) < 2 and not test_only):
        raise RfibenchError(
            f"The labels name {len(classes)} classes, and a dataset takes 2 to {len(DIGITS)}, or one with --test-only."
        )
    labelled = [item._replace(split="test") for item in labelled] if test_only else with_splits(labelled, classes, seed)
    rates_hz = [item.recording.complex_rate_hz for item in labelled]
    task = Task(suite=SUITE, classes=classes, record_length=length, sample_rates_hz=(min(rates_hz), max(rates_hz)))
    settings = Imported(sources=tuple(map(_source, labelled)))
    if len(settings.model_dump_json()) > MOST_SOURCE_BYTES:
        raise RfibenchError(
            f"{len(labelled):,} recordings are more than a dataset can list; import fewer, "
            "or store snapshots as the rows of a few arrays."
        )
    total = sum(
        (each.stop - each.start) // input_span(item.recording, length) for item in labelled for each in item.stretches
    )
    members = {split: [item for item in labelled if item.split == split] for split in SHARES}
    with progress("Importing", total) as advance:
        blocks = {split: _blocks(items, task, advance) for split, items in members.items() if items}
        return write_imported(Path(out), settings, task, blocks, total)


def _source(item: Labelled) -> Source:
    """Describe a recording for the manifest, with one hash of its samples and one of how it is read and labelled."""
    recording = item.recording
    reading = recording.datatype, recording.if_frequency_hz, [each[:3] for each in item.stretches]
    text = repr(reading) + " with Q flipped" * recording.is_conjugated
    return Source(
        file=item.name,
        split=item.split,
        sample_rate_hz=recording.sample_rate_hz,
        sha256=item.sha256,
        labels_sha256=hashlib.sha256(text.encode()).hexdigest(),
    )


def _blocks(items: list[Labelled], task: Task, advance: Callable[[int], None]) -> Iterator[Rows]:
    """Cut the recordings of one split into windows, and yield those as blocks of rows."""
    class_ids, skipped = {folded(name): number for number, name in enumerate(task.classes)}, Counter[str]()

    def windows() -> Iterator[tuple[np.ndarray, int, float, str, int]]:
        for name, recording, stretches, *_ in items:
            for stretch in stretches:
                for cuts in cut(recording, task.record_length, stretch.start, stretch.stop, rest=False):
                    prepared = prepare(recording, cuts)
                    usable = np.flatnonzero(~(prepared.silent | prepared.not_finite))
                    skipped[name] += len(prepared.iq) - len(usable)
                    yield from (
                        (
                            prepared.iq[k],
                            class_ids[folded(stretch.label)],
                            recording.complex_rate_hz,
                            name,
                            cuts.edges[k],
                        )
                        for k in usable
                    )
                    advance(len(prepared.iq))

    rows, start = windows(), 0
    while block := list(islice(rows, BLOCK_ROWS)):
        iq, label, rate_hz, file, offset = map(np.array, zip(*block, strict=True))
        ids, no_snr = np.arange(start, start + len(block)), np.full(len(block), np.nan)
        yield {
            "id": ids,
            "i": iq[:, 0],
            "q": iq[:, 1],
            "label": label,
            "snr_db": no_snr,
            "sample_rate_hz": rate_hz,
            "file": file,
            "offset": offset,
        }
        start += len(block)
    for name, count in (+skipped).items():
        say(f"Note: {count} silent or non-finite windows of {name} are left out.")
