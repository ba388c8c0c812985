"""An entry: a run's result, what its submitter declares, and its predictions."""

import hashlib
import json
import re
import shlex
import unicodedata
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from rfibench.files import parse_json, read_text, spelt
from rfibench.runs.result import Costs, Result
from rfibench.scoring.labels import LabelString
from rfibench.suites.base import Digest

MOST_EPOCHS = 10
MOST_COMPACT_FLOPS = 250_000_000
MOST_COUNTED = 10**18
Track = Literal["compact", "full", "open"]
TRACKS: dict[Track, str] = {
    "compact": (
        "Trained on the official train split alone, for at most 10 epochs, without pretraining, "
        "and with at most 250 million floating-point operations (FLOPs) for one record."
    ),
    "full": "Trained on the official train split alone, for at most 10 epochs, without pretraining, at any size.",
    "open": "Any other training, or training that was not declared.",
}
EntryName = Annotated[
    str,
    spelt(
        r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}",
        "use up to 64 letters, digits, '.', '_' and '-', starting with a letter or digit",
    ),
]
AugmentationName = Annotated[
    str, spelt(r"[a-z][a-z0-9_-]{0,31}", "use a name of up to 32 small letters, digits, '_' and '-', not {name!r}")
]
# Persian and Indic names need the two joiners. Other invisible characters, such as those that turn text round, could
# make one name pass for another.
JOINERS = "\u200c\u200d"


def _author(text: str) -> str:
    visible = "".join(each for each in text if each not in JOINERS and unicodedata.category(each) != "Zs")
    if not (visible and visible.isprintable() and len(text) <= 200):
        raise ValueError("use one line of up to 200 characters, without control characters")
    return text


def _url(text: str) -> str:
    if not (re.fullmatch(r"https?://[^\s<>\"'`\\]{1,500}", text) and text.isprintable()):
        raise ValueError("use a plain address that starts with https://")
    return text


Url = Annotated[str, AfterValidator(_url)]


class Entry(Result):
    """A leaderboard entry as its submitter wrote it. It never changes once it is on a board."""

    name: EntryName
    author: Annotated[str, AfterValidator(_author)]
    epochs: PositiveInt | None  # on the official train split, as recorded or declared
    # What the submitter declares beyond any augmentation that the run recorded.
    augment: tuple[AugmentationName, ...] | None = Field(None, exclude_if=lambda names: names is None)
    code_url: Url | None
    weights_url: Url | None
    weights_sha256: tuple[Digest, ...]  # for each seed, or none at all
    predictions: dict[str, tuple[LabelString, ...]]

    @model_validator(mode="after")
    def _can_be_shown(self) -> Self:
        """Refuse values that the tables could not show, since one such entry would break the whole board."""
        recorded = (self.recipe_settings or {}).get("augment", [])
        if not (isinstance(recorded, list | tuple) and all(isinstance(name, str) for name in recorded)):
            raise ValueError("its recipe's augment must be a list of names")
        counts = self.flops, self.parameters, *dict(self.flops_breakdown or {}).values()
        if max(count or 0 for count in counts) > MOST_COUNTED:
            raise ValueError(f"its FLOPs and parameters must each be at most {MOST_COUNTED:.0e}")
        return self

    @property
    def augmentation(self) -> tuple[str, ...] | None:
        """All that was recorded or declared. It is None if nothing was, which is not the same as no augmentation."""
        recorded = super().augmentation
        if recorded is None and self.augment is None:
            return None
        return tuple(dict.fromkeys([*(recorded or ()), *(self.augment or ())]))

    def track(self, costs: Costs) -> Track:
        """Return the strictest track whose rules the entry meets at these costs.

        A FLOP count that left ops out cannot show that a model is compact.
        """
        if self.epochs is None or self.epochs > MOST_EPOCHS or {"pretraining", "extra-data"} & set(self.uses):
            return "open"
        return "compact" if costs.flops and costs.flops <= MOST_COMPACT_FLOPS and not costs.uncounted_ops else "full"

    @property
    def command(self) -> str | None:
        """The command that repeats the run, unless it came from another framework or was trained on other data."""
        return self.training_command(self.suite) if self.trained_on == self.data_digest else None

    def training_command(self, data: str) -> str | None:
        """Return the command that trains this entry's model on a dataset, if `rfibench run` trained it."""
        if self.recipe is None:
            return None
        words = ["rfibench", "run", "--model", self.model, "--data", data, "--recipe", self.recipe]
        if self.seeds[0] != 0:
            words += ["--seed", str(self.seeds[0])]
        if len(self.seeds) > 1:
            words += ["--repeats", str(len(self.seeds))]
        for override in self.overrides:
            words += ["--set", override]
        return shlex.join(words + ["--tune"] * bool(self.tuning))


def entry_path(board: Path, entry: Entry) -> Path:
    return board / "entries" / entry.suite / f"{entry.name}.json"


def read_entry(path: Path) -> tuple[Entry, str]:
    """Read an entry, and return it with its hash.

    The hash is of the JSON as stored, so neither line endings nor a later release's new keys change it.
    """
    text = read_text(path)
    entry = parse_json(Entry, text, path)
    return entry, hashlib.sha256(json.dumps(json.loads(text), sort_keys=True).encode()).hexdigest()
