"""Optimisation steps: an optimiser under a warm-up and a cosine schedule."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from rfibench.harness.augment import augmented
from rfibench.harness.batches import Batches
from rfibench.harness.objectives import SINGLE_LABELS, Objective, runner_up_loss
from rfibench.harness.precision import autocast, training_precision
from rfibench.harness.predict import NotFiniteError
from rfibench.models.create import logits_in, own_loss
from rfibench.models.front_ends import FrontEnd
from rfibench.runs.recipe import Recipe


def _muon(groups: list[dict[str, Any]], fused: bool) -> torch.optim.Optimizer:
    """Make timm's Muon, but in float32 where the model trains in it.

    timm has no setting for that, and its bfloat16 makes a step ten times slower on a processor that must emulate it.
    """
    from unittest import mock

    from timm.optim import muon  # Importing timm takes a second.

    optimizer = muon.Muon(groups, nesterov=True)
    device = next(parameter.device for group in groups for parameter in group["params"])
    orthogonalise = partial(muon.zeropower_via_newtonschulz, dtype=getattr(torch, training_precision(device)))
    optimizer.step = mock.patch.object(muon, "zeropower_via_newtonschulz", orthogonalise)(optimizer.step)
    return optimizer


OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "sgd": partial(torch.optim.SGD, momentum=0.9, nesterov=True),
    "muon": _muon,
}


def seed_torch(seed: int, step: int = -1) -> None:
    """Each step has its own seed, so that dropout resumes without a stored generator.

    Step -1 is the initial weights.
    """
    mixed = (seed * 0x9E3779B1 + step + 1) % 2**32  # The CPU generator reads 32 bits.
    torch.default_generator.manual_seed(mixed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(mixed)


def fit_front_ends(model: nn.Module, batches: Batches) -> None:
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, FrontEnd):
                module.fit(batches.sample())


def _parameter_groups(model: nn.Module, weight_decay: float) -> list[dict[str, object]]:
    """Weight decay spares biases, norms, and whatever a module's `no_weight_decay()` names, as in timm."""
    spared = {
        f"{prefix}.{name}".lstrip(".")
        for prefix, module in model.named_modules()
        for name in getattr(module, "no_weight_decay", tuple)()
    }
    decayed, plain = list[nn.Parameter](), list[nn.Parameter]()
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            (decayed if parameter.ndim > 1 and name not in spared else plain).append(parameter)
    return [{"params": decayed, "weight_decay": weight_decay}, {"params": plain, "weight_decay": 0.0}]


def _in_float32(outputs: Any) -> Any:
    """Undo mixed precision, for the logits and for any other tensor beside them."""
    if isinstance(outputs, tuple):
        return getattr(outputs, "_make", tuple)(map(_in_float32, outputs))  # A named tuple keeps its names.
    return outputs.float() if isinstance(outputs, Tensor) and outputs.is_floating_point() else outputs


class Trainer:
    """Takes the steps, and keeps the sums of loss, hits and rows on the device, so that a GPU need not wait."""

    def __init__(
        self,
        model: nn.Module,
        recipe: Recipe,
        seed: int,
        total_steps: int,
        device: torch.device,
        objective: Objective = SINGLE_LABELS,
    ) -> None:
        self.model, self.recipe, self.seed, self.total_steps = model, recipe, seed, total_steps
        self.objective = objective
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        fused = all(parameter.is_floating_point() for parameter in self.parameters)
        self.optimizer = OPTIMIZERS[recipe.optimizer](_parameter_groups(model, recipe.weight_decay), fused=fused)
        self.loss = own_loss(model) or self._usual_loss
        self.autocast = autocast(device)
        self.sums = torch.zeros(3, dtype=torch.float64, device=device)
        self.steps_done = 0

    def _usual_loss(self, outputs: Any, labels: Tensor) -> Tensor:
        loss = self.objective.loss(logits := logits_in(outputs), labels, self.recipe.label_smoothing)
        return loss + runner_up_loss(logits, labels) if getattr(self.model, "weighs_runner_up", False) else loss

    def learning_rate(self) -> float:
        warmup = min(1.0, (self.steps_done + 1) / max(self.recipe.warmup * self.total_steps, 1))
        return self.recipe.learning_rate * warmup * (1 + math.cos(math.pi * self.steps_done / self.total_steps)) / 2

    def step(self, iq: Tensor, labels: Tensor) -> None:
        if not self.model.training:
            self.model.train()
        seed_torch(self.seed, self.steps_done)
        for group in self.optimizer.param_groups:
            group["lr"] = self.learning_rate()
        iq, mixed_share = augmented(iq, self.recipe.augment)
        with self.autocast:
            outputs = self.model(iq)
        outputs = _in_float32(outputs)
        loss = self.loss(outputs, labels)
        if mixed_share:
            loss = (1 - mixed_share) * loss + mixed_share * self.loss(outputs, labels.roll(1))
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_gradient_norm, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.sums[0] += loss.detach() * len(labels)
        self.sums[1] += self.objective.hits(logits_in(outputs).detach(), labels).sum()
        self.sums[2] += len(labels)
        self.steps_done += 1
        if not iq.is_cuda or self.steps_done % 50 == 0:
            self.means()

    def means(self) -> tuple[float, float]:
        """The loss and accuracy since the sums were last zeroed."""
        loss, hits, rows = self.sums.tolist()
        if not math.isfinite(loss):
            raise NotFiniteError(
                f"The loss turned NaN or infinite by step {self.steps_done}, so nothing is scored; "
                f"lower the learning rate (--set learning_rate={self.recipe.learning_rate / 10:g}), or use --tune."
            )
        return loss / max(rows, 1), hits / max(rows, 1)

    def state(self) -> dict[str, Tensor]:
        tensors = {f"model/{name}": tensor for name, tensor in self.model.state_dict().items()}
        for number, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{number}/{name}": each for name, each in moments.items() if torch.is_tensor(each)}
        return tensors | {"sums": self.sums}

    def restore(self, tensors: dict[str, Tensor], steps_done: int) -> None:
        self.model.load_state_dict(under("model/", tensors))
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in under("optimizer/", tensors).items():
            number, name = key.split("/")
            # The fused optimiser needs each moment in its parameter's memory layout.
            laid_out = tensor if name == "step" else torch.empty_like(parameters[int(number)]).copy_(tensor)
            moments.setdefault(int(number), {})[name] = laid_out
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.sums.copy_(tensors["sums"])
        self.steps_done = steps_done


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
