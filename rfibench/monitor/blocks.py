"""Reading in blocks of one size, so that results do not depend on how samples arrive, unless they arrive slowly."""

import queue
import threading
import time
from collections.abc import Iterator

import numpy as np

from rfibench.recordings.recording import Read, Recording

LONGEST_WAIT_S = 0.22  # for a pipe's block to fill, after which what has come is passed on
POLL_S = 0.02
MOST_WAITING = 2  # blocks of a pipe. Beyond these, the source has to wait.


def in_blocks(recording: Recording, stop: threading.Event) -> Read:
    """Wrap the recording's `read`, so that it gives blocks of the size that is asked for. `stop` ends a pipe."""

    def read(start: int, end: int | None, size: int) -> Iterator[np.ndarray]:
        blocks: Iterator[np.ndarray | None] = recording.read(start, end, size)
        held, count, since = list[np.ndarray](), 0, 0.0
        for block in _polled(blocks, stop) if recording.length is None else blocks:
            if block is not None and len(block):
                if not held:
                    since = time.monotonic()
                held.append(block)
                count += len(block)
            late = recording.length is None and time.monotonic() - since > LONGEST_WAIT_S
            if held and (count >= size or late):
                joined = np.concatenate(held) if len(held) > 1 else held[0]
                whole = count - count % size or count
                yield from (joined[first : min(first + size, whole)] for first in range(0, whole, size))
                held = [joined[whole:]] if whole < count else []
                count, since = count - whole, time.monotonic()
        if held:
            yield np.concatenate(held)

    return read


def _polled(blocks: Iterator[np.ndarray | None], stop: threading.Event) -> Iterator[np.ndarray | None]:
    """Yield a pipe's blocks, and None whenever none has come for a moment. A thread of its own waits for them."""
    arrived: queue.Queue[np.ndarray | BaseException | None] = queue.Queue(MOST_WAITING)

    def listen() -> None:
        try:
            for block in blocks:
                arrived.put(block)
            arrived.put(None)
        except BaseException as error:
            arrived.put(error)

    threading.Thread(target=listen, daemon=True).start()
    left = arrived.maxsize + 1  # blocks that had already arrived when it was told to stop
    while left:
        if stop.is_set():
            left -= 1
        try:
            block = arrived.get(timeout=POLL_S)
        except queue.Empty:
            yield None
            continue
        if isinstance(block, BaseException):
            raise block
        if block is None:
            return
        yield block
