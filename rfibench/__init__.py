"""The benchmark for radio-interference recognition in GNSS. docs/python.md describes each name."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each is imported on first use, so that commands which need no torch never wait for it.
_HOMES = {
    "RfibenchError": "errors",
    "Spectrogram": "models.front_ends",
    "SpectrogramSettings": "models.front_ends",
    "Task": "suites.task",
    "Waveform": "models.front_ends",
    "build_dataset": "api.datasets",
    "classify": "api.classification",
    "compare": "api.comparison",
    "create_model": "api.models",
    "evaluate": "api.evaluation",
    "evaluate_shifts": "api.evaluation",
    "export": "api.exporting",
    "import_recordings": "api.importing",
    "load": "api.datasets",
    "load_model": "api.models",
    "profile": "api.models",
    "register_model": "models.registry",
    "run": "api.runs",
    "score": "api.scores",
    "stream": "api.streaming",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rfibench' has no attribute {name!r}")
    return getattr(import_module(f"rfibench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
