"""The signs of a spoofer in one glance at the sky."""

from collections.abc import Iterable, Iterator

from rfibench.monitor.series import decibels
from rfibench.monitor.sky.correlator import Peak, chips_after, weakest_dbhz
from rfibench.monitor.sky.receiver import Glance

RINGING_DB = 18.0  # A receiver's filter gives a peak sidelobes, which lie further under it than this.
REFLECTION_CHIPS, REFLECTION_HZ = 10.0, 100.0  # A reflection comes within 3 km, and with the satellite's Doppler shift.
FEWEST_DOUBLED = 2  # PRNs whose second peak cannot be a reflection,
FEWEST_REFLECTED = 4  # or PRNs whose second peak could be one. Two are enough if they are most of the sky.
MOST_IN_VIEW = 15
STRONGEST_DBHZ, FEWEST_TOO_STRONG = 54.5, 4  # A good antenna lifts one or two high satellites over this.
EQUAL_DB = 1.5  # Elevation spreads a real sky over 10 dB or more.
FEWEST_EQUAL, FEWEST_EQUAL_IF_ALL = 8, 6
CLEAR_DB = 5.0  # Satellites near the weakest that can be seen are alike only because the others are lost.


def evidence_of_spoofing(glance: Glance) -> Iterator[str]:
    """Yield a phrase for each sign that the glance shows."""
    strongest, levels = glance.strongest, glance.levels_dbhz
    first = {peak.prn: peak for peak in strongest}
    seconds = [peak for peak in glance.peaks if _is_second_peak(peak, first[peak.prn])]
    if _are_too_many(seconds, first, glance):
        yield f"two peaks for PRN {_listed(seconds)}"
    if len(first) > MOST_IN_VIEW:
        yield f"{len(first)} satellites, more than a sky holds"
    if len(strong := [peak for peak in strongest if glance.cn0_dbhz(peak) > STRONGEST_DBHZ]) >= FEWEST_TOO_STRONG:
        yield f"implausible power, over {STRONGEST_DBHZ} dB-Hz, for PRN {_listed(strong)}"
    equal = [peak for peak in strongest if glance.cn0_dbhz(peak) > levels[0] - EQUAL_DB]
    enough = FEWEST_EQUAL_IF_ALL if len(equal) == len(first) else FEWEST_EQUAL
    if len(equal) >= enough and levels[0] > weakest_dbhz(glance.periods) + CLEAR_DB:
        yield f"equal power, within {EQUAL_DB} dB, for PRN {_listed(equal)}"


def _is_second_peak(peak: Peak, first: Peak) -> bool:
    """Both must last. Lost samples also give each code two peaks, but one before the gap and one after it."""
    return peak is not first and peak.steady and first.steady and decibels(first.power / peak.power) < RINGING_DB


def _are_too_many(seconds: list[Peak], first: dict[int, Peak], glance: Glance) -> bool:
    """Say whether reflections cannot account for these second peaks."""
    doubled = [peak for peak in seconds if not _may_be_reflection(peak, first[peak.prn])]
    clear = [peak for peak in doubled if glance.cn0_dbhz(peak) > weakest_dbhz(glance.periods) + CLEAR_DB]
    # A reflection can outdo a satellite that is blocked, so one such PRN must be far off, or be all that there is.
    far = [peak for peak in clear if abs(chips_after(peak.delay_chips, first[peak.prn].delay_chips)) > REFLECTION_CHIPS]
    if far or len(doubled) >= FEWEST_DOUBLED or len(clear) == len(first) > 0:
        return True
    return len(seconds) >= FEWEST_REFLECTED or (len(seconds) >= FEWEST_DOUBLED and len(seconds) > len(first) / 2)


def _may_be_reflection(weaker: Peak, stronger: Peak) -> bool:
    later = 0 < chips_after(weaker.delay_chips, stronger.delay_chips) < REFLECTION_CHIPS
    return bool(later and abs(weaker.doppler_hz - stronger.doppler_hz) < REFLECTION_HZ)


def _listed(peaks: Iterable[Peak]) -> str:
    return ", ".join(map(str, sorted(peak.prn for peak in peaks)))
