import json
import shutil
from pathlib import Path

import pytest

import rfibench

ENTRY = Path("board/entries/lfm-v1/mine.json")
SUBMIT = ("--name", "mine", "--author", "A. Person", "--board", "board")


@pytest.fixture(scope="module")
def scored(guesser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    rfibench.score(guesser(folder / "guesses.csv", 0.9), out=folder / "run")
    return folder / "run"


@pytest.fixture
def entry(cli, scored):
    cli("submit", scored, *SUBMIT)
    return json.loads(ENTRY.read_text())


def test_an_entry_is_small_and_rescored(cli, entry):
    (row,) = cli("leaderboard", "show", "--board", "board", "--json").json()
    assert (row["name"], row["status"], row["track"], row["accuracy"]) == (
        "mine",
        "rescored",
        "open",
        entry["accuracy"],
    )
    assert ENTRY.stat().st_size < 30_000


@pytest.mark.parametrize(
    ("declared", "track"),
    [
        (["--epochs", 10], "full"),
        (["--epochs", 10, "--flops", 250_000_000, "--uses", "known-waveform"], "compact"),
        (["--epochs", 10, "--flops", 250_000_001], "full"),
        (["--epochs", 11, "--flops", 1], "open"),
        (["--epochs", 1, "--flops", 1, "--uses", "pretraining"], "open"),
    ],
)
def test_the_track_follows_from_the_declaration(cli, scored, declared, track):
    assert cli("submit", scored, *SUBMIT, *declared, "--json").json()["track"] == track


EDITS = {
    "do not give (accuracy)": lambda e: e | {"accuracy": e["accuracy"] + 0.001},
    "do not give (snr_curve.accuracy)": lambda e: (
        e | {"snr_curve": [point | {"accuracy": 1.0} for point in e["snr_curve"]]}
    ),
    "predictions for sweep are missing": lambda e: e | {"predictions": {"test": e["predictions"]["test"]}},
    "predictions for test are missing": lambda e: (
        e | {"predictions": e["predictions"] | {"test": [e["predictions"]["test"][0][1:]]}}
    ),
    "a class that the suite does not have": lambda e: e | {"predictions": e["predictions"] | {"test": ["z" * 2700]}},
    "digest is not that of lfm-v1": lambda e: e | {"data_digest": "0" * 64},
    "must each be at most": lambda e: e | {"flops": 10**400},
    "augment must be a list": lambda e: e | {"recipe_settings": {"augment": 5}},
    "has format 2": lambda e: e | {"format": 2},
    "unknown key 'status'": lambda e: e | {"status": "reproduced"},
    "name: use up to 64": lambda e: e | {"name": "../mine"},
    "code_url: use a plain address": lambda e: e | {"code_url": "javascript:alert(1)"},
}


@pytest.mark.parametrize("reason", EDITS)
def test_an_edited_entry_fails_with_the_reason(cli, entry, reason):
    ENTRY.write_text(json.dumps(EDITS[reason](entry)))
    assert reason in cli.refusal("leaderboard", "check", "--board", "board")
    assert reason in cli.refusal("leaderboard", "show", "--board", "board")


def test_a_taken_name(cli, scored, entry):
    cli("submit", scored, *SUBMIT)
    assert "is taken" in cli.refusal("submit", scored, *SUBMIT, "--name", "MINE")
    assert "is taken" in cli.refusal("submit", scored, "--name", "hybrid-compact", "--author", "me")
    ENTRY.with_name("other.json").write_text(json.dumps(entry | {"author": "B"}))
    assert "'mine' is taken" in cli.refusal("leaderboard", "check", "--board", "board")


@pytest.mark.parametrize(
    "words",
    [
        ["--name", "../up"],
        ["--name", "<b>x</b>"],
        ["--name", "=1+1"],
        ["--code-url", "javascript:alert(1)"],
        ["--weights-url", 'https://a"onclick="x'],
        ["--author", "a\nb"],
        ["--author", "a\u2028b"],
        ["--author", "\u202eb"],
        ["--author", "\u3000"],
        ["--augment", "<b>"],
    ],
)
def test_unsafe_names_and_urls_are_refused(cli, scored, words):
    assert "use " in cli.refusal("submit", scored, *SUBMIT, *words)
    assert not list(Path().iterdir())


def test_only_official_data_is_accepted(cli, tiny_run):
    assert "only official data" in cli.refusal("submit", tiny_run.folder, *SUBMIT)


def test_shift_scores_join_an_entry_as_a_record(cli, scored, guesser, entry):
    shutil.copytree(scored, "run")
    cli("score", guesser("shifted.csv", 0.7, shifts=True), "--shifts", "--out", "run")
    record = Path(cli("submit", "run", *SUBMIT, "--json").json()["files"][1])
    assert json.loads(ENTRY.read_text()) == entry
    (row,) = cli("leaderboard", "show", "--board", "board", "--json").json()
    assert row["shifts"]["waveform_severe"]["value"] == pytest.approx(0.7, abs=0.03)
    record.write_text(record.read_text().replace('"value": 0.', '"value": 0.9', 1))
    assert "do not give" in cli.refusal("leaderboard", "check", "--board", "board")


@pytest.mark.parametrize("author", ["山田\u3000太郎", "A.\u00a0Person", "M.\u202fDupont", "حسن\u200cزاده"])
def test_an_author_may_hold_any_kind_of_space(cli, scored, author):
    cli("submit", scored, *SUBMIT, "--author", author)
    assert cli("leaderboard", "show", "--board", "board", "--json").json()[0]["author"] == author


@pytest.mark.parametrize(
    ("recorded", "declared", "shown"),
    [
        (None, [], None),
        (None, ["none"], []),
        (None, ["Phase,mixup", "cutmix"], ["phase", "mixup", "cutmix"]),
        ([], [], []),
        (["noise"], ["phase"], ["noise", "phase"]),
    ],
)
def test_augmentation_is_what_was_recorded_and_declared(cli, scored, recorded, declared, shown):
    shutil.copytree(scored, "run")
    if recorded is not None:
        result = json.loads(Path("run/result.json").read_text())
        trained = {"recipe_settings": {"epochs": 1, "augment": recorded}, "trained_on": result["data_digest"]}
        Path("run/result.json").write_text(json.dumps(result | trained))
    if recorded:
        assert "trained with noise" in cli.refusal("submit", "run", *SUBMIT, "--augment", "none")
    cli("submit", "run", *SUBMIT, *(word for name in declared for word in ("--augment", name)))
    assert cli("leaderboard", "show", "--board", "board", "--json").json()[0]["augmentation"] == shown
    text = "undeclared" if shown is None else ", ".join(shown) or "none"
    assert text in cli("leaderboard", "show", "--board", "board").stdout
    assert text in cli("compare", "board:mine", "--board", "board").stdout


def test_an_outside_model_goes_from_run_to_reproduced(cli, repository, guesser, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda _: 41)
    shutil.copy(repository / "examples/my_model.py", ".")
    model, weights = ("--model", "my_model.py:build"), ("--weights", "runs/mine/weights.safetensors")
    cli("run", *model, "--set", "epochs=1", "--set", "train_fraction=0.2", "--out", "runs/mine")
    shutil.rmtree("data")
    (test,) = cli("compare", "runs/mine", "board:hybrid-compact", "--json").json()["paired_tests"]
    assert (test["first"], test["p_value"] < 0.001) == ("board:hybrid-compact", True)
    assert cli("submit", "runs/mine", "--name", "mine", "--author", "me", "--json").json()["track"] == "compact"
    assert {"name": "mine", "suite": "lfm-v1", "status": "rescored"} in cli("leaderboard", "check", "--json").json()[
        "passed"
    ]

    assert "name its code with --model" in cli.refusal("leaderboard", "reproduce", "mine", *weights)
    assert "SHA-256 differs" in cli.refusal("leaderboard", "reproduce", "mine", *model, "--weights", "my_model.py")
    cli("leaderboard", "reproduce", "mine", *model, *weights)
    assert {"name": "mine", "suite": "lfm-v1", "status": "reproduced"} in cli("leaderboard", "check", "--json").json()[
        "passed"
    ]

    cli("score", guesser("labels.csv", 1.0), "--out", "runs/copied")
    shutil.copy("runs/mine/weights.safetensors", "runs/copied")
    cli("submit", "runs/copied", "--name", "copied", "--author", "me")
    assert "of the submitted predictions, and 99% are needed" in cli.refusal(
        "leaderboard", "reproduce", "copied", *model, *weights
    )
    assert len(list(Path("leaderboard/records").iterdir())) == 1
