"""A maintainer's check of an entry against its weights."""

import functools
import math
import secrets
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from rfibench.api.datasets import open_dataset
from rfibench.data.reader import Dataset
from rfibench.data.verify import verify_digest
from rfibench.errors import RfibenchError
from rfibench.files import Frozen, fingerprint, sha256, write_json
from rfibench.harness.costs import measure_costs, timed_on
from rfibench.harness.device import choose_device
from rfibench.harness.predict import predict_outputs
from rfibench.harness.saving import load_weights
from rfibench.leaderboard.attachments import Evidence, Measurement, Reproduction, attachments_folder
from rfibench.leaderboard.board import LOCAL_BOARD, Board
from rfibench.leaderboard.scored_data import Part, scored_data
from rfibench.leaderboard.standing import Standing
from rfibench.leaderboard.verification import TEST_ACCURACY, check_seed
from rfibench.models.create import create
from rfibench.models.registry import find_model, registered
from rfibench.runs.result import Costs
from rfibench.runs.stored import WEIGHTS, open_run
from rfibench.runs.weights_file import WeightsInfo
from rfibench.scoring.labels import Labelling
from rfibench.scoring.truth import Predictions
from rfibench.suites.catalog import official_suites
from rfibench.suites.plan import LARGEST_SEED, Plan


class _Architecture(Frozen):
    """What all seeds of an entry must share, since the costs of one stand for all."""

    model: str
    factory: str | None
    settings: dict[str, Any]


def reproduce(
    name: str,
    weights: Sequence[Path] = (),
    model: str | None = None,
    board: Path | None = None,
    device: str = "auto",
    *,
    parts: Mapping[Part, bool | None] | None = None,
    predictions: bool = True,
    latency: bool = True,
    cpu_too: bool = True,
) -> tuple[Evidence, Path]:
    """Attach to an entry what its weights give and cost, or refuse to if they do not bear out its predictions.

    `parts` says whether to run the shifts and the real receivers too; by default, those that the entry claims are run.
    Without `predictions`, only the costs of a reproduced entry are measured again. They do not depend on the values
    of the weights, so if those are gone, a model of rfibench's own is built from the entry's recipe.
    `cpu_too` says whether a model that runs on a GPU is also timed on the CPU.
    """
    listed, chosen = Board.open(board), choose_device(device)
    standing = listed.find(name)
    task = official_suites()[standing.entry.suite].task
    found: dict[str, Any] = {"entry_sha256": standing.sha256, "number": standing.next_number}
    rebuilt = not (predictions or weights or listed.kept_weights(standing)) and standing.entry.model in registered()
    if not (predictions or standing.reproduced):
        raise RfibenchError(f"{standing.name} is not reproduced yet; leave out --no-predictions.")
    if rebuilt:
        settings = (standing.entry.recipe_settings or {}).get("model", {})
        module = create(registered()[standing.entry.model], task, settings).eval()
    else:
        paths = _weights_by_seed(standing, weights or listed.weights(standing))
        if predictions:
            found |= _run(standing, paths, model, _sources(standing, parts or {}), chosen)
        elif paths := {check.seed: paths[check.seed] for check in standing.checks if check.seed in paths}:
            found["weights_sha256"] = sha256(paths[min(paths)])
        else:
            raise RfibenchError(f"These weights of {standing.name} are not reproduced yet; leave out --no-predictions.")
        module = _load(standing, model, paths[min(paths)])[0]
    devices = timed_on(chosen) if cpu_too else [chosen]
    costs = measure_costs(module, task.record_length, devices if latency else [])
    if rebuilt:
        _require_same_counts(standing, costs)
    evidence = (Reproduction if predictions else Measurement).model_validate(found | {"costs": costs})
    if isinstance(evidence, Reproduction) and evidence.fault:
        raise RfibenchError(f"{standing.name} is not reproduced: {evidence.fault}.")
    path = attachments_folder(board or LOCAL_BOARD, standing.sha256) / evidence.file_name
    write_json(path, evidence)
    return evidence, path


def _require_same_counts(standing: Standing, costs: Costs) -> None:
    """Refuse a model built from an entry's recipe unless it has the parameters and FLOPs that the weights had.

    The recipe is only the submitter's word, so it could describe a cheaper model.
    """
    known = standing.result
    if costs.parameters != known.parameters or not math.isclose(costs.flops or 0, known.flops or 0, rel_tol=0.01):
        raise RfibenchError(
            f"The recipe of {standing.name} builds a model with other parameters or FLOPs than its weights had; "
            "pass those with --weights."
        )


def _run(
    standing: Standing,
    paths: Mapping[int, Path],
    code: str | None,
    sources: Mapping[Part, Dataset | Plan],
    device: torch.device,
) -> dict[str, Any]:
    """Run each seed's weights, and return those keys of a reproduction that say what they gave."""
    fresh_seed, checks = 1 + secrets.randbelow(LARGEST_SEED), []
    architectures = {check.model_sha256 for check in standing.checks} - {None}
    for seed, path in paths.items():
        module, info = _load(standing, code, path)
        architecture = fingerprint(_Architecture(model=info.model, factory=info.factory, settings=info.settings))
        if architectures - {architecture}:
            raise RfibenchError(f"{path} holds another model than the other seeds of {standing.name} do.")
        architectures.add(architecture)
        predict = functools.partial(_predict, module, info, standing.entry.labelling, device)
        check = check_seed(standing, seed, predict, sources, fresh_seed)
        checks.append(check.model_copy(update={"model_sha256": architecture}))
    tests = [rate for check in checks for rate in check.fresh_rates if rate.name == TEST_ACCURACY]
    return {
        "fresh_seed": fresh_seed,
        "rows": tests[0].official_rows,
        "claimed_accuracy": statistics.fmean(rate.official for rate in tests),
        "seeds": checks,
    }


def _weights_by_seed(standing: Standing, named: Sequence[Path]) -> dict[int, Path]:
    """Find the seed of each file, or of each file in a run. Its hash is checked before anything in it is read."""
    entry = standing.entry
    if not entry.weights_sha256:
        raise RfibenchError(f"{entry.name} was submitted as predictions alone, so it cannot be reproduced.")
    paths = []
    for path in named:
        found = [home / WEIGHTS for home in open_run(path).seed_folders] if path.is_dir() else [path]
        if not (found := [each for each in found if each.is_file()]):
            raise RfibenchError(f"{path} holds no weights; check the path.")
        paths += found
    by_seed = {}
    for path in paths:
        if (seed := standing.seed_of(path)) is None:
            raise RfibenchError(f"{path} is not the file that {entry.name} names: its SHA-256 differs.")
        by_seed[seed] = path
    return dict(sorted(by_seed.items()))


def _load(standing: Standing, code: str | None, path: Path) -> tuple[nn.Module, WeightsInfo]:
    """Load one seed's weights, and refuse them if they do not fit the entry's suite or what the entry declares."""
    entry, task = standing.entry, official_suites()[standing.entry.suite].task
    module, info = load_weights(path, find_model(code) if code else None)
    if not set(info.task.classes) <= set(task.classes) or info.task.record_length != task.record_length:
        raise RfibenchError(f"{path} holds a model for another suite than {entry.suite}.")
    if info.trained_on not in (None, entry.data_digest) and "extra-data" not in entry.uses:
        raise RfibenchError(f"{path} was trained on other data, and {entry.name} does not declare extra-data.")
    return module, info


def _sources(standing: Standing, wanted: Mapping[Part, bool | None]) -> dict[Part, Dataset | Plan]:
    """Choose the datasets on which to run the weights: those asked for, and by default those that the entry claims."""
    available = scored_data(standing.entry.suite)
    if missing := [part for part, on in wanted.items() if on and part not in available]:
        raise RfibenchError(f"The board of {standing.entry.suite} has no {missing[0]} data; leave out --{missing[0]}.")
    return {
        part: data.plan or _recorded(data.name, part)
        for part, data in available.items()
        if (part in standing.claims if wanted.get(part) is None else wanted[part])
    }


def _recorded(name: str, part: Part) -> Dataset:
    """Open a dataset that cannot be generated, and check every row against its digest."""
    try:
        dataset = open_dataset(name)
    except RfibenchError as error:
        raise RfibenchError(f"{error} Or pass --no-{part}, and those scores stay claimed.") from None
    verify_digest(dataset)
    return dataset


def _predict(
    module: nn.Module,
    info: WeightsInfo,
    labelling: Labelling,
    device: torch.device,
    source: Dataset | Plan,
    splits: Iterable[str],
) -> Predictions:
    return predict_outputs(module, info, source, splits, labelling, device).labels
