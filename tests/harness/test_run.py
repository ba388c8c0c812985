import json
import shutil
from pathlib import Path

import pytest
import torch
from torch import nn

import rfibench
from rfibench.errors import RfibenchError
from rfibench.harness import epochs, steps
from rfibench.harness.predict import loss_and_accuracy
from rfibench.models import registry
from tests.conftest import DROPOUT_MODEL


@pytest.fixture
def own_registry():
    yield
    registry.registered.cache_clear()


def outputs(folder):
    return [(Path(folder) / name).read_bytes() for name in ("predictions.csv", "weights.safetensors")]


def test_a_run_writes_its_files(tiny_run, tmp_path_factory):
    text = (tiny_run.folder / "result.json").read_text()
    result = json.loads(text)
    assert (result["format"], result["model"], result["recipe"], result["suite"], result["seeds"]) == (
        1,
        "self-onn",
        "compact",
        "lfm-v1",
        [0, 1],
    )
    assert [(row["device"], row["batch_size"]) for row in result["latency"]][:2] == [("cpu", 1), ("cpu", 48)]
    assert [point["n"] for point in result["snr_curve"]] == [6] * 4
    assert result["accuracy"] == pytest.approx(sum(result["seed_accuracies"]) / 2)
    assert {path.name for path in tiny_run.folder.glob("*.png")} == {
        "calibration.png",
        "confusion.png",
        "snr.png",
        "snr-by-class.png",
        "training.png",
    }
    assert (tiny_run.folder / "report.html").read_text().count("<svg") == 5
    assert str(tmp_path_factory.getbasetemp()) not in text
    assert outputs(tiny_run.seed_folders[0])[1] != outputs(tiny_run.seed_folders[1])[1]


def test_the_best_epoch_is_kept(tiny, mine, monkeypatch):
    measured = []

    def second_is_best(*given):  # Which epoch is really best turns on the processor's rounding.
        measured.append(loss_and_accuracy(*given))
        return measured[-1][0], (0.2, 0.9, 0.5)[len(measured) - 1]

    monkeypatch.setattr(epochs, "loss_and_accuracy", second_is_best)
    run = rfibench.run(mine, tiny, overrides=["epochs=3", "learning_rate=0.03"])
    validation = tiny.load("validation")
    found = loss_and_accuracy(
        rfibench.load_model(run, model=mine), tiny.task, [(validation.iq, validation.label)], torch.device("cpu")
    )
    assert [epoch.validation_loss == pytest.approx(found[0]) for epoch in run.result.history] == [False, True, False]
    assert found == pytest.approx(measured[1])


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("hybrid", []),
        ("resnet18", []),
        ("mine.py:build", ["optimizer=sgd", "augment=['phase', 'time_shift', 'frequency_offset', 'noise', 'mixup']"]),
    ],
)
def test_resuming_within_an_epoch_changes_nothing(tiny, mine, monkeypatch, name, changes):
    rfibench.run(name, tiny, overrides=["epochs=2", *changes], out="whole")
    step = steps.Trainer.step

    def step_or_stop(self, *batch):
        if self.steps_done == 4:
            raise KeyboardInterrupt
        step(self, *batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(epochs, "CHECKPOINT_EVERY_S", 0)
        patch.setattr(steps.Trainer, "step", step_or_stop)
        rfibench.run(name, tiny, overrides=["epochs=2", *changes], out="broken")
    assert epochs.load_tensors(Path("broken/checkpoint.safetensors"), epochs.Progress)[1].steps_done == 4
    rfibench.run(name, tiny, overrides=["epochs=2", *changes], out="broken")
    assert outputs("broken") == outputs("whole")


def test_finished_work_is_skipped_and_seeds_can_be_added(cli, tiny, mine):
    command = "run", "--model", mine, "--data", tiny.folder, "--set", "epochs=1", "--out", "run"
    cli(*command)
    first = outputs("run")
    assert "already finished" in cli(*command).stderr
    assert "other settings (recipe.epochs)" in cli.refusal(*command, "--set", "epochs=2")
    assert cli(*command, "--repeats", 2).stderr.count("Training mine.py") == 1
    assert outputs("run/seed-0") == first
    assert cli("compare", "run", "--json").json()["results"]["run"]["seeds"] == [0, 1]


def test_two_files_of_one_name_get_two_folders(cli, tiny, mine):
    Path("other").mkdir()
    Path("other/mine.py").write_text(DROPOUT_MODEL.replace("width=8", "width=4"))
    command = "run", "--model", f"{mine},other/{mine}", "--data", tiny.folder, "--set", "epochs=1"
    assert len({result["parameters"] for result in cli(*command, "--json").json()}) == 2
    assert "would share" in cli.refusal(*command, "--out", "grid")


def test_the_grid_runs_every_model_of_the_suite(cli, tiny, own_registry):
    for name in set(registry.registered()) - {"vit", "matched-cnn", "monitor"}:
        del registry.registered()[name]
    results = cli("run", "--model", "all", "--data", tiny.folder, "--set", "epochs=1", "--out", "grid", "--json").json()
    assert [(result["model"], result["uses"]) for result in results] == [
        ("matched-cnn", ["known-waveform"]),
        ("vit", []),
    ]
    assert "single seed" in cli("compare", "grid/vit-compact", "grid/matched-cnn-compact", "--out", "both").stdout
    assert {path.name for path in Path("both").iterdir()} >= {
        "table.md",
        "table.csv",
        "table.tex",
        "snr.png",
        "flops.png",
        "latency.png",
    }


def test_tuning_trains_with_the_best_trials_rate(tiny, mine):
    result = rfibench.run(mine, tiny, tune=True, overrides=["epochs=1"], out="tuned").result
    best = max(result.tuning, key=lambda trial: (trial.accuracy, -trial.loss))
    assert len(result.tuning) >= 3
    assert result.recipe_settings["learning_rate"] == best.learning_rate
    rfibench.run(mine, tiny, overrides=["epochs=1", f"learning_rate={best.learning_rate}"], out="plain")
    assert outputs("tuned") == outputs("plain")


def test_a_loss_that_turns_nan_is_never_scored(cli, tiny, mine):
    command = "run", "--model", mine, "--data", tiny.folder, "--set", "epochs=2", "--out", "run"
    assert "NaN" in cli.refusal(*command, "--set", "learning_rate=1e30")
    assert {path.name for path in Path("run").glob("[!.]*")} == {"run.json"}
    assert "Accuracy" in cli(*command).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "hybird"], "did you mean 'hybrid'"),
        (["--model", "timm:nothing"], "timm has no model"),
        (["--model", "absent.py:build"], "not a file"),
        (["--model", "mine.py:other"], "no function 'other'"),
        (["--model", "monitor,mine.py"], "mine.py:build"),
        (["--model", "mine.py:build", "--set", "model.depth=3"], "'depth'"),
        (["--model", "hybrid", "--set", "epocs=1"], "did you mean 'epochs'"),
        (["--model", "hybrid", "--set", "epochs=0"], "epochs"),
        (["--model", "hybrid", "--set", "model.mamba.widht=8"], "unknown key 'mamba.widht'"),
        (["--model", "vit", "--set", "model.patch=[5, 32]"], "do not tile"),
        (["--model", "hybrid", "--recipe", "recipe.toml"], "unknown key 'learning_rat'"),
        (["--model", "hybrid", "--recipe", "large"], "no recipe 'large'"),
        pytest.param(
            ["--model", "hybrid", "--device", "cuda"],
            "use --device cpu",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_writes_nothing(cli, tiny, mine, arguments, cause):
    Path("recipe.toml").write_text("learning_rat = 0.1")
    assert cause in cli.refusal("run", "--data", tiny.folder, *arguments)
    assert not Path("runs").exists()


def test_a_wrong_output_shape_is_told_before_training(tiny, own_registry):
    rfibench.register_model("ten", lambda task: nn.Sequential(nn.Flatten(), nn.Linear(8192, 10)))
    with pytest.raises(RfibenchError, match=r"returns \(3, 10\).*must return logits of shape \(3, 6\)"):
        rfibench.run("ten", tiny)
    with pytest.raises(RfibenchError, match="already registered"):
        rfibench.register_model("hybrid", lambda task: None)


def test_evaluate_gives_the_runs_own_scores_and_others(cli, tiny, tiny_run):
    assert rfibench.evaluate(tiny_run, tiny).confusion_matrix == tiny_run.result.confusion_matrix
    other = rfibench.build_dataset(snr="30", size=40, seed=5)
    result = cli("evaluate", tiny_run.folder, "--data", other.folder, "--out", "other", "--json").json()
    assert (result["data_digest"], result["trained_on"]) == (other.manifest.digest, tiny.manifest.digest)
    assert "different data" in cli.refusal("compare", "other", tiny_run.folder)


def test_evaluate_under_shifts(cli, tiny_run):
    shutil.copytree(tiny_run.folder, "run")
    shifts = rfibench.build_dataset(size=40, shifts=True)
    accuracy = cli("evaluate", "run", "--shifts", "--data", shifts.folder, "--json").json()["accuracy"]
    assert [rate["n"] for rate in accuracy.values()] == [6] * 10
    assert Path("run/shifts.json").exists()


def test_stored_weights_never_import_code(cli, tiny, mine):
    run = rfibench.run(mine, tiny, overrides=["epochs=1"])
    assert "name its code with --model" in cli.refusal("evaluate", run.folder, "--data", tiny.folder)
