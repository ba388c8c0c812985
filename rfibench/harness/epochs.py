"""Training one seed: epochs, validation, and checkpoints that resume to the same result."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor, nn

from rfibench.errors import RfibenchError
from rfibench.files import Document
from rfibench.harness.augment import augmented
from rfibench.harness.batches import Batches
from rfibench.harness.objectives import objective_of
from rfibench.harness.predict import NotFiniteError, loss_and_accuracy
from rfibench.harness.saving import load_tensors, save_tensors
from rfibench.harness.steps import Trainer, fit_front_ends, seed_torch, under
from rfibench.progress import progress, say
from rfibench.runs.recipe import Recipe
from rfibench.runs.result import Epoch

CHECKPOINT_EVERY_S = 60.0
SCORED_BATCHES = 50  # of `train`, after a `fit`


class Progress(Document):
    steps_done: int = 0
    seconds: float = 0.0
    history: tuple[Epoch, ...] = ()


def best_epoch(history: tuple[Epoch, ...]) -> Epoch:
    return max(history, key=lambda epoch: (epoch.validation_accuracy, -epoch.validation_loss))


def train(
    model: nn.Module, batches: Batches, recipe: Recipe, checkpoint: Path, ended: Callable[[Epoch], None]
) -> Progress:
    """Train a model, and leave it with the weights of its best epoch on `validation`.

    Training resumes from `checkpoint` if that exists. `ended` is called after each epoch.
    """
    started = time.monotonic()
    steps = recipe.epochs * batches.steps_per_epoch
    trainer = Trainer(model, recipe, batches.seed, steps, batches.device, objective_of(batches.task))
    earlier, best = _resume(trainer, checkpoint)
    if not earlier.steps_done:
        fit_front_ends(model, batches)
    history, saved_at = earlier.history, time.monotonic()

    def save() -> Progress:
        nonlocal saved_at
        trainer.means()
        now = Progress(
            steps_done=trainer.steps_done, seconds=earlier.seconds + time.monotonic() - started, history=history
        )
        save_tensors(checkpoint, trainer.state() | {f"best/{name}": tensor for name, tensor in best.items()}, now)
        saved_at = time.monotonic()
        return now

    reached = earlier
    rows_done = len(history) * batches.rows + int(trainer.sums[2])
    try:
        with progress("Training", recipe.epochs * batches.rows, done=rows_done) as advance:
            for number in range(len(history), recipe.epochs):
                for iq, labels in batches.epoch(number, trainer.steps_done - number * batches.steps_per_epoch):
                    trainer.step(iq, labels)
                    advance(len(labels))
                    if time.monotonic() - saved_at >= CHECKPOINT_EVERY_S:
                        save()
                history = (*history, _validated(model, batches, number + 1, recipe.epochs, *trainer.means()))
                trainer.sums.zero_()
                if best_epoch(history) is history[-1]:
                    best = {name: tensor.clone() for name, tensor in model.state_dict().items()}
                reached = save()
                ended(history[-1])
    except NotFiniteError:
        checkpoint.unlink(missing_ok=True)  # Resuming from it would lead to the same overflow.
        raise
    model.load_state_dict(best)
    return reached


def fits_itself(model: nn.Module) -> bool:
    """Say whether the model learns by its own `fit`, as boosted trees do, in place of gradient steps."""
    return hasattr(model, "fit") and not any(parameter.requires_grad for parameter in model.parameters())


def fit(model: nn.Module, batches: Batches, recipe: Recipe, ended: Callable[[Epoch], None]) -> Progress:
    """Hand the model's own `fit` one pass over `train`, which counts as one epoch."""
    started = time.monotonic()

    def one_pass() -> Iterator[tuple[Tensor, Tensor]]:
        with progress("Training", batches.rows) as advance:
            for step, (iq, labels) in enumerate(batches.epoch(0)):
                seed_torch(batches.seed, step)
                yield augmented(iq, recipe.augment)[0], labels
                advance(len(labels))

    fit_front_ends(model, batches)
    with torch.no_grad():
        model.fit(one_pass(), batches.seed)  # type: ignore[operator]
    sample = ((iq.cpu().numpy(), labels.cpu().numpy()) for iq, labels in islice(batches.epoch(0), SCORED_BATCHES))
    epoch = _validated(model, batches, 1, 1, *loss_and_accuracy(model, batches.task, sample, batches.device))
    ended(epoch)
    return Progress(seconds=time.monotonic() - started, history=(epoch,))


def calibrate(model: nn.Module, batches: Batches) -> None:
    """Pass the validation records and labels to the model's `calibrate` method, if it has one."""
    if own := getattr(model.eval(), "calibrate", None):
        with torch.no_grad():
            own(tuple(torch.from_numpy(part).to(batches.device) for part in each) for each in batches.validation(1))


def _resume(trainer: Trainer, checkpoint: Path) -> tuple[Progress, dict[str, Tensor]]:
    """Restore the trainer from any checkpoint, and return the progress so far and the best epoch's weights."""
    if not checkpoint.exists():
        return Progress(), {}
    try:
        tensors, earlier = load_tensors(checkpoint, Progress)
    except RfibenchError:
        say(f"{checkpoint} is damaged, so this seed starts again.")
        return Progress(), {}
    trainer.restore(tensors, earlier.steps_done)
    say(f"Resuming at step {earlier.steps_done:,} of {trainer.total_steps:,}.")
    return earlier, under("best/", tensors)


def _validated(
    model: nn.Module, batches: Batches, number: int, epochs: int, train_loss: float, train_accuracy: float
) -> Epoch:
    loss, accuracy = loss_and_accuracy(model, batches.task, batches.validation(), batches.device)
    say(
        f"Epoch {number}/{epochs}: loss {train_loss:.4f}, validation loss {loss:.4f}, "
        f"validation accuracy {accuracy:.2%}"
    )
    return Epoch(
        seed=batches.seed,
        epoch=number,
        train_loss=train_loss,
        train_accuracy=train_accuracy,
        validation_loss=loss,
        validation_accuracy=accuracy,
    )
