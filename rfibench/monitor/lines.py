"""What the monitor says as it works. Each is one line of `--jsonl` and of `events.jsonl`, with its kind in `type`."""

import base64
import json
from datetime import datetime
from typing import Literal

import numpy as np
from pydantic import Field

from rfibench.files import Frozen
from rfibench.monitor.events import Event, Incident
from rfibench.monitor.sky.readings import NOTES, SkyStatus

EXCERPT_SAMPLES = 2048


class Excerpt(Frozen):
    """A few samples from an incident's peak, around the band's centre, as `ci8` in Base64."""

    sample_rate_hz: float
    ci8: str

    @classmethod
    def of(cls, x: np.ndarray, sample_rate_hz: float) -> "Excerpt":
        """The part of a window around its strongest sample, or its start if no part stands out."""
        x = x - x.mean()
        sizes = np.abs(x)
        middle = int(sizes.argmax()) if sizes.max() > 4 * sizes.mean() else 0
        start = max(min(middle - EXCERPT_SAMPLES // 2, len(x) - EXCERPT_SAMPLES), 0)
        values = x[start : start + EXCERPT_SAMPLES].astype(np.complex64).view(np.float32)
        packed = np.rint(values * (127 / max(sizes.max(), 1e-30))).astype(np.int8).tobytes()
        return cls(sample_rate_hz=sample_rate_hz, ci8=base64.b64encode(packed).decode())

    def samples(self) -> np.ndarray:
        values = np.frombuffer(base64.b64decode(self.ci8), np.int8).astype(np.float32)
        return values[: len(values) // 2 * 2].view(np.complex64)


class EventLine(Event):
    type: Literal["event"] = "event"

    def as_event(self) -> Event:
        return Event.model_construct(**{key: value for key, value in self if key != "type"})


class Start(Incident):
    type: Literal["start"] = "start"


class End(Incident):
    """`events` is their number, and `longest` has each label's longest. `levels` has each label's pairs of seconds and
    dB. An `interrupted` incident was cut short by a kill."""

    type: Literal["end"] = "end"
    events: int = 0
    longest: tuple[Event, ...] = ()
    levels: dict[str, list[tuple[float, float]]] = Field(default_factory=dict)
    excerpt: Excerpt | None = None
    interrupted: bool = False


class Status(Frozen):
    """A stream's heartbeat. `time_s` is how much has been read, and `incident` and `events` are what is going on."""

    type: Literal["status"] = "status"
    state: Literal["waiting", "clean", "incident", "stalled", "stopped"]
    time: datetime
    time_s: float
    windows: int
    silent_s: float  # since the last samples came
    power_dbfs: float | None = None
    sky_status: SkyStatus = "off"
    sky_note: str = NOTES["off"]
    satellites: int = 0
    cn0_dbhz: float | None = None  # the mean of the four strongest satellites
    incident: Incident | None = None
    events: tuple[Event, ...] = ()


Line = EventLine | Start | End | Status


def as_json(line: Line, excerpt: bool = True) -> str:
    """`type` comes first, so that a reader can pick lines by their start."""
    return json.dumps({"type": line.type} | line.model_dump(mode="json", exclude=None if excerpt else {"excerpt"}))
