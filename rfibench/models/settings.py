"""Checking a recipe's model settings against the signature of a user's factory."""

import inspect
import numbers
import typing
from contextlib import suppress
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from rfibench.errors import RfibenchError
from rfibench.files import explain
from rfibench.models.importing import Factory

# TOML does not know these words, so --set reads them as text, and Python would take even "False" as true.
PYTHON_CONSTANTS = ("True", "False", "None")


def checked_settings(name: str, factory: Factory, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings, each converted to the type that the factory declares for it."""
    signature = inspect.signature(factory)
    with suppress(
        NameError, AttributeError, SyntaxError, TypeError
    ):  # An annotation may exist for type checkers alone.
        signature = inspect.signature(factory, eval_str=True)
    try:
        signature.bind(None, **settings)
    except TypeError as error:
        raise RfibenchError(f"{name} is called as factory(task, **model_settings), which fails: {error}.") from None
    gathered = next((each for each in signature.parameters.values() if each.kind is each.VAR_KEYWORD), None)
    checked = {}
    for key, value in settings.items():
        parameter: Any = signature.parameters.get(key, gathered)
        try:
            checked[key] = _converted(value, parameter.annotation)
        except ValidationError as error:
            raise RfibenchError(f"model.{key}={value!r} does not fit {name}: {explain(error)}") from None
        if not _takes_text(parameter.annotation):
            _refuse_stray_text(f"model.{key}", checked[key], parameter.default)
    return checked


def _converted(value: Any, annotation: Any) -> Any:
    if annotation is inspect.Parameter.empty or isinstance(annotation, str):
        return value
    try:
        adapter = TypeAdapter(tuple[annotation], config=ConfigDict(arbitrary_types_allowed=True))
        return adapter.validate_python((value,))[0]
    except PydanticUserError:  # It is no type that a value can be checked against.
        return value


def _takes_text(annotation: Any) -> bool:
    """Say whether the factory says that it takes text here, as `str` and `int | Literal["auto"]` do."""
    parts = typing.get_args(annotation)
    return annotation is str or any(isinstance(part, str) or _takes_text(part) for part in parts)


def _refuse_stray_text(key: str, value: Any, default: Any) -> None:
    """Refuse text for a setting whose default is a bool or a number, also inside a list or a table."""
    if isinstance(value, dict):
        for name, item in value.items():
            _refuse_stray_text(f"{key}.{name}", item, default.get(name) if isinstance(default, dict) else None)
    elif isinstance(default, list | tuple):
        _refuse_stray_text(key, value, next(iter(default), None))
    elif isinstance(value, list | tuple):
        for item in value:
            _refuse_stray_text(key, item, default)
    elif isinstance(value, str) and (
        isinstance(default, numbers.Number) or (value in PYTHON_CONSTANTS and not isinstance(default, str))
    ):
        raise RfibenchError(
            f"{key} would be the text {value!r}; write true, false, a number or a [list], "
            "or annotate the argument as str if text is meant."
        )
