"""The `gnss-real` family: windows of real recordings, on which the models of a synthetic suite are tested.

The suite's file pins every window and its label, so the labels are known without the recordings.
"""

from __future__ import annotations

import functools
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field, PositiveFloat, PositiveInt

from rfibench.errors import RfibenchError
from rfibench.files import Frozen, packaged, read_toml, validate
from rfibench.suites.base import ClassName, Digest, Range, SuiteName
from rfibench.suites.snr import parse_snr
from rfibench.suites.task import CLEAN, Task

if TYPE_CHECKING:  # Listing the suites imports this module, and must not wait for NumPy.
    import numpy as np

SPLIT = "test"
MOST_WINDOWS = 96  # of one stream, so that the longest recordings do not outweigh the rest
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Publisher(Frozen):
    credit: str
    licence: str
    repository: str


class SourceFile(Frozen):
    """The first `bytes` bytes of a file in a publisher's repository, and their hash."""

    publisher: str
    commit: str
    path: str
    bytes: PositiveInt
    sha256: Digest


class Passband(Frozen):
    """A Butterworth shape, read from a receiver's noise. Its width and centre are shares of the complex sample rate."""

    width: float
    centre: float
    order: float


class Stream(Frozen):
    """One stream of samples, with the numbers of its windows under each label. Each range includes both ends.

    Raw samples have a `format`. Packed ones have an ION `metadata` file, and a `stream` in it.
    """

    receiver: str
    file: FileName
    format: str | None = None
    metadata: FileName | None = None
    stream: str | None = None
    sample_rate_hz: PositiveFloat = Field(description="of the complex samples: half of the file's, if it is real")
    bits: Literal[1, 2, 16]
    mixer_hz: float | None = Field(None, description="of a square oscillator that mixed real 1-bit samples down")
    full_scale: PositiveFloat = Field(1, description="of 16-bit samples, in the units in which the file is read")
    passband: Passband
    windows: dict[str, tuple[Range[Annotated[int, Field(ge=0, lt=MOST_WINDOWS)]], ...]]

    @property
    def labels(self) -> dict[int, str]:
        """The label of each window that is kept, by the window's number."""
        named = {n: name for name, spans in self.windows.items() for low, high in spans for n in range(low, high + 1)}
        return dict(sorted(named.items()))


class RealRows(NamedTuple):
    """What is known of each row without the recordings. `stream` is a place in the suite's `streams`."""

    label: np.ndarray
    snr_db: np.ndarray
    receiver: np.ndarray
    part: np.ndarray
    stream: np.ndarray
    window: np.ndarray


class RealSuite(Frozen):
    family: Literal["gnss-real"]
    name: SuiteName
    version: PositiveInt
    scores: SuiteName = Field(description="the synthetic suite whose models it tests, and whose jammers it adds")
    digest: Digest
    classes: tuple[ClassName, ...]
    record_length: PositiveInt
    snr: str = Field(description="the levels of the stronger added jammer")
    publishers: dict[str, Publisher]
    sources: dict[FileName, SourceFile]
    streams: tuple[Stream, ...]

    @property
    def official_digest(self) -> str | None:
        """The digest of the packaged suite that has this name."""
        packaged_suite = real_suite(self.name)
        return packaged_suite.digest if packaged_suite else None

    @property
    def task(self) -> Task:
        rates_hz = [stream.sample_rate_hz for stream in self.streams]
        return Task(
            suite=self.name,
            classes=self.classes,
            record_length=self.record_length,
            sample_rates_hz=(min(rates_hz), max(rates_hz)),
            multi_label=True,
        )

    @property
    def size(self) -> int:
        """The number of rows."""
        return sum(3 if name == CLEAN else 1 for stream in self.streams for name in stream.labels.values())

    @property
    def rows(self) -> RealRows:
        """List each window as it was recorded. After a clean one come its copies with one jammer and with two."""
        import numpy as np

        recorded = [
            (place, window, self._mask(name))
            for place, stream in enumerate(self.streams)
            for window, name in stream.labels.items()
        ]
        copies = [1 if mask else 3 for *_, mask in recorded]
        stream, window, label = np.repeat(np.array(recorded, np.int64), copies, axis=0).T.copy()
        jammers = np.concatenate([np.arange(count) for count in copies])
        part, snr_db = np.where(jammers, "added", np.where(label, "real", "clean")), np.full(len(label), np.nan)
        for count in (1, 2):
            label[jammers == count], snr_db[jammers == count] = self._jammers(count, copies.count(3))
        return RealRows(label, snr_db, np.array([each.receiver for each in self.streams])[stream], part, stream, window)

    def test_only_error(self) -> RfibenchError:
        return RfibenchError(
            f"{self.name} is for testing alone, and its only split is {SPLIT}; train on {self.scores}, "
            f"and score that run with rfibench evaluate RUN --data {self.name}."
        )

    def _mask(self, name: str) -> int:
        return sum(1 << self.classes.index(kind) - 1 for kind in name.split("+") if kind != CLEAN)

    def _jammers(self, count: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Assign to each row a set of `count` kinds and a level.

        The sets are dealt out in turn, which spreads them over the receivers. The levels are shuffled.
        """
        import numpy as np

        from rfibench.dsp.keys import permute, split_key

        sets = np.array([self._mask("+".join(kinds)) for kinds in combinations(self.classes[1:], count)], np.int64)
        places = permute(np.arange(rows), rows, split_key(self.name, count, SPLIT))
        levels_db = np.array(parse_snr(self.snr))
        return sets[np.arange(rows) % len(sets)], levels_db[(2 * places + 1) * len(levels_db) // (2 * rows)]


@functools.cache
def real_suites() -> dict[str, RealSuite]:
    """Return the packaged suites by name, and the newest also by the family's name."""
    paths = (packaged("generators") / "real").glob("*.toml")
    suites = sorted((validate(RealSuite, read_toml(path), path) for path in paths), key=lambda suite: suite.version)
    return {name: suite for suite in suites for name in (suite.family, suite.name)}


def real_suite(name: object) -> RealSuite | None:
    """Return the suite that `gnss-real` or `gnss-real-v1` names. Any other name, or a path, gives None."""
    return real_suites().get(name) if isinstance(name, str) else None


def real_suite_for(suite: str) -> RealSuite | None:
    """Return the newest suite of real recordings on which a synthetic suite's models are scored, if there is one."""
    return max((each for each in real_suites().values() if each.scores == suite), key=lambda s: s.version, default=None)
