"""An entry as the board shows it: the figures that its weights gave, apart from those that are only claimed."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from rfibench.files import sha256
from rfibench.leaderboard.attachments import Evidence, Reproduction, SeedCheck
from rfibench.leaderboard.entry import Entry, Track
from rfibench.leaderboard.scored_data import Part, ScoredData, scored_data
from rfibench.report.formats import hardware_text
from rfibench.runs.shifts import ShiftScores
from rfibench.scoring.metrics import score
from rfibench.scoring.scores import Scores
from rfibench.scoring.truth import Predictions


@dataclass(frozen=True)
class Answers:
    """Some seeds' predictions for one dataset. They are all reproduced, or all claimed."""

    data: ScoredData
    seeds: tuple[int, ...]
    predictions: Predictions
    reproduced: bool

    @property
    def status(self) -> str:
        return "reproduced" if self.reproduced else "claimed"

    @cached_property
    def scores(self) -> Scores:
        return score(self.data.truth, self.predictions)

    @cached_property
    def by_split(self) -> ShiftScores:
        return ShiftScores.of(self.data.version, self.data.digest, self.data.truth, self.predictions)

    @property
    def false_alarm_rate(self) -> float | None:
        return self.scores.false_alarm_rate.value if self.scores.false_alarm_rate else None

    @property
    def mean_accuracy(self) -> float:
        """The mean over the splits, which for the shifts are the conditions."""
        return float(np.mean([rate.value for rate in self.by_split.accuracy.values()]))


@dataclass
class Standing:
    """An entry with its attachments. Read its figures only once all of those have been added."""

    entry: Entry
    sha256: str
    claims: dict[Part, Predictions]
    evidence: dict[str, Evidence] = field(default_factory=dict)  # by file name

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def history(self) -> list[Evidence]:
        """The evidence, oldest first."""
        return sorted(self.evidence.values(), key=lambda each: each.number)

    @property
    def next_number(self) -> int:
        return 1 + max((each.number for each in self.evidence.values()), default=0)

    @property
    def checks(self) -> list[SeedCheck]:
        """Every run of a seed's weights, oldest first."""
        return [check for each in self.history if isinstance(each, Reproduction) for check in each.seeds]

    @cached_property
    def reproduced(self) -> bool:
        return bool(self.checks)

    @property
    def status(self) -> str:
        return "reproduced" if self.reproduced else "rescored"

    @cached_property
    def answers(self) -> dict[Part, Answers]:
        """For each dataset, what the weights gave if any were run on it, and otherwise what is claimed."""
        found = {}
        for part, data in scored_data(self.entry.suite).items():
            if given := self._given(data):
                strings = {split: [one[split] for one in given.values()] for split in data.truth.splits}
                found[part] = Answers(data, tuple(given), data.decode(strings, len(given)), reproduced=True)
            elif part in self.claims:
                found[part] = Answers(data, self.entry.seeds, self.claims[part], reproduced=False)
        return found

    def _given(self, data: ScoredData) -> dict[int, dict[str, str]]:
        """Return the labels that each seed's weights gave for each split.

        The first run of a seed counts, so that a later one on another processor moves no figure by its rounding. The
        exception is a run of the first release that differed from the entry. It kept no predictions, so a later run
        counts instead.
        """
        given: dict[int, dict[str, str]] = {}
        for check in sorted(self.checks, key=lambda check: check.agreement < 1 and not check.predictions):
            if data.digest == self.entry.data_digest:
                place = self.entry.seeds.index(check.seed)
                submitted = {split: strings[place] for split, strings in self.entry.predictions.items()}
                given.setdefault(check.seed, submitted | check.predictions.get(data.digest, {}))
            elif data.digest in check.predictions:
                given.setdefault(check.seed, check.predictions[data.digest])
        return {seed: given[seed] for seed in self.entry.seeds if seed in given}

    def seed_of(self, weights: Path) -> int | None:
        """Return the seed that a file holds the weights of, going by its hash alone."""
        return dict(zip(self.entry.weights_sha256, self.entry.seeds, strict=False)).get(sha256(weights))

    @property
    def hits(self) -> np.ndarray:
        """Which rows of `test` each seed of `result` gets right, as booleans of shape (seeds, rows)."""
        answers = self.answers["suite"]
        return answers.predictions["test"] == answers.data.truth.splits["test"].label

    @cached_property
    def result(self) -> Entry:
        """The entry's result. Once it is reproduced, this has only the seeds that were run, and measured costs."""
        if not self.reproduced:
            return self.entry
        answers, timed = self.answers["suite"], [each for each in self.history if each.costs.latency]
        timed = [each for each in timed if each.number] or timed
        latency = {(hardware_text(row), row.batch_size): row for each in timed for row in each.costs.latency}
        verified = {
            "seeds": answers.seeds,
            "history": tuple(epoch for epoch in self.entry.history if epoch.seed in answers.seeds),
            "latency": tuple(latency.values()),
        }
        return self.entry.model_copy(update=dict(answers.scores) | dict(self.history[-1].costs) | verified)

    @property
    def unshifted(self) -> float:
        """The accuracy on `test` of the seeds that the figures under the shifts come from."""
        answers = self.answers["shifts"]
        result = self.result if answers.reproduced else self.entry
        return float(np.mean([result.seed_accuracies[result.seeds.index(seed)] for seed in answers.seeds]))

    @property
    def claims_more(self) -> bool:
        """Whether the entry is reproduced, yet was submitted with other seeds or another accuracy than are shown."""
        return self.result.seeds != self.entry.seeds or abs(self.result.accuracy - self.entry.accuracy) > 1e-9

    @property
    def caveat(self) -> str | None:
        """A sentence that warns a reader of `result` if it is only claimed, or covers only some of the seeds."""
        if not self.reproduced:
            return f"{self.name} is not reproduced, so its figures are only claimed."
        if self.result.seeds != self.entry.seeds:
            return (
                f"{self.name} stands for the {len(self.result.seeds)} of its {len(self.entry.seeds)} seeds "
                "whose weights were run."
            )
        return None

    @property
    def why_unranked(self) -> str | None:
        """Why the entry gets no rank, or None if it gets one."""
        if not self.reproduced:
            return "it is not reproduced"
        limit, alarms = self.result.labelling.most_false_alarms, self.result.false_alarm_rate
        if limit is not None and alarms is not None and round(alarms.value, 9) > limit:
            return f"its false alarms on test are above {limit:.0%}"
        return None

    @property
    def track(self) -> Track:
        return self.entry.track(self.result)
