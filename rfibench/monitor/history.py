"""What a report shows of one folder's log, in fixed memory however long that is."""

from collections import Counter, defaultdict, deque
from datetime import datetime, timedelta
from pathlib import Path

from rfibench.errors import RfibenchError
from rfibench.files import read_json
from rfibench.monitor.classification import Classification
from rfibench.monitor.lines import End, Line, Status
from rfibench.monitor.log import LOG, lines_of, replayed
from rfibench.monitor.sky.readings import level_of_sky
from rfibench.monitor.tally import HOLD_S
from rfibench.monitor.thinned import Thinned

RESULT = "classification.json"
MOST_INCIDENTS = 2000  # the latest, which are listed
MOST_PICTURED = 8  # the strongest
MOST_SKY_POINTS, MOST_SKY_CURVES = 2000, 32
LONGEST_QUIET = timedelta(seconds=15)  # between two heartbeats of a monitor that is running

SkyPoint = tuple[datetime | float, float | None]  # a time, in UTC or in seconds, and the C/N0 then if any was seen


class History:
    """The incidents of one folder, and the satellites that it saw.

    `watched` holds the stretches in which a stream was being read, and `partial` says that older lines were not read.
    `sky` holds named curves of C/N0 against time.
    """

    def __init__(self, name: str, since: datetime | None = None) -> None:
        self.name, self.since, self.partial = name, since, False
        self.incidents: deque[End] = deque(maxlen=MOST_INCIDENTS)
        self.strongest: list[End] = []
        self.watched: deque[tuple[datetime, datetime]] = deque(maxlen=MOST_INCIDENTS)
        self.labels: Counter[str] = Counter()
        self.count = self.untimed = self.stalls = 0
        self.status: Status | None = None
        self.sky_note: str | None = None
        self.sky: defaultdict[str, Thinned[SkyPoint]] = defaultdict(lambda: Thinned(MOST_SKY_POINTS))

    @classmethod
    def of(cls, folder: Path, name: str, since: datetime | None = None) -> "History":
        history = cls(name, since)
        if (folder / LOG).is_file():
            for line in replayed(lines_of(folder / LOG), history.add):
                history.add(line)
            if history.status is None and (folder / RESULT).is_file():
                history.add_sky(read_json(Classification, folder / RESULT))
        elif (folder / RESULT).is_file():
            for recording in read_json(Classification, folder / RESULT).classified:
                history._add_events(recording)
        else:
            raise RfibenchError(f"{folder} holds no {LOG}; name a folder that rfibench classify --out wrote.")
        return history

    def add(self, line: Line) -> None:
        if isinstance(line, Status) and not (self.since and line.time < self.since):
            self._add_status(line)
        elif isinstance(line, End):
            if self.since and line.start_time is None:
                self.untimed += 1
            elif not (
                self.since and line.start_time and line.start_time + timedelta(seconds=line.length_s) < self.since
            ):
                self._add_incident(line)

    def add_sky(self, found: Classification) -> None:
        """Take the satellites from the result of files: each PRN of one recording, or the level of each of many."""
        self.sky_note = found.sky_note
        prns = sorted({satellite.prn for reading in found.sky for satellite in reading.satellites})
        for reading in found.sky:
            levels = {satellite.prn: satellite.cn0_dbhz for satellite in reading.satellites}
            for prn in prns:
                self.sky[f"PRN {prn}"].add((reading.time_s, levels.get(prn)))
        seen = [each for each in found.classified if found.recordings and each.sky_status == "seen"]
        for each in seen[:MOST_SKY_CURVES]:
            for reading in each.sky:
                level = level_of_sky(satellite.cn0_dbhz for satellite in reading.satellites)
                self.sky[each.recording or ""].add((reading.time_s, level))

    def _add_status(self, status: Status) -> None:
        before, self.status = self.status, status
        running, self.sky_note = ("clean", "incident"), status.sky_note
        if status.state in running and status.sky_status in ("seen", "none"):
            self.sky["the four strongest"].add((status.time, status.cn0_dbhz))
        self.stalls += status.state == "stalled" and not (before and before.state == "stalled")
        heard = status.time - timedelta(seconds=status.silent_s)
        if self.watched and before and before.state in running and status.time - before.time < LONGEST_QUIET:
            self.watched[-1] = self.watched[-1][0], max(heard, self.watched[-1][1])
        elif status.state in running:
            self.watched.append((heard, heard))

    def _add_incident(self, incident: End) -> None:
        self.count += 1
        self.labels.update(incident.labels)
        self.incidents.append(incident.model_copy(update={"excerpt": None}))
        if incident.peak_jnr_db is not None:
            ranked = sorted([*self.strongest, incident], key=lambda each: -(each.peak_jnr_db or 0))
            self.strongest = ranked[:MOST_PICTURED]

    def _add_events(self, found: Classification) -> None:
        """A result from before there were logs has only its events."""
        groups: list[list] = []
        for event in sorted(found.events, key=lambda event: event.start_s):
            if not groups or event.start_s - groups[-1][-1].end_s >= HOLD_S:
                groups.append([])
            groups[-1].append(event)
        for events in groups:
            longest = {event.label: event for event in sorted(events, key=lambda event: event.end_s - event.start_s)}
            self.add(
                End(
                    start_s=events[0].start_s,
                    end_s=events[-1].end_s,
                    start_time=events[0].start_time,
                    labels=tuple(dict.fromkeys(event.label for event in events)),
                    recording=found.recording,
                    events=len(events),
                    longest=tuple(longest.values()),
                )
            )
