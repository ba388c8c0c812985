"""Recipes: how a model is sized and trained. A recipe never depends on the hardware."""

import json
import math
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from rfibench.errors import RfibenchError, suggest
from rfibench.files import read_toml, validate
from rfibench.models.registry import ModelSpec
from rfibench.runs.recipe import Recipe

DEFAULT_RECIPE = "compact"
MOST_POINTS = 1000
MOST_BRACKETS = 100


def load_recipe(spec: ModelSpec, name: str = DEFAULT_RECIPE, overrides: Sequence[str] = ()) -> Recipe:
    """Load one of a model's recipes, or a TOML file of changes to one, and then apply each `KEY=VALUE` override."""
    changes = read_toml(Path(name)) if name.lower().endswith(".toml") else {"base": name}
    base = str(changes.pop("base", DEFAULT_RECIPE))
    if base not in spec.all_recipes:
        raise RfibenchError(f"{spec.name} has no recipe {base!r}; {suggest(base, spec.all_recipes)}")
    content = _merged(spec.all_recipes[base], changes)
    for override in overrides:
        content = _merged(content, _parse_override(override))
    if unknown := [key for key in content if key not in Recipe.model_fields]:
        known = [*Recipe.model_fields, *(f"model.{key}" for key in spec.all_recipes[base].get("model", ()))]
        raise RfibenchError(f"Recipe {name}: unknown key {unknown[0]!r}; {suggest(unknown[0], known)}")
    recipe = validate(Recipe, content, f"Recipe {name}")
    return Recipe.model_validate(recipe.model_dump(mode="json"))  # as it will read back from a run's files


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    nested = {key for key in new if isinstance(new[key], dict) and isinstance(old.get(key), dict)}
    return old | {key: _merged(old[key], value) if key in nested else value for key, value in new.items()}


def _parse_override(text: str) -> dict[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise RfibenchError(f"--set {text} needs the form KEY=VALUE, as in --set epochs=1.")
    change = _parse_value(value)
    for part in reversed(key.split(".")):
        change = {part: change}
    return change


def _parse_value(text: str) -> Any:
    """Read a value as TOML writes it, except that a word needs no quotes, even in a list."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        is_list = text.startswith("[") and text.endswith("]") and text.count("[") <= MOST_BRACKETS
        return [_parse_value(item) for item in _items(text[1:-1])] if is_list else text


def _items(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    items, depth = [""], 0
    for token in re.findall(r""""[^"]*"|'[^']*'|.""", text, re.DOTALL):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


def grid_points(grid: Sequence[str] | Mapping[str, Collection[Any]]) -> list[tuple[str, ...]]:
    """List every combination of a grid's values, each as `KEY=VALUE` overrides.

    A grid is `KEY=A,B` strings or a dict.
    """
    if isinstance(grid, Mapping):
        if texts := [key for key, values in grid.items() if isinstance(values, str)]:
            raise RfibenchError(f"The grid needs a list of values for {texts[0]}, such as [{grid[texts[0]]!r}].")
        grid = [f"{key}={','.join(map(_spelt, values))}" for key, values in grid.items()]
    axes: dict[str, list[str]] = {}
    for text in grid:
        key, _, values = (part.strip() for part in text.partition("="))
        if not (key and all(_items(values))):
            raise RfibenchError(f"--grid {text} needs the form KEY=A,B, as in --grid learning_rate=0.001,0.01.")
        if key in axes:
            raise RfibenchError(f"--grid names {key} twice; list all of its values at once, as in {key}=A,B,C.")
        axes[key] = [f"{key}={value}" for value in _items(values)]
    if (points := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise RfibenchError(f"The grid has {points:,} combinations, and the limit is {MOST_POINTS:,}; split it up.")
    return list(product(*axes.values()))


def _spelt(value: Any) -> str:
    """Write a Python value as `--set` reads it."""
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's arrays and numbers
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spelt, value))}]"
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{key}={_spelt(item)}' for key, item in value.items())}}}"
    if not isinstance(value, str | int | float):
        raise RfibenchError(f"A grid's values are numbers, text, true or false, and lists of those, not {value!r}.")
    return json.dumps(value, ensure_ascii=False)
