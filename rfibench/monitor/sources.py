"""Opening many files in turn, so that a bad one stops none of the others."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rfibench.errors import RfibenchError
from rfibench.recordings.file import printable
from rfibench.recordings.flags import Flags
from rfibench.recordings.readers import open_recordings
from rfibench.recordings.recording import Recording


class Failure(NamedTuple):
    """A recording that cannot be classified, and why. Any verdicts on it that came before are void."""

    title: str
    error: RfibenchError | OSError

    @property
    def message(self) -> str:
        """The cause, as text that any output takes."""
        if isinstance(self.error, OSError):
            return f"{self.error.strerror or self.error}."
        return printable(self.error)


def told_apart(paths: Sequence[Path]) -> list[tuple[Path, str]]:
    """Pair each distinct path with as many of the folders above it as tell apart those that share a name."""
    named = {Path(os.path.abspath(path)): path for path in paths}  # noqa: PTH100  (A link keeps its own name.)
    depth = 1
    while len({path.parts[-depth:] for path in named}) < len(named):
        depth += 1
    return [
        (path, printable("".join(f"{part}/" for part in absolute.parts[1:][-depth:-1])))
        for absolute, path in named.items()
    ]


def open_sources(paths: Sequence[Path], flags: Flags) -> Iterator[Recording | Failure]:
    """Yield each stream of each file, under a name that no other has."""
    for path, folders in (named := told_apart(paths)):
        try:
            for recording in open_recordings(path, flags):
                yield replace(recording, name=folders + recording.name)
        except RfibenchError as error:
            title = folders + printable(path.name)  # Among many, the message goes into a result, which holds no path.
            yield Failure(
                title, RfibenchError(printable(error).replace(printable(path), title)) if len(named) > 1 else error
            )
        except OSError as error:
            yield Failure(folders + printable(path.name), error)
