"""What the monitor reports of the satellites."""

import statistics
from collections.abc import Iterable
from typing import Literal

from rfibench.files import Frozen

SkyStatus = Literal["seen", "none", "too-short", "out-of-band", "off"]

_BLIND = "so noise may fill the band even where it is called clean."
NOTES: dict[SkyStatus | None, str] = {
    "seen": "GPS L1 C/A satellites were seen.",
    "none": f"No GPS L1 C/A satellite was seen, {_BLIND}",
    "too-short": f"The recording is too short to look for satellites, {_BLIND}",
    "out-of-band": f"GPS L1 lies outside the band and no satellite was looked for, {_BLIND}",
    "off": f"No satellite was looked for, {_BLIND}",
    None: f"In some recordings no satellite was seen or looked for, {_BLIND}",
}


class Satellite(Frozen):
    """One satellite. `doppler_hz` is its carrier's distance from L1, which includes the error of the clock."""

    prn: int
    cn0_dbhz: float
    doppler_hz: float


class SkyReading(Frozen):
    """The satellites that were seen around `time_s` from the recording's start, in the order of their PRNs."""

    time_s: float
    satellites: tuple[Satellite, ...]


def level_of_sky(levels_dbhz: Iterable[float]) -> float | None:
    """Sum up a sky in one figure, which is the mean C/N0 of its four strongest satellites."""
    strongest = sorted(levels_dbhz)[-4:]
    return round(statistics.fmean(strongest), 1) if strongest else None
