import shutil
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rfibench
from rfibench.errors import RfibenchError
from rfibench.recordings.splitting import split_recordings

RAW = ("--format", "cf32_le", "--sample-rate", 10e6)


@pytest.fixture(scope="module")
def imported(labelled_recordings, tmp_path_factory):
    folder = labelled_recordings
    return rfibench.import_recordings(
        [folder], tmp_path_factory.mktemp("imported"), labels=folder / "labels.csv", format="cf32_le", sample_rate=10e6
    )


def test_no_recording_is_in_two_splits_and_rows_keep_their_place(imported, labelled_recordings):
    splits = {
        split: pd.read_parquet(list(imported.folder.glob(f"data/{split}-*")))
        for split in ("train", "validation", "test")
    }
    assert sum(rows.file.nunique() for rows in splits.values()) == pd.concat(splits).file.nunique() == 18
    assert all(set(rows.label) == {0, 1, 2} and rows.snr_db.isna().all() for rows in splits.values())
    assert imported.task.classes == ("chirp", "clean", "Two-band")
    row = splits["train"].iloc[-1]
    stored = np.fromfile(labelled_recordings / row.file.replace("-meta", "-data"), np.complex64)[row.offset :][:4096]
    assert row.i + 1j * row.q == pytest.approx(stored - stored.mean(), abs=1e-3)


def test_every_command_copes(cli, imported, labelled_recordings):
    folder = labelled_recordings
    assert (
        "already built"
        in cli("import-recordings", folder, "--labels", folder / "labels.csv", *RAW, "--out", imported.folder).stderr
    )
    assert "is whole" in cli("verify", imported.folder).stdout
    assert "SNR" not in cli("show", imported.folder, "--out", "classes.png").stdout
    assert (
        datasets.load_dataset(str(imported.folder), cache_dir="cache")["test"]["file"][0]
        == imported.column("test", "file")[0]
    )
    assert "cc-by" not in (imported.folder / "README.md").read_text()
    pd.DataFrame({"label": imported.load("test").label}).to_csv("perfect.csv", index_label="id")
    scores = cli("score", "perfect.csv", "--data", imported.folder, "--out", "run", "--json").json()
    assert (scores["accuracy"], scores["snr_curve"], len(scores["per_recording"])) == (1, [], 3)
    assert "only official data" in cli.refusal("submit", "run", "--name", "x", "--author", "me")


def test_fine_tuning_learns_the_class_that_the_monitor_lacks(cli, imported, labelled_recordings):
    before = rfibench.evaluate("monitor", imported, out="before")
    assert before.unknown_classes == ("Two-band",)
    assert [each.recall for each in before.per_class[:3]] == pytest.approx([1, 1, 0], abs=0.1)
    after = rfibench.run("monitor", imported, init="monitor", out="after").result
    assert min(each.recall for each in after.per_class) >= 0.9
    assert after.uses == ("pretraining",)
    assert after.per_recording[0].file in Path("after/report.html").read_text()
    assert cli("compare", "before", "after", "--json").json()["paired_tests"][0]["first"] == "after"
    assert rfibench.classify(labelled_recordings / "Two-band-0.sigmf-meta", "after").shares["Two-band"] > 0.9
    assert "do not fit vit" in cli.refusal("run", "--model", "vit", "--init", "monitor", "--data", imported.folder)


@pytest.fixture
def pair(labelled_recordings):
    """Two raw recordings of 16.384 ms."""
    return [
        shutil.copy(labelled_recordings / source, name)
        for source, name in (("clean-1.bin", "a.bin"), ("chirp-1.bin", "b.bin"))
    ]


def test_labels_as_a_spreadsheet_saves_them(cli, pair):
    Path("labels.csv").write_text(
        "\ufeffSite log;;;\n\nLabel;FILE;Start_s;End_s\n Clean "
        ";.\\A.BIN;;\n=<b>;b.bin;0,001;0,009\n=<B>;b.bin;0,008;0,0164\n;;;\n"
    )
    summary = cli(
        "import-recordings", *pair, "--labels", "labels.csv", *RAW, "--test-only", "--out", "data", "--json"
    ).json()
    assert (summary["classes"], summary["rows"]) == (["=<b>", "clean"], {"test": 40 + 37})
    assert r"=\<b\>" in Path("data/README.md").read_text()
    assert "no train split" in cli.refusal("run", "--model", "monitor", "--data", "data")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.bin,clean,0,0.01\na.bin,cw,0.009,0.012", "line 3: 'cw' overlaps 'clean' (labels.csv, line 2)"),
        ("a.bin,clean,0,2", "line 2: 0 to 2 s is not a stretch within a.bin"),
        ("a.bin,clean,,\nc.bin,cw,,", "line 3: c.bin is not among the recordings"),
        ("a.bin,clean,soon,", "line 2: 'soon' is not a time"),
        ('a.bin,clean,0,"1,200"', "may mark decimals or thousands"),
        ("a.bin,,,", "line 2: both a file and a label"),
        ("a.bin,clean,,\nb.bin,cw,,", "use --test-only"),
    ],
)
def test_bad_labels_are_refused_by_row(cli, pair, rows, cause):
    Path("labels.csv").write_text(f"file,label,start_s,end_s\n{rows}\n")
    assert cause in cli.refusal("import-recordings", *pair, "--labels", "labels.csv", *RAW, "--out", "data")
    assert not Path("data").exists()


@given(st.lists(st.frozensets(st.sampled_from("abcd"), min_size=1), min_size=1, max_size=30), st.integers(0, 9))
def test_each_split_gets_every_class_or_there_is_a_message(held, seed):
    try:
        splits = split_recordings(held, seed)
    except RfibenchError as error:
        assert "--test-only" in str(error)
        assert min(sum(label in each for each in held) for label in set().union(*held)) <= 3
    else:
        assert len({(split, label) for split, each in zip(splits, held, strict=True) for label in each}) == 3 * len(
            set().union(*held)
        )


def test_splits_take_their_shares():
    splits = split_recordings([frozenset(label) for label in "ab" * 20], 0)
    assert [splits.count(name) for name in ("train", "validation", "test")] == [28, 6, 6]
