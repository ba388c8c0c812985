"""From glances at the sky to the events `weak-sky` and `spoofing`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rfibench.monitor.events import SPOOFING, WEAK_SKY, Event
from rfibench.monitor.sky.losses import FALL_DB, Loss, with_loss
from rfibench.monitor.sky.receiver import Glance
from rfibench.monitor.sky.spoofing import evidence_of_spoofing
from rfibench.monitor.thinned import Thinned

RECOVERED_DB = 2.5  # A weak sky lasts until it is back within this.
MOST_LOSSES = 64  # that are kept of one event


@dataclass(eq=False)
class Alarm:
    """A weak or spoofed sky so far. `disturbed_s` is the part of it in which an emitter was on as well."""

    label: str
    start_s: float
    end_s: float
    disturbed_s: float = 0.0
    evidence: str | None = None
    losses: Thinned[Loss] = field(default_factory=lambda: Thinned(MOST_LOSSES))

    def event(self) -> Event:
        times = {"start_s": round(self.start_s, 9), "end_s": round(self.end_s, 9)}
        return with_loss(Event(label=self.label, evidence=self.evidence, **times), self.losses.items)


class Raised(NamedTuple):
    alarm: Alarm


class Cleared(NamedTuple):
    alarm: Alarm


class Seeing(NamedTuple):
    """A glance in its setting: whether any emitter is on, and whether one of them could explain a loss."""

    glance: Glance
    start_s: float
    end_s: float
    loss: Loss | None
    has_emitter: bool
    is_explained: bool


class Alarms:
    """Holds one alarm at most, since a spoofer explains a weak sky.

    A lone burst can spoil one glance, so a weak sky, and the end of an alarm, take two glances in a row. `doubt` holds
    the first of them, with the label that it calls for.
    """

    def __init__(self) -> None:
        self.alarm: Alarm | None = None
        self.doubt: tuple[str | None, Seeing] | None = None
        self._glances = 0

    @property
    def all_is_well(self) -> bool:
        return self.alarm is None and self.doubt is None

    def add(self, seeing: Seeing) -> Iterator[Raised | Cleared]:
        evidence, self._glances = "; ".join(evidence_of_spoofing(seeing.glance)), self._glances + 1
        label = SPOOFING if evidence else WEAK_SKY if self._is_weak(seeing) else None
        doubt, self.doubt = self.doubt, None
        if label != (self.alarm and self.alarm.label):
            if label != SPOOFING and not (doubt and doubt[0] == label):
                self.doubt = label, seeing
                return
            yield from self._change(label, doubt[1] if doubt and doubt[0] == label else seeing)
        if self.alarm:
            self.alarm.evidence = max(evidence, self.alarm.evidence or "", key=len) or None
            self._take(self.alarm, seeing)

    def continue_to(self, time_s: float, has_emitter: bool) -> None:
        """Let the alarm last up to this time, unless a glance has just put it in doubt."""
        if self.alarm and not self.doubt and time_s > self.alarm.end_s:
            self.alarm.disturbed_s += (time_s - self.alarm.end_s) * has_emitter
            self.alarm.end_s = time_s

    def close(self, end_s: float) -> Iterator[Raised | Cleared]:
        """End the capture. If it was too short for a second glance, the one glance decides."""
        if self.doubt and self._glances == 1:
            yield from self._change(*self.doubt)
        if alarm := self.alarm:
            alarm.end_s, self.alarm = end_s, None
            yield Cleared(alarm)

    def _is_weak(self, seeing: Seeing) -> bool:
        if self.alarm and self.alarm.label == WEAK_SKY:
            return bool(seeing.loss and seeing.loss.fall_db > RECOVERED_DB)
        return bool(seeing.loss and seeing.loss.fall_db > FALL_DB and not seeing.is_explained)

    def _change(self, label: str | None, first: Seeing) -> Iterator[Raised | Cleared]:
        if alarm := self.alarm:
            alarm.end_s, self.alarm = first.start_s, None
            yield Cleared(alarm)
        if label:
            self.alarm = Alarm(label, first.start_s, first.start_s)
            self._take(self.alarm, first)
            yield Raised(self.alarm)

    def _take(self, alarm: Alarm, seeing: Seeing) -> None:
        self.continue_to(seeing.end_s, seeing.has_emitter)
        if seeing.loss and alarm.label == WEAK_SKY and not seeing.is_explained:
            alarm.losses.add(seeing.loss)
