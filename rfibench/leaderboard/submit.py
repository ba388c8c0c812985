"""From a run to an entry on a board."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rfibench.errors import RfibenchError
from rfibench.files import locked, read_json, require_same, sha256, validate, write_json
from rfibench.leaderboard.attachments import CLAIMS, attachments_folder
from rfibench.leaderboard.board import LOCAL_BOARD, Board
from rfibench.leaderboard.check import check_claim, check_entry, require_official
from rfibench.leaderboard.entry import Entry, entry_path, read_entry
from rfibench.leaderboard.scored_data import Part, scored_data
from rfibench.progress import say
from rfibench.runs.shifts import ShiftScores, stored_shifts
from rfibench.runs.stored import WEIGHTS, Run
from rfibench.runs.weights_file import read_whole
from rfibench.scoring.metrics import score
from rfibench.suites.real import real_suite

NO_AUGMENTATION = "none"


def make_entry(
    run: Run,
    name: str,
    author: str,
    uses: Sequence[str] = (),
    augment: Sequence[str] = (),
    code_url: str | None = None,
    weights_url: str | None = None,
    epochs: int | None = None,
    flops: int | None = None,
) -> Entry:
    """Make a checked entry. `epochs`, `flops` and `augment` declare what the run could not record."""
    result, weights = run.result, [folder / WEIGHTS for folder in run.seed_folders]
    if real := real_suite(result.suite):
        raise RfibenchError(
            f"{real.name} has no board of its own; submit the {real.scores} run that you evaluated on it, "
            "which keeps these scores."
        )
    with _about(run):
        require_official(result.suite, result.data_digest, result.official)
    if result.recipe_settings and epochs:
        raise RfibenchError(f"{run.folder} recorded its own epochs; leave out --epochs.")
    if result.flops is not None and flops:
        raise RfibenchError(f"{run.folder} has measured FLOPs; leave out --flops.")
    data, strings = scored_data(result.suite)["suite"], result.labelling.encode(run.predictions())
    if missing := [split for split in data.truth.splits if split not in strings]:
        raise RfibenchError(
            f"{run.folder} has no predictions for {' or '.join(missing)}, which an entry needs; "
            f"score a file that covers {', '.join(data.truth.splits)}."
        )
    for path in filter(Path.exists, weights):
        read_whole(path)
    other_data = result.trained_on not in (None, result.data_digest)
    if result.recipe_settings and not other_data:
        epochs = result.recipe_settings.get("epochs")
    declared = {
        "name": name,
        "author": author,
        "epochs": epochs,
        "flops": flops or result.flops,
        "uses": sorted({*result.uses, *uses, *["extra-data"] * other_data}),
        "augment": _declared_augmentation(augment, result.augmentation),
        "code_url": code_url,
        "weights_url": weights_url,
        "weights_sha256": [sha256(path) for path in weights] if all(path.exists() for path in weights) else [],
        "predictions": strings,
    }
    with _about(run):
        # An entry holds labels alone, so it states no score that would need probabilities to be checked.
        scores = score(data.truth, data.decode(strings, len(result.seeds)))
    entry = validate(Entry, dict(result) | dict(scores) | declared, "The entry")
    with _about(run):
        check_entry(entry)
    return entry


@contextmanager
def _about(run: Run) -> Iterator[None]:
    try:
        yield
    except RfibenchError as error:
        raise RfibenchError(f"{run.folder} cannot be submitted: {error}") from None


def _declared_augmentation(words: Sequence[str], recorded: tuple[str, ...] | None) -> list[str] | None:
    """Read the values of `--augment`. The result is None if nothing was declared, and empty for `none`."""
    names = dict.fromkeys(name.strip().lower() for word in words for name in word.split(","))
    if NO_AUGMENTATION not in names:
        return list(names) or None
    if others := [name for name in (*(recorded or ()), *names) if name != NO_AUGMENTATION]:
        raise RfibenchError(f"--augment {NO_AUGMENTATION} does not hold for a model trained with {others[0]}; drop it.")
    return []


def claims_of(run: Run, entry: Entry) -> dict[Part, ShiftScores]:
    """Return the run's scores on the other datasets of its board."""
    claims: dict[Part, ShiftScores] = {}
    for name, part in CLAIMS.items():
        if claim := stored_shifts(run.folder, len(entry.seeds), name):
            try:
                check_claim(claim, entry, part)
                claims[part] = claim
            except RfibenchError as error:
                say(f"{run.folder / name} is left out: {error}")
    return claims


def submit(entry: Entry, claims: dict[Part, ShiftScores], board: Path | None = None) -> list[Path]:
    """Write an entry and attach its claims, and return the files. Submitting the same again is harmless."""
    folder = board or LOCAL_BOARD
    path = entry_path(folder, entry)
    names = {each.name for each in folder.glob("[!.]*")}
    if names and names.isdisjoint({"entries", "records", "README.md"}):
        raise RfibenchError(f"{folder} holds other files ({min(names)}); choose a new or empty folder for --board.")
    with locked(folder):
        holder = Board.read(board).holder(entry)
        if (holder and holder.entry != entry) or (path.exists() and not holder):
            raise RfibenchError(
                f"The name {entry.name!r} is taken on {entry.suite}, and an entry never changes; choose another --name."
            )
        if not path.exists():
            write_json(path, entry)
        home = attachments_folder(folder, read_entry(path)[1])
        attached = {home / name: claims[part] for name, part in CLAIMS.items() if part in claims}
        for file, claim in attached.items():
            if file.exists():
                require_same(file, read_json(ShiftScores, file), claim)
            else:
                write_json(file, claim)
    return [path, *attached]
