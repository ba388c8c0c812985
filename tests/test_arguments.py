from pathlib import Path

import numpy as np
import pytest
from torch import nn

import rfibench
from rfibench.arguments import checked


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("run", {"model": "hybrid", "overrides": "epochs=1"}, "overrides"),
        ("run", {"model": "hybrid", "repeats": "3"}, "repeats"),
        ("run", {"model": "hybrid", "epochs": 1}, "epochs"),
        ("run", {"model": 7}, "model"),
        ("build_dataset", {"size": 40.5}, "size"),
        ("build_dataset", {"seed": True}, "seed"),
        ("compare", {"runs": [None]}, "runs"),
        ("classify", {}, "recording"),
    ],
)
def test_a_wrong_argument_is_named_before_any_work(name, arguments, named):
    with pytest.raises(rfibench.RfibenchError, match=named):
        getattr(rfibench, name)(**arguments)
    assert not list(Path().iterdir())


def test_an_annotation_in_quotes_is_checked_in_full():
    @checked
    def count(models: "list[nn.Module | str]"):
        return len(models)

    assert count([nn.ReLU(), "hybrid"]) == 2
    with pytest.raises(rfibench.RfibenchError, match="models must be"):
        count([7])


def test_numpys_numbers_are_numbers():
    assert rfibench.build_dataset(size=np.int64(40), out=Path("here")).manifest.rows["train"] == 28
