"""Training and scoring models."""

from collections.abc import Sequence
from pathlib import Path

from rfibench.api.datasets import Place, open_dataset
from rfibench.api.scores import truth_of
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import own_folder, sha256
from rfibench.harness import run_folder
from rfibench.harness.recipe import DEFAULT_RECIPE, Recipe, load_recipe
from rfibench.harness.run_folder import RunSettings
from rfibench.models.registry import ModelSpec, find_model, registered
from rfibench.progress import say
from rfibench.scoring.stored import Run, save_run
from rfibench.suites.catalog import DEFAULT_SUITE
from rfibench.suites.plan import check_seed


def run(
    model: str,
    data: Place | None = None,
    *,
    recipe: str | Path = DEFAULT_RECIPE,
    seed: int = 0,
    repeats: int = 1,
    overrides: Sequence[str] = (),
    tune: bool = False,
    init: Place | None = None,
    device: str = "auto",
    out: Place | None = None,
) -> Run:
    """Train a model, score it, and write its run. An interrupted run resumes, and a finished one is returned."""
    return run_grid(
        [model],
        data,
        recipe=recipe,
        seed=seed,
        repeats=repeats,
        overrides=overrides,
        tune=tune,
        init=init,
        device=device,
        out=out,
    )[0]


def run_grid(
    models: Sequence[str],
    data: Place | None = None,
    *,
    recipe: str | Path = DEFAULT_RECIPE,
    seed: int = 0,
    repeats: int = 1,
    overrides: Sequence[str] = (),
    tune: bool = False,
    init: Place | None = None,
    device: str = "auto",
    out: Place | None = None,
) -> list[Run]:
    """`run` for several models, or for `["all"]`. Every model is checked before the first one trains."""
    if repeats < 1:
        raise RfibenchError(f"--repeats {repeats} runs nothing; use 1 or more.")
    check_seed(seed)
    check_seed(seed + repeats - 1)
    everything = list(models) == ["all"]
    specs = [] if everything else [find_model(name) for name in dict.fromkeys(models)]
    for spec in specs:
        load_recipe(spec, str(recipe), overrides)  # so that a misspelt key is refused before any data is built
    if device not in ("auto", "cpu"):
        from rfibench.harness.device import choose_device

        choose_device(device)
    dataset = open_dataset(data or (specs[0].suites[0] if specs and specs[0].suites else None))
    if "train" not in dataset.manifest.rows:
        raise RfibenchError(f"{dataset.folder} has no train split; score a trained model on it with rfibench evaluate.")
    start = _first_weights(init)
    if everything:
        specs = _suited(dataset, str(recipe))
    planned = [
        (spec, _settings(spec, dataset, load_recipe(spec, str(recipe), overrides), str(recipe), seed, tune, start))
        for spec in specs
    ]
    plain = dataset.manifest.official and not (overrides or seed or tune or init)
    suffix = "" if dataset.manifest.suite.startswith(f"{DEFAULT_SUITE}-") else f"-{dataset.manifest.suite}"

    def folder_for(settings: RunSettings) -> Path:
        if out is None:
            return run_folder.default_folder(settings, suffix, plain)
        return Path(out) / run_folder.folder_name(settings) if everything or len(specs) > 1 else Path(out)

    unfinished = [
        (spec, settings)
        for spec, settings in planned
        if not run_folder.finished(folder_for(settings), settings, repeats)
    ]
    if unfinished:
        from rfibench.harness.experiment import new_model

        dataset.require_whole()
        for spec, settings in unfinished:
            new_model(spec, dataset, settings.recipe, seed, start)
    return [
        _run_one(spec, settings, dataset, folder_for(settings), repeats, tuple(overrides), device, start)
        for spec, settings in planned
    ]


def _first_weights(init: Place | None) -> Path | None:
    if init is None:
        return None
    from rfibench.api.trained import find_trained

    return find_trained(init).weights[0]


def _suited(dataset: Dataset, recipe: str) -> list[ModelSpec]:
    """The registered models for this dataset's family that have the recipe."""
    family = dataset.manifest.plan.suite.family if dataset.manifest.plan else "gnss"
    specs = [spec for spec in registered().values() if not spec.suites or family in spec.suites]
    return [spec for spec in specs if recipe in spec.recipes] or specs


def _settings(
    spec: ModelSpec, dataset: Dataset, recipe: Recipe, recipe_name: str, seed: int, tune: bool, start: Path | None
) -> RunSettings:
    code_sha256 = None
    if not spec.own_factory:
        from rfibench.harness.experiment import code_hash, new_model

        code_sha256 = code_hash(spec, new_model(spec, dataset, recipe, seed))
    return RunSettings(
        model=spec.name,
        code_sha256=code_sha256,
        recipe_name=Path(recipe_name).name,
        recipe=recipe,
        data_digest=dataset.manifest.digest,
        seed=seed,
        tune=tune,
        init_sha256=start and sha256(start),
    )


def _run_one(
    spec: ModelSpec,
    settings: RunSettings,
    dataset: Dataset,
    folder: Path,
    repeats: int,
    overrides: tuple[str, ...],
    device: str,
    start: Path | None,
) -> Run:
    if done := run_folder.finished(folder, settings, repeats):
        say(f"{folder} is already finished.")
        return done
    from rfibench.harness.device import choose_device
    from rfibench.harness.experiment import Experiment
    from rfibench.report.run_report import write_run_report

    truth = truth_of(dataset)
    with own_folder(folder, run_folder.SETTINGS):
        seeds = run_folder.claim(folder, settings, repeats)
        result = Experiment(spec, settings, dataset, truth, choose_device(device), folder, start).carry_out(
            seeds, overrides
        )
        write_run_report(folder, result)
        return save_run(folder, result, truth)
