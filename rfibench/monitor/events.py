"""Events and incidents, as results and logs hold them."""

from datetime import datetime
from typing import Literal

from rfibench.files import Frozen

SILENT, NOT_FINITE, POWER_STEP, SATURATED = "silent", "non-finite", "power-step", "saturated"
WEAK_SKY, SPOOFING = "weak-sky", "spoofing"
LossBasis = Literal["measured", "predicted", "at-least"]


class Event(Frozen):
    """One emitter, or one fault of the receiver, for as long as it lasts. What is unknown, or does not apply, is null.

    `start_s` and `end_s` count from the recording's first sample, and `start_time` is in UTC. Frequencies count from
    the band's centre, which lies at the recording's IF and at the radio frequency `centre_frequency_hz`.
    `power_dbfs` and `over_floor_db` are of all that was received, and `jnr_db` is of this emitter alone.
    `cn0_loss_db` is what GPS L1 C/A lost during the event, and `evidence` names the signs of a spoofer.
    """

    start_s: float
    end_s: float
    label: str
    confidence: float | None = None
    power_dbfs: float | None = None
    over_floor_db: float | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    recording: str | None = None
    start_time: datetime | None = None
    centre_frequency_hz: float | None = None
    jnr_db: float | None = None
    frequency_hz: float | None = None
    period_s: float | None = None
    pulse_width_s: float | None = None
    cn0_loss_db: float | None = None
    cn0_loss_basis: LossBasis | None = None
    evidence: str | None = None


class Incident(Frozen):
    """Events that lie closer together than the hold. `end_s` is null in the notice of its start.

    `labels` are those of its events, and `peak_s` is when its strongest emitter reached `peak_jnr_db`.
    `cn0_loss_db` is the largest loss of its events, and `cn0_loss_basis` is that event's.
    """

    start_s: float
    end_s: float | None
    start_time: datetime | None = None
    labels: tuple[str, ...]
    peak_jnr_db: float | None = None
    peak_s: float | None = None
    cn0_loss_db: float | None = None
    cn0_loss_basis: LossBasis | None = None
    recording: str | None = None

    @property
    def length_s(self) -> float:
        return (self.end_s or self.start_s) - self.start_s
