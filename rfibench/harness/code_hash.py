"""Hashes of the code behind a model, so that a finished run never stands in for code that was edited since.

Files are followed through their imports, without running them. Code in a notebook has no file, and a file may have been
edited since Python read it, so a user's functions and classes are also hashed as they are in memory.
"""

import ast
import functools
import hashlib
import inspect
import numbers
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from rfibench.models.importing import import_factory
from rfibench.models.registry import LiveFactory, ModelSpec

if TYPE_CHECKING:
    from torch import nn

OWN_MODELS = ("rfibench.models", "rfibench.kernels")
PLAIN = (type(None), numbers.Number, np.bool_, str, bytes, PurePath, range, slice)
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
GROWS_A_LOG = {"append", "extend", "add"}


def factory_hash(spec: ModelSpec, model: "nn.Module") -> str:
    """Hash the file of a user's factory, and the shapes and kinds of the layers that it builds."""
    source = ""
    with suppress(OSError, TypeError):  # A function typed at a prompt has no source.
        factory = import_factory(spec.factory)
        source = inspect.getsource(factory)
        source = Path(inspect.getfile(factory)).read_text(encoding="utf-8")
    shapes = [(name, list(tensor.shape)) for name, tensor in model.state_dict().items()]
    return _sha256(f"{source}{shapes}{[type(module).__name__ for module in model.modules()]}".encode())


def sources_hash(spec: ModelSpec, model: "nn.Module | None" = None) -> str:
    """Hash all the code that a factory reaches, but for installed libraries. A user's factory needs its `model`."""
    if spec.own_factory:
        reach = _Reach()
        reach.follow(spec.own_factory.partition(":")[0])
        return _sha256(str(sorted(reach.files.values())).encode())
    factory = import_factory(spec.factory)
    reach = _Reach("" if isinstance(factory, LiveFactory) else str(getattr(factory, "__module__", "")))
    source = factory.module if isinstance(factory, LiveFactory) else factory
    layers = [(type(each), _plain_attributes(each)) for each in (model.modules() if model is not None else ())]
    in_memory = "\n".join(reach.describe([source, layers]))
    return _sha256(f"{in_memory}{sorted(reach.files.values())}".encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _plain_attributes(layer: "nn.Module") -> dict[str, Any]:
    """Return the plain settings that a layer was built with, such as a rate of dropout or a list of lags."""

    def is_plain(value: Any) -> bool:
        return all(map(is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, PLAIN)

    return {name: value for name, value in _attributes(layer).items() if is_plain(value)}


def _attributes(value: Any) -> dict[str, Any]:
    """Return an object's attributes, without the mode and the hooks that torch keeps on a module."""
    return {name: each for name, each in vars(value).items() if name != "training" and "_hook" not in name}


def _top_spec(name: str) -> ModuleSpec | None:
    """Find the outermost package of a module, without importing it."""
    try:
        return find_spec(name.partition(".")[0])
    except (ImportError, ValueError):
        return None


def _file_of(name: str) -> Path | None:
    spec, inner = _top_spec(name), name.split(".")[1:]
    if spec is None:
        return None
    stems = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    files = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next((file for file in (files if inner else [Path(spec.origin or "")]) if file.is_file()), None)


def _is_installed(name: str) -> bool:
    spec = _top_spec(name)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(LIBRARY_FOLDERS.intersection(Path(place).parts) for place in places)


def _imports(name: str, file: Path) -> Iterator[str]:
    """Name each module that a file may import, at its top or inside a function."""
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    yield from filter(None, [name.rpartition(".")[0]])
    with suppress(SyntaxError, ValueError, ImportError):  # as in a compiled extension, or a file that is never run
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                yield from (source, *(f"{source}.{alias.name}" for alias in node.names))


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(each) for each in code.co_consts if isinstance(each, CodeType)))


class _Reach:
    """Walks from a model to the files, functions, classes and values that it depends on."""

    def __init__(self, home: str = "") -> None:
        self.files: dict[str, str] = {}  # the hash of each module's file
        self._home = home.partition(".")[0]  # The factory's package counts even if it is installed.
        self._seen: dict[int, Any] = {}

    def _is_users(self, name: str) -> bool:
        top = name.partition(".")[0]
        if top == "rfibench" or top in sys.stdlib_module_names:
            return False
        return top in ("__main__", self._home) or not _is_installed(name)

    def follow(self, name: str) -> None:
        """Hash a module's file, and those that it imports."""
        if name in self.files or name == "__main__" or not (name.startswith(OWN_MODELS) or self._is_users(name)):
            return
        if file := _file_of(name):
            self.files[name] = _sha256(file.read_bytes())
            for imported in _imports(name, file):
                self.follow(imported)

    def describe(self, value: Any) -> Iterator[str]:
        """Spell out a value, in words that are the same in every process."""
        if isinstance(value, PLAIN):
            yield repr(value)
        elif isinstance(value, set | frozenset):
            yield repr(sorted(repr(each) for each in value if isinstance(each, PLAIN)))
        elif isinstance(value, tuple) or id(value) not in self._seen:
            self._seen[id(value)] = value  # Keeping the value alive stops Python from reusing its id.
            yield type(value).__name__
            for part in self._parts(value):
                yield from self.describe(part)

    def _parts(self, value: Any) -> Iterable[Any]:
        if isinstance(value, list | tuple | dict):
            return list(value.items() if isinstance(value, dict) else value)
        if isinstance(value, np.ndarray):
            return [value.shape, value.tolist() if value.dtype.hasobject else _sha256(value.tobytes())]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, ModuleType | FunctionType | type):
            return self._definition(value)
        return self._state(value)

    def _definition(self, value: ModuleType | FunctionType | type) -> Iterator[Any]:
        module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        self.follow(module)
        yield value.__name__
        if isinstance(value, ModuleType) or not self._is_users(module):
            return
        if isinstance(value, type):
            yield value.__bases__
            yield {name: each for name, each in vars(value).items() if callable(each) or not name.startswith("__")}
            return
        yield value.__code__, value.__defaults__, value.__kwdefaults__
        names = _names_in(value.__code__)
        used = [value.__globals__[name] for name in sorted(names & value.__globals__.keys())]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # The variable is not set yet.
                used.append(cell.cell_contents)
        for each in list(used):
            if isinstance(each, ModuleType) and self._is_users(each.__name__):
                used += [vars(each)[name] for name in sorted(names & vars(each).keys())]
        # A list that the code adds to is a log, which differs after every call, and not a setting.
        yield from (each for each in used if not (isinstance(each, list | set) and names & GROWS_A_LOG))

    def _state(self, value: Any) -> Iterator[Any]:
        import torch

        yield type(value)
        if isinstance(value, torch.Tensor):
            if not torch.nn.parameter.is_lazy(value):
                plain = value.detach().cpu().to_dense()
                yield value.requires_grad, plain.to(torch.cdouble if plain.is_complex() else torch.double).numpy()
        elif hasattr(value, "__dict__") and (
            isinstance(value, torch.nn.Module | SimpleNamespace | Namespace | BaseModel)
            or self._is_users(type(value).__module__)
        ):
            yield _attributes(value)
        else:
            yield inspect.getattr_static(value, "__wrapped__", None) and value.__wrapped__
