"""Models by name: the packaged baselines, timm's backbones, and a user's own. Nothing here imports torch."""

import copy
import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from rfibench.arguments import checked
from rfibench.errors import RfibenchError, suggest
from rfibench.files import Frozen, packaged, read_toml, validate
from rfibench.models.importing import Factory
from rfibench.suites.uses import Use

if TYPE_CHECKING:
    from torch import nn

OWN_FACTORY = re.compile(r"rfibench\.models\.[a-z_]+:build[a-z0-9_]*")
AUGMENTED = {"augment": ["phase", "time_shift", "frequency_offset", "noise"]}


class ModelSpec(Frozen):
    """A model's name, recipes and factory, as a file in `baselines/` gives them.

    The factory is a function that is called as `factory(task, **recipe.model)`, or its name as `module:function`.
    """

    name: str
    description: str = ""
    factory: str | Factory
    suites: tuple[str, ...] = ()  # families; none means any
    uses: tuple[Use, ...] = ()
    recipes: dict[str, dict[str, Any]] = Field(default={"compact": {}, "paper": {}})

    @property
    def all_recipes(self) -> dict[str, dict[str, Any]]:
        """The model's own recipes, and `augmented`, which is `compact` with the same augmentation for every model."""
        derived = {"augmented": self.recipes["compact"] | AUGMENTED} if "compact" in self.recipes else {}
        return self.recipes | derived | self.recipes

    @property
    def own_factory(self) -> str | None:
        """The factory's name if it is part of rfibench, and so is safe to import when a file names it, or else None."""
        return self.factory if isinstance(self.factory, str) and OWN_FACTORY.fullmatch(self.factory) else None


@functools.cache
def registered() -> dict[str, ModelSpec]:
    paths = sorted(packaged("baselines").glob("*.toml"), key=lambda path: path.stem)
    return {path.stem: validate(ModelSpec, {"name": path.stem, **read_toml(path)}, path) for path in paths}


@checked
def register_model(name: str, factory: Factory, *, recipes: dict[str, dict[str, Any]] | None = None) -> None:
    """Make a model of your own available by name, in this process.

    Args:
        name: The name for `run`, `create_model` and `profile`: letters, digits, '.', '_' and '-'.
        factory: Called as `factory(task, **settings)`, with the recipe's `model` table as the settings. It returns a
            torch module from float32 records of shape (batch, 2, samples) to one logit for each of `task.classes`.
        recipes: The keys of each recipe, by its name. By default, `compact` and `paper` have the default keys.

    Returns:
        Nothing.

    Example:
        >>> import rfibench
        >>> from torch import nn
        >>> def build(task):
        ...     return nn.Sequential(nn.Flatten(), nn.Linear(2 * task.record_length, len(task.classes)))
        >>> rfibench.register_model("linear", build)
        >>> rfibench.profile("linear", latency=False).parameters
        49158
    """
    if hasattr(type(factory), "state_dict"):
        raise RfibenchError("register_model takes a function that builds a module; give a module itself to run.")
    if name in registered() or name == "all":
        raise RfibenchError(f"A model named {name!r} is already registered; choose another name.")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
        raise RfibenchError(f"{name!r} cannot name a model; use letters, digits, '.', '_' and '-'.")
    extra = {"recipes": recipes} if recipes else {}
    registered()[name] = validate(ModelSpec, {"name": name, "factory": factory, **extra}, name)


@dataclass(frozen=True)
class LiveFactory:
    """A factory for a module that the user has already built. It hands out copies, so the original never changes."""

    module: "nn.Module"

    def __call__(self, task: object) -> "nn.Module":
        return copy.deepcopy(self.module).cpu().train()


def find_model(name: "str | nn.Module") -> ModelSpec:
    """Find a model by its name, `timm:BACKBONE`, `FILE.py:FUNCTION` or `MODULE:FUNCTION`, or wrap a torch module."""
    if not isinstance(name, str):
        return ModelSpec(name=type(name).__name__, factory=LiveFactory(name))
    if name in registered():
        return registered()[name]
    source, colon, attribute = name.rpartition(":")
    if source == "timm":
        recipe = {"model": {"backbone": attribute, "spectrogram": {}}}
        return ModelSpec(
            name=name, factory="rfibench.models.image:build_backbone", recipes={"compact": recipe, "paper": recipe}
        )
    if colon and source and attribute:
        return ModelSpec(name=f"{Path(source).name}:{attribute}", factory=name)
    if name.endswith(".py"):
        raise RfibenchError(f"Name the function that builds the model too, as in --model {name}:build.")
    raise RfibenchError(f"Unknown model {name!r}; {suggest(name, registered())}")
