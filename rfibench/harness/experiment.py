"""One model under one recipe on one dataset, over one or more seeds. Each step is skipped once its file exists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from rfibench.data.reader import Dataset
from rfibench.errors import RfibenchError
from rfibench.files import write_json
from rfibench.harness.batches import Batches
from rfibench.harness.costs import measure_costs, timed_on
from rfibench.harness.device import choose_device
from rfibench.harness.environment import describe_environment
from rfibench.harness.epochs import Progress, best_epoch, calibrate, fit, fits_itself, train
from rfibench.harness.fine_tuning import initialise_from
from rfibench.harness.fresh import FreshBatches
from rfibench.harness.predict import alarm_threshold, logits_of, predict_outputs
from rfibench.harness.rehearsal import RehearsedBatches, rehearsal_scores
from rfibench.harness.saving import load_weights, save_weights
from rfibench.harness.selection import Selection
from rfibench.harness.steps import seed_torch
from rfibench.harness.tune import best_rate, tune
from rfibench.models.create import check_loss, create, is_pretrained, load_pretrained, own_loss
from rfibench.models.registry import LiveFactory, ModelSpec
from rfibench.models.vision_mamba import Direction
from rfibench.progress import duration, say
from rfibench.runs.folder import CHECKPOINT, TUNING, stored_training
from rfibench.runs.recipe import Recipe
from rfibench.runs.result import Epoch, Result, Trial
from rfibench.runs.settings import TRAINING, RunSettings, Training
from rfibench.runs.stored import WEIGHTS, open_run, seed_folder
from rfibench.runs.weights_file import WeightsInfo, read_info
from rfibench.scoring.metrics import score
from rfibench.scoring.outputs import Outputs
from rfibench.scoring.predictions import PREDICTIONS, read_outputs, write_outputs
from rfibench.scoring.truth import Truth

ROUNDING = 0.02  # by which other hardware may move a logit


def new_model(spec: ModelSpec, dataset: Dataset, recipe: Recipe, seed: int, start: Path | None = None) -> nn.Module:
    """Build a model for training. Pretrained weights are left out, so that only training itself downloads them."""
    seed_torch(seed)
    task = Selection(dataset, recipe, start).task
    model = create(spec, task, recipe.model)
    if start:
        initialise_from(start, model, spec, task, recipe.model)
    return model


def batches_of(selection: Selection, seed: int, device: torch.device) -> Batches:
    kind = FreshBatches if selection.recipe.fresh_rows else RehearsedBatches if selection.rehearses else Batches
    return kind(selection, seed, device)


def check_trainable(spec: ModelSpec, model: nn.Module, selection: Selection, seed: int) -> None:
    """Refuse a recipe that the model or the data cannot follow, before anything is written."""
    recipe = selection.recipe
    selection.train_rows(seed)
    if recipe.fresh_rows:
        selection.fresh_plan()
    if fits_itself(model):
        if recipe.label_smoothing or "mixup" in recipe.augment:
            raise RfibenchError(f"{spec.name} learns by its own fit, which takes neither label_smoothing nor mixup.")
    elif not any(parameter.requires_grad for parameter in model.parameters()):
        raise RfibenchError(f"{spec.name} has no parameters to train; give it some, or a method fit(batches, seed).")
    elif own_loss(model) and recipe.label_smoothing:
        raise RfibenchError(f"{spec.name} has a loss of its own, which label_smoothing cannot reach; smooth it there.")
    elif own_loss(model):
        check_loss(spec.name, model, selection.task)


def behaves_as_stored(spec: ModelSpec, dataset: Dataset, home: Path) -> bool:
    """Say whether a seed's weights are for the dataset's classes, and still give its first stored predictions.

    If files are missing or damaged, the answer is yes, since the run then makes them again.
    """
    run_folder = home.parent if home.name.startswith("seed-") else home
    try:
        info, truth = read_info(home / WEIGHTS), open_run(run_folder).truth()
        stored = read_outputs(home / PREDICTIONS, truth, "names").labels["test"][0]
    except RfibenchError:
        return True
    if info.task != dataset.task:
        return False
    logits = logits_of(load_weights(home / WEIGHTS, spec)[0], next(dataset.chunks("test", 1)).iq, torch.device("cpu"))
    named = logits.gather(1, torch.from_numpy(stored[: len(logits), None]))[:, 0]
    return bool((logits.amax(1) - named < ROUNDING).all())


class EpochEnd(Epoch, arbitrary_types_allowed=True):
    """What `run`'s `on_epoch` is told: the epoch's figures, the run's folder, and the module in training."""

    folder: Path
    module: nn.Module


class SeedOutcome(NamedTuple):
    training: Training
    outputs: Outputs


@dataclass
class Experiment:
    """One run's work, in three steps that may run on different machines: `tune`, `run_seed` for each seed, `result`."""

    spec: ModelSpec
    settings: RunSettings
    dataset: Dataset
    truth: Truth
    folder: Path
    seeds: range
    overrides: tuple[str, ...]
    device_name: str
    start: Path | None  # weights to fine-tune
    on_epoch: Callable[[EpochEnd], object] | None = None

    @cached_property
    def device(self) -> torch.device:
        return choose_device(self.device_name)

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.dataset, self.settings.recipe, self.start)

    def tune(self) -> tuple[Trial, ...]:
        """Try learning rates if the settings ask for that, and return the trials."""
        if not self.settings.tune:
            return ()
        seed = self.seeds[0]
        if fits_itself(model := self._new_model(seed)):
            say(f"{self.spec.name} has no learning rate to tune.")
            return ()
        trials = tune(model, batches_of(self.selection, seed, self.device), self.settings.recipe, self.folder / TUNING)
        say(f"Chose learning rate {best_rate(trials):g} for {self.spec.name}.")
        return trials

    def run_seed(self, trials: tuple[Trial, ...], seed: int) -> SeedOutcome:
        """Train one seed unless its weights exist, and predict the scored splits with them."""
        folder = self._folder(seed)
        return SeedOutcome(self._trained(self._recipe(trials), seed, folder), self._outputs(folder))

    def result(self, trials: tuple[Trial, ...], outcomes: Sequence[SeedOutcome]) -> Result:
        """Score all the seeds together, and measure the model's costs."""
        say("Measuring costs.")
        trainings = [outcome.training for outcome in outcomes]
        model = load_weights(self._folder(self.seeds[0]) / WEIGHTS, self.spec)[0]
        pretraining = ("pretraining",) if self.start or is_pretrained(model) else ()
        extra_data = ("extra-data",) if self.settings.recipe.fresh_rows else ()
        costs = measure_costs(model, self.dataset.task.record_length, timed_on(self.device))
        manifest, rehearsal = self.dataset.manifest, None
        if self.start and self.selection.rehearses:
            tuned = [self._folder(seed) / WEIGHTS for seed in self.seeds]
            rehearsal = rehearsal_scores(self.start, tuned, self.spec, self.device)
        return Result(
            model=self.spec.name,
            recipe=self.settings.recipe_name,
            **manifest.result_keys,
            seeds=tuple(self.seeds),
            **dict(score(self.truth, *Outputs.join([outcome.outputs for outcome in outcomes]))),
            **dict(costs),
            recipe_settings=self._recipe(trials).model_dump(mode="json"),
            overrides=self.overrides,
            tuning=trials,
            rehearsal=rehearsal,
            uses=tuple(sorted({*self.spec.uses, *pretraining, *extra_data})),
            unknown_classes=tuple(name for name in self.truth.classes if name not in self.selection.task.classes),
            trained_on=manifest.digest,
            train_seconds=round(sum(training.seconds for training in trainings) / len(trainings), 1),
            environment=trainings[0].environment,
            history=tuple(epoch for training in trainings for epoch in training.history),
        )

    def _recipe(self, trials: tuple[Trial, ...]) -> Recipe:
        return self.settings.recipe.model_copy(update={"learning_rate": best_rate(trials)} if trials else {})

    def _folder(self, seed: int) -> Path:
        return seed_folder(self.folder, seed, len(self.seeds))

    def _new_model(self, seed: int) -> nn.Module:
        model = new_model(self.spec, self.dataset, self.settings.recipe, seed, self.start)
        if not (self.start or isinstance(self.spec.factory, LiveFactory)):  # Those have their weights already.
            load_pretrained(model)
        return model.to(self.device)

    def _trained(self, recipe: Recipe, seed: int, folder: Path) -> Training:
        if (training := stored_training(folder)) is None:
            (folder / PREDICTIONS).unlink(missing_ok=True)
            batches = batches_of(self.selection, seed, self.device)
            model, reached = self._train(recipe, batches, folder / CHECKPOINT)
            info = WeightsInfo(
                model=self.spec.name,
                factory=self.spec.own_factory,
                settings=recipe.model,
                task=batches.task,
                trained_on=self.dataset.manifest.digest,
                seed=seed,
                threshold=alarm_threshold(model, batches.task, batches.validation(), self.device),
            )
            save_weights(folder / WEIGHTS, model, info)
            scans = any(isinstance(module, Direction) for module in model.modules())
            training = Training(
                seconds=reached.seconds,
                environment=describe_environment(self.device, scans),
                history=reached.history,
                settings=self.settings,
            )
            write_json(folder / TRAINING, training)
        (folder / CHECKPOINT).unlink(missing_ok=True)
        return training

    def _train(self, recipe: Recipe, batches: Batches, checkpoint: Path) -> tuple[nn.Module, Progress]:
        seed = batches.seed
        model = self._new_model(seed)

        def ended(epoch: Epoch) -> None:
            if self.on_epoch:
                self.on_epoch(EpochEnd(folder=self.folder, module=model, **dict(epoch)))

        epochs = 1 if fits_itself(model) else recipe.epochs
        say(f"Training {self.spec.name}, seed {seed}, on {self.device.type}: {epochs} x {batches.rows:,} records.")
        if fits_itself(model):
            reached = fit(model, batches, recipe, ended)
        else:
            reached = train(model, batches, recipe, checkpoint, ended)
        calibrate(model, batches)
        say(f"Trained in {duration(reached.seconds)}; keeping epoch {best_epoch(reached.history).epoch}.")
        return model, reached

    def _outputs(self, folder: Path) -> Outputs:
        """Predict from the weights, and write the predictions. Stored ones are not reused, since they are unchecked."""
        model, info = load_weights(folder / WEIGHTS, self.spec)
        outputs = predict_outputs(model, info, self.dataset, self.truth.splits, self.truth.labelling, self.device)
        write_outputs(folder / PREDICTIONS, self.truth.labelling, outputs)
        return outputs
