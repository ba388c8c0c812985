"""`events.jsonl`: appending to it, taking it up again after a kill, and reading it in flat memory."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from rfibench.monitor.events import Incident
from rfibench.monitor.lines import End, EventLine, Line, Start, Status, as_json

LOG = "events.jsonl"
TAIL_BYTES = 2**24  # of an earlier log that a restart reads, so that its length does not matter
LONGEST_LINE_BYTES = 2**20
_KINDS: dict[bytes, type[Line]] = {
    f'{{"type": "{kind.model_fields["type"].default}"'.encode(): kind for kind in (EventLine, Start, End, Status)
}


def kind_of(text: bytes) -> type[Line] | None:
    """Tell the kind of a line from its first bytes alone."""
    return _KINDS.get(text[: text.find(b",", 0, 20)])


def parsed(text: bytes) -> Line | None:
    """Parse a line, or give None if it is damaged, as the last one may be after a kill."""
    try:
        return kind.model_validate_json(text) if (kind := kind_of(text)) else None
    except ValidationError:
        return None


def lines_of(path: Path, last_bytes: int | None = None) -> Iterator[bytes]:
    """Yield the lines of a log, or only the whole ones in its last bytes."""
    with path.open("rb") as file:
        if last_bytes and path.stat().st_size > last_bytes:
            file.seek(-last_bytes, io.SEEK_END)
            file.readline(LONGEST_LINE_BYTES)
        yield from iter(lambda: file.readline(LONGEST_LINE_BYTES), b"")


def replayed(texts: Iterable[bytes], on_missing: Callable[[Line], None]) -> Iterator[End | Status]:
    """Yield the incidents' ends and the statuses.

    If the last incident has no end, `on_missing` gets what its last status knew: the events that were going on, and
    an end that is marked `interrupted`.
    """
    latest: Start | Status | None = None
    since: deque[bytes] = deque(maxlen=1000)  # Only these are ever parsed, since there may be millions.
    for text in texts:
        if kind_of(text) is EventLine:
            since.append(text)
        elif isinstance(line := parsed(text), Start | End | Status):
            latest = None if isinstance(line, End) else line
            since.clear()
            if not isinstance(line, Start):
                yield line
    if latest is None or (incident := latest if isinstance(latest, Start) else latest.incident) is None:
        return
    ended = [event for event in map(parsed, since) if isinstance(event, EventLine)]
    known = {(event.label, event.start_s) for event in ended}
    going_on = latest.events if isinstance(latest, Status) else ()
    cut_short = [EventLine(**dict(event)) for event in going_on if (event.label, event.start_s) not in known]
    for event in cut_short:
        on_missing(event)
    events = [*ended, *cut_short]
    changes: dict[str, Any] = {
        "type": "end",
        "end_s": max([incident.end_s or incident.start_s, *(event.end_s for event in events)]),
        "labels": tuple(dict.fromkeys([*incident.labels, *(event.label for event in events)])),
        "longest": tuple({event.label: event.as_event() for event in events}.values()),
    }
    parts: list[Incident | EventLine] = [incident, *events]
    known_losses = (each for each in parts if each.cn0_loss_db is not None)
    if worst := max(known_losses, key=lambda each: each.cn0_loss_db or 0, default=None):
        changes |= {"cn0_loss_db": worst.cn0_loss_db, "cn0_loss_basis": worst.cn0_loss_basis}
    on_missing(End(**dict(incident) | changes, interrupted=True))


def open_to_append(path: Path) -> BinaryIO:
    """Open a file without a buffer, and end a last line that was cut short, so that it spoils no other."""
    file = path.open("a+b", buffering=0)
    if file.tell():
        file.seek(-1, io.SEEK_END)
        if file.read(1) != b"\n":
            file.write(b"\n")
    return file


def drop_torn_line(path: Path) -> None:
    """Cut off the part of a line that a kill or a full disk left, so that every line is JSON."""
    with path.open("r+b") as file:
        start = file.seek(max(path.stat().st_size - LONGEST_LINE_BYTES, 0))
        tail = file.read()
        if not isinstance(parsed(tail[tail.rfind(b"\n") + 1 :]), Line) and (b"\n" in tail or not start):
            file.truncate(start + tail.rfind(b"\n") + 1)


def encoded(line: Line) -> bytes:
    return as_json(line).encode() + b"\n"
