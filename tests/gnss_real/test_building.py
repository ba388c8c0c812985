"""Fetching, building and using gnss-real, with made-up recordings. No test contacts a real publisher."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rfibench

BUILD = "build-dataset", "--suite", "gnss-real"
FOLDER = Path("data/gnss-real-v1")


@pytest.mark.parametrize("heeds_range", [True, False])
def test_a_download_asks_for_the_pinned_bytes_and_shows_the_licences(cli, publisher, small_suite, heeds_range):
    publisher.heeds_range = heeds_range
    outcome = cli(*BUILD, "--json")
    assert (outcome.json()["official"], outcome.json()["rows"]) == (True, {"test": 43})
    assert "Some One, CC-BY-NC-4.0" in outcome.stderr
    assert "CC-BY-NC-4.0" in (FOLDER / "README.md").read_text().replace("\\", "")
    sizes = {name: source.bytes for name, source in small_suite.sources.items()}
    assert publisher.asked == [(f"their-{name}", f"bytes=0-{size - 1}") for name, size in sizes.items()]
    assert sorted(path.stat().st_size for path in Path("cache/sources").iterdir()) == sorted(sizes.values())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(None, "404"), (lambda good: good[:99], "ends after 99"), (lambda good: b"x" + good, "SHA-256")],
)
def test_a_failed_download_is_explained_and_a_repeat_fetches_only_the_rest(cli, publisher, damage, cause):
    good = publisher.files.pop("their-fine.bin")
    if damage:
        publisher.files["their-fine.bin"] = damage(good)
    message = cli.refusal(*BUILD)
    assert all(part in message for part in ("their-fine.bin", cause, "--from"))
    assert not FOLDER.exists()
    publisher.files["their-fine.bin"], publisher.asked = good, []
    cli(*BUILD)
    assert [name for name, _ in publisher.asked] == ["their-fine.bin"]


def test_a_damaged_download_and_a_damaged_dataset_are_mended(cli, publisher, small_suite):
    cli(*BUILD)
    Path("cache/sources", small_suite.sources["coarse.bin"].sha256).write_bytes(b"damaged")
    publisher.asked = []
    assert "already built" in cli(*BUILD).stderr
    next(FOLDER.glob("data/*")).write_bytes(b"damaged")
    assert "damaged" in cli.refusal("verify", "gnss-real")
    cli(*BUILD)
    assert [name for name, _ in publisher.asked] == ["their-coarse.bin"]
    assert cli("verify", "gnss-real", "--json").json()["official"]


def test_local_copies_may_be_whole_files_under_the_publishers_names(publisher):
    Path("copies/files").mkdir(parents=True)
    Path("copies/their-coarse.bin").write_bytes(publisher.files["their-coarse.bin"])
    Path("copies/files/their-fine.bin").write_bytes(publisher.files["their-fine.bin"])
    assert rfibench.build_dataset("gnss-real", from_folder="copies").manifest.official
    assert not publisher.asked


def test_a_missing_or_changed_copy_is_named(cli, local):
    assert "not a folder" in cli.refusal(*BUILD, "--from", "copies")
    shutil.copytree(local, "copies")
    Path("copies/fine.bin").unlink()
    assert "fine.bin, from https://github.com/someone/samples/raw/c0c0" in cli.refusal(*BUILD, "--from", "copies")
    Path("copies/fine.bin").write_bytes((local / "fine.bin").read_bytes()[::-1])
    assert "fine.bin is not the recording" in cli.refusal(*BUILD, "--from", "copies")
    assert not FOLDER.exists()


def test_the_rows_are_the_recorded_windows_and_their_jammed_copies(cli, local, small_suite):
    dataset = rfibench.build_dataset("gnss-real", from_folder=local)
    records, table = rfibench.load("gnss-real", "test"), pd.read_parquet(dataset.folder / "data")
    assert np.array_equal(records.label, small_suite.rows.label)
    assert table[table.part == "real"].labels.map(list).tolist() == [[1, 4]]
    assert table[table.part == "added"].labels.map(len).tolist() == [1, 2] * 14
    stored = np.fromfile(local / "fine.bin", "<i2")[: 8 * 8192].reshape(8, 4096, 2).transpose(0, 2, 1) / 32768
    for row in table[table.receiver == "b"].itertuples():
        added = np.square(records.iq[row.id] - stored[row.window]).sum() / np.square(stored[row.window]).sum()
        if row.part != "added":
            assert added == 0
        elif len(row.labels) == 1 and row.snr_db < 30:  # A stronger one may clip.
            assert 10 * np.log10(added) == pytest.approx(row.snr_db, abs=0.2)
    cli("show", "gnss-real", "--out", "classes.png")
    assert Path("classes.png").stat().st_size > 10_000


def test_it_is_never_downloaded_unasked_trained_on_or_published(cli, publisher, local):
    assert "build-dataset --suite gnss-real" in cli.refusal("verify", "gnss-real")
    assert "fixed rows" in cli.refusal(*BUILD, "--size", "100")
    assert "--suite gnss-real" in cli.refusal("build-dataset", "--from", local)
    assert not publisher.asked
    cli(*BUILD, "--from", local)
    assert "no train split" in cli.refusal("run", "--model", "self-onn", "--data", "gnss-real")
    assert not Path("runs").exists()
    assert "never published" in cli.refusal("publish", FOLDER, "--repo", "someone/real")
    with pytest.raises(rfibench.RfibenchError, match="testing alone"):
        rfibench.load("gnss-real", "train")


def test_a_gnss_mix_run_is_scored_for_each_receiver_and_keeps_its_predictions(cli, local, small_suite, mine):
    cli(*BUILD, "--from", local)
    synthetic = rfibench.build_dataset("gnss-mix", snr="10", size=300)
    run = rfibench.run(mine, synthetic, overrides=["epochs=1"])
    result = cli("evaluate", run.folder, "--model", mine, "--data", "gnss-real", "--json").json()
    (text,) = json.loads((run.folder / "real.json").read_text())["predictions"]["test"]
    predicted, rows = np.array([int(text[n : n + 2], 36) for n in range(0, len(text), 2)]), small_suite.rows
    assert result["accuracy"] == pytest.approx(np.mean(predicted == rows.label))
    assert {group["name"]: group["false_alarm_rate"]["value"] for group in result["by"]["receiver"]} == pytest.approx(
        {name: np.mean(predicted[(rows.receiver == name) & (rows.part == "clean")] != 0) for name in "ab"}
    )
