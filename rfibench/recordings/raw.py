"""Interleaved samples in a file or a stream, in SigMF's datatypes."""

import os
import queue
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, Self

import numpy as np

from rfibench.errors import RfibenchError
from rfibench.progress import say

EXAMPLES = "ci8, cu8, ci16_le, cf32_le, ri8 or ri16_le"
STREAM_READ_BYTES = 2**16
STREAM_BACKLOG = 256

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class SampleFormat:
    dtype: np.dtype
    channels: int

    @classmethod
    def parse(cls, name: str) -> Self:
        """Without `_le` or `_be`, little-endian, as receivers write."""
        found = re.fullmatch(r"([cr])(?:([iu])(8|16|32)|(f)(32|64))(?:_(le|be))?", name.lower())
        if not found:
            raise RfibenchError(f"Unknown sample format {name!r}; use a SigMF datatype such as {EXAMPLES}.")
        kind, bits = found[2] or found[4], int(found[3] or found[5])
        return cls(np.dtype(f"{'>' if found[6] == 'be' else '<'}{kind}{bits // 8}"), 2 if found[1] == "c" else 1)

    @property
    def name(self) -> str:
        order = "" if self.dtype.itemsize == 1 else "_be" if self.dtype.byteorder == ">" else "_le"
        return f"{'c' if self.channels == 2 else 'r'}{self.dtype.kind}{self.dtype.itemsize * 8}{order}"

    @property
    def sample_bytes(self) -> int:
        return self.dtype.itemsize * self.channels

    def whole_samples(self, name: object, n_bytes: int) -> int:
        if extra := n_bytes % self.sample_bytes:
            say(f"Note: {name} ends in part of a sample ({extra} of {self.sample_bytes} bytes), which is ignored.")
        return n_bytes // self.sample_bytes

    def decode(self, content: bytes) -> np.ndarray:
        stored = np.frombuffer(content, self.dtype, len(content) // self.sample_bytes * self.channels)
        with np.errstate(over="ignore", invalid="ignore"):  # Such values are reported as non-finite.
            values = stored.astype(np.float32)
        if self.dtype.kind != "f":
            values *= 2.0 ** (1 - 8 * self.dtype.itemsize)
        if self.dtype.kind == "u":
            values -= 1
        return values.reshape(-1, self.channels)


def file_reader(
    opener: Opener, sample_format: SampleFormat, offset: int, length: int
) -> Callable[[int, int | None, int], Iterator[np.ndarray]]:
    """Reads in blocks. Mapping the file would count every page that was seen toward the process's memory."""

    def read(start: int, stop: int | None, block: int) -> Iterator[np.ndarray]:
        stop = length if stop is None else stop
        with opener() as file:
            file.seek(offset + start * sample_format.sample_bytes)
            for first in range(start, stop, block):
                yield sample_format.decode(file.read(min(block, stop - first) * sample_format.sample_bytes))

    return read


def stream_reader(
    descriptor: int, sample_format: SampleFormat
) -> Callable[[int, int | None, int], Iterator[np.ndarray]]:
    """Yields whatever has arrived, so that a slow stream is never waited for and a fast one comes in large blocks."""

    def read(start: int, stop: int | None, block: int) -> Iterator[np.ndarray]:
        arrived: queue.Queue[bytes | OSError] = queue.Queue(STREAM_BACKLOG)

        def listen() -> None:
            try:
                while content := os.read(descriptor, STREAM_READ_BYTES):
                    arrived.put(content)
                arrived.put(b"")
            except OSError as error:
                arrived.put(error)

        threading.Thread(target=listen, daemon=True).start()
        pending = bytearray()
        while content := arrived.get():
            if isinstance(content, OSError):
                raise content
            pending += content
            if arrived.empty() or len(pending) >= block * sample_format.sample_bytes:
                yield sample_format.decode(bytes(pending))
                del pending[: len(pending) - len(pending) % sample_format.sample_bytes]
        sample_format.whole_samples("the stream", len(pending))
        yield sample_format.decode(bytes(pending))

    return read
