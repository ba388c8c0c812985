"""What the monitor's network has for records with two emitters: contrasts, and a rule for the second kind."""

import math

import numpy as np
import pytest
import torch

from rfibench.harness.objectives import runner_up_loss
from rfibench.models import monitor
from rfibench.models.monitor_views import Contrasts, Views
from rfibench.suites.task import Task

SETS = Task(suite="mine", classes=("clean", *"abcd"), record_length=1024, sample_rates_hz=(1e6, 1e6), multi_label=True)
N = np.arange(4096)


def as_records(x):
    return torch.tensor(np.stack([x.real, x.imag]), dtype=torch.float32)[None]


@pytest.mark.parametrize("place", [60, 200, 300, 470])
def test_the_line_of_a_squared_code_lies_at_the_codes_own_frequency(place):
    random, frequency = np.random.default_rng(0), (place - 255.5) / 512
    x = random.choice([-1, 1], 1024).repeat(4) * np.exp(2j * np.pi * frequency * N)
    x += random.normal(0, 1, (4096, 2)).view(complex)[:, 0]
    squared_lines = Contrasts()(Views()(as_records(x))[:4])[0][0, 5]
    assert squared_lines[place] == squared_lines.max() > 2 * squared_lines.quantile(0.98)


def test_the_loss_teaches_the_odds_of_the_likeliest_pair_against_one_kind():
    """`a` is always there: alone in 2 rows of 10, with `b` in 4, and with `c` or `d` in the rest."""
    labels = torch.tensor([0b0001] * 2 + [0b0011] * 4 + [0b0101] * 3 + [0b1001])
    log_odds, clean = torch.tensor([0.5, 0.999, 0.4, 0.3, 0.1]).logit(), torch.zeros(1, requires_grad=True)
    for _ in range(60):
        loss = runner_up_loss((log_odds + clean).expand(10, -1), labels)
        clean.data -= 5 * torch.autograd.grad(loss, clean)[0]
    assert (log_odds[2] + clean).item() == pytest.approx(math.log(4 / 2), abs=1e-3)


@pytest.mark.parametrize(("correction", "named"), [(0.0, [1]), (2.0, [1, 3]), (50.0, [1, 3])])
def test_only_the_runner_up_gets_the_correction_and_it_stays_second(correction, named):
    model, log_odds = monitor.build(SETS, mixtures=True).eval(), torch.tensor([0.0, 5.0, -0.8, -0.4, -3.0])
    with torch.no_grad():
        model.head.weight.zero_()
        model.head.bias.copy_(log_odds + correction)
        (logits,) = model(torch.randn(1, 2, 1024))
    assert (logits > logits[0]).nonzero().flatten().tolist() == named
    assert logits.argmax() == 1
    torch.testing.assert_close((logits - logits[0])[[1, 2, 4]], log_odds[[1, 2, 4]])
