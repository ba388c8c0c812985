"""Fresh records without a dataset on disk."""

from pathlib import Path

from rfibench.harness.stream import Stream
from rfibench.suites.catalog import DEFAULT_SUITE
from rfibench.suites.plan import make_plan


def stream(suite: str | Path = DEFAULT_SUITE, *, snr: str | None = None, seed: int = 0) -> Stream:
    """An endless torch dataset of (record, label). No row comes twice, or is in any stored split."""
    return Stream(make_plan(suite, snr, seed=seed))
