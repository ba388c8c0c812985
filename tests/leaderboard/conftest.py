"""Entries whose models are stand-ins that answer from the labels, so that a reproduction takes no time."""

import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from torch import nn

from rfibench.api import reproduction
from rfibench.harness.saving import load_tensors, save_weights
from rfibench.leaderboard.scored_data import scored_data
from rfibench.runs.result import Costs, Latency, Result
from rfibench.runs.shifts import ShiftScores, save_shifts
from rfibench.runs.stored import WEIGHTS, save_run, seed_folder
from rfibench.runs.weights_file import WeightsInfo
from rfibench.scoring.metrics import score
from rfibench.scoring.outputs import Outputs
from rfibench.scoring.predictions import write_outputs
from rfibench.scoring.truth import Truth


def answer(info, source):
    """Right as often as the settings say, and always on the official rows of the splits that it learnt by heart."""
    truth, seed = (source, 0) if isinstance(source, Truth) else (Truth.of_plan(source), source.seed)
    answers = {}
    for split, (labels, _) in truth.splits.items():
        random = np.random.default_rng([info.seed, seed, zlib.crc32(split.encode())])
        chance = np.full(len(labels), info.settings["accuracy"])
        chance[labels == truth.labelling.clean] = 1 - info.settings.get("false_alarms", 0)
        known = seed == 0 and split in info.settings.get("by_heart", ())
        answers[split] = ((labels + (random.random(len(labels)) > chance + known)) % truth.labelling.count)[None]
    return answers


def costs(module, record_length, devices):
    timing = {"median_ms": module.median_ms, "p95_ms": 9, "passes": 3, "million_samples_per_s": 1, "peak_memory_mb": 1}
    row = Latency(device="cpu", device_name=module.processor, threads=1, precision="float32", batch_size=1, **timing)
    return Costs(parameters=10, flops=module.flops, latency=(row,) * len(devices))


class StandIns:
    def __init__(self, cli):
        self.cli, self.processor, self.median_ms = cli, "First", 2.0

    def load(self, path, _):
        info = load_tensors(path, WeightsInfo)[1]
        flops = info.settings.get("flops", 1000)
        return SimpleNamespace(flops=flops, processor=self.processor, median_ms=self.median_ms), info

    def run(self, folder, seeds=1, suite="lfm-v1", attach=(), forge=lambda labels, truth: None, **settings):
        """Write a run. `forge` may alter its predictions, and a list among the settings has a value for each seed."""
        folder, data, infos = Path(folder), scored_data(suite), []
        for seed in range(seeds):
            own = {key: value[seed] if isinstance(value, list) else value for key, value in settings.items()}
            task = data["suite"].plan.suite.task
            infos.append(WeightsInfo(model="m", factory=None, settings={"accuracy": 0.8} | own, task=task, seed=seed))
            save_weights(seed_folder(folder, seed, seeds) / WEIGHTS, nn.Identity(), infos[-1])

        def predictions(each):
            labels = Outputs.join([Outputs(answer(info, each.truth), {}) for info in infos]).labels
            forge(labels, each.truth)
            return labels

        truth, labels = data["suite"].truth, predictions(data["suite"])
        for seed in range(seeds):
            home = seed_folder(folder, seed, seeds)
            write_outputs(home / "predictions.csv", truth.labelling, Outputs(labels, {}).seed(seed))
        where = {"suite": suite, "data_digest": data["suite"].digest, "official": True}
        save_run(folder, Result(model="m", seeds=range(seeds), **where, **dict(score(truth, labels))), truth)
        for part in attach:
            each = data[part]
            scores = ShiftScores.of(each.version, each.digest, each.truth, predictions(each))
            save_shifts(folder, scores, f"{part}.json")
        return folder

    def submit(self, name, *flags, author="me", **run):
        words = "--name", name, "--author", author, "--epochs", 3, "--flops", 1, "--board", "board"
        self.cli("submit", self.run(name, **run), *words, *flags)

    def reproduce(self, name, *flags, weights=None, refused=False):
        words = "leaderboard", "reproduce", name, "--weights", weights or name, "--board", "board", *flags
        return self.cli.refusal(*words) if refused else self.cli(*words)

    def rows(self):
        return {row["name"]: row for row in self.cli("leaderboard", "show", "--board", "board", "--json").json()}

    def patch(self, monkeypatch):
        monkeypatch.setattr("secrets.randbelow", lambda _: 41)
        monkeypatch.setattr(reproduction, "load_weights", self.load)
        monkeypatch.setattr(reproduction, "measure_costs", costs)
        monkeypatch.setattr(reproduction, "predict_outputs", lambda _, info, data, *__: Outputs(answer(info, data), {}))
        monkeypatch.setattr(reproduction, "_recorded", lambda *_: scored_data("gnss-mix-v1")["real"].truth)
        return self


@pytest.fixture(scope="session")
def stand_ins(cli):
    return lambda monkeypatch: StandIns(cli).patch(monkeypatch)


@pytest.fixture
def models(stand_ins, monkeypatch):
    return stand_ins(monkeypatch)
