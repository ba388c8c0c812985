"""Numba compilation with a cache that notices a change in any source that a kernel may call."""

import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

from rfibench import dsp


def cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("rfibench"))


@functools.cache
def _cache_folder(source_folder: Path) -> str:
    """Name the folder for the kernels of these sources. The name is empty if that folder cannot be written."""
    here, sources = Path(__file__).parent, hashlib.sha256()
    for path in sorted([*here.glob("*.py"), here.parent / "kernels/lanes.py", *source_folder.glob("*.py")]):
        sources.update(path.read_bytes())
    folder = cache_root() / "kernels" / sources.hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return str(folder) if os.access(folder, os.W_OK) else ""


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile without the GIL and without fast maths, so that every operation rounds as IEEE 754 says.

    Numba keys its cache on the kernel's own file alone. A kernel here may call others from its folder, from `dsp`
    and from `kernels.lanes`, so the cache lives in a per-user folder named after all of those sources.
    """
    if function is None:
        return functools.partial(kernel, **options)
    default, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(Path(inspect.getfile(function)).parent)
    compiled = numba.njit(nogil=True, error_model="numpy", cache=bool(numba.config.CACHE_DIR), **options)(function)
    numba.config.CACHE_DIR = default
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it, so that their loops can use vector instructions."""
    return kernel(function, forceinline=True)


def _start_quickly() -> None:
    """Load a first kernel with SciPy's BLAS and cffi hidden, since Numba would spend 0.3 s importing them unused."""
    hidden = dict.fromkeys({"scipy.linalg.cython_blas", "cffi"} - sys.modules.keys())
    sys.modules.update(hidden)  # type: ignore[arg-type]
    try:
        kernel(lambda: None)()
    finally:
        for name in hidden:
            del sys.modules[name]


if dsp.quick_start:
    _start_quickly()
