"""From labelled recordings to a dataset."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rfibench.api.datasets import Place
from rfibench.data.digest import BLOCK_ROWS
from rfibench.data.imported import write_imported
from rfibench.data.manifest import Imported, Source
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import sha256
from rfibench.generators.rows import Rows
from rfibench.progress import progress, say
from rfibench.recordings.labels import LabelRow, Stretch, read_label_rows, stretches_of
from rfibench.recordings.readers import SELF_DESCRIBING, open_recording
from rfibench.recordings.recording import Hints, Recording
from rfibench.recordings.sigmf import DATA, META
from rfibench.recordings.splitting import SHARES, split_recordings
from rfibench.recordings.windows import cut, input_span, prepare
from rfibench.scoring.truth import DIGITS
from rfibench.suites.catalog import load_suite
from rfibench.suites.plan import check_seed
from rfibench.suites.task import Task

SUITE = "recordings"


class _Labelled(NamedTuple):
    name: str
    recording: Recording
    stretches: list[Stretch]
    sha256: str


def import_recordings(
    recordings: Sequence[Place],
    out: Place,
    *,
    labels: Place | None = None,
    format: str | None = None,
    sample_rate: float | None = None,
    if_frequency: float | None = None,
    test_only: bool = False,
    seed: int = 0,
) -> Dataset:
    """Cut files, or the files in folders, into labelled windows, and split them by recording."""
    check_seed(seed)
    known = load_suite("gnss").task
    labelled = _labelled(
        recordings, Path(labels) if labels else None, Hints(format, sample_rate, if_frequency), known.record_length
    )
    # Labels that differ only in letter case are one class, spelt as the monitor's if it has that class.
    spellings = {each.label.casefold(): each.label for item in reversed(labelled) for each in reversed(item.stretches)}
    names = {key: key if key in known.classes else spellings[key] for key in sorted(spellings)}
    if not 1 <= len(names) <= len(DIGITS) or (len(names) < 2 and not test_only):
        raise RfibenchError(
            f"The labels name {len(names)} classes, and a dataset takes 2 to {len(DIGITS)}, or one with --test-only."
        )
    held = [frozenset(names[each.label.casefold()] for each in item.stretches) for item in labelled]
    splits = ["test"] * len(labelled) if test_only else split_recordings(held, seed)
    rates_hz = [item.recording.complex_rate_hz for item in labelled]
    task = Task(
        suite=SUITE,
        classes=tuple(names.values()),
        record_length=known.record_length,
        sample_rates_hz=(min(rates_hz), max(rates_hz)),
    )
    settings = Imported(sources=tuple(_source(item, split) for item, split in zip(labelled, splits, strict=True)))
    total = sum(
        (each.stop - each.start) // input_span(item.recording, task.record_length)
        for item in labelled
        for each in item.stretches
    )
    with progress("Importing", total) as advance:
        members = {
            split: [item for item, own in zip(labelled, splits, strict=True) if own == split]
            for split in SHARES
            if split in splits
        }
        return write_imported(
            Path(out), settings, task, {split: _blocks(items, task, advance) for split, items in members.items()}, total
        )


def _source(item: _Labelled, split: str) -> Source:
    recording = item.recording
    reading = recording.datatype, recording.if_frequency_hz, [each[:3] for each in item.stretches]
    return Source(
        file=item.name,
        split=split,
        sample_rate_hz=recording.sample_rate_hz,
        sha256=item.sha256,
        labels_sha256=hashlib.sha256(repr(reading).encode()).hexdigest(),
    )


def _canonical(path: Path) -> Path:
    """Both files of a SigMF pair are one recording."""
    return (path.with_suffix(META) if path.suffix == DATA and path.with_suffix(META).exists() else path).resolve()


def _labelled(places: Sequence[Place], labels: Path | None, hints: Hints, length: int) -> list[_Labelled]:
    named = [Path(places)] if isinstance(places, str | os.PathLike) else [Path(place) for place in places]
    if missing := [path for path in named if not path.exists()]:
        raise RfibenchError(f"{missing[0]} does not exist; check the path.")
    inside = [
        path
        for folder in named
        if folder.is_dir()
        for path in folder.rglob("*")
        if path.is_file() and not path.name.startswith(".")
    ]
    chosen = {
        _canonical(path)
        for path in (
            *(path for path in named if path.is_file()),
            *(path for path in inside if path.name.lower().endswith(SELF_DESCRIBING)),
        )
    }
    rows = _rows_by_file(labels, chosen | set(map(_canonical, inside))) if labels else {}
    paths = sorted((chosen | rows.keys()) - {labels and labels.resolve()})
    root, found, first_with = (
        Path(os.path.commonpath([path.parent for path in paths] or [Path()])),
        [],
        dict[str, Path](),
    )
    for path in paths:
        # The flags describe the raw files in a mixed folder, so files that describe themselves are spared them.
        own = (
            Hints(if_frequency_hz=hints.if_frequency_hz)
            if path.name.lower().endswith(SELF_DESCRIBING) and path.suffix != ".npy"
            else hints
        )
        recording = open_recording(path, own)
        stretches = stretches_of(recording, rows.get(path))
        usable = [each for each in stretches if each.stop - each.start >= input_span(recording, length)]
        if len(usable) < len(stretches) or not stretches:
            say(
                f"Note: {recording.name} has "
                + (
                    f"{len(stretches) - len(usable)} labelled stretches shorter than a window, which are left out."
                    if stretches
                    else "no labels, so it is left out."
                )
            )
        if usable and recording.path:
            digest = sha256(recording.path)
            if first_with.setdefault(digest, path) != path:
                raise RfibenchError(
                    f"{path} is a copy of {first_with[digest]}, and could leak into another split; leave one out."
                )
            found.append(_Labelled(path.relative_to(root).as_posix(), recording, usable, digest))
    if not found:
        raise RfibenchError(
            f"No recording has a labelled stretch of {length:,} samples or more; "
            "give labels with --labels FILE.csv, or as SigMF annotations."
        )
    return found


def _rows_by_file(labels: Path, candidates: set[Path]) -> dict[Path, list[LabelRow]]:
    """A row names a recording by its path from the CSV file or from here, or by the end of its path, in any letter
    case.
    """
    rows: dict[Path, list[LabelRow]] = {}
    by_name: dict[str, list[Path]] = {}
    for path in sorted(candidates):
        by_name.setdefault(path.name.casefold(), []).append(path)
    for row in read_label_rows(labels):
        exact = [path for path in map(_canonical, (labels.parent / row.file, row.file)) if path in candidates][:1]
        ending = "/" + row.file.as_posix().casefold().replace(DATA, META)
        matches = exact or [
            path for path in by_name.get(ending.rpartition("/")[2], ()) if path.as_posix().casefold().endswith(ending)
        ]
        if len(matches) != 1:
            cause = (
                "matches several recordings; give more of its path"
                if matches
                else "is not among the recordings that were named"
            )
            raise RfibenchError(f"{row.where}: {row.file} {cause}.")
        rows.setdefault(matches[0], []).append(row)
    return rows


def _blocks(items: list[_Labelled], task: Task, advance: Callable[[int], None]) -> Iterator[Rows]:
    class_ids, skipped = {name.casefold(): number for number, name in enumerate(task.classes)}, Counter[str]()

    def windows() -> Iterator[tuple[np.ndarray, int, float, str, int]]:
        for name, recording, stretches, _ in items:
            for stretch in stretches:
                for cuts in cut(recording, task.record_length, stretch.start, stretch.stop, rest=False):
                    prepared = prepare(recording, cuts)
                    usable = np.flatnonzero(~(prepared.silent | prepared.not_finite))
                    skipped[name] += len(prepared.iq) - len(usable)
                    yield from (
                        (
                            prepared.iq[k],
                            class_ids[stretch.label.casefold()],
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
