"""What is learnt about an entry after it was submitted, kept apart from it under the entry's hash.

A submitter attaches claims: predictions for the shifts or for real receivers. A maintainer attaches evidence: what the
entry's weights gave, and what they cost. Evidence is only ever added to.
"""

import math
from pathlib import Path
from typing import ClassVar

from pydantic import Field, NonNegativeInt, PositiveInt

from rfibench.files import Document, Frozen, fingerprint
from rfibench.leaderboard.scored_data import Part
from rfibench.runs.result import Costs
from rfibench.runs.shifts import REAL, SHIFTS
from rfibench.scoring.labels import LabelString
from rfibench.suites.base import Digest

CLAIMS: dict[str, Part] = {SHIFTS: "shifts", REAL: "real"}
LEAST_AGREEMENT = 0.99
SIGNIFICANCE = 0.001
# Each seed is tested on about ten rates, so each test is stricter, or honest entries would often fail by chance.
SIGNIFICANCE_OF_ONE_RATE = SIGNIFICANCE / 10


class FreshRate(Frozen):
    """A share of right answers on official rows, and on like rows from a fresh seed, which no model can have seen."""

    name: str
    official: float = Field(ge=0, le=1)
    official_rows: PositiveInt
    fresh: float = Field(ge=0, le=1)
    fresh_rows: PositiveInt

    @property
    def p_value(self) -> float:
        """The chance of so large a fall, by a one-sided test of two proportions with a continuity correction."""
        rows, inverse = self.official_rows + self.fresh_rows, 1 / self.official_rows + 1 / self.fresh_rows
        pooled = (self.official * self.official_rows + self.fresh * self.fresh_rows) / rows
        error = math.sqrt(max(pooled * (1 - pooled), 0) * inverse)
        fall = self.official - self.fresh - inverse / 2
        return math.erfc(fall / error / math.sqrt(2)) / 2 if error else 1.0

    def __str__(self) -> str:
        return (
            f"{self.name} falls from {self.official:.2%} to {self.fresh:.2%} on data from a fresh seed "
            f"(p = {self.p_value:.1g})"
        )


class SeedCheck(Frozen):
    """What one seed's weights gave when a maintainer ran them."""

    seed: int
    weights_sha256: Digest
    agreement: float = Field(ge=0, le=1, description="with the submitted predictions, on the split where it is lowest")
    fresh_accuracy: float = Field(ge=0, le=1)
    model_sha256: Digest | None = Field(None, description="of the model's name and settings, which all seeds share")
    fresh_rates: tuple[FreshRate, ...] = ()
    predictions: dict[Digest, dict[str, LabelString]] = Field(
        {},
        description="by the dataset's digest and the split, but for the splits that the entry holds exactly as given",
    )


class Evidence(Document):
    """A maintainer's finding. The number orders an entry's evidence, since later costs replace earlier ones.

    Evidence from the first release has the number 0. Its latencies were taken with shortcuts that only rfibench's own
    models got.
    """

    prefix: ClassVar[str]

    entry_sha256: Digest
    number: NonNegativeInt = 0
    costs: Costs

    @property
    def file_name(self) -> str:
        return f"{self.prefix}-{self.number}-{fingerprint(self)[:8]}.json"


class Measurement(Evidence):
    """Costs that were measured again, from the weights of a reproduced seed, or without any from the recipe."""

    prefix = "costs"

    weights_sha256: Digest | None = None


class Reproduction(Evidence):
    """The weights of some of an entry's seeds were run, on the official data and on data from a fresh seed."""

    prefix = "reproduction"

    fresh_seed: int
    rows: PositiveInt
    claimed_accuracy: float = Field(ge=0, le=1, description="of these seeds on the official test split")
    seeds: tuple[SeedCheck, ...] = Field(min_length=1)

    @property
    def fresh_accuracy(self) -> float:
        return sum(check.fresh_accuracy for check in self.seeds) / len(self.seeds)

    @property
    def fault(self) -> str | None:
        """Why the entry is not reproduced, or None if it is."""
        worst = min(self.seeds, key=lambda check: check.agreement)
        if worst.agreement < LEAST_AGREEMENT:
            return disagreement(worst.seed, worst.agreement, "predictions")
        accuracy = FreshRate(
            name="accuracy",
            official=self.claimed_accuracy,
            official_rows=self.rows,
            fresh=self.fresh_accuracy,
            fresh_rows=self.rows,
        )
        if accuracy.p_value < SIGNIFICANCE:
            return str(accuracy)
        for check in self.seeds:
            for rate in check.fresh_rates:
                if rate.p_value < SIGNIFICANCE_OF_ONE_RATE:
                    return f"for seed {check.seed}, {rate}"
        return None


def disagreement(seed: int, agreement: float, what: str) -> str:
    return f"the weights of seed {seed} give {agreement:.2%} of the submitted {what}, and 99% are needed"


def attachments_folder(board: Path, entry_sha256: str) -> Path:
    return board / "records" / entry_sha256[:16]
