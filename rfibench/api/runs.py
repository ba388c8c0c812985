"""Training and scoring models."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from rfibench.api.datasets import open_dataset
from rfibench.api.scores import truth_of
from rfibench.api.trained import find_trained
from rfibench.arguments import checked
from rfibench.cluster import connect
from rfibench.data.manifest import MANIFEST
from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath, fingerprint, own_folder, sha256
from rfibench.harness.code_hash import factory_hash, sources_hash
from rfibench.harness.recipe import DEFAULT_RECIPE, grid_points, load_recipe
from rfibench.models.importing import pinned_files
from rfibench.models.registry import ModelSpec, find_model, registered
from rfibench.progress import say
from rfibench.runs.folder import CLAIM, Wanted
from rfibench.runs.settings import SETTINGS, RunSettings
from rfibench.runs.stored import Run, save_run
from rfibench.runs.weights_file import read_info
from rfibench.suites.catalog import DEFAULT_SUITE
from rfibench.suites.plan import check_seed

if TYPE_CHECKING:
    from torch import nn

    from rfibench.harness.experiment import EpochEnd

MOST_REPEATS = 1000

Grid = Mapping[str, Collection[Any]] | Sequence[str]


@dataclass(frozen=True)
class Request:
    """The arguments of `run`, apart from the model."""

    data: AnyPath | None
    recipe: str
    seed: int
    repeats: int
    overrides: tuple[str, ...]
    grid: Grid
    tune: bool
    init: AnyPath | None
    device: str
    ray: str | None
    out: AnyPath | None
    on_epoch: "Callable[[EpochEnd], object] | None" = None


class _Job(NamedTuple):
    spec: ModelSpec
    wanted: Wanted
    overrides: tuple[str, ...]
    folder: Path


@overload
def run(
    model: "str | nn.Module",
    data: AnyPath | None = None,
    *,
    recipe: str | Path = DEFAULT_RECIPE,
    seed: int = 0,
    repeats: int = 1,
    overrides: Sequence[str] = (),
    grid: None = None,
    tune: bool = False,
    init: AnyPath | None = None,
    device: str = "auto",
    ray: str | None = None,
    out: AnyPath | None = None,
    on_epoch: Callable[["EpochEnd"], object] | None = None,
) -> Run: ...
@overload
def run(model: "str | nn.Module", data: AnyPath | None = None, *, grid: Grid, **settings: Any) -> list[Run]: ...
@checked  # type: ignore[misc]  # The second overload does not repeat the keywords.
def run(
    model: "str | nn.Module",
    data: AnyPath | None = None,
    *,
    recipe: str | Path = DEFAULT_RECIPE,
    seed: int = 0,
    repeats: int = 1,
    overrides: Sequence[str] = (),
    grid: Grid | None = None,
    tune: bool = False,
    init: AnyPath | None = None,
    device: str = "auto",
    ray: str | None = None,
    out: AnyPath | None = None,
    on_epoch: Callable[["EpochEnd"], object] | None = None,
) -> Run | list[Run]:
    """Train a model, score it, and write its run. An interrupted run resumes, and a finished one is returned.

    Args:
        model: A registered name, `timm:BACKBONE`, `FILE.py:FUNCTION`, `MODULE:FUNCTION`, or a torch module. A module
            is left as it is: each seed trains a copy, starting from its present weights.
        data: A dataset, its folder, `hf://USER/NAME` or a suite's name. By default, the official dataset.
        recipe: The name of one of the model's recipes, or a TOML file.
        seed: The first seed. A seed fixes the initial weights, the order of batches and the augmentation.
        repeats: How many seeds to train, counting up from `seed`.
        overrides: Changes to the recipe, as `KEY=VALUE` strings.
        grid: Values for keys of the recipe, as a mapping or as `KEY=A,B` strings. Every combination is run.
        tune: Whether to choose the learning rate by short trials on `validation`.
        init: A run, a weights file or `"monitor"`, whose weights training starts from.
        device: `"auto"`, `"cpu"` or `"cuda"`.
        ray: The address of a Ray cluster to work on.
        out: The run's folder, or with a grid the folder for all of its runs. By default, under `./runs`.
        on_epoch: Called after each epoch with an object that has `folder`, `module`, `seed`, `epoch`, `train_loss`,
            `train_accuracy`, `validation_loss` and `validation_accuracy`.

    Returns:
        The run, which has a `folder` and a `result`. With a grid, a list of runs, in which the last key varies fastest.

    Example:
        >>> import rfibench
        >>> dataset = rfibench.build_dataset(snr="10", size=60)
        >>> run = rfibench.run("self-onn", dataset, overrides=["epochs=1"], out="first")
        >>> run.folder.name, len(run.result.history)
        ('first', 1)
    """
    if model == "all":
        raise RfibenchError("run() trains one model; call it for each name that rfibench ls models lists.")
    request = Request(
        data, str(recipe), int(seed), int(repeats), tuple(overrides), grid or (), tune, init, device, ray, out, on_epoch
    )
    runs = run_models([model], request)
    return runs[0] if grid is None else runs


@pinned_files()
def run_models(models: "Sequence[str | nn.Module]", request: Request) -> list[Run]:
    """Run several models, or every suitable one for `["all"]`. All settings are checked before the first one trains."""
    specs = [] if list(models) == ["all"] else [find_model(name) for name in dict.fromkeys(models)]
    _check(request, specs)
    dataset = open_dataset(request.data or (specs[0].suites[0] if specs and specs[0].suites else None))
    if "train" not in dataset.manifest.rows:
        raise RfibenchError(f"{dataset.folder} has no train split; score a trained model on it with rfibench evaluate.")
    start = None if request.init is None else find_trained(request.init).weights[0]
    alone = len(specs) == 1 and not request.grid
    jobs = _jobs(specs or _suited(dataset, request.recipe), dataset, request, start, alone)
    runs = {job.folder: job.wanted.finished(job.folder) for job in jobs}
    for folder in filter(runs.get, runs):
        say(f"{folder} is already finished.")
    if unfinished := [job for job in jobs if not runs[job.folder]]:
        runs |= {each.folder: each for each in _finish(unfinished, dataset, request, start)}
    return [each for each in runs.values() if each]


def _check(request: Request, specs: Sequence[ModelSpec]) -> None:
    """Refuse what can be refused before any data is built."""
    if not find_spec("torch"):
        import_module("torch")  # for its error, which says what to install
    if not 1 <= request.repeats <= MOST_REPEATS:
        raise RfibenchError(f"--repeats {request.repeats} is out of range; use 1 to {MOST_REPEATS:,}.")
    check_seed(request.seed)
    check_seed(request.seed + request.repeats - 1)
    points = grid_points(request.grid)
    if request.tune and any(each.startswith("learning_rate=") for each in points[0]):
        raise RfibenchError(
            "--tune chooses the learning rate, so a grid of rates would change nothing; use one of them."
        )
    for spec, point in product(specs, points):
        load_recipe(spec, request.recipe, (*request.overrides, *point))
    if request.device not in ("auto", "cpu") and not (request.ray and request.device == "cuda"):
        from rfibench.harness.device import choose_device

        choose_device(request.device)


def _suited(dataset: Dataset, recipe: str) -> list[ModelSpec]:
    """List the registered models that suit the dataset, and keep to those that have the recipe if any has it."""
    family = dataset.manifest.plan.suite.family if dataset.manifest.plan else "gnss"
    specs = [spec for spec in registered().values() if not spec.suites or family in spec.suites]
    return [spec for spec in specs if recipe in spec.all_recipes] or specs


def _wanted(spec: ModelSpec, dataset: Dataset, request: Request, point: tuple[str, ...], start: Path | None) -> Wanted:
    """Gather everything that one run depends on, by which a finished run of the same work is recognised."""
    recipe, model = load_recipe(spec, request.recipe, (*request.overrides, *point)), None
    if start and (trained := read_info(start)).model == spec.name and recipe.model == load_recipe(spec).model:
        recipe = recipe.model_copy(update={"model": trained.settings})  # By default, keep the weights' size.
    if not spec.own_factory:
        from rfibench.harness.experiment import new_model

        model = new_model(spec, dataset, recipe, request.seed)
    settings = RunSettings(
        model=spec.name,
        code_sha256=None if model is None else factory_hash(spec, model),
        recipe_name=Path(request.recipe).name,
        recipe=recipe,
        data_digest=dataset.manifest.digest,
        seed=request.seed,
        tune=request.tune,
        init_sha256=start and sha256(start),
        sources_sha256=sources_hash(spec, model),
        task=dataset.task,
    )

    @cache
    def behaves_as_stored(home: Path) -> bool:
        from rfibench.harness import experiment

        return experiment.behaves_as_stored(spec, dataset, home)

    return Wanted(settings, request.repeats, behaves_as_stored)


def _jobs(specs: list[ModelSpec], dataset: Dataset, request: Request, start: Path | None, alone: bool) -> list[_Job]:
    """Give each model and point of the grid a folder of its own, also where two files have one name."""
    manifest, jobs, seen = dataset.manifest, dict[Path, _Job](), set[str]()
    plain = manifest.official and not (
        request.overrides or request.grid or request.seed or request.tune or request.init
    )
    suffix = "" if manifest.suite.startswith(f"{DEFAULT_SUITE}-") else f"-{manifest.suite}"
    for spec, point in product(specs, grid_points(request.grid)):
        wanted = _wanted(spec, dataset, request, point, start)
        if fingerprint(wanted.settings) in seen:  # as with the values 0.1 and 1e-1
            continue
        seen.add(fingerprint(wanted.settings))
        if request.out is None:
            folder = wanted.default_folder(suffix, plain, point)
            folder = wanted.default_folder(suffix, False, point) if folder in jobs else folder
        else:
            folder = Path(request.out) if alone else Path(request.out) / wanted.name(point)
        if folder in jobs:
            raise RfibenchError(
                f"Two runs of {spec.name} would share {folder}; rename one model's file, or leave out --out."
            )
        jobs[folder] = _Job(spec, wanted, (*request.overrides, *point), folder)
    return list(jobs.values())


def _finish(jobs: list[_Job], dataset: Dataset, request: Request, start: Path | None) -> Iterator[Run]:
    """Train and score the jobs. A cluster takes them all at once, and otherwise each ends before the next begins."""
    from rfibench.harness.experiment import Experiment, check_trainable, new_model
    from rfibench.harness.predict import NotFiniteError
    from rfibench.harness.schedule import carry_out
    from rfibench.harness.selection import Selection
    from rfibench.report.run_report import write_run_report

    dataset.require_whole()
    classes = {}  # the data's, and then those that a fine-tuned model keeps
    for job in jobs:
        recipe = job.wanted.settings.recipe
        model = new_model(job.spec, dataset, recipe, request.seed, start)
        check_trainable(job.spec, model, selection := Selection(dataset, recipe, start), request.seed)
        classes[job.folder] = tuple(dict.fromkeys([*dataset.task.classes, *selection.task.classes]))
    whole, diverged = truth_of(dataset), []
    truths = {folder: replace(whole, classes=each) for folder, each in classes.items()}
    with connect(request.ray, [dataset.folder / MANIFEST, *(job.folder / SETTINGS for job in jobs)]) as connected:
        cluster = connected and connected.for_models(request.device)
        for group in [jobs] if cluster else [[job] for job in jobs]:
            with ExitStack() as locks:
                experiments = []
                for spec, wanted, overrides, folder in group:
                    locks.enter_context(own_folder(folder, CLAIM))
                    wanted.claim(folder)
                    if request.out is None:
                        wanted.borrow_seeds(folder)
                    experiments.append(
                        Experiment(
                            spec,
                            wanted.settings,
                            dataset,
                            truths[folder],
                            folder,
                            wanted.seeds,
                            overrides,
                            request.device,
                            start,
                            request.on_epoch,
                        )
                    )
                for job, result in zip(group, carry_out(experiments, cluster), strict=True):
                    if isinstance(result, NotFiniteError):
                        diverged.append((job.folder, result))
                    else:
                        write_run_report(job.folder, result)
                        yield save_run(job.folder, result, truths[job.folder])
    if diverged:
        folders = ", ".join(str(folder) for folder, _ in diverged)
        raise RfibenchError(
            f"{folders}: {diverged[0][1]}" + " The other runs are finished." * (len(diverged) < len(jobs))
        )
