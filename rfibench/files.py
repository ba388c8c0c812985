"""Validated files, atomic writes, and output folders that one command owns at a time."""

import hashlib
import itertools
import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from rfibench.errors import RfibenchError
from rfibench.progress import say

AnyPath = str | os.PathLike[str]

FORMAT = 1
MAX_DOCUMENT_BYTES = 16 * 2**20
LOCK = ".lock"
WRITTEN = ".written.json"
PARTIAL = ".partial"
TOKEN_BYTES = 4  # in a partial file's name


class Frozen(BaseModel):
    """An immutable set of named values that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Document(Frozen):
    """The top level of a JSON file."""

    format: Literal[1] = 1


def packaged(folder: str) -> Path:
    """Find a folder that ships with the package. It is inside it once installed, and beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "_data" / folder
    return installed if installed.is_dir() else package.parent / folder


def spelt(pattern: str, message: str) -> AfterValidator:
    """Require a text to match a pattern, and explain a failure with a message that may quote the `{name}`."""

    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise ValueError(message.format(name=name))
        return name

    return AfterValidator(check)


def explain(error: ValidationError) -> str:
    """Put pydantic's findings in one line. Missing keys come last, since a misspelt key also shows as one."""
    findings = []
    for problem in sorted(error.errors(), key=lambda problem: problem["type"] == "missing")[:3]:
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            findings.append(f"unknown key {key!r} (check its spelling, or remove it)")
        elif problem["type"].startswith("missing"):
            findings.append(f"key {key!r} is missing")
        else:
            findings.append(f"{key + ': ' if key else ''}{problem['msg'].removeprefix('Value error, ')}")
    return "; ".join(findings) + "."


def validate[Model: BaseModel](model: type[Model], content: Any, source: object) -> Model:
    """Check content against a schema. The message of a failure names the `source` that the content came from."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise RfibenchError(f"{source}: {explain(error)}") from None


def read_text(path: Path, limit_bytes: int = MAX_DOCUMENT_BYTES) -> str:
    """Read a UTF-8 file without any byte-order mark, and refuse one that is larger than the limit."""
    if not path.is_file():
        raise RfibenchError(f"{path} is not a file; check the path.")
    if path.stat().st_size > limit_bytes:
        raise RfibenchError(f"{path} is larger than the limit of {limit_bytes:,} bytes; is it the right file?")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise RfibenchError(f"{path} is not UTF-8 text; save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise RfibenchError(f"{path} is not valid TOML: {error}.") from None


def parse_json[Model: BaseModel](model: type[Model], text: str, source: object) -> Model:
    """Parse JSON and check it against a schema. A document of a later format than this release knows is refused."""
    try:
        content = json.loads(text)
        json.dumps(content, ensure_ascii=False).encode()  # An escape can spell half a character, which no output takes.
    except (ValueError, RecursionError) as error:
        raise RfibenchError(f"{source} is not valid JSON: {error}.") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise RfibenchError(f"{source} has format {version}, and this rfibench reads up to {FORMAT}; upgrade rfibench.")
    return validate(model, content, source)


def read_json[Model: BaseModel](model: type[Model], path: Path, limit_bytes: int = MAX_DOCUMENT_BYTES) -> Model:
    return parse_json(model, read_text(path, limit_bytes), path)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which becomes `path` only once the block has succeeded.

    A symbolic link stays a link to the same file, and a file that is replaced keeps its permissions. The hidden name
    is unique, since a cluster's node that was given up for dead may still be writing the same file.
    """
    if path.is_symlink():
        path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(TOKEN_BYTES).hex()}{PARTIAL}")
    try:
        yield partial
        if path.is_file():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


class _Written(Document):
    """The SHA-256 of each derived file in a folder as rfibench wrote it, which shows whether a user has edited it."""

    files: dict[str, str] = {}


def _written(folder: Path) -> dict[str, str]:
    try:
        return read_json(_Written, folder / WRITTEN).files
    except RfibenchError:
        return {}


def write_derived(path: Path, content: str | bytes) -> None:
    """Write a report, table or figure that a command may write again later, without losing a user's edits to it.

    An edited file stays as it is for as long as the command has nothing new to put there. Once it has, the new
    content takes the name, so that the name never holds outdated figures, and the edited file is kept beside it.
    """
    content = content.encode() if isinstance(content, str) else content
    written = _written(path.parent)
    new, last = hashlib.sha256(content).hexdigest(), written.get(path.name)
    present = sha256(path) if path.exists() else None
    if present not in (None, new, last):
        if new == last:
            say(f"{path} was edited, so it is left as it is; delete it to have it written again.")
            return
        names = (f"{path.stem}.edited{f'-{number}' * (number > 1)}{path.suffix}" for number in itertools.count(1))
        kept = next(each for each in map(path.with_name, names) if not os.path.lexists(each))
        write_bytes(kept, path.read_bytes())
        say(f"{path} may hold edits, so it is kept as {kept.name} and written anew.")
    if present != new:
        write_bytes(path, content)
    if last != new:
        write_json(path.parent / WRITTEN, _Written(files=dict(sorted((written | {path.name: new}).items()))))


def remove_derived(path: Path) -> None:
    """Delete an outdated file, but only if it is just as `write_derived` wrote it."""
    if path.is_file() and sha256(path) == _written(path.parent).get(path.name):
        path.unlink()


def require_new(path: Path, content: bytes) -> None:
    """Refuse to replace a file that the user named, unless it already holds this content."""
    if path.exists() and not (path.is_file() and path.read_bytes() == content):
        raise RfibenchError(f"{path} already exists; choose another --out, or delete it.")


def write_json(path: Path, document: BaseModel) -> None:
    """Write one key a line, and each list of plain values on one line, so that a person can review the file."""

    def layout(value: Any, indent: str) -> str:
        inner = indent + "  "
        if isinstance(value, dict) and value:
            lines = [f"{inner}{json.dumps(key)}: {layout(item, inner)}" for key, item in value.items()]
            return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
        if isinstance(value, list) and value and isinstance(value[0], dict | list):
            return "[\n" + ",\n".join(inner + json.dumps(item) for item in value) + f"\n{indent}]"
        return json.dumps(value, ensure_ascii=False)

    write_text(path, layout(document.model_dump(mode="json"), "") + "\n")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(document: BaseModel) -> str:
    """Hash a document's content, whatever its layout on disk."""
    return hashlib.sha256(json.dumps(document.model_dump(mode="json"), sort_keys=True).encode()).hexdigest()


def differences(old: Any, new: Any, key: str = "", tolerance: float = 0) -> list[str]:
    """List the dotted keys at which two JSON values differ."""
    if old == new or (isinstance(old, float) and isinstance(new, float) and abs(old - new) <= tolerance):
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            found
            for name in old | new
            for found in differences(old.get(name), new.get(name), f"{key}.{name}", tolerance)
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [found for pair in zip(old, new, strict=True) for found in differences(*pair, key, tolerance)][:1]
    return [key.lstrip(".")]


def require_same(folder: Path, stored: BaseModel, wanted: BaseModel) -> None:
    """Refuse a folder whose stored settings differ from the wanted ones, and name the keys that differ."""
    if keys := differences(stored.model_dump(mode="json"), wanted.model_dump(mode="json")):
        raise RfibenchError(
            f"{folder} was made with other settings ({', '.join(keys[:4])}); choose another --out, or delete it."
        )


@dataclass(frozen=True)
class Marker[Model: BaseModel]:
    """The JSON file by which a command knows a folder as its own output."""

    name: str
    schema: type[Model]

    def read(self, folder: Path) -> Model | None:
        """Read the folder's marker, or return None if it is missing or cut short. Another program's file is refused."""
        path = folder / self.name
        if not os.path.lexists(path):
            return None
        try:
            return read_json(self.schema, path)
        except RfibenchError as error:
            if is_cut_short(self.schema, path):
                return None
            raise RfibenchError(
                f"{folder} holds a {self.name} that this command did not write; "
                f"choose a new or empty folder for --out. ({error})"
            ) from None


def is_cut_short(schema: type[BaseModel], path: Path) -> bool:
    """Say whether a file begins as `write_json` begins a document of this schema, and stops before its end.

    A file that is too short to show who wrote it counts only in a folder that rfibench has locked before.
    """
    if not path.is_file() or path.stat().st_size > MAX_DOCUMENT_BYTES:
        return False
    keys = list(schema.model_fields)
    if keys[0] != "format":
        return False
    opening = f'{{\n  "format": {FORMAT},\n  "{keys[1]}": '.encode()
    text = path.read_bytes().rstrip(b"\0")  # After a power cut, a file's last blocks may read as zeros.
    if text.startswith(opening):
        return not text.rstrip().endswith(b"\n}")
    return opening.startswith(text) and (path.parent / LOCK).exists()


@contextmanager
def own_folder(folder: Path, *markers: Marker[Any]) -> Iterator[None]:
    """Lock an output folder, which must be new, empty, or hold a marker that this command wrote."""
    names = {path.name for path in folder.glob("[!.]*")}
    if names and names.isdisjoint(marker.name for marker in markers):
        raise RfibenchError(f"{folder} holds other files ({min(names)}); choose a new or empty folder for --out.")
    for marker in markers:
        marker.read(folder)
    with locked(folder):
        yield


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands from writing to a folder, which is made if it is missing."""
    from filelock import FileLock, Timeout

    if folder.exists() and not folder.is_dir():
        raise RfibenchError(f"{folder} is a file; choose a folder for --out.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise RfibenchError(f"Another command is writing to {folder}; wait for it, or choose another --out.") from None
    try:
        _remove_partial_files(folder)
        yield
        _remove_partial_files(folder)
    finally:
        lock.release()


def _remove_partial_files(folder: Path) -> None:
    """Delete what a killed command or worker left half written. A subfolder with its own lock is another command's."""
    for path in folder.iterdir():
        if path.match(f".*.{'[0-9a-f]' * 2 * TOKEN_BYTES}{PARTIAL}"):
            path.unlink(missing_ok=True)
        elif path.is_dir() and not (path.is_symlink() or path.name.startswith(".") or (path / LOCK).exists()):
            _remove_partial_files(path)
