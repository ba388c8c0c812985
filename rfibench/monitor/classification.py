"""What classifying recordings gives, and its forms as files."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from rfibench.csv_files import to_csv
from rfibench.files import Document, Frozen
from rfibench.monitor.events import Event, Incident
from rfibench.monitor.sky.readings import NOTES, SkyReading, SkyStatus
from rfibench.recordings.description import annotated
from rfibench.recordings.recording import Recording

MOST_EVENTS = 10_000  # and incidents, of one recording, that a result lists. The log has all.


class Refused(Frozen):
    """One recording among many that could not be classified, and the message that says why."""

    recording: str
    error: str


class Classification(Document):
    """The share of windows that got each label, the events and the incidents.

    A window may have several labels, and `clean` means none. `events_left_out` counts those past `MOST_EVENTS`.
    `sky` lists the satellites over time. `sky_status` says whether any were seen, and `sky_note` says that in words.

    For many files or streams, `recordings` holds each one's own result, the counts are totals over those that were
    classified, a value on which they differ is null, and only they have a `sky`.
    """

    recording: str | None
    model: str
    sample_rate_hz: float | None
    duration_s: float
    windows: int
    shares: dict[str, float]
    events: tuple[Event, ...]
    incidents: tuple[Incident, ...] = ()
    events_left_out: int = 0
    sky: tuple[SkyReading, ...] = ()
    sky_status: SkyStatus | None = "off"
    sky_note: str = NOTES["off"]
    recordings: "tuple[Classification | Refused, ...]" = ()

    @property
    def refused(self) -> list[Refused]:
        return [each for each in self.recordings if isinstance(each, Refused)]

    @property
    def classified(self) -> "list[Classification]":
        """The result for each recording that has one."""
        return [each for each in self.recordings or (self,) if isinstance(each, Classification)]


def shares_of(counts: Counter[str], windows: int, classes: Iterable[str] = ()) -> dict[str, float]:
    """Every class comes first, in order, and then each other label that was given."""
    return {label: counts[label] / windows for label in dict.fromkeys([*classes, *counts])}


def combined(recordings: Sequence[Classification | Refused]) -> Classification:
    """The totals of many recordings, of which at least one was classified."""
    done, counts = [each for each in recordings if isinstance(each, Classification)], Counter[str]()
    for each in done:
        counts.update({label: round(share * each.windows) for label, share in each.shares.items()})
    return Classification(
        recording=_shared(each.recording for each in recordings),
        model=done[0].model,
        sample_rate_hz=_shared(each.sample_rate_hz for each in done),
        duration_s=sum(each.duration_s for each in done),
        windows=(windows := sum(each.windows for each in done)),
        shares=shares_of(counts, windows),
        events=tuple(event for each in done for event in each.events),
        incidents=tuple(incident for each in done for incident in each.incidents),
        events_left_out=sum(each.events_left_out for each in done),
        sky_status=(sky_status := _shared(each.sky_status for each in done)),
        sky_note=NOTES[sky_status],
        recordings=tuple(recordings),
    )


def _shared(values: Iterable[Any]) -> Any:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def events_csv(events: Iterable[Event], header: bool = True) -> str:
    rows = (list(event.model_dump(mode="json", exclude={"type"}).values()) for event in events)
    return to_csv([*[list(Event.model_fields)] * header, *rows])


def sigmf_annotations(recording: Recording, events: tuple[Event, ...]) -> str:
    """A SigMF metadata file for the recording's samples. Edges are at radio frequency where that is known."""

    def annotation(event: Event) -> dict[str, Any]:
        start, end = (round(time_s * recording.sample_rate_hz) for time_s in (event.start_s, event.end_s))
        keys = {
            "core:sample_start": start,
            "core:sample_count": end - start,
            "core:label": event.label,
            "core:generator": "rfibench",
        }
        if event.low_hz is not None and event.high_hz is not None:
            centre_hz = event.centre_frequency_hz or recording.if_frequency_hz or 0
            keys |= {
                "core:freq_lower_edge": centre_hz + event.low_hz,
                "core:freq_upper_edge": centre_hz + event.high_hz,
            }
        confidence = "" if event.confidence is None else f", confidence {event.confidence}"
        evidence = f": {event.evidence}" if event.evidence else ""
        return keys | {"core:comment": f"model-labelled{confidence}{evidence}"}

    return json.dumps(annotated(recording, map(annotation, events)), indent=2) + "\n"
