"""Where a run goes, and whether the work in a folder is the work that is wanted."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rfibench.errors import RfibenchError
from rfibench.files import Marker, fingerprint, read_json, require_same, write_bytes, write_json
from rfibench.progress import say
from rfibench.runs.listing import RUNS
from rfibench.runs.result import RESULT
from rfibench.runs.settings import SETTINGS, TRAINING, Claim, RunSettings, Training
from rfibench.runs.shifts import SHIFTS
from rfibench.runs.stored import WEIGHTS, Run, open_run, seed_folder
from rfibench.runs.weights_file import read_whole
from rfibench.scoring.predictions import PREDICTIONS

TUNING = "tuning.json"
CHECKPOINT = "checkpoint.safetensors"
SEED_FILES = (CHECKPOINT, TRAINING, WEIGHTS, PREDICTIONS)
CLAIM = Marker(SETTINGS, Claim)
HASHED = re.compile(r".*-[0-9a-f]{6}(-x[0-9]+)?")  # a folder that rfibench named, and not the user
CODE_KEYS = {"code_sha256", "sources_sha256"}


@dataclass(frozen=True)
class Wanted:
    """A run that a command asks for.

    The first release did not record all of the code and the classes behind a run. For such a run, `behaves_as_stored`
    takes the folder of one seed, and says whether that seed's weights still give its stored predictions.
    """

    settings: RunSettings
    repeats: int
    behaves_as_stored: Callable[[Path], bool]

    @property
    def seeds(self) -> range:
        return range(self.settings.seed, self.settings.seed + self.repeats)

    def name(self, varied: tuple[str, ...] = ()) -> str:
        """Name a folder by the model, the recipe, and the settings that a grid varies."""
        name = f"{self.settings.model}-{self.settings.recipe_name}".replace(".py", "").replace(".toml", "")
        values = (re.sub(r"""^model\.|[\[\]"' ]""", "", each.replace("=[]", "=none")) for each in varied)
        return re.sub(r"[^\w.=-]+", "-", "-".join([name, *values])).strip(".-")[:200]

    def default_folder(self, suffix: str, plain: bool, varied: tuple[str, ...] = ()) -> Path:
        """Return the folder that already holds this work, or else name a new one.

        A `plain` command, which changes no setting, gets `runs/MODEL-RECIPE` if that is free. Any other name ends in a
        hash of the settings.
        """
        usual = RUNS / (self.name() + suffix)
        same = (
            folder
            for folder in self._with_same_settings()
            if HASHED.fullmatch(folder.name) or (plain and folder == usual)
        )
        if choices := [folder for folder in same if not self._seeds_too_many(folder)]:
            return max(choices, key=lambda folder: len(_seed_homes(folder)))
        with suppress(RfibenchError):
            if plain and _recorded(usual) is None and not any(usual.rglob(WEIGHTS)):
                return usual
        hashed = RUNS / f"{self.name(varied)}{suffix}-{fingerprint(self.settings)[:6]}"
        return hashed.with_name(f"{hashed.name}-x{self.repeats}") if self._seeds_too_many(hashed) else hashed

    def finished(self, folder: Path) -> Run | None:
        """Return the run in the folder if it is finished and undamaged. A folder with other work is refused."""
        self._require_room(folder)
        with suppress(RfibenchError):
            run = open_run(folder)
            if CLAIM.read(folder) and run.result.seeds == tuple(self.seeds):
                run.outputs()
                # A user may delete the weights to save space, and the run still counts as finished.
                return None if any(map(_has_damaged_weights, run.seed_folders)) else run
        return None

    def claim(self, folder: Path) -> None:
        """Record the settings in a locked folder, and clear away what is damaged or would be outdated."""
        self._require_room(folder)
        if _recorded(folder) is None:  # Nothing says which settings these belong to.
            for path in (folder / TUNING, *(home / CHECKPOINT for home in _seed_homes(folder))):
                path.unlink(missing_ok=True)
        write_json(folder / SETTINGS, Claim(settings=self.settings, repeats=self.repeats))
        (folder / RESULT).unlink(missing_ok=True)
        first = seed_folder(folder, self.settings.seed, self.repeats)
        former = folder / f"seed-{self.settings.seed}" if first == folder else folder
        if moving := [name for name in SEED_FILES if (former / name).exists()]:
            say(f"Moving seed {self.settings.seed} to {first}.")
            first.mkdir(exist_ok=True)
            for name in moving:
                (former / name).replace(first / name)
            with suppress(OSError):  # The folder stays if anything else is in it.
                former.rmdir()
        for home in filter(_has_damaged_weights, self._homes(folder)):
            say(f"{home / WEIGHTS} is damaged, so that seed starts again.")
            (folder / SHIFTS).unlink(missing_ok=True)
            (home / WEIGHTS).unlink()

    def borrow_seeds(self, folder: Path) -> None:
        """Copy the seeds that a run with the same settings and more repeats has trained already."""
        for source in self._with_same_settings():
            for seed, home in zip(self.seeds, self._homes(folder), strict=True):
                trained = source / f"seed-{seed}"
                if stored_training(trained) and not _has_damaged_weights(trained) and not stored_training(home):
                    say(f"Taking seed {seed} from {source}.")
                    for old, new in ((source / TUNING, folder), (trained / WEIGHTS, home), (trained / TRAINING, home)):
                        if old.exists():
                            write_bytes(new / old.name, old.read_bytes())

    def _homes(self, folder: Path) -> list[Path]:
        return [seed_folder(folder, seed, self.repeats) for seed in self.seeds]

    def _with_same_settings(self) -> Iterator[Path]:
        """Find the folders under `./runs` that hold work with these settings, with any number of seeds."""
        for folder in sorted(RUNS.glob(f"{self.name()}*")):
            with suppress(RfibenchError):
                if stored := _recorded(folder):
                    self._require_same(folder, stored)
                    yield folder

    def _seeds_too_many(self, folder: Path) -> list[int]:
        """List the seeds that have work in the folder but are not part of the wanted run."""
        held = (int(home.name.removeprefix("seed-")) for home in _seed_homes(folder) if home != folder)
        return [seed for seed in held if seed not in self.seeds]

    def _require_room(self, folder: Path) -> None:
        """Refuse a folder that holds work which is not part of the wanted run."""
        stored = _recorded(folder)
        if stored and (_seed_homes(folder) or (folder / TUNING).exists() or (folder / RESULT).exists()):
            self._require_same(folder, stored)
        elif (folder / SETTINGS).exists() and any((home / WEIGHTS).exists() for home in _seed_homes(folder)):
            raise RfibenchError(
                f"{folder / SETTINGS} was cut short, and nothing else says how the weights there were trained; "
                "choose another --out, or delete the folder."
            )
        if stored and (extra := self._seeds_too_many(folder)):
            repeats = max(extra) - self.settings.seed + 1
            raise RfibenchError(
                f"{folder} holds a run of {repeats} seeds, and this one has {self.repeats}; "
                f"use --repeats {repeats}, or choose another --out."
            )

    def _require_same(self, folder: Path, stored: RunSettings) -> None:
        """Refuse a folder whose run has other settings, or was made by other code."""
        wanted, first_release = self.settings, stored.task is None
        apart = {*CODE_KEYS, "task"} if first_release else CODE_KEYS
        require_same(folder, stored.model_copy(update=_only(wanted, apart)), wanted)
        if first_release:
            first_seed = _seed_homes(folder)[:1]
            same_code = stored.code_sha256 == wanted.code_sha256 and all(map(self.behaves_as_stored, first_seed))
        else:
            same_code = _only(stored, CODE_KEYS) == _only(wanted, CODE_KEYS)
        if not same_code:
            changed = f"the code of {wanted.model}" + ", or the classes" * first_release
            raise RfibenchError(
                f"{folder} was made with other settings ({changed}); choose another --out, or delete it."
            )


def _only(settings: RunSettings, keys: set[str]) -> dict[str, object]:
    return {key: getattr(settings, key) for key in keys}


def _seed_homes(folder: Path) -> list[Path]:
    """List the folders that hold any of a seed's files: the run's own folder, or one for each seed."""
    homes = [folder, *sorted(each for each in folder.glob("seed-*") if re.fullmatch("seed-[0-9]+", each.name))]
    return [home for home in homes if any((home / name).exists() for name in SEED_FILES)]


def stored_training(home: Path) -> Training | None:
    """Read how a seed was trained, or return None if its weights are missing or `training.json` cannot be read."""
    with suppress(RfibenchError):
        if (home / WEIGHTS).exists():
            return read_json(Training, home / TRAINING)
    return None


def _recorded(folder: Path) -> RunSettings | None:
    """Read the settings in `run.json`, or if that was cut short, their copy beside a seed's weights."""
    if claim := CLAIM.read(folder):
        return claim.settings
    trainings = map(stored_training, _seed_homes(folder) if (folder / SETTINGS).exists() else ())
    return next((training.settings for training in trainings if training), None)


def _has_damaged_weights(home: Path) -> bool:
    try:
        read_whole(home / WEIGHTS)
    except RfibenchError:
        return (home / WEIGHTS).exists()
    return False
