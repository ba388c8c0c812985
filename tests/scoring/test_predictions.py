from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rfibench
from rfibench.errors import RfibenchError
from rfibench.scoring.predictions import read_predictions
from rfibench.scoring.truth import Labels, Truth
from rfibench.suites.plan import make_plan

TRUTH = Truth.of_plan(make_plan(snr="0,10", size=400))
FILE = Path("predictions.csv")


@pytest.fixture
def table():
    return pd.concat(
        pd.DataFrame({"split": split, "id": range(len(part.label)), "label": part.label})
        for split, part in TRUTH.splits.items()
    )


def named(table):
    return table.assign(label=np.array(TRUTH.classes)[table.label])


def plain(table):
    return table.to_csv(index=False)


AS_SAVED = {
    "ids": plain,
    "names": lambda t: plain(named(t)),
    "lower case": lambda t: plain(named(t)).lower(),
    "upper case": lambda t: plain(named(t)).upper(),
    "shuffled, with pandas' index": lambda t: t.sample(frac=1, random_state=0).to_csv(),
    "floats": lambda t: t.astype({"id": float, "label": float}).to_csv(index=False, float_format="%.6e"),
    "other columns": lambda t: plain(t.assign(score=0.5)[["label", "score", "id", "split"]]),
    "European spreadsheet": lambda t: (
        "\ufeffsep=;\r\n"
        + t.astype({"label": float}).to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
        + ";;\r\n"
    ),
    "tabs under a title": lambda t: "My model, v2\n\n" + named(t).to_csv(index=False, sep="\t"),
    "quoted, without a header": lambda t: named(t).to_csv(index=False, header=False, quoting=2),
    "with validation rows": lambda t: plain(t) + "validation,0,3\n",
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_people_save_them(table, form):
    FILE.write_bytes(AS_SAVED[form](table).encode())
    found = read_predictions(FILE, TRUTH)
    assert {split: labels[0].tolist() for split, labels in found.items()} == {
        split: part.label.tolist() for split, part in TRUTH.splits.items()
    }


REFUSED = {
    r"no row for test id 17 \(2 of 60 are missing\)": lambda t: plain(t[~((t.split == "test") & t.id.isin([17, 30]))]),
    "no row for sweep id 0": lambda t: plain(t[(t.split == "test") | (t.id > 0)]),
    "repeats test id 4": lambda t: plain(t) + "test,4,0\n",
    "there is no test id 60": lambda t: plain(t) + "test,60,0\n",
    "unknown label 'XYZ'": lambda t: plain(named(t)).replace("ISLJ", "XYZ"),
    "unknown label '9'": lambda t: plain(t.replace({"label": {5: 9}})),
    "unknown split 'tset'": lambda t: plain(t).replace("test", "tset", 1),
    "counts its test ids from 1": lambda t: plain(t.assign(id=t.id + 1)),
    "class ids from 1": lambda t: plain(t.assign(label=t.label + 1)),
    "count its class ids from 1": lambda t: plain(t.assign(label=(t.label + 1).clip(upper=5))),
    "no header": lambda t: plain(t.rename(columns={"label": "y"})).replace("test", "x").replace("sweep", "x"),
    "do not fit the header": lambda t: plain(t) + "test,3\n",
    "larger than the limit": lambda t: plain(t) + "\n" * 100_000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_their_cause(table, cause):
    FILE.write_text(REFUSED[cause](table))
    with pytest.raises(RfibenchError, match=cause):
        read_predictions(FILE, TRUTH)


def test_a_model_that_never_predicts_the_first_class_is_scored(table):
    FILE.write_text(plain(table.assign(label=table.label.clip(lower=1))))
    assert (read_predictions(FILE, TRUTH)["test"] == TRUTH.splits["test"].label).mean() == pytest.approx(5 / 6)


@given(
    st.lists(
        st.sampled_from(
            [
                b"split,id,label\n",
                b"test",
                b"DDJ",
                b",",
                b";",
                b"\n",
                b'"',
                b"1",
                b"1e400",
                b"\0",
                b"\xff",
                b"-",
                b"nan",
            ]
        )
    )
)
def test_any_bytes_give_a_message(pieces):
    FILE.write_bytes(b"".join(pieces))
    with pytest.raises(RfibenchError):
        read_predictions(FILE, TRUTH)


def test_score_needs_no_dataset_and_keeps_an_earlier_run(cli, guesser):
    scores = cli("score", guesser("a.csv", 0.9), "--out", "run", "--json").json()
    assert scores["accuracy"] == pytest.approx(0.9, abs=0.02) == rfibench.score("a.csv").accuracy
    assert not Path("data").exists()
    assert "other settings" in cli.refusal("score", guesser("b.csv", 0.5), "--out", "run")


def test_classes_that_differ_only_in_letter_case_stay_apart():
    truth = Truth(("Tone", "tone", "sweep"), {"test": Labels(np.arange(3), np.zeros(3))})
    FILE.write_text("id,label\n0,Tone\n1,tone\n2,SWEEP\n")
    assert read_predictions(FILE, truth)["test"].tolist() == [[0, 1, 2]]
    FILE.write_text("id,label\n0,TONE\n1,tone\n2,sweep\n")
    with pytest.raises(RfibenchError, match="unknown label 'TONE'; the classes are Tone, tone, sweep"):
        read_predictions(FILE, truth)
