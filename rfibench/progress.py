"""Messages and progress, all on stderr."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

LOG_EVERY_S = 15.0


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def size(n_bytes: float) -> str:
    unit, scale = next(((u, s) for u, s in (("TB", 1e12), ("GB", 1e9)) if n_bytes >= s), ("MB", 1e6))
    return f"{n_bytes / scale:,.1f} {unit}"


@contextmanager
def _terminal_bar(label: str, total: int, done: int) -> Iterator[Callable[[int, str], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TextColumn("{task.fields[pace]}"), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total, completed=done, pace="")
        yield lambda done, pace: bar.update(task, completed=done, pace=pace)


@contextmanager
def progress(label: str, total: int, unit: str = "records", done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a thread-safe `advance(count)`. A terminal gets a bar; a log gets a line now and then."""
    started, first, next_log, mutex = None, done, 0.0, threading.Lock()

    def advance(count: int) -> None:
        nonlocal started, first, done, next_log
        with mutex:
            done += count
            now = time.monotonic()
            if started is None:  # The first piece includes loading and compiling, so it says nothing of the pace.
                started, first, next_log = now, done, now + LOG_EVERY_S / 3
                return
            rate = max(done - first, 1) / max(now - started, 1e-6)
            pace = f"{rate:,.1f} {unit}/s, {duration(max(total - done, 0) / rate)} left"
            if show:
                show(done, pace)
            elif now >= next_log:
                say(f"{label}: {done / total:.0%}, {pace}")
                next_log = now + LOG_EVERY_S

    with _terminal_bar(label, total, done) if sys.stderr.isatty() else nullcontext() as show:
        yield advance
