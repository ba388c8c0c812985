"""Building a model from its factory, and checking that it maps records to one logit for each class."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from pydantic import ValidationError, validate_call
from torch import Tensor, nn

from rfibench.errors import RfibenchError, first_line
from rfibench.files import explain
from rfibench.models.importing import import_factory
from rfibench.models.registry import ModelSpec
from rfibench.models.settings import checked_settings
from rfibench.suites.task import Task

TRIAL_BATCH = 3
USUAL_LENGTHS = (128, 256, 512, 1024, 2048, 4096)


class _ForwardError(RfibenchError):
    """A model raised an error on its first records."""


def create(spec: ModelSpec, task: Task, settings: dict[str, Any]) -> nn.Module:
    """Build a model on the CPU, and pass a few records through it, which also gives any lazy layers their shapes."""
    model = _build(spec, task, settings)
    try:
        _check_output(spec.name, model, task)
    except _ForwardError as error:
        if length := _longer_length_that_works(spec, task, settings):
            raise RfibenchError(
                f"Records of {task.record_length:,} samples are too short for {spec.name}, which takes {length:,}; "
                "use longer records, or a model that pools and strides less."
            ) from error
        raise
    return model


def _longer_length_that_works(spec: ModelSpec, task: Task, settings: dict[str, Any]) -> int | None:
    for length in (length for length in USUAL_LENGTHS if length > task.record_length):
        longer = task.model_copy(update={"record_length": length})
        with suppress(RfibenchError):
            _check_output(spec.name, _build(spec, longer, settings), longer)
            return length
    return None


def _build(spec: ModelSpec, task: Task, settings: dict[str, Any]) -> nn.Module:
    factory = import_factory(spec.factory)
    if spec.own_factory:
        try:
            return validate_call(factory)(task, **settings)
        except ValidationError as error:
            raise RfibenchError(f"The recipe's model settings for {spec.name}: {explain(error)}") from None
        except ValueError as error:
            raise RfibenchError(f"Cannot build {spec.name}: {error}.") from None
        except (TypeError, RuntimeError, OverflowError, MemoryError) as error:  # from sizes that no tensor can have
            raise RfibenchError(
                f"Cannot build {spec.name} at this size ({_describe(error)}); make it smaller."
            ) from error
    settings = checked_settings(spec.name, factory, settings)
    try:
        model = factory(task, **settings)
    except Exception as error:
        raise RfibenchError(f"Cannot build {spec.name}: {_describe(error)}") from error
    if not isinstance(model, nn.Module):
        raise RfibenchError(f"{spec.name} returned {type(model).__name__}; it must return a torch.nn.Module.")
    return model


def is_pretrained(model: nn.Module) -> bool:
    """Say whether training starts from weights that the model fetches by its `load_pretrained` method."""
    return hasattr(model, "load_pretrained")


def load_pretrained(model: nn.Module) -> None:
    if is_pretrained(model):
        model.load_pretrained()  # type: ignore[operator]


def logits_in(outputs: Any) -> Tensor:
    """Take the logits from a model's outputs, which are the logits alone or a tuple that starts with them."""
    return outputs[0] if isinstance(outputs, tuple) else outputs


def _only_logits_after_training(model: nn.Module, _: Any, outputs: Any) -> Any:
    return outputs if model.training else logits_in(outputs)


def _check_output(name: str, model: nn.Module, task: Task) -> None:
    """Refuse a model whose logits have the wrong shape. If it returns a tuple, make it do so only in training."""
    shape, expected = (TRIAL_BATCH, 2, task.record_length), (TRIAL_BATCH, len(task.classes))
    training = model.training
    try:
        with torch.no_grad():
            logits = model.eval()(torch.randn(shape, generator=torch.Generator().manual_seed(0)))
    except RfibenchError:
        raise
    except Exception as error:
        raise _ForwardError(f"{name} fails on float32 records of shape {shape}: {_describe(error)}") from error
    finally:
        model.train(training)
    if isinstance(logits, tuple) and logits:
        model.register_forward_hook(_only_logits_after_training)
        logits = logits[0]
    found = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
    if found != expected:
        raise RfibenchError(
            f"{name} returns {found} for records of shape {shape}; it must return logits of shape {expected}, "
            "one for each of task.classes."
        )


def own_loss(model: nn.Module) -> Callable[[Any, Tensor], Tensor] | None:
    """Return the model's method `loss(outputs, labels)`, if it has one."""
    return loss if callable(loss := getattr(model, "loss", None)) else None


def check_loss(name: str, model: nn.Module, task: Task) -> None:
    """Try a model's own loss, so that a mistake in it shows before training. This may change the model's state."""
    try:
        outputs = model.train()(torch.randn(TRIAL_BATCH, 2, task.record_length))
        loss = model.loss(outputs, torch.zeros(TRIAL_BATCH, dtype=torch.int64))  # type: ignore[operator]
    except Exception as error:
        raise RfibenchError(f"{name}'s loss(outputs, labels) fails: {_describe(error)}") from error
    if not isinstance(logits_in(outputs), Tensor):
        raise RfibenchError(f"In training, {name} must return its logits, or a tuple that starts with them.")
    if not (isinstance(loss, Tensor) and loss.ndim == 0 and loss.requires_grad):
        raise RfibenchError(f"{name}'s loss(outputs, labels) must return a tensor of one number, with a gradient.")


def _describe(error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if len(frames) > 1 else ""
    return f"{type(error).__name__}: {first_line(error)}{place}"
