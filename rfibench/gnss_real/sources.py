"""Getting the suite's recordings, from their publishers or from a folder, each checked against its hash."""

import hashlib
import http.client
import os
import urllib.parse
import urllib.request
from pathlib import Path, PurePosixPath

from platformdirs import user_cache_path

from rfibench.errors import RfibenchError
from rfibench.files import write_bytes
from rfibench.progress import say, size
from rfibench.suites.real import RealSuite, SourceFile

SERVER_VARIABLE = "RFIBENCH_SOURCES_URL"
# This host's /raw/ addresses also lead to files that are kept in Git LFS, which raw.githubusercontent.com does not.
PUBLISHERS_SERVER = "https://github.com"
TIMEOUT_S = 30


def credits_text(suite: RealSuite) -> str:
    lines = [f"  {each.credit}, {each.licence}: {each.repository}" for each in suite.publishers.values()]
    return "\n".join(
        [
            f"{suite.name} is made from other people's recordings, under these licences:",
            *lines,
            "Some forbid commercial use. Credit the publishers, and do not pass the dataset on.",
        ]
    )


def read_sources(suite: RealSuite, folder: Path) -> dict[str, bytes]:
    """Read each source from a folder, which may hold the publisher's whole file, under our name or the publisher's."""
    if not folder.is_dir():
        raise RfibenchError(f"--from {folder} is not a folder; name the one that holds the recordings.")
    contents, missing = {}, []
    for name, source in suite.sources.items():
        places = [folder / each for each in (name, source.path, PurePosixPath(source.path).name)]
        if (path := next(filter(Path.is_file, places), None)) is None:
            missing.append(f"  {name}, from {address(suite, source, PUBLISHERS_SERVER)}")
            continue
        with path.open("rb") as file:
            contents[name] = file.read(source.bytes)
        if fault := _fault(contents[name], source):
            raise RfibenchError(
                f"{path} is not the recording that {suite.name} is made from: {fault}; "
                f"fetch it again from {address(suite, source, PUBLISHERS_SERVER)}"
            )
    if missing:
        head = f"{folder} lacks {len(missing)} of the {len(suite.sources)} source files; add them, or leave out --from:"
        raise RfibenchError("\n".join([head, *missing]))
    return contents


def download_sources(suite: RealSuite) -> dict[str, bytes]:
    """Download each source into the user's cache, so that a repeat fetches only those that are missing or damaged."""
    contents = {}
    for name, source in suite.sources.items():
        kept = user_cache_path("rfibench") / "sources" / source.sha256
        contents[name] = kept.read_bytes() if kept.is_file() else b""
        if _fault(contents[name], source):
            url = address(suite, source, os.environ.get(SERVER_VARIABLE) or PUBLISHERS_SERVER)
            say(f"Downloading {name} ({size(source.bytes)}).")
            contents[name] = _download(url, source)
            write_bytes(kept, contents[name])
    return contents


def address(suite: RealSuite, source: SourceFile, server: str) -> str:
    repository = suite.publishers[source.publisher].repository
    return f"{server.rstrip('/')}/{repository}/raw/{source.commit}/{urllib.parse.quote(source.path)}"


def _download(url: str, source: SourceFile) -> bytes:
    """Ask for the first bytes alone, and stop after them even if the server sends the whole file."""
    way_out = "repeat the command, which keeps what has arrived, or use local copies with --from DIR."
    try:
        request = urllib.request.Request(url, headers={"Range": f"bytes=0-{source.bytes - 1}"})
        with urllib.request.urlopen(request, timeout=TIMEOUT_S) as response:
            content: bytes = response.read(source.bytes)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RfibenchError(f"Cannot download {url} ({error}); {way_out}") from None
    if fault := _fault(content, source):
        raise RfibenchError(f"{url} is not the recording that was pinned: {fault}; {way_out}")
    return content


def _fault(content: bytes, source: SourceFile) -> str | None:
    """Say how a source's content differs from what the suite pins, or return None if it does not."""
    if len(content) < source.bytes:
        return f"it ends after {len(content):,} of {source.bytes:,} bytes"
    if hashlib.sha256(content).hexdigest() != source.sha256:
        return f"the SHA-256 of its first {source.bytes:,} bytes differs"
    return None
