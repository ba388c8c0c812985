"""Events and incidents in words, for a terminal and for the report."""

from rfibench.monitor.classification import Classification
from rfibench.monitor.events import Event, Incident


def seconds(time_s: float | None) -> str:
    """With the unit that suits it, from microseconds to hours."""
    if time_s is None:
        return ""
    scale, unit = next(
        (each for each in ((3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms")) if time_s >= each[0]), (1e-6, "µs")
    )
    return f"{time_s / scale:.4g} {unit}"


def start_of(incident: Incident) -> str:
    if incident.start_time:
        return f"{incident.start_time:%Y-%m-%d %H:%M:%S.%f}"[:-3] + " UTC"
    return f"{incident.start_s:.6f} s"


def measures(event: Event) -> str:
    """An emitter's label, with whatever was measured of it."""
    parts = []
    if event.frequency_hz is not None and event.label == "cw":
        parts.append(f"at {event.frequency_hz / 1e6:+.4f} MHz")
    elif event.low_hz is not None and event.high_hz is not None:
        parts.append(f"{event.low_hz / 1e6:+.3f} to {event.high_hz / 1e6:+.3f} MHz")
    if event.pulse_width_s:
        parts.append(f"{seconds(event.pulse_width_s)} wide")
    if event.period_s:
        parts.append(f"every {seconds(event.period_s)}")
    if event.evidence:
        parts.append(f"by {event.evidence}")
    return f"{event.label} {', '.join(parts)}".strip()


def loss(of: Event | Incident, unit: str = "") -> str:
    """Write the lost C/N0 so that it shows whether it was measured."""
    forms = {None: "", "measured": "{:.1f}{}", "predicted": "{:.1f}{} (predicted)", "at-least": "{:.1f}{} or more"}
    return forms[of.cn0_loss_basis].format(of.cn0_loss_db, unit)


def sky_in_words(found: Classification) -> str:
    """List the first satellites that were seen, or say why there are none."""
    first = next((reading for reading in found.sky if reading.satellites), None)
    if first is None:
        return found.sky_note
    listed = ", ".join(f"{satellite.prn} ({satellite.cn0_dbhz:.1f})" for satellite in first.satellites)
    return f"GPS L1 C/A satellites at {first.time_s:g} s, as PRN (C/N0 in dB-Hz): {listed}."
