"""The SigMF files of a cleaned recording: their names, their metadata, and writing them without loss to anything."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import ValidationError

import rfibench
from rfibench.errors import RfibenchError
from rfibench.files import LOCK, PARTIAL, atomic, read_text, write_text
from rfibench.monitor.mitigation.result import Mitigation, Treatment
from rfibench.recordings.description import annotated
from rfibench.recordings.file import printable
from rfibench.recordings.recording import Recording
from rfibench.recordings.sigmf import DATA, IF_FREQUENCY, META

RESULT, SOURCE = "rfibench:mitigation", "rfibench:source"
# These describe the source's own bytes.
OUTDATED = (
    *("dataset", "metadata_only", "sha512", "trailing_bytes", "header_bytes", "num_channels", "datatype"),
    *("data_doi", "meta_doi", "collection"),
)


@dataclass(frozen=True)
class Output:
    """Where one recording's copy goes. `source` is a hash of the samples and the settings, which a pipe lacks."""

    recording: Recording
    meta: Path
    source: str | None

    @property
    def data(self) -> Path:
        return self.meta.with_suffix(DATA)

    def size_for(self, samples: int) -> int:
        return samples * (4 if self.recording.is_real else 8)

    def finished(self) -> Mitigation | None:
        """Return the result of the same work if the files hold it, or None if their names are free. Refuse all else."""
        if not (taken := [path for path in (self.meta, self.data) if os.path.lexists(path)]):
            return None
        try:
            settings = json.loads(read_text(self.meta))["global"]
            result = Mitigation.model_validate(settings[RESULT])
            if (
                self.source
                and settings[SOURCE] == self.source
                and self.data.stat().st_size == self.size_for(result.samples)
            ):
                return result.model_copy(update={"out": printable(self.meta.name)})
        except (RfibenchError, ValidationError, ValueError, LookupError, TypeError, OSError):
            pass
        raise RfibenchError(f"{printable(taken[0])} already exists; choose another --out, or delete it.")

    @contextmanager
    def writing(self, result: Callable[[], Mitigation]) -> Iterator[Callable[[np.ndarray], object]]:
        """Yield a function that appends samples. A file's copy appears once it is whole."""
        if self.recording.length is None:
            yield from self._growing(result)
            return
        with self._claimed(), atomic(self.meta) as meta, atomic(self.data) as data:
            with data.open("wb") as file:
                yield lambda samples: file.write(np.ascontiguousarray(samples, "<f4").data)
            meta.write_text(self._metadata(result()))
            self.finished()  # Something else may have taken the names meanwhile.

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        """Refuse names that another command is writing, and delete what a killed one left half written."""
        self.meta.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path := self.meta.with_name(f".{self.meta.name}{LOCK}"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            message = f"Another command is writing {printable(self.meta)}; wait for it, or choose another --out."
            raise RfibenchError(message) from None
        try:
            for left in self.meta.parent.glob(f".{glob.escape(self.data.name)}.*{PARTIAL}"):
                left.unlink()
            yield
        finally:
            lock.release()
            path.unlink(missing_ok=True)

    def _growing(self, result: Callable[[], Mitigation]) -> Iterator[Callable[[np.ndarray], object]]:
        """A pipe cannot be read again, so its copy is a valid recording from the start, however the command ends."""
        self.meta.parent.mkdir(parents=True, exist_ok=True)
        file = self.data.open("xb")
        try:
            with file:
                write_text(self.meta, self._metadata(None))
                yield lambda samples: file.write(np.ascontiguousarray(samples, "<f4").data)
        finally:
            if size := self.data.stat().st_size:
                os.truncate(self.data, size - size % self.size_for(1))  # A full disk may have cut a sample.
                write_text(self.meta, self._metadata(result()))
            else:
                self.data.unlink()
                self.meta.unlink(missing_ok=True)

    def _metadata(self, result: Mitigation | None) -> str:
        recording, own = self.recording, self.recording.sigmf
        settings = _current(own.get("global", {}))
        others = [each for each in settings.get("core:extensions") or () if "rfibench" not in str(each)]
        settings["core:extensions"] = [*others, {"name": "rfibench", "version": rfibench.__version__, "optional": True}]
        if recording.if_frequency_hz is not None:
            settings[IF_FREQUENCY] = recording.if_frequency_hz
        if result:
            settings |= {SOURCE: self.source, RESULT: result.model_dump(mode="json")}
        keys = {**own, "global": settings, "captures": [_current(each) for each in own.get("captures", ())]}
        copy = replace(recording, datatype="rf32_le" if recording.is_real else "cf32_le", sigmf=keys)
        metadata = annotated(copy, map(self._annotation, result.treatments if result else ()))
        del metadata["global"]["core:metadata_only"]
        return json.dumps(metadata, indent=2) + "\n"

    def _annotation(self, treatment: Treatment) -> dict[str, Any]:
        """Describe a treatment. A `core:label` would tell other tools that the jammer is still there."""
        start, end = (round(each * self.recording.sample_rate_hz) for each in (treatment.start_s, treatment.end_s))
        done = " then ".join(treatment.methods) or "left as it was"
        return {
            "core:sample_start": start,
            "core:sample_count": end - start,
            "core:generator": "rfibench",
            "core:comment": f"{'+'.join(treatment.labels)} (model-labelled): {done}",
        }


def names_for(out: Path, recordings: list[Recording]) -> list[Path]:
    """Name each stream's copy. A single one goes to `out`, and each of several gets its own name added."""
    if out.suffix != META:
        raise RfibenchError(f"--out must name a SigMF metadata file, such as cleaned{META}, not {printable(out)}.")
    if len(recordings) == 1:
        return [out]
    one_file = len({each.name for each in recordings}) == 1
    names = [re.sub(r"[^\w.-]+", "-", each.title[len(each.name) * one_file :]).strip("-")[-64:] for each in recordings]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return [out.with_name(f"{out.stem}-{name}{META}") for name in names]


def _current(keys: dict[str, Any]) -> dict[str, Any]:
    """Leave out the source's keys that would be untrue of the copy."""
    outdated = {*(f"core:{name}" for name in OUTDATED), RESULT, SOURCE}
    return {key: value for key, value in keys.items() if key not in outdated}
