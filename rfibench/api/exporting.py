"""Exporting trained models."""

import hashlib
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rfibench.api.datasets import names_a_suite, open_dataset
from rfibench.api.trained import Trained, find_trained, from_module
from rfibench.arguments import checked
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath, write_bytes
from rfibench.generators.generate import generate
from rfibench.generators.rows import waveforms
from rfibench.monitor.runtime import LARGEST_BYTES, open_session
from rfibench.progress import say
from rfibench.runs.weights_file import read_whole
from rfibench.suites.catalog import DEFAULT_SUITE, load_suite, official_suites
from rfibench.suites.plan import make_plan
from rfibench.suites.task import Task

if TYPE_CHECKING:
    from torch import nn

CHECKED_ROWS = 32
WEIGHTS_KEY = "weights_sha256"  # in the metadata: the hash of the weights file that was exported


def has_onnx() -> bool:
    return all(map(find_spec, ("onnx", "onnxscript")))


@checked
def export(
    run: "AnyPath | nn.Module",
    out: AnyPath,
    *,
    model: "str | nn.Module | None" = None,
    data: AnyPath | Dataset | None = None,
) -> float:
    """Write a trained model as one ONNX file, once onnxruntime has given the same probabilities as torch.

    The file's input `iq` is float32 of shape (batch, 2, samples). Its output `probabilities` has a column for each
    class. A model of sets has a second output, `present`, which is true for each class in the row's set.

    Args:
        run: A run's folder, of which the first seed is taken; a weights file; `"monitor"`; or a torch module.
        out: The file to write. If it exists it is refused, unless it already holds this model.
        model: The code of a run whose model is not part of rfibench, as `FILE.py:FUNCTION`.
        data: For a module, the dataset or the name of the suite that it was trained for, which gives its classes. By
            default `lfm`. For sets of kinds, the alarm's threshold is set on that dataset's `validation`.

    Returns:
        The largest difference between onnxruntime's and torch's probabilities, on 32 records.

    Example:
        >>> import rfibench
        >>> from torch import nn
        >>> module = nn.Sequential(nn.Flatten(), nn.Linear(2 * 4096, 7))
        >>> rfibench.export(module, "linear.onnx", data="gnss") < 0.002
        True
    """
    trained, path = _trained(run, data), Path(out)
    weights_sha256 = hashlib.sha256(read_whole(trained.weights[0]).content).hexdigest()
    earlier = _earlier_export(path, weights_sha256)
    module, info = trained.load(model)
    if not has_onnx():
        raise RfibenchError('Exporting needs the onnx extra; in the checkout, run pip install ".[onnx]".')
    from rfibench.harness.deployed import threshold_of
    from rfibench.harness.export import TOLERANCE, difference_from_torch, to_onnx

    threshold = threshold_of(module, info)
    say(f"{path} already holds {info.model}, so it is only checked." if earlier else f"Exporting {info.model}.")
    content = earlier or to_onnx(module, info.model, info.task, threshold, **{WEIGHTS_KEY: weights_sha256})
    difference = difference_from_torch(content, module, info.task, threshold, _sample_records(info.task))
    if not difference <= TOLERANCE:
        remedy = f"choose another --out, or delete {path}" if earlier else "please report it"
        raise RfibenchError(
            f"onnxruntime's probabilities differ from torch's by {difference:.2g}, so nothing was written; {remedy}."
        )
    if not _earlier_export(path, weights_sha256):  # A file may have appeared during the work.
        write_bytes(path, content)
    return difference


def _trained(run: "AnyPath | nn.Module", data: AnyPath | Dataset | None) -> Trained:
    if isinstance(run, str | os.PathLike):
        if data is not None:
            raise RfibenchError("A run states its own classes; leave out data, which is for a torch module.")
        return find_trained(run)
    place = DEFAULT_SUITE if data is None else data
    if isinstance(place, str) and names_a_suite(place) and not (task := load_suite(place).task).multi_label:
        return from_module(run, task)  # Without a threshold to set, no dataset need be built.
    return from_module(run, open_dataset(place))


def _earlier_export(path: Path, weights_sha256: str) -> bytes | None:
    """Read the file if it is an export of these same weights, or return None if it is missing. Refuse any other."""
    if not path.exists():
        return None
    if path.is_file() and path.stat().st_size <= LARGEST_BYTES:
        content = path.read_bytes()
        with suppress(Exception):  # onnxruntime's errors share no other base
            if open_session(content, 1).get_modelmeta().custom_metadata_map[WEIGHTS_KEY] == weights_sha256:
                return content
    raise RfibenchError(f"{path} already exists; choose another --out, or delete it.")


def _sample_records(task: Task) -> np.ndarray:
    """Generate records on which to check an export. They are of the model's suite if it is packaged, else of `gnss`."""
    iq = waveforms(
        generate(make_plan(task.suite if task.suite in official_suites() else "gnss"), "validation", 0, CHECKED_ROWS)
    )
    return np.ascontiguousarray(np.tile(iq, -(-task.record_length // iq.shape[2]))[:, :, : task.record_length])
