"""Numba compilation with a cache that notices a change in any source that a kernel may call."""

import functools
import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from platformdirs import user_cache_path


class _Cache(FunctionCache):
    """Loads machine code with Numba's runtime alone. Numba would first import its whole compiler, and SciPy's BLAS."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh = lambda: rtsys.initialize(context)  # Numba holds its compiler lock throughout.
        try:
            return super().load_overload(signature, context)
        finally:
            del context.refresh


def cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("rfibench"))


@functools.cache
def _cache_folder(source_folder: Path) -> str:
    sources = hashlib.sha256()
    for path in sorted([*Path(__file__).parent.glob("*.py"), *source_folder.glob("*.py")]):
        sources.update(path.read_bytes())
    return str(cache_root() / "kernels" / sources.hexdigest()[:16])


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile without the GIL and without fast maths, so that every operation rounds as IEEE 754 says.

    Numba keys its cache on the kernel's own file alone. A kernel here may call others from its folder and from
    `dsp`, so the cache lives in a per-user folder named after all of those sources.
    """
    if function is None:
        return functools.partial(kernel, **options)
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    default = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(Path(inspect.getfile(function)).parent)
    with suppress(RuntimeError):  # Where no folder can be written, each process compiles for itself.
        compiled._cache = _Cache(function)
    numba.config.CACHE_DIR = default
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """A helper that is compiled into the kernels that call it, so that their loops vectorise."""
    return kernel(function, forceinline=True)
