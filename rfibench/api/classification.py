"""Classifying real recordings."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from itertools import chain
from pathlib import Path

from rfibench.api.monitoring import open_baseline, open_model, sample_progress, stopping_on_signals
from rfibench.arguments import checked
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath
from rfibench.monitor.classification import MOST_EVENTS, Classification, Refused, combined
from rfibench.monitor.engine import scan
from rfibench.monitor.events import Event
from rfibench.monitor.lines import EventLine, Line
from rfibench.monitor.network import MONITOR
from rfibench.monitor.sky.searches import check_clock
from rfibench.monitor.sources import Failure, open_sources
from rfibench.monitor.tally import HOLD_S, Settings
from rfibench.monitor.windows import BATCH_WINDOWS
from rfibench.progress import say
from rfibench.recordings.flags import Flags, Hertz
from rfibench.recordings.readers import find_recordings
from rfibench.recordings.recording import Recording
from rfibench.suites.task import CLEAN


@checked
def classify(
    recording: AnyPath | Sequence[AnyPath],
    model: AnyPath = MONITOR,
    *,
    format: str | None = None,
    sample_rate: Hertz | None = None,
    if_frequency: Hertz | None = None,
    centre_frequency: Hertz | None = None,
    start_time: datetime | str | None = None,
    invert_spectrum: bool = False,
    stream: str | None = None,
    trust_flags: bool = False,
    assume_interference: bool = False,
    code: str | None = None,
    baseline: AnyPath | None = None,
    hold: float = HOLD_S,
    sky: bool = True,
    clock_ppm: float | None = None,
    out: AnyPath | None = None,
    on_event: Callable[[Event], None] | None = None,
    on_line: Callable[[Line], None] | None = None,
    batch: int = BATCH_WINDOWS,
) -> Classification:
    """Find, name and measure interference in every stream and capture of one or many recordings.

    Among many, a recording that cannot be read is named on stderr and listed in the result's `refused`, and the rest
    are done. If none can be read, that is an error. A pipe ends cleanly on Ctrl-C, SIGTERM and SIGHUP.

    Args:
        recording: A file, a folder, a pipe, `"-"` for standard input, or a list of them.
        model: `"monitor"` for the shipped network, or an ONNX file from `export`; neither needs torch. Or else a
            run's folder or a weights file.
        format: The type of raw samples, such as `"ci8"` or `"cf32_le"`.
        sample_rate: Samples a second, where the file does not state it: a number, or text such as `"4M"`.
        if_frequency: Where the band's centre lies in the samples, in Hz. Real samples need it.
        centre_frequency: The radio frequency of the band's centre, in Hz.
        start_time: The time of the first sample, as a datetime or in ISO 8601. Without a zone it is in UTC.
        invert_spectrum: Flip Q, for a front end that mirrors the band.
        stream: Classify only this band, antenna or array of a file with several.
        trust_flags: Let these arguments win over a file's header, its name and the check of its samples.
        assume_interference: Allow a model that has no class `clean`.
        code: The code of a model that is not part of rfibench, as `FILE.py:FUNCTION`.
        baseline: A clean recording of the same receiver, whose passband, spurs, level and satellites then count
            as normal.
        hold: Events that lie fewer than this many seconds apart form one incident.
        sky: Whether to look at the GPS L1 C/A satellites, which show lost C/N0, a weak sky and spoofers.
        clock_ppm: How far off the receiver's clock may be, in parts per million, if no satellite shows near L1. The
            default is 100 on a pipe, where that search holds nothing up, and 0 on a file.
        out: A folder for the log, the result, the events as CSV and as SigMF annotations, a picture and a report.
        on_event: A function that gets each event as it ends.
        on_line: A function that gets each line of the log as an object, whose `type` is `"start"` or `"end"` for
            an incident, `"event"`, or `"status"` for a pipe's heartbeat.
        batch: The most windows that the network reads at once.

    Returns:
        The number of `windows`, each label's share of them in `shares`, the `events`, the `incidents` and the
        `sky`. For many files or streams these are totals, and `recordings` has each one's own result.

    Example:
        >>> import numpy as np, rfibench
        >>> noise = np.random.default_rng(0).normal(size=(40_960, 2)) @ [1, 1j]
        >>> np.save("tone.npy", noise + 3 * np.exp(0.5j * np.arange(40_960)))
        >>> found = rfibench.classify("tone.npy", sample_rate=10e6)
        >>> [(event.label, event.start_s, event.end_s) for event in found.events]
        [('cw', 0.0, 0.004096)]
    """
    if batch < 1:
        raise RfibenchError(f"batch must be 1 or more, not {batch}.")
    if not 0 <= hold < math.inf:
        raise RfibenchError(f"--hold must be a number of seconds from 0 up, not {hold}.")
    check_clock(clock_ppm)
    places = [Path(each) for each in ([recording] if isinstance(recording, str | os.PathLike) else recording)]
    flags = Flags.parse(
        format, sample_rate, if_frequency, centre_frequency, start_time, invert_spectrum, stream, trust_flags
    )
    if not (paths := find_recordings(places)):
        raise RfibenchError(f"There is no recording in {', '.join(map(str, places)) or 'an empty list'}.")
    sources = open_sources(paths, replace(flags, fill_gaps_only=len(paths) > 1))
    first, many = next(sources), len(paths) > 1 or places[0].is_dir()
    if isinstance(first, Failure) and not many:
        raise first.error
    normal = None if baseline is None else open_baseline(Path(baseline), flags, first, clock_ppm)
    with ExitStack() as stack:
        live = any(str(path) == "-" or path.is_fifo() for path in paths)
        stop = (
            stack.enter_context(stopping_on_signals())
            if live or (isinstance(first, Recording) and first.length is None)
            else None
        )
        network = stack.enter_context(open_model(model, code))
        if CLEAN not in network.task.classes and not assume_interference:
            raise RfibenchError(
                f"{network.name} has no class {CLEAN!r}, so it would call a clean sky jammed; "
                "leave out --model, or add --assume-interference if all of the recording is jammed."
            )
        folder = None
        if out is not None:
            from rfibench.report.recording_folder import open_folder

            folder = stack.enter_context(open_folder(Path(out), network.name, None if many else first))
        outcomes: list[Classification | Failure] = []

        def tell(line: Line) -> None:
            if folder:
                folder.write(line)
            try:
                if on_line:
                    on_line(line)
                if on_event and isinstance(line, EventLine):
                    on_event(line.as_event())
            except BrokenPipeError:  # Whoever was listening has gone, which ends a stream as a signal would.
                if stop:
                    stop.set()
                elif not folder:
                    raise

        listener = tell if folder or on_line or on_event else None
        settings = Settings(hold, normal, listener, folder is not None, sky, clock_ppm)
        with sample_progress("Classifying", len(paths)) as on_samples:
            for outcome in scan(network, chain([first], sources), settings, on_samples, batch, stop):
                outcomes.append(outcome if isinstance(outcome, Failure) else outcome.found)
                if folder and not isinstance(outcome, Failure):
                    folder.add(outcome)
        found = _result(outcomes, many or len(outcomes) > 1)
        if folder:
            folder.save(found)
    if found.events_left_out:
        where = "events.jsonl and events.csv have all" if folder else "--out and --jsonl give all"
        say(f"Note: the result lists the first {MOST_EVENTS:,} events of a recording; {where}.")
    return found


def _result(outcomes: list[Classification | Failure], many: bool) -> Classification:
    if not many:
        if isinstance(outcomes[0], Failure):
            raise outcomes[0].error
        return outcomes[0]
    recordings = [
        Refused(recording=each.title, error=each.message) if isinstance(each, Failure) else each for each in outcomes
    ]
    refused = [each for each in recordings if isinstance(each, Refused)]
    for each in refused:
        say(f"Skipped {each.recording}: {each.error}")
    if len(refused) == len(recordings):
        raise RfibenchError(f"No recording could be classified. The first fault: {refused[0].error}")
    return combined(recordings)
