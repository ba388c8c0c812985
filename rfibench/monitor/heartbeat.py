"""When a stream's status is due: now and then, more often during an incident, and at once when its source stalls."""

import time
from datetime import UTC, datetime

from rfibench.monitor.lines import Status
from rfibench.monitor.sky.readings import NOTES, SkyStatus, level_of_sky
from rfibench.monitor.tally import Tally

QUIET_S = 5.0
BUSY_S = 0.6  # so that a kill loses at most a second of an incident
STALL_S = 2.0  # without samples


class Heartbeat:
    def __init__(self, sky: bool) -> None:
        self.sky_status: SkyStatus = "too-short" if sky else "off"
        self.heard_at, self.due_at, self.state = time.monotonic(), 0.0, ""

    def heard(self) -> None:
        self.heard_at = time.monotonic()

    def beat(self, tally: Tally | None, stopped: bool = False) -> Status | None:
        now, incident = time.monotonic(), tally and tally.incident
        state = "waiting" if tally is None else "incident" if incident else "clean"
        state = "stopped" if stopped else "stalled" if now - self.heard_at > STALL_S else state
        sky_status, levels_dbhz = tally.sky.now() if tally else (self.sky_status, [])
        if (state, sky_status) == (self.state, self.sky_status) and now < self.due_at:
            return None
        if {state, self.state} == {"clean", "incident"} and now < self.due_at - QUIET_S + BUSY_S and state == "clean":
            return None  # Incidents that come and go faster than this have lines of their own.
        self.state, self.due_at = state, now + (BUSY_S if state == "incident" else QUIET_S)
        self.sky_status = sky_status
        return Status(
            state=state,
            time=datetime.now(UTC),
            time_s=round(tally.now_s, 6) if tally else 0.0,
            windows=tally.windows if tally else 0,
            silent_s=round(now - self.heard_at, 1),
            power_dbfs=tally.power_dbfs if tally else None,
            sky_status=sky_status,
            sky_note=NOTES[sky_status],
            satellites=len(levels_dbhz),
            cn0_dbhz=level_of_sky(levels_dbhz),
            incident=incident.so_far() if incident else None,
            events=tally.ongoing() if tally else (),
        )
