"""What the functions that watch a recording share: the model, the baseline, the signals and the progress."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from rfibench.errors import RfibenchError
from rfibench.files import AnyPath, packaged
from rfibench.monitor.baseline import Baseline
from rfibench.monitor.network import MONITOR, Network
from rfibench.monitor.runtime import SUFFIX, open_network
from rfibench.monitor.sources import Failure
from rfibench.progress import progress
from rfibench.recordings.flags import Flags
from rfibench.recordings.readers import open_recordings
from rfibench.recordings.recording import Recording

FEW_FILES = 20


def open_baseline(path: Path, flags: Flags, first: Recording | Failure, clock_ppm: float | None = None) -> Baseline:
    """Read a baseline for the recording `first`. The flags describe it too, where it does not describe itself."""
    if str(path) == "-" or not path.is_file():
        raise RfibenchError(f"The baseline {path} is not a file; name a clean recording of the same receiver.")
    baseline = Baseline(open_recordings(path, replace(flags, fill_gaps_only=True)), clock_ppm)
    if isinstance(first, Recording) and first.length is None:
        baseline.floor_for(first, next(iter(first.captures())))  # A pipe would otherwise run on after its refusal.
    return baseline


@contextmanager
def stopping_on_signals() -> Iterator[threading.Event]:
    """Give an event that Ctrl-C, SIGTERM and SIGHUP set in place of ending the process, unless they are ignored."""
    stop, before = threading.Event(), dict[int, Any]()

    def end(number: int, _: object) -> None:
        stop.set()
        if number == signal.SIGINT:  # A second Ctrl-C does not wait.
            signal.signal(number, before[number])

    if threading.current_thread() is threading.main_thread():
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and signal.getsignal(number := getattr(signal, name)) not in (
                signal.SIG_IGN,
                None,
            ):
                before[number] = signal.signal(number, end)
    try:
        yield stop
    finally:
        stop.set()  # Work in the background, such as a search for satellites, must not outlast an error.
        for number, handler in before.items():
            signal.signal(number, handler)


def open_model(model: AnyPath, code: str | None) -> AbstractContextManager[Network]:
    """Open the shipped monitor or an ONNX file without torch, and a run or a weights file with it."""
    if model == MONITOR or Path(model).suffix.lower() == SUFFIX:
        if code is not None:
            raise RfibenchError(f"--code is for a run whose model is not part of rfibench; {model} needs none.")
        return nullcontext(
            open_network(packaged("baselines") / (MONITOR + SUFFIX) if model == MONITOR else Path(model))
        )
    from rfibench.api.trained import find_trained
    from rfibench.harness.deployed import as_network

    return as_network(*find_trained(model).load(code))


@contextmanager
def sample_progress(verb: str, files: int) -> Iterator[Callable[[Recording, int], None]]:
    """Count the samples of each recording in turn, or else the files, if they are many."""
    with ExitStack() as bar:
        last: Recording | None = None
        advance = bar.enter_context(progress(verb, files, "files")) if files > FEW_FILES else None

        def count_files(recording: Recording, _: int) -> None:
            nonlocal last
            if advance and not (last and last.path == recording.path):
                advance(1)
            last = recording

        def count_samples(recording: Recording, samples: int) -> None:
            nonlocal last, advance
            if recording is not last:
                bar.close()
                last, advance = recording, None
                if recording.length and recording.length > samples:
                    advance = bar.enter_context(progress(f"{verb} {recording.title}", recording.length, "samples"))
            if advance:
                advance(samples)

        yield count_files if advance else count_samples
