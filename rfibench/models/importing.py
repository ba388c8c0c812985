"""Importing a model's factory, from a package or from a user's file."""

import importlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from rfibench.errors import RfibenchError

Factory = Callable[..., Any]


@dataclass
class _Neighbours:
    """The folder of the model file that was imported last. Like a script, that file may import the others there."""

    folder: Path
    since_s: float = field(default_factory=time.time)
    earlier: frozenset[str] = field(default_factory=lambda: frozenset(sys.modules))
    on_path: bool = False  # whether the folder was added to `sys.path` for the model

    def files(self) -> dict[str, Path]:
        """Find the modules that have been imported from the folder since the model file was, with their files."""
        files = {
            name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in {*sys.modules} - self.earlier
        }
        return {
            name: Path(file)
            for name, file in files.items()
            if file
            and (top := name.partition(".")[0]) != "rfibench"
            and (Path(file) == self.folder / f"{top}.py" or Path(file).is_relative_to(self.folder / top))
        }

    def are_edited(self) -> bool:
        return any(not file.exists() or file.stat().st_mtime > self.since_s for file in self.files().values())

    def forget(self) -> None:
        for name in self.files():
            del sys.modules[name]
        if self.on_path and str(self.folder) in sys.path:
            sys.path.remove(str(self.folder))


_neighbours: _Neighbours | None = None
_pinned: ContextVar[dict[Path, bytes] | None] = ContextVar("pinned", default=None)


@contextmanager
def pinned_files() -> Iterator[None]:
    """Keep to each model file as it is first read, so that an edit during a long run cannot change its later seeds."""
    token = _pinned.set({})
    try:
        yield
    finally:
        _pinned.reset(token)


def _enter(folder: Path, keep_edits_out: bool) -> None:
    """Make a model file's folder importable, and forget the modules of an earlier folder, or any that were edited.

    Python imports a name only once, so it would otherwise keep the old code.
    """
    global _neighbours
    if _neighbours:
        if (
            _neighbours.folder == folder
            and str(folder) in sys.path
            and (keep_edits_out or not _neighbours.are_edited())
        ):
            return
        _neighbours.forget()
    _neighbours = _Neighbours(folder, on_path=str(folder) not in sys.path)
    if _neighbours.on_path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def _import_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"rfibench_user_{path.stem}", path)
    if not path.is_file() or spec is None:
        raise RfibenchError(f"{path} is not a file; check the path in --model.")
    sources = {} if (pinned := _pinned.get()) is None else pinned
    _enter(path.parent.absolute(), keep_edits_out=path in sources)
    source = sources.setdefault(path, path.read_bytes())
    module = sys.modules[spec.name] = module_from_spec(spec)
    # Cached bytecode would miss an edit that keeps the file's size and falls within the same second.
    exec(compile(source, path.absolute(), "exec"), vars(module))
    return module


def import_factory(factory: str | Factory) -> Factory:
    """Find the function that `FILE.py:FUNCTION` or `MODULE:FUNCTION` names."""
    if callable(factory):
        return factory
    source, _, attribute = factory.rpartition(":")
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    except (ImportError, SyntaxError) as error:
        if source.startswith("rfibench."):  # A package that it needs is missing, which the caller explains.
            raise
        raise RfibenchError(f"Cannot import {source}: {error}.") from error
    if not callable(found := getattr(module, attribute, None)):
        raise RfibenchError(f"{source} has no function {attribute!r}; define {attribute}(task) there.")
    return found
