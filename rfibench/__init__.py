"""The benchmark for radio-interference recognition in GNSS. docs/python.md describes each name."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rfibench.errors import RfibenchError as RfibenchError
from rfibench.errors import explaining_the_machine

__version__ = "0.1.0"

# Each name is imported on first use, so that work which needs no torch never waits for it.
_HOMES = {
    "MambaBlock": "models.vision_mamba",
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
    "mitigate": "api.mitigation",
    "profile": "api.models",
    "register_model": "models.registry",
    "report_incidents": "api.reporting",
    "run": "api.runs",
    "score": "api.scores",
    "selective_scan": "kernels.scan.op",
    "stream": "api.streaming",
}

if TYPE_CHECKING:  # Editors and type checkers read these imports instead.
    from rfibench.api.classification import classify as classify
    from rfibench.api.comparison import compare as compare
    from rfibench.api.datasets import build_dataset as build_dataset
    from rfibench.api.datasets import load as load
    from rfibench.api.evaluation import evaluate as evaluate
    from rfibench.api.evaluation import evaluate_shifts as evaluate_shifts
    from rfibench.api.exporting import export as export
    from rfibench.api.importing import import_recordings as import_recordings
    from rfibench.api.mitigation import mitigate as mitigate
    from rfibench.api.models import create_model as create_model
    from rfibench.api.models import load_model as load_model
    from rfibench.api.models import profile as profile
    from rfibench.api.reporting import report_incidents as report_incidents
    from rfibench.api.runs import run as run
    from rfibench.api.scores import score as score
    from rfibench.api.streaming import stream as stream
    from rfibench.kernels.scan.op import selective_scan as selective_scan
    from rfibench.models.front_ends import Spectrogram as Spectrogram
    from rfibench.models.front_ends import SpectrogramSettings as SpectrogramSettings
    from rfibench.models.front_ends import Waveform as Waveform
    from rfibench.models.registry import register_model as register_model
    from rfibench.models.vision_mamba import MambaBlock as MambaBlock
    from rfibench.suites.task import Task as Task
else:
    __all__ = ["RfibenchError", *_HOMES]

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'rfibench' has no attribute {name!r}")
        with explaining_the_machine():
            return getattr(import_module(f"rfibench.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
