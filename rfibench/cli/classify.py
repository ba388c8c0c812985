import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from rfibench.cli import options
from rfibench.cli.output import print_json
from rfibench.cli.reading import reading_options, sky_options
from rfibench.errors import RfibenchError

if TYPE_CHECKING:
    from rfibench.monitor.classification import Classification
    from rfibench.monitor.events import Event, Incident
    from rfibench.monitor.lines import Line

# These are shown if any event has them.
OPTIONAL_COLUMNS = (
    *("Recording", "UTC", "Radio frequency, MHz", "Frequency, kHz", "Period, µs", "Width, µs"),
    *("C/N0 loss, dB", "Evidence"),
)
HEARTBEAT_S = 9.0  # between two lines of status in words, unless the state has changed


def _cells(event: "Event", named: bool = False) -> dict[str, str]:
    from rfibench.monitor.wording import loss

    def shown(value: Any, form: str, scale: float | None = None) -> str:
        return "" if value is None else format(value * scale if scale else value, form)

    def band(centre_hz: float | None, form: str) -> str:
        if centre_hz is None or event.low_hz is None or event.high_hz is None:
            return ""
        return " to ".join(format((centre_hz + edge_hz) / 1e6, form) for edge_hz in (event.low_hz, event.high_hz))

    return {
        "Recording": shown(event.recording if named else None, ""),
        "Class": event.label,
        "Start, s": f"{event.start_s:.6f}",
        "End, s": f"{event.end_s:.6f}",
        "Confidence": shown(event.confidence, ".1%"),
        "dBFS": shown(event.power_dbfs, ".1f"),
        "Over floor, dB": shown(event.over_floor_db, "+.1f"),
        "JNR, dB": shown(event.jnr_db, "+.1f"),
        "Band, MHz": band(0, "+.3f"),
        "Frequency, kHz": shown(event.frequency_hz, "+.2f", 1e-3),
        "Period, µs": shown(event.period_s, ".5g", 1e6),
        "Width, µs": shown(event.pulse_width_s, ".3g", 1e6),
        "C/N0 loss, dB": loss(event),
        "Radio frequency, MHz": band(event.centre_frequency_hz, ".3f"),
        "UTC": shown(event.start_time, "%Y-%m-%d %H:%M:%S.%f")[:-3],
        "Evidence": event.evidence or "",
    }


def _in_words(incident: "Incident") -> str:
    from rfibench.monitor.wording import loss, seconds, start_of

    peak = "" if incident.peak_jnr_db is None else f", up to {incident.peak_jnr_db:+.1f} dB over the noise"
    length = "" if incident.end_s is None else f" for {seconds(incident.length_s)}"
    cost = f", and GPS L1 C/A lost {loss(incident, ' dB')}" if incident.cn0_loss_basis else ""
    return f"{', '.join(incident.labels)} from {start_of(incident)}{length}{peak}{cost}"


def _silence(output: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), output.fileno())


def _print(text: str, err: bool = False) -> None:
    """An output that has closed, as a pipe or a terminal may, is written to no more."""
    try:
        click.echo(text, err=err)
    except OSError:
        _silence(sys.stderr if err else sys.stdout)
        if not err:
            raise BrokenPipeError from None


def _printer(jsonl: bool, as_json: bool) -> Callable[["Line"], None]:
    """Print each line as it comes. Under --json, stdout is kept for the result."""
    from rfibench.monitor import lines

    stalled, seen, due_at = False, False, 0.0

    def show(line: "Line") -> None:
        nonlocal stalled, seen, due_at
        if jsonl:
            _print(lines.as_json(line, excerpt=False))
        elif isinstance(line, lines.EventLine):
            words = "; ".join(f"{header}: {cell}" for header, cell in _cells(line).items() if cell)
            _print(json.dumps(line.as_event().model_dump(mode="json")) if as_json else words, as_json)
        elif not isinstance(line, lines.Status):
            _print(f"Incident {'started' if line.type == 'start' else 'ended'}: {_in_words(line)}.", as_json)
        if isinstance(line, lines.Status) and line.state not in ("waiting", "stopped"):
            changed, stalled = stalled != (line.state == "stalled"), line.state == "stalled"
            is_due, seen = time.monotonic() >= due_at or seen != bool(line.satellites), bool(line.satellites)
            if changed or (is_due and not jsonl):
                due_at = time.monotonic() + HEARTBEAT_S
                state = f"incident, {_in_words(line.incident)}" if line.incident else "clean"
                state = f"ALARM: the source has stalled, with no samples for {line.silent_s:g} s" if stalled else state
                summary = f"{line.satellites} satellites, the strongest around {line.cn0_dbhz} dB-Hz."
                sky = "" if stalled else f" {summary if seen else line.sky_note}"
                _print(f"{line.time:%Y-%m-%d %H:%M:%S} UTC, {line.time_s:.1f} s read: {state}.{sky}", err=True)

    return show


def _print_result(found: "Classification", events_printed: bool) -> None:
    from rfibench.monitor.wording import sky_in_words
    from rfibench.report.table import Table

    count = len(found.classified)
    title = found.classified[0].recording if count == 1 else f"{count:,} recordings"
    click.echo(f"{title}: {found.duration_s:.6g} s in {found.windows:,} window{'s' * (found.windows != 1)}\n")
    click.echo(Table(("Class", "Share"), [(label, f"{share:.2%}") for label, share in found.shares.items()]).text())
    click.echo(f"\n{sky_in_words(found)}")
    if not found.events:
        click.echo("\nNo events.")
    elif not events_printed:
        rows = [_cells(event, named=count > 1) for event in found.events]
        headers = [key for key in rows[0] if key not in OPTIONAL_COLUMNS or any(row[key] for row in rows)]
        click.echo("\n" + Table(headers, [[row[key] for key in headers] for row in rows], 1 + (count > 1)).text())
        click.echo()
        for incident in found.incidents:
            click.echo(f"Incident{f' in {incident.recording}' * (count > 1)}: {_in_words(incident)}.")


@click.command("classify")
@click.argument("recordings", nargs=-1, required=True, metavar="RECORDING|FOLDER...")
@click.option(
    "--model",
    default="monitor",
    show_default=True,
    metavar="RUN",
    help="An exported FILE.onnx, a run or a weights file, in place of the shipped monitor.",
)
@click.option("--code", metavar="NAME", help="That model's code, if it is not part of rfibench: FILE.py:FUNCTION.")
@reading_options
@click.option("--assume-interference", is_flag=True, help="Allow a model without a clean class.")
@click.option(
    "--baseline",
    type=options.PATH,
    metavar="RECORDING",
    help="A clean recording of the same receiver, whose passband, spurs, level and satellites then count as normal.",
)
@click.option(
    "--hold", default=5.0, show_default=True, metavar="SECONDS", help="Events closer than this form one incident."
)
@sky_options
@click.option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    help="Also write a log as it goes, the events as CSV and SigMF annotations, a picture and a report.",
)
@click.option("--jsonl", is_flag=True, help="Print each incident, event and status as one line of JSON, as it comes.")
@options.as_json
def command(recordings: tuple[str, ...], as_json: bool, jsonl: bool, **settings: Any) -> None:
    """Find jammers in recordings, in folders of them, or in a raw stream from - or a pipe."""
    from rfibench.api.classification import classify

    live = any(each == "-" or Path(each).is_fifo() for each in recordings)
    if as_json and jsonl:
        raise RfibenchError("--json prints one document at the end, and --jsonl lines as they come; choose one.")
    if live or jsonl:
        settings["on_line"] = _printer(jsonl, as_json)
    found = classify(recordings, **settings)
    try:
        if as_json:
            print_json(found)
        elif not jsonl:
            _print_result(found, live)
        elif not live:
            _print(found.sky_note, err=True)
    except OSError:
        if not live:
            raise
        _silence(sys.stdout)
    if settings["out"]:
        rest = "each recording's files in recordings/" if found.recordings else "events.sigmf-meta and spectrogram.png"
        _print(f"In {settings['out']}: report.html, events.jsonl, events.csv, {rest}.", err=True)
    if found.refused:
        raise RfibenchError(
            f"{len(found.refused):,} of {len(found.recordings):,} recordings could not be classified, "
            f"the first being {found.refused[0].recording}; the others are done."
        )
