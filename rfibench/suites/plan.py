"""The settings of one dataset, and from them which row has which class and SNR."""

from pathlib import Path

import numpy as np
from pydantic import Field

from rfibench.dsp.keys import permute, split_key
from rfibench.errors import RfibenchError
from rfibench.files import Frozen
from rfibench.suites.catalog import DEFAULT_SUITE, Suite, load_suite, official_suites
from rfibench.suites.shifts import Shifts
from rfibench.suites.snr import MOST_LEVELS, parse_snr

MOST_ROWS = 10**9
LARGEST_SEED = 2**32 - 1
SIZE_PER_SWEEP_ROW = 360


class Plan(Frozen):
    """Everything that the generated values depend on."""

    suite: Suite = Field(discriminator="family")
    size: int = Field(gt=0, le=MOST_ROWS)
    seed: int = Field(ge=0, le=LARGEST_SEED)
    snr_db: tuple[float, ...] = Field(min_length=1, max_length=MOST_LEVELS)
    shifts: Shifts | None = None  # If set, the dataset is the rows of `test` under each of these.

    @property
    def name(self) -> str:
        return f"{self.suite.name}-shifts-v{self.shifts.version}" if self.shifts else self.suite.name

    @property
    def official_digest(self) -> str | None:
        """The pinned digest of the official dataset that has this name, or None if there is none."""
        suite = official_suites().get(self.suite.name)
        pinned = suite and (suite.shifts if self.shifts else suite)
        return pinned.digest if pinned else None

    @property
    def rows(self) -> dict[str, int]:
        """The number of rows in each split."""
        splits = self.suite.splits
        validation, test = self.size * splits.validation_percent // 100, self.size * splits.test_percent // 100
        if self.shifts:
            return dict.fromkeys(self.shifts.splits, test)
        per_cell = min(splits.sweep_rows, -(-self.size // SIZE_PER_SWEEP_ROW))
        curves = {
            split: per_cell * len(self.suite.cells(split)) * len(self.snr_db) for split in self.suite.curve_splits
        }
        return {"train": self.size - validation - test, "validation": validation, "test": test} | curves

    @property
    def is_default(self) -> bool:
        """Whether these are the settings of a packaged suite's official dataset."""
        if self.official_digest is None:
            return False
        return self.model_dump_json() == make_plan(self.suite.name, shifts=bool(self.shifts)).model_dump_json()

    def key(self, split: str) -> np.ndarray:
        """Return the key of a split's random numbers. The shifts share that of `test`, and so have its rows."""
        return split_key(self.suite.name, self.seed, "test" if self.shifts else split)

    def assign(self, split: str, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the label and the level of some rows of a split, without generating their samples."""
        return self.balanced(indices, self.rows[split], self.key(split), split)

    def balanced(
        self, indices: np.ndarray, rows: int, key: np.ndarray, split: str = "train"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the label and the level of the rows at `indices`, in a split that has `rows` rows in all.

        A row at permuted place p falls in cell p mod cells, which gives its label, and the j-th of a cell's n rows
        takes level floor((j + 0.5) levels / n). So labels and levels are balanced, and any prefix is a fair sample.
        """
        labels = np.array(self.suite.cells(split))
        rank, cell = np.divmod(permute(indices, rows, key), len(labels))
        cell_rows = (rows - cell + len(labels) - 1) // len(labels)
        return labels[cell], np.array(self.snr_db)[(2 * rank + 1) * len(self.snr_db) // (2 * cell_rows)]


def check_seed(seed: int) -> None:
    if not 0 <= seed <= LARGEST_SEED:
        raise RfibenchError(f"--seed {seed} is out of range; keep it within 0 to {LARGEST_SEED}.")


def make_plan(
    suite: str | Path = DEFAULT_SUITE,
    snr: str | None = None,
    size: int | None = None,
    seed: int = 0,
    shifts: bool = False,
) -> Plan:
    """Make a plan from the settings that a user gives, and take the rest from the suite."""
    definition = load_suite(suite)
    size = definition.size if size is None else size
    check_seed(seed)
    classes, splits = len(definition.task.classes), definition.splits
    shares = splits.validation_percent, splits.test_percent
    smallest = -(-100 * classes // min(*shares, 100 - sum(shares)))
    if size < smallest:
        raise RfibenchError(f"--size {size} cannot give each split all {classes} classes; use {smallest} or more.")
    if size > MOST_ROWS:
        raise RfibenchError(f"--size {size:,} is past the limit; use {MOST_ROWS:,} or fewer.")
    if shifts and definition.shifts is None:
        raise RfibenchError(f"The suite {definition.name} defines no shifts; leave out --shifts.")
    levels = parse_snr(definition.snr if snr is None else str(snr))
    return Plan(suite=definition, size=size, seed=seed, snr_db=levels, shifts=definition.shifts if shifts else None)
