import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rfibench.dsp.keys import permute, split_key
from rfibench.dsp.portable import cis, exp, log
from rfibench.dsp.streams import Draw, gaussian, words

KEY = split_key("lfm-v1", 0, "train")


@given(st.floats(-1000, 1000))
def test_cis_matches_libm(turns):
    angle = 2 * math.pi * math.remainder(turns, 1)
    assert cis(turns) == pytest.approx((math.cos(angle), math.sin(angle)), abs=3e-15)


@given(st.floats(1e-300, 1e300))
def test_log_matches_libm(x):
    assert log(x) == pytest.approx(math.log(x), rel=1e-14, abs=1e-15)


@given(st.floats(-700, 700))
def test_exp_matches_libm(x):
    assert exp(x) == pytest.approx(math.exp(x), rel=2e-13, abs=0)


def test_words_are_numpys_philox():
    assert np.array_equal(words(KEY, 12345, 1, 99), np.random.Philox(key=KEY, counter=[0, 12345, 1, 0]).random_raw(99))


def test_noise_is_circular_gaussian_of_power_one():
    i, q = gaussian(KEY, 0, 1, 400_000)
    assert stats.kstest(np.concatenate([i, q]), stats.norm(0, 0.5**0.5).cdf).pvalue > 1e-3
    assert abs(np.mean((i + 1j * q) ** 2)) < 0.01


def test_the_largest_fraction_stays_within_an_integer_range():
    assert Draw([1 - 2**-52]).integer((3, 4)) == 4


@given(st.integers(1, 3000), st.integers(0, 2**32 - 1))
def test_permute_is_a_permutation(size, seed):
    assert sorted(permute(np.arange(size), size, split_key("any", seed, "test"))) == list(range(size))
