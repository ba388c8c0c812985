"""Asking the satellites: which of some filters serves them best, and what they had before and after."""

import numpy as np

from rfibench.monitor.mitigation.analytic import as_complex, as_read
from rfibench.monitor.mitigation.result import SatelliteChange
from rfibench.monitor.mitigation.trial import Chain, filtered
from rfibench.monitor.sky.lobe import GLANCE_PERIODS, Tuning
from rfibench.monitor.sky.receiver import SkyReceiver, satellites_in

# A satellite counts by how far it lies over the first, up to the second. One that is stronger may be a jammer's code.
USELESS_DBHZ, AMPLE_DBHZ = 30.0, 50.0


def best_for_satellites(
    samples: np.ndarray, tuning: Tuning | None, clock_ppm: float | None, chains: list[Chain]
) -> Chain | None:
    """Pick the chain that leaves the most and the strongest satellites, or None if there are none to ask."""
    if tuning is None or clock_ppm is None:
        return None
    middle, half = len(samples) // 2, tuning.samples_in(GLANCE_PERIODS) // 2 + 1
    samples, receiver, merits = samples[max(middle - half, 0) : middle + half], SkyReceiver(tuning), {}
    for chain in chains:
        seen = satellites_in(as_read(filtered(as_complex(samples), chain), samples), receiver, clock_ppm)
        merits[chain] = sum(min(max(each.cn0_dbhz, USELESS_DBHZ), AMPLE_DBHZ) - USELESS_DBHZ for each in seen)
    return max(chains, key=merits.__getitem__) if receiver.has_seen else None


def changes(before: np.ndarray, after: np.ndarray, tuning: Tuning, clock_ppm: float) -> tuple[SatelliteChange, ...]:
    """Measure each satellite before and after.

    The cleaned samples come first, since a satellite that is known from them can be measured when it is weaker.
    """
    receiver = SkyReceiver(tuning)
    now = {each.prn: each for each in satellites_in(np.nan_to_num(after, posinf=0, neginf=0), receiver, clock_ppm)}
    was = now
    if not np.array_equal(before, after):
        was = {each.prn: each for each in satellites_in(np.nan_to_num(before, posinf=0, neginf=0), receiver)}
    return tuple(
        SatelliteChange(
            prn=prn,
            doppler_hz=each.doppler_hz,
            before_dbhz=was[prn].cn0_dbhz if prn in was else None,
            after_dbhz=now[prn].cn0_dbhz if prn in now else None,
        )
        for prn, each in sorted((was | now).items())
    )
