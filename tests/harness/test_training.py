"""What a recipe and a model can change about training."""

from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from torch import nn

import rfibench
from rfibench.errors import RfibenchError
from rfibench.harness.fresh import FreshBatches
from rfibench.harness.recipe import load_recipe
from rfibench.harness.selection import Selection
from rfibench.harness.steps import OPTIMIZERS
from rfibench.models.registry import find_model

OWN_LOSS = """
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.body, self.head = nn.Linear(8192, 4), nn.Linear(4, classes)
    def forward(self, iq):
        features = self.body(iq.flatten(1))
        return self.head(features), features
    def loss(self, outputs, labels):
        logits, features = outputs
        return 100 + nn.functional.cross_entropy(logits, labels) + features.square().mean() / 100
def build(task):
    return Net(len(task.classes))
"""
NEAREST_MEAN = """
import torch
from torch import nn
class Nearest(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.register_buffer("means", torch.zeros(classes))
    def fit(self, batches, seed):
        iq, labels = map(torch.cat, zip(*batches))
        self.means = torch.stack([iq[labels == label].square().mean() for label in range(len(self.means))])
    def forward(self, iq):
        return -(iq.square().mean((1, 2))[:, None] - self.means).abs()
def build(task):
    return Nearest(len(task.classes))
"""


def test_each_key_changes_the_weights(tiny, mine):
    changes = ["epochs=1", "optimizer=sgd", "optimizer=adam", "label_smoothing=0.1", "augment=noise", "augment=mixup"]
    runs = [rfibench.run(mine, tiny, overrides=["epochs=1", change]) for change in changes]
    assert len({(run.folder / "weights.safetensors").read_bytes() for run in runs}) == len(changes)
    assert [run.result.recipe_settings["augment"] for run in runs[-3:]] == [[], ["noise"], ["mixup"]]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_muon_takes_an_orthogonal_step_in_the_precision_of_training(precision, monkeypatch):
    monkeypatch.setenv("RFIBENCH_PRECISION", precision)
    weight = nn.Parameter(torch.zeros(25, 25))  # Muon scales a step by 0.2 times the root of this size.
    weight.grad = torch.linspace(1, 10, 25).diag()
    OPTIMIZERS["muon"]([{"params": [weight], "lr": 1.0}], fused=True).step()
    assert (-weight.diag()).tolist() == pytest.approx([1] * 25, abs=0.35)
    assert torch.equal(weight, weight.bfloat16().float()) == (precision == "bfloat16")


def test_a_class_that_is_left_out_is_never_named_and_still_tested(tiny, mine):
    run = rfibench.run(mine, tiny, recipe="augmented", overrides=["epochs=2", "leave_out=VDJ"])
    confusion = np.array(run.result.confusion_matrix)
    assert (run.result.unknown_classes, confusion.sum(), confusion[:, 1].sum()) == (("VDJ",), 30, 0)
    assert rfibench.evaluate(run, tiny, model=mine).confusion_matrix == run.result.confusion_matrix


def test_fresh_rows_are_never_seen_twice_resume_and_count_as_extra_data(tiny, mine):
    changes = ["epochs=2", "fresh_rows=100", "batch_size=40"]
    selection = Selection(tiny, load_recipe(find_model("hybrid"), overrides=changes))
    batches = FreshBatches(selection, 0, torch.device("cpu"))
    drawn = torch.cat([iq for epoch in (0, 1) for iq, _ in batches.epoch(epoch)])
    stored = [tiny.load(split).iq[:, 0, :8] for split in tiny.manifest.rows]
    starts = np.concatenate([drawn[:, 0, :8], *stored])
    assert len(drawn) == 240
    assert len(np.unique(starts, axis=0)) == len(starts)
    assert torch.equal(next(batches.epoch(1, skip=2))[0], drawn[-40:])
    assert rfibench.run(mine, tiny, overrides=changes).result.uses == ("extra-data",)


def test_a_model_brings_its_own_loss_and_each_epoch_is_reported(tiny):
    Path("own.py").write_text(OWN_LOSS)
    heard = []
    run = rfibench.run("own.py:build", tiny, overrides=["epochs=2"], repeats=2, on_epoch=heard.append)
    assert [(end.seed, end.epoch, end.folder) for end in heard] == [(s, e, run.folder) for s in (0, 1) for e in (1, 2)]
    assert [end.train_loss for end in heard] == [epoch.train_loss for epoch in run.result.history]
    assert min(end.train_loss for end in heard) > 100
    assert rfibench.load_model(run, model="own.py:build")(torch.zeros(5, 2, 4096)).shape == (5, 6)


def test_a_model_without_parameters_is_fitted_by_its_own_method(tiny):
    Path("nearest.py").write_text(NEAREST_MEAN)
    run, train = rfibench.run("nearest.py:build", tiny, tune=True), tiny.load("train")
    means = [np.square(train.iq[train.label == label]).mean() for label in range(6)]
    assert rfibench.load_model(run, model="nearest.py:build").means.tolist() == pytest.approx(means, rel=1e-4)
    assert (len(run.result.history), run.result.tuning) == (1, ())


@pytest.mark.parametrize(
    ("code", "change", "cause"),
    [
        (OWN_LOSS, "label_smoothing=0.1", "loss of its own"),
        (OWN_LOSS.replace("outputs, labels)", "outputs)"), "epochs=1", r"loss\(outputs, labels\) fails"),
        (OWN_LOSS, "shots=1000", "lower shots"),
        (OWN_LOSS, "leave_out=XDJ", "no class 'XDJ'"),
        (OWN_LOSS, "augment=flip", "'phase', 'time_shift'"),
        (NEAREST_MEAN, "augment=mixup", "its own fit"),
        (NEAREST_MEAN.replace("def fit", "def learn"), "epochs=1", "no parameters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_recipe_that_cannot_be_followed_writes_nothing(tiny, code, change, cause):
    Path("own.py").write_text(code)
    with pytest.raises(RfibenchError, match=cause):
        rfibench.run("own.py:build", tiny, overrides=[change])
    assert not Path("runs").exists()


def test_pretrained_weights_are_fetched_for_training_alone(tiny, monkeypatch):
    create_model, fetched = timm.create_model, []

    def stand_in(name, pretrained=False, **settings):
        model = create_model(name, **settings)
        if pretrained:
            fetched.append(name)
            nn.init.constant_(model.bn1.bias, 7)
        return model

    overrides = ["epochs=1", "model.spectrogram.size=[32, 32]"]
    with pytest.raises(RfibenchError, match=r"did you mean 'test_resnet\.r160_in1k'"):
        rfibench.run("timm:test_resnet.r160_in2k", tiny)
    monkeypatch.setattr(timm, "create_model", stand_in)
    run = rfibench.run("timm:test_resnet.r160_in1k", tiny, overrides=overrides)
    assert rfibench.load_model(run).backbone.bn1.bias.tolist() == pytest.approx([7] * 32, abs=0.1)
    assert rfibench.run("timm:test_resnet.r160_in1k", tiny, overrides=overrides) == run
    assert (run.result.uses, fetched) == (("pretraining",), ["test_resnet.r160_in1k"])
