"""Checking the arguments of a public function against its annotations."""

import functools
import inspect
import numbers
import reprlib
import sys
import types
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal

from rfibench.errors import RfibenchError, explaining_the_machine

_NUMBERS = {int: numbers.Integral, float: numbers.Real}  # NumPy's scalars are numbers too.
_WITHOUT_TORCH = types.SimpleNamespace(Module=type("Module", (), {}))  # Until torch is imported, no value is a module.


def checked[**Parameters, Returned](function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Make a function raise `RfibenchError` for an argument that is missing, unknown or of the wrong type.

    An annotation in quotes may name `nn.Module` where torch is not imported. Pydantic's `validate_call` would import
    torch for that, and would convert arguments where they should only be checked.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def check_and_call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise RfibenchError(
                f"{function.__name__}(): {error}; it takes {', '.join(signature.parameters)}."
            ) from None
        for name, value in given.items():
            parameter = signature.parameters[name]
            gathers = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if not gathers and not _fits(value, parameter.annotation, function.__globals__):
                raise RfibenchError(
                    f"{function.__name__}(): {name} must be {inspect.formatannotation(parameter.annotation)}, "
                    f"not {reprlib.repr(value)}."
                )
        with explaining_the_machine():
            return function(*args, **kwargs)

    return check_and_call


def _fits(value: Any, annotation: Any, names: dict[str, Any]) -> bool:
    """Say whether a value has an annotated type. `names` are the globals in which the annotation was written."""
    if isinstance(annotation, str):
        annotation = eval(annotation, names, {"nn": sys.modules.get("torch.nn", _WITHOUT_TORCH)})
    origin, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, part, names) for part in parts)
    if origin is Literal:
        return isinstance(value, str | int) and value in parts
    if origin in _NUMBERS:
        return isinstance(value, _NUMBERS[origin]) and not isinstance(value, bool)
    if origin in (Any, inspect.Parameter.empty) or not isinstance(origin, type):
        return True
    if not isinstance(value, origin):
        return False
    if not (parts and issubclass(origin, Iterable) and isinstance(value, Collection)) or hasattr(value, "shape"):
        return True
    # A string is a sequence of strings too, but it is never the list that was meant.
    items, kind = (value.values(), parts[1]) if issubclass(origin, Mapping) else (value, parts[0])  # type: ignore[attr-defined]
    return not isinstance(value, str) and all(_fits(item, kind, names) for item in items)
