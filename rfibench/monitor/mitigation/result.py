"""What cleaning a recording gives."""

from rfibench.files import Document, Frozen
from rfibench.monitor.sky.readings import SkyStatus


class Treatment(Frozen):
    """A stretch with interference, in seconds from the recording's first sample, and the filters that it got in turn.

    Without `methods` it was left as it was, since no filter would have gained. `predicted_gain_db` is of C/N0.
    """

    start_s: float
    end_s: float
    labels: tuple[str, ...]
    methods: tuple[str, ...]
    predicted_gain_db: float


class SatelliteChange(Frozen):
    """One satellite's C/N0 in the recording and in its cleaned copy. It is null where the satellite was not found."""

    prn: int
    doppler_hz: float
    before_dbhz: float | None
    after_dbhz: float | None


class SkyChange(Frozen):
    """The satellites in up to 100 ms from `time_s`, where the monitor gave these `labels`."""

    time_s: float
    labels: tuple[str, ...]
    satellites: tuple[SatelliteChange, ...]


class Mitigation(Document):
    """What was done to a recording, and what the satellites gained. `out` is the name of its copy's metadata file.

    `cleaned_share` is the share of samples that went through a filter. `treatments_left_out` counts those that are
    too many to list. `clock_ppm` is the largest error of the clock that the search for satellites allowed. For a file
    with several streams, `recordings` holds each one's own result, and only the counts are given for the whole.
    """

    recording: str
    out: str | None
    sample_rate_hz: float | None
    samples: int
    duration_s: float
    cleaned_share: float
    treatments: tuple[Treatment, ...] = ()
    treatments_left_out: int = 0
    sky: tuple[SkyChange, ...] = ()
    sky_status: SkyStatus | None = None
    clock_ppm: float | None = None
    recordings: "tuple[Mitigation, ...]" = ()


def combined(recording: str, streams: list[Mitigation]) -> Mitigation:
    """Add up the results of a file's streams."""
    samples = sum(each.samples for each in streams)
    return Mitigation(
        recording=recording,
        out=None,
        sample_rate_hz=None,
        samples=samples,
        duration_s=sum(each.duration_s for each in streams),
        cleaned_share=sum(each.cleaned_share * each.samples for each in streams) / samples,
        recordings=tuple(streams),
    )
