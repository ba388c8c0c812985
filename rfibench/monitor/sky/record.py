"""What has been seen of the sky in one recording, in fixed memory."""

from collections import deque

from rfibench.monitor.sky.readings import SkyReading, SkyStatus
from rfibench.monitor.sky.receiver import READING_GLANCES, Glance, mean_satellites
from rfibench.monitor.thinned import Thinned

MOST_READINGS = 2000
READING_S = 1.0  # A reading is made after this long, or as soon as it has all its glances.
ALIKE_DB = 1.5  # Glances that differ by more are of another sky, and are not averaged.
# A recording has the last of these that holds for any of its captures.
STATUSES: tuple[SkyStatus, ...] = ("off", "out-of-band", "too-short", "none", "seen")


class SkyRecord:
    """Makes readings from glances. Each reading is the mean of the latest glances that agree with each other."""

    def __init__(self) -> None:
        self.status: SkyStatus = "off"
        self._latest: Glance | None = None
        self.readings: Thinned[SkyReading] = Thinned(MOST_READINGS)
        self._alike: deque[Glance] = deque(maxlen=READING_GLANCES)
        self._unread_s: list[float] = []  # the times of the glances that are in no reading yet

    def note(self, status: SkyStatus) -> None:
        self.status = max(self.status, status, key=STATUSES.index)

    def now(self) -> tuple[SkyStatus, list[float]]:
        """Return the status as of the latest glance, and the C/N0 of each satellite in it."""
        if self._latest is None:
            return self.status, []
        return "seen" if self._latest.peaks else "none", self._latest.levels_dbhz

    def add(self, glance: Glance, time_s: float) -> None:
        if self._alike and glance.distance_db(self._alike[-1]) > ALIKE_DB:
            self.cut()
        self.note("seen" if glance.peaks else "none")
        self._latest = glance
        self._alike.append(glance)
        self._unread_s.append(time_s)
        if len(self._unread_s) == READING_GLANCES or time_s - self._unread_s[0] >= READING_S:
            self._read()

    def cut(self) -> None:
        """Finish the reading in hand, and average no later glance with those before."""
        self._read()
        self._alike.clear()

    def _read(self) -> None:
        if self._unread_s:
            self.readings.add(SkyReading(time_s=round(self._unread_s[0], 6), satellites=mean_satellites(self._alike)))
        self._unread_s = []
