import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rfibench.cli import options
from rfibench.cli.output import print_json, print_parts
from rfibench.cli.reading import reading_options, sky_options

if TYPE_CHECKING:
    from rfibench.monitor.mitigation.result import Mitigation, SkyChange
    from rfibench.report.table import Table

MOST_ROWS = 20


def _parts(done: "Mitigation", folder: Path) -> Iterator["Table | str"]:
    """Yield the lines and tables that tell of one stream, whose copy is in this folder."""
    from rfibench.monitor.sky.readings import NOTES
    from rfibench.recordings.file import printable
    from rfibench.report.table import Table

    copy = printable(folder / str(done.out))
    yield f"{done.recording}: {done.duration_s:.6g} s written to {copy}, with {done.cleaned_share:.1%} of it filtered."
    rows = [
        (
            "+".join(each.labels),
            " then ".join(each.methods) or "none would gain",
            f"{each.start_s:.6f}",
            f"{each.end_s:.6f}",
            f"{each.predicted_gain_db:+.1f}" if each.methods else "",
        )
        for each in done.treatments[:MOST_ROWS]
    ]
    headers = "Class", "Method", "Start, s", "End, s", "Predicted gain, dB"
    yield Table(headers, rows, 2) if rows else "No interference was found, so every sample is as it was."
    if more := len(done.treatments) + done.treatments_left_out - len(rows):
        yield f"There are {more:,} more stretches, which --json and the copy's annotations list."
    if done.sky_status == "seen":
        for reading in done.sky:
            yield from _sky_parts(reading)
    elif done.sky_status == "none" and not done.clock_ppm:
        yield f"{NOTES['none']} If the clock may be far off, try --clock-ppm 100."
    elif done.sky_status:
        yield NOTES[done.sky_status]


def _sky_parts(reading: "SkyChange") -> Iterator["Table | str"]:
    """Yield a line that sums up a reading, and the table of its satellites."""
    from rfibench.report.table import Table

    def level(cn0_dbhz: float | None) -> str:
        return "not found" if cn0_dbhz is None else f"{cn0_dbhz:.1f}"

    satellites, rows, gains_db = reading.satellites, [], []
    for each in satellites:
        gain = ""
        if each.before_dbhz is not None and each.after_dbhz is not None:
            gains_db.append(each.after_dbhz - each.before_dbhz)
            gain = f"{gains_db[-1]:+.1f}"
        rows.append((str(each.prn), f"{each.doppler_hz:+.0f}", level(each.before_dbhz), level(each.after_dbhz), gain))
    before = sum(each.before_dbhz is not None for each in satellites)
    after = sum(each.after_dbhz is not None for each in satellites)
    summary = f"{before} before and {after} after"
    if gains_db and reading.labels:
        summary += f", and those in both gained {statistics.fmean(gains_db):.1f} dB"
    yield f"GPS L1 C/A satellites at {reading.time_s:.3f} s ({'+'.join(reading.labels) or 'clean'}): {summary}."
    if rows:
        yield Table(("PRN", "Doppler, Hz", "C/N0 before, dB-Hz", "C/N0 after, dB-Hz", "Gain, dB"), rows, 0)


@click.command("mitigate")
@click.argument("recording")
@click.option(
    "--out",
    required=True,
    type=options.PATH,
    metavar="FILE.sigmf-meta",
    help="The cleaned copy's metadata. Its samples go beside it, as 32-bit floats.",
)
@reading_options
@click.option(
    "--baseline",
    type=options.PATH,
    metavar="RECORDING",
    help="A clean recording of the same receiver, whose passband, spurs and level then count as normal.",
)
@sky_options
@options.as_json
def command(recording: str, out: Path, as_json: bool, **settings: Any) -> None:
    """Write a copy of a recording or a stream with the jammers taken out, for GPS L1 C/A."""
    from rfibench.api.mitigation import mitigate

    done = mitigate(recording, out, **settings)
    if as_json:
        print_json(done)
    else:
        print_parts(part for each in done.recordings or (done,) for part in _parts(each, out.parent))
