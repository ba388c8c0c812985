"""From recordings to looks and their scenes, on several cores and in flat memory."""

import functools
import math
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfibench.allocator import keep_freed_memory
from rfibench.errors import RfibenchError
from rfibench.kernels import switch
from rfibench.monitor.blocks import in_blocks
from rfibench.monitor.emitters import KINDS
from rfibench.monitor.looks import LOOK_WINDOWS, Look, look_at
from rfibench.monitor.network import Network, Probabilities, require_rate
from rfibench.monitor.overview import spectra
from rfibench.monitor.scenes import Scene, scenes_of
from rfibench.monitor.sources import Failure
from rfibench.monitor.windows import Axes, Cuts, cut
from rfibench.parallel import cores
from rfibench.progress import say
from rfibench.recordings.recording import Capture, Recording, input_span
from rfibench.suites.task import CLEAN

MANY_WINDOWS = 3000  # From about this many through the network, its `for_many` repays the time that it takes to load.
PROBED_SHARE = 1 / 16  # of windows, about, that the network reads
SNAPSHOT_WINDOWS = 8  # Captures up to this long are judged without threads.
MOST_WORKERS = 4  # One thread measures all scenes, so more would only hold more looks in memory.
TICK_S = 0.1  # after which the caller gets a turn, even if nothing has come


class Finished(NamedTuple):
    """All of this recording has been judged."""

    recording: Recording


class Judged(NamedTuple):
    """A look within one capture, whose last sample was read at the clock's `read_at`.

    `each` has every window's probabilities, if the network has classes that no measurement knows.
    """

    recording: Recording
    capture: Capture
    read_at: float
    look: Look
    scenes: list[Scene]
    each: np.ndarray | None
    spectra: np.ndarray | None


class _Piece(NamedTuple):
    recording: Recording
    capture: Capture
    read_at: float
    cuts: Cuts


Step = Judged | Finished | Failure
_Job = Callable[[], list[Step]]


def judge(
    network: Network, sources: Iterable[Recording | Failure], batch: int, with_spectra: bool, stop: threading.Event
) -> Generator[Step | None, None, None]:
    """Yield each recording's looks in order, and then `Finished` or a `Failure`. While nothing comes, yield None."""
    keep_freed_memory()
    jobs = _jobs(network, sources, batch, with_spectra, stop)
    # Snapshots are many small operations, for which threads would only take turns, and slowly.
    for job in iter(lambda: next(jobs, None), None):
        yield from job()
    yield from _in_order(job for job in jobs if job)


def _jobs(
    network: Network, sources: Iterable[Recording | Failure], batch: int, with_spectra: bool, stop: threading.Event
) -> Iterator[_Job | None]:
    """Yield jobs of about a look's worth of windows each, across captures and files. A pipe's never waits for more.

    Before each recording that is longer than a snapshot, yield None, which says that threads are now worth having.
    """
    function, for_many, expected = network.probabilities, network.for_many, 0.0
    reads_all = not set(network.task.classes) <= {*KINDS, CLEAN}
    held: list[_Piece | Finished | Failure] = []
    size = 0

    def job() -> _Job:
        nonlocal held, size
        items, held, size = held, [], 0
        return functools.partial(_judge, function, batch, reads_all, with_spectra, items)

    for source in sources:
        if isinstance(source, Failure):
            held.append(source)
            continue
        # A pipe counts for nothing, since loading the faster function would hold up its first alert.
        span = input_span(source, network.task.record_length)
        windows = math.ceil((source.length or 0) / span)
        expected += windows if reads_all else max(windows * PROBED_SHARE, 1)
        try:
            require_rate(source.title, source.complex_rate_hz, network.name, network.task)
            if for_many and expected >= MANY_WINDOWS and switch.enabled():
                function, for_many = for_many(), None
            first = next(iter(source.captures()), None)
            if first and (first.stop or math.inf) - first.start > SNAPSHOT_WINDOWS * span:
                yield None
            for piece in _pieces(network, source, stop):
                held.append(piece)
                size += piece.cuts.windows
                if 2 * size >= LOOK_WINDOWS or source.length is None:
                    yield job()
            held.append(Finished(source))
        except (RfibenchError, OSError) as error:
            held.append(Failure(source.title, error))
        if source.length is None:
            yield job()
    yield job()


def _pieces(network: Network, recording: Recording, stop: threading.Event) -> Iterator[_Piece]:
    """Cut each capture of a recording into looks, and leave out the captures that are too short for the model."""
    shortest, longest, skipped = input_span(recording, network.shortest_record), 0, 0
    even = replace(recording, read=in_blocks(recording, stop))
    for capture in recording.captures():
        for cuts in cut(even, network.task.record_length, capture.start, capture.stop, batch=LOOK_WINDOWS):
            longest = max(longest, cuts.span)
            if cuts.span < shortest:
                skipped += 1
            else:
                yield _Piece(recording, capture, time.time(), cuts)
    if not longest:
        raise RfibenchError(f"{recording.title} holds no samples.")
    needs, holds = f"the model needs {shortest:,} or more", "has captures of" if skipped > 1 else "has"
    if longest < shortest:
        raise RfibenchError(f"{recording.title} {holds} {longest:,} samples, and {needs}.")
    if skipped:
        say(f"Note: {skipped:,} of the captures in {recording.title} have too few samples and are left out; {needs}.")


def _judge(
    function: Probabilities, batch: int, reads_all: bool, with_spectra: bool, items: list[_Piece | Finished | Failure]
) -> list[Step]:
    """Sort each piece into scenes, and pass the other items through. `reads_all` has the network read every window."""
    pieces = {place: item for place, item in enumerate(items) if isinstance(item, _Piece)}
    looks = {place: look_at(piece.cuts) for place, piece in pieces.items()}

    def read(wanted: dict[int, np.ndarray]) -> np.ndarray:
        """Compute the probabilities of some windows of each of some looks, whose windows are equally long."""
        x = np.concatenate([_for_network(pieces[place], looks[place], windows) for place, windows in wanted.items()])
        iq = np.stack([x.real, x.imag], axis=1)
        found = np.concatenate([function(iq[start : start + batch]) for start in range(0, len(iq), batch)])
        if not np.isfinite(found).all():
            title = pieces[next(iter(wanted))].recording.title
            raise RfibenchError(f"The model gives NaN on {title}; check --format, and the model's weights.")
        return found.astype(np.float64)

    # Where every window is read anyway, as a snapshot's one is, those of all looks go through the network together.
    by_length: defaultdict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for place, look in looks.items():
        if (reads_all or len(look.x) == 1) and look.valid.any():
            by_length[look.x.shape[1]][place] = np.flatnonzero(look.valid)
    every: dict[int, np.ndarray] = {}
    for wanted in by_length.values():
        found = read(wanted)
        for place, windows in wanted.items():
            every[place] = np.zeros((len(looks[place].x), found.shape[1]))
            every[place][windows], found = found[: len(windows)], found[len(windows) :]

    def judged(place: int) -> Judged:
        look, each = looks[place], every.get(place)
        scenes = scenes_of(look, lambda windows: read({place: windows}) if each is None else each[windows])
        each = each if reads_all else None
        return Judged(*pieces[place][:3], look, scenes, each, spectra(look) if with_spectra else None)

    return [judged(place) if isinstance(item, _Piece) else item for place, item in enumerate(items)]


def _for_network(piece: _Piece, look: Look, windows: np.ndarray) -> np.ndarray:
    """Give some windows as the network was trained on them: without their offsets, and with the IF at 0 Hz."""
    return Axes.of(piece.recording, look.x.shape[1]).turned(look.x[windows] - look.offset[windows, None])


def _in_order(jobs: Iterator[_Job]) -> Generator[Step | None, None, None]:
    """Run jobs on several cores. A thread of its own draws them, so that a pipe that stalls holds back no result."""
    pool = ThreadPoolExecutor(workers := min(cores(), MOST_WORKERS))
    pending: queue.Queue[Future[list[Step]] | BaseException | None] = queue.Queue(workers)

    def draw() -> None:
        try:
            for job in jobs:
                pending.put(pool.submit(job))
            pending.put(None)
        except BaseException as error:  # also the pool's refusal, once the results are no longer wanted
            pending.put(error)

    threading.Thread(target=draw, daemon=True).start()
    try:
        while True:
            try:
                outcome = pending.get(timeout=TICK_S)
            except queue.Empty:
                yield None
                continue
            if outcome is None:
                return
            if isinstance(outcome, BaseException):
                raise outcome
            yield from outcome.result()
    finally:
        pool.shutdown(cancel_futures=True)
        with suppress(queue.Empty):  # makes room for the thread's last words
            while True:
                pending.get_nowait()
