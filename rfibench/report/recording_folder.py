"""The folder that `classify --out` writes."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rfibench.errors import RfibenchError
from rfibench.files import Document, Marker, atomic, differences, own_folder, write_derived, write_json
from rfibench.monitor.classification import Classification, events_csv, sigmf_annotations
from rfibench.monitor.history import RESULT, History
from rfibench.monitor.lines import EventLine, Line
from rfibench.monitor.log import LOG, TAIL_BYTES, drop_torn_line, encoded, lines_of, open_to_append, replayed
from rfibench.monitor.overview import Overview
from rfibench.monitor.sources import Failure
from rfibench.monitor.tally import Scanned
from rfibench.recordings.recording import Recording


class Source(Document):
    """Marks a folder from the start, and says whether its log is a stream's, which a restart continues."""

    stream: bool


CLASSIFICATION, SOURCE = Marker(RESULT, Classification), Marker("source.json", Source)
TABLE, PAGE = "events.csv", "report.html"
EACH = "recordings"  # Among many, each recording's annotations and picture lie in a folder of its own within this one.
MOST_PICTURES = 10  # A picture takes as long to draw as thousands of windows take to classify.
LONGEST_NAME = 60
# Another processor, or a release that rounds otherwise, may move the last digit of these.
ROUNDED, LAST_DIGIT = {"confidence", "power_dbfs", "over_floor_db", "jnr_db"}, 0.011
# These have more digits than are sure, or depend on when the sky was looked at, so they are not compared.
FINE = {"low_hz", "high_hz", "frequency_hz", "period_s", "pulse_width_s", "cn0_loss_db", "cn0_loss_basis", "evidence"}


class RecordingFolder:
    """Appends to the log as the work goes, and writes the rest at its end.

    It never replaces the result of other work, nor an edit. A stream continues the log and the table of the last one.
    """

    def __init__(self, path: Path, live: bool, files: ExitStack) -> None:
        self.path, self.live, self.stored = path, live, None if live else CLASSIFICATION.read(path)
        self.history = History(path.name)
        self._found: list[tuple[Recording, Classification]] = []
        self._overviews: dict[int, Overview] = {}
        # The log of files that were classified before is replaced only once the results agree.
        log = files.enter_context(atomic(path / LOG)) if self.stored else path / LOG
        if log.exists():
            drop_torn_line(log)
        self._log = files.enter_context(open_to_append(log))
        # The rows of files are set aside, in case there are more events than the result can list.
        self._table = files.enter_context(open_to_append(path / TABLE) if live else tempfile.TemporaryFile(dir=path))  # noqa: SIM115
        if not self._table.tell():
            self._table.write(events_csv([]).encode())
        if live:
            self.history.partial = self._log.tell() > TAIL_BYTES
            for line in replayed(lines_of(log, TAIL_BYTES), self.write):
                self.history.add(line)
        else:
            self._log.truncate(0)

    def write(self, line: Line) -> None:
        """Append a line to the log, and an event to the table too."""
        self._log.write(encoded(line))
        self.history.add(line)
        if isinstance(line, EventLine):
            self._table.write(events_csv([line], header=False).encode())

    def add(self, scanned: Scanned) -> None:
        """Keep a recording's result, and its picture if it is among the first, or the first with events."""
        if scanned.overview:
            self._overviews[len(self._found)] = scanned.overview
        self._found.append((scanned.recording, scanned.found))
        if len(self._overviews) > MOST_PICTURES:
            del self._overviews[max(self._overviews, key=lambda number: (not self._found[number][1].events, number))]

    def save(self, found: Classification) -> None:
        """Write the result and the other files. A repeat writes only what is missing, unless it has more recordings."""
        repeat = self.stored is not None and self._repeats(self.stored, found)
        if not repeat:
            write_json(self.path / CLASSIFICATION.name, found)
        if not self.live:
            self.history.add_sky(found)
        for path, content in self._files(found):
            if not (repeat and path.exists()):
                write_derived(path, content())
        if found.events_left_out and not (self.live or (repeat and (self.path / TABLE).exists())):
            with atomic(self.path / TABLE) as unfinished, unfinished.open("wb") as table:
                self._table.seek(0)
                shutil.copyfileobj(self._table, table)

    def _repeats(self, stored: Classification, found: Classification) -> bool:
        """Whether the result is the stored one. It is refused unless it at least holds all that is stored."""
        now = {each.recording: each for each in found.classified}
        for before in stored.classified:
            if before.recording not in now:
                raise _taken(self.path)
            if keys := _differences(before, now[before.recording]):
                raise RfibenchError(
                    f"{self.path} was made with other settings ({', '.join(keys[:4])}); "
                    "choose another --out, or delete it."
                )
        return (len(stored.recordings), stored.refused) == (len(found.recordings), found.refused)

    def _files(self, found: Classification) -> Iterator[tuple[Path, Callable[[], str | bytes]]]:
        """Yield each file's path, and a function that makes its content only if that is needed."""
        if not (self.live or found.events_left_out):
            yield self.path / TABLE, partial(events_csv, found.events)
        yield self.path / PAGE, partial(_page, self.history)
        names: set[str] = set()
        for number, (recording, own) in enumerate(self._found):
            folder = self.path / EACH / _folder_name(recording.title, names) if found.recordings else self.path
            yield folder / "events.sigmf-meta", partial(sigmf_annotations, recording, own.events)
            if number in self._overviews:
                yield folder / "spectrogram.png", partial(_picture, own, self._overviews[number])


@contextmanager
def open_folder(path: Path, model: str, only: Recording | Failure | None) -> Iterator[RecordingFolder]:
    """Lock the folder, and refuse it before the work if it holds another result. `only` is the recording, if one."""
    live = isinstance(only, Recording) and only.length is None
    with own_folder(path, CLASSIFICATION, SOURCE), ExitStack() as files:
        stored, source = CLASSIFICATION.read(path), SOURCE.read(path)
        if (path / LOG).exists() and not (stored or source):
            raise RfibenchError(f"{path} holds an {LOG} that this command did not write; choose another --out.")
        if (stored or source) and live != bool(source and source.stream):
            raise _taken(path)
        if stored and not live:
            if stored.model != model:
                raise RfibenchError(f"{path} holds the events that {stored.model} found; choose another --out.")
            titles = {each.recording for each in stored.recordings or [stored]}
            if isinstance(only, Recording) and only.title not in titles:
                raise _taken(path)
        if source is None:
            write_json(path / SOURCE.name, Source(stream=live))
        yield RecordingFolder(path, live, files)


def _taken(path: Path) -> RfibenchError:
    return RfibenchError(f"{path} holds the events of another recording; choose another --out.")


def _differences(before: Classification, now: Classification) -> list[str]:
    """List the keys in which two results differ. Those that an earlier release did not write are left out."""
    keys = {"label"}.union(*(event.model_fields_set for event in before.events))
    exact: Any = dict.fromkeys(before.model_fields_set - {"sky"}, True)
    exact["events"] = {"__all__": keys - ROUNDED - FINE}
    if "incidents" in exact:
        exact["incidents"] = {"__all__": {"start_s", "end_s", "labels"}}
    found = []
    for include, tolerance in ((exact, 0.0), ({"events": {"__all__": ROUNDED}}, LAST_DIGIT)):
        old, new = (each.model_dump(mode="json", include=include) for each in (before, now))
        found += differences(old, new, tolerance=tolerance)
    return list(dict.fromkeys(found))


def _folder_name(title: str, taken: set[str]) -> str:
    """Make a name that every file system takes, and that differs from those taken by more than letter case."""
    name = re.sub(r"[^\w.+-]", "_", title)[-LONGEST_NAME:].strip(".") or "_"
    while name.casefold() in taken:
        name += f"-{len(taken) + 1}"
    taken.add(name.casefold())
    return name


def _picture(found: Classification, overview: Overview) -> bytes:
    from rfibench.report.canvas import to_png
    from rfibench.report.recording import recording_overview

    return to_png(recording_overview(found, overview))


def _page(history: History) -> str:
    from rfibench.report.incidents import incidents_page

    return incidents_page([history])
