"""The monitor's engine: from recordings and a network to the events, incidents and shares of each recording."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from threadpoolctl import threadpool_limits

from rfibench.errors import RfibenchError
from rfibench.monitor.heartbeat import Heartbeat
from rfibench.monitor.judging import Finished, Judged, judge
from rfibench.monitor.network import Network
from rfibench.monitor.sources import Failure
from rfibench.monitor.tally import Scanned, Settings, Tally
from rfibench.monitor.windows import BATCH_WINDOWS
from rfibench.recordings.recording import Recording


def scan(
    network: Network,
    sources: Iterable[Recording | Failure],
    settings: Settings,
    on_samples: Callable[[Recording, int], None] = lambda *_: None,
    batch: int = BATCH_WINDOWS,
    stop: threading.Event | None = None,
) -> Iterator[Scanned | Failure]:
    """Yield one outcome for each source, in order. `on_samples` gets a recording and how much more of it is done.

    A pipe needs `stop`. Once that is set, the pipe ends with what has arrived. Until then it has a heartbeat.
    """
    tally: Tally | None = None
    failed: Recording | None = None
    heartbeat = stop and Heartbeat(settings.sky)

    def beat(stopped: bool = False) -> None:
        if heartbeat and settings.on_line and (status := heartbeat.beat(tally, stopped)):
            settings.on_line(status)

    beat()
    steps = judge(network, sources, batch, settings.overviews, stop or threading.Event())
    # Our matrices are small. On a busy computer, BLAS's threads would wait far longer for each other than they work.
    with threadpool_limits(1, "blas"), closing(steps):
        for step in steps:
            if isinstance(step, Judged) and step.recording is not failed:
                if heartbeat:
                    heartbeat.heard()
                try:
                    tally = tally or Tally(network, step, settings, stop)
                    tally.add(step)
                except RfibenchError as error:  # It does not fit the baseline.
                    failed, tally = step.recording, None
                    yield Failure(failed.title, error)
                on_samples(step.recording, int(step.look.cuts.edges[-1] - step.look.cuts.edges[0]))
            elif isinstance(step, Finished | Failure):
                scanned = tally and tally.finish()
                beat(stopped=True)
                tally = None
                if outcome := step if isinstance(step, Failure) else scanned:
                    yield outcome
                continue
            beat()
