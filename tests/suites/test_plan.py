from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfibench.errors import RfibenchError
from rfibench.suites.plan import make_plan
from rfibench.suites.snr import parse_snr


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        ("-10:20", range(-10, 21)),
        ("-10:20:2", range(-10, 21, 2)),
        ("0", [0]),
        ("5,-5,0", [-5, 0, 5]),
        ("0:0.3:0.1", [0, 0.1, 0.2, 0.3]),
    ],
)
def test_snr_forms(text, levels):
    assert parse_snr(text) == tuple(levels)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("20:-10", "runs backwards; write --snr -10:20"),
        ("ten", "not a set of levels"),
        ("nan", "not a set of levels"),
        ("1:2:3:4", "not a set of levels"),
        ("0:10:3", "steps past its end"),
        ("0:10:0", "step above 0"),
        ("1,1.0", "repeats"),
        ("-70:0", "out of range"),
        ("0:100:1e-9", "more than 1,000"),
    ],
)
def test_bad_snr_names_its_cause(text, cause):
    with pytest.raises(RfibenchError, match=cause):
        parse_snr(text)


@given(st.text("0123456789:,-.e ", max_size=14))
def test_any_snr_text_gives_levels_or_a_message(text):
    try:
        levels = parse_snr(text)
    except RfibenchError as error:
        assert "--snr" in str(error)
    else:
        assert -60 <= levels[0] <= levels[-1] <= 100


def test_default_splits():
    assert make_plan().rows == {"train": 12600, "validation": 2700, "test": 2700, "sweep": 9300}
    assert make_plan("gnss").rows == {"train": 19600, "validation": 4200, "test": 4200, "sweep": 9100}


@pytest.mark.parametrize("size", [40, 1001, 18000])
@pytest.mark.parametrize("split", ["train", "validation", "test", "sweep"])
def test_classes_and_levels_are_balanced(size, split):
    plan = make_plan(size=size)
    labels, snr_db = plan.assign(split, np.arange(plan.rows[split]))
    cells = np.zeros((6, 31), int)
    np.add.at(cells, (labels, (snr_db + 10).astype(int)), 1)
    assert cells.sum(axis=1).min() >= 1
    assert np.ptp(cells.sum(axis=1)) <= 1
    assert np.ptp(cells, axis=1).max() <= (split != "sweep")


def test_a_prefix_of_a_huge_split_is_a_fair_sample():
    labels, snr_db = make_plan(size=10**9).assign("train", np.arange(6000))
    assert np.bincount(labels) == pytest.approx(1000, abs=120)
    assert snr_db.mean() == pytest.approx(5, abs=0.5)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("jsr_db", "jsr_bd", "unknown key 'jsr_bd'"),
        ("[0, 10]", "[10, 0]", "runs backwards"),
        ("81.92e-6", "150e-6", "past the record"),
        ("[-5e6, 5e6]", "[-6e6, 6e6]", "passes Nyquist"),
        ('family = "lfm"', 'family = "lmf"', "unknown family 'lmf'"),
        ('family = "lfm"', "", "needs the key family"),
        ('name = "lfm-v1"', 'name = "My suite"', "name: 'My suite' must be up to 48 of a-z"),
        ("[classes.ISRJ]", '[classes."IS RJ"]', "'IS RJ' must be a letter, then"),
        ("size = 18000", "size = = 18000", "not valid TOML"),
    ],
)
def test_a_bad_suite_file_names_its_cause(repository, old, new, cause):
    Path("mine.toml").write_text((repository / "generators/lfm-v1.toml").read_text().replace(old, new))
    with pytest.raises(RfibenchError, match=cause):
        make_plan("mine.toml")


def test_a_suite_files_family_may_be_in_capitals(repository):
    Path("mine.toml").write_text((repository / "generators/lfm-v1.toml").read_text().replace('"lfm"', '"LFM"'))
    assert make_plan("mine.toml").suite == make_plan("lfm-v1").suite
