"""A file on disk or within an archive, read by position. It keeps no descriptor open, so thousands can be held."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from rfibench.errors import RfibenchError
from rfibench.files import MAX_DOCUMENT_BYTES

PIECE_BYTES = 2**20
HEAD_BYTES = 4096


def printable(name: object) -> str:
    """A name that any output takes: bytes that are not UTF-8 are spelt as escapes."""
    return os.fsencode(str(name)).decode(errors="backslashreplace")


@dataclass(frozen=True, eq=False)
class File:
    """`path` is on disk, and `location` goes on from there into any archive. Its ending says what the content is.

    `fetch(offset, count)` gives fewer bytes at the end. `beside(name)` finds a file in the same folder.
    """

    path: Path
    location: Path
    fetch: Callable[[int, int], bytes]
    measure: Callable[[], int]
    beside: Callable[[str], "File | None"]
    is_on_disk: bool = False

    @classmethod
    def on_disk(cls, path: Path) -> Self:
        def fetch(offset: int, count: int) -> bytes:
            with path.open("rb") as file:
                file.seek(offset)
                return file.read(count)

        def beside(name: str) -> File | None:
            # Most names are not there, and pathlib takes longer to spell one than the system does to look for it.
            found = os.path.join(os.path.dirname(path), name)  # noqa: PTH118, PTH120
            return cls.on_disk(Path(found)) if os.path.isfile(found) else None  # noqa: PTH113

        return cls(path, path, fetch, lambda: path.stat().st_size, beside, is_on_disk=True)

    def __str__(self) -> str:
        return printable(self.location if self.path in self.location.parents else self.path)

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def suffix(self) -> str:
        return self.location.suffix.lower()

    @cached_property
    def size(self) -> int:
        return self.measure()

    def head(self) -> bytes:
        return self.fetch(0, HEAD_BYTES)

    def read(self, offset: int, count: int) -> bytes:
        """Exactly these bytes."""
        content = self.fetch(offset, count) if offset + count <= self.size else b""
        if len(content) < count:
            raise RfibenchError(f"{self} is cut short: it ends before byte {offset + count:,}; fetch it again.")
        return content

    def document(self) -> bytes:
        """All of a file of metadata."""
        if self.size > MAX_DOCUMENT_BYTES:
            raise RfibenchError(f"{self} is larger than the limit of {MAX_DOCUMENT_BYTES:,} bytes for metadata.")
        return self.read(0, self.size)

    def pieces(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        stop = self.size if stop is None else stop
        return (self.read(offset, min(PIECE_BYTES, stop - offset)) for offset in range(start, stop, PIECE_BYTES))

    def digest(self, algorithm: str, start: int = 0, stop: int | None = None) -> str:
        hasher = hashlib.new(algorithm)
        for piece in self.pieces(start, stop):
            hasher.update(piece)
        return hasher.hexdigest()

    def open(self) -> io.BufferedReader:
        """For a library that wants a file object."""
        return io.BufferedReader(_Cursor(self), 2**16)


class _Cursor(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = self._file.size if whence == os.SEEK_END else self._position if whence == os.SEEK_CUR else 0
        if origin + offset < 0:
            raise OSError("a position lies before the start of the file")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._file.fetch(self._position, len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
