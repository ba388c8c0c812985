"""The folder that `score --out` and `evaluate --out` write. A repeat mends what is missing, and erases nothing."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from rfibench.errors import RfibenchError
from rfibench.files import (
    Document,
    Marker,
    differences,
    fingerprint,
    is_cut_short,
    own_folder,
    write_bytes,
    write_json,
)
from rfibench.runs.result import RESULT, Result
from rfibench.runs.stored import REPORT, WEIGHTS, open_run, save_run, seed_folder
from rfibench.scoring.metrics import score
from rfibench.scoring.outputs import Outputs
from rfibench.scoring.predictions import PREDICTIONS, predictions_csv, read_outputs
from rfibench.scoring.scores import TOLERANCE
from rfibench.scoring.truth import Truth


class _Scored(Document):
    result_sha256: str


SCORED = Marker("scored.json", _Scored)


def save_scored(
    folder: Path,
    result: Result,
    truth: Truth,
    outputs: Outputs,
    weights: Sequence[bytes],
    write_report: Callable[[Path, Result], None],
) -> None:
    """Write a whole run: each seed's predictions and any weights, the report, and the result."""
    with own_folder(folder, SCORED):
        finished = (folder / RESULT).exists() and not is_cut_short(Result, folder / RESULT)
        if finished:
            _require_same_result(folder, result)
        homes = [seed_folder(folder, seed, len(result.seeds)) for seed in result.seeds]
        files = {home / WEIGHTS: content for home, content in zip(homes, weights, strict=False)}
        kept = [_same_predictions(home / PREDICTIONS, truth, outputs.seed(n)) for n, home in enumerate(homes)]
        for number, home in enumerate(homes):
            if not kept[number]:
                files[home / PREDICTIONS] = "".join(predictions_csv(truth.labelling, outputs.seed(number))).encode()
        files = {path: content for path, content in files.items() if _needs_writing(path, content)}
        if not finished and (marker := SCORED.read(folder)) and marker != _marker(result) and not any(kept):
            raise RfibenchError(f"{folder} was begun with other settings; choose another --out, or delete it.")
        if not SCORED.read(folder):
            write_json(folder / SCORED.name, _marker(result))
        for path, content in files.items():
            write_bytes(path, content)
        if finished and not files and (folder / REPORT).exists():
            with suppress(RfibenchError):
                open_run(folder).outputs()
                return
        stored = Outputs.join([own or outputs.seed(number) for number, own in enumerate(kept)])
        result = result.model_copy(update=dict(score(truth, *stored)))
        write_report(folder, result)
        save_run(folder, result, truth)


def _marker(result: Result) -> _Scored:
    return _Scored(result_sha256=fingerprint(result.model_copy(update={"latency": ()})))


def _require_same_result(folder: Path, result: Result) -> None:
    """Refuse a folder that holds a different result.

    Latency is ignored, since it differs each time, and so are the keys that a result of an earlier release lacks.
    """
    stored = open_run(folder).result
    old, new = (
        each.model_dump(mode="json", include=stored.model_fields_set - {"latency"}) for each in (stored, result)
    )
    if keys := differences(old, new, tolerance=TOLERANCE):
        raise RfibenchError(
            f"{folder} was made with other settings, or edited ({', '.join(keys[:4])}); "
            "choose another --out, or delete it."
        )


def _same_predictions(path: Path, truth: Truth, wanted: Outputs) -> Outputs | None:
    """Read a predictions file if it already holds these predictions, whatever else a user has added to it.

    A file from an earlier release has no probabilities, and still counts.
    """
    try:
        stored = read_outputs(path, truth, "names")
    except RfibenchError:
        return None
    same = stored.labels.keys() == wanted.labels.keys() and all(
        split in new and np.array_equal(values, new[split], equal_nan=True)
        for old, new in zip(stored, wanted, strict=True)
        for split, values in old.items()
    )
    return stored if same else None


def _needs_writing(path: Path, content: bytes) -> bool:
    """Say whether a file is missing or was cut short. One that holds anything else is the user's, and is refused."""
    if not path.exists():
        return True
    present = path.read_bytes() if path.is_file() else None
    if present is None or not content.startswith(present.rstrip(b"\0")):
        raise RfibenchError(
            f"{path} was edited, or comes from other work; move it away to have it written again, "
            "or choose another --out."
        )
    return present != content
