import json
import shutil
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from filelock import FileLock
from torch.utils.data import DataLoader

import rfibench
from rfibench.data import build, shards
from rfibench.data.pages import plain_samples
from rfibench.errors import RfibenchError
from rfibench.suites.plan import make_plan

PLAIN_CPU = {"NUMBA_CPU_NAME": "generic", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"}
TINY = ("build-dataset", "--snr", "-10:20:10", "--size", 200, "--out", "copy")


@pytest.fixture
def copy(tiny):
    return Path(shutil.copytree(tiny.folder, "copy"))


@pytest.mark.parametrize(("suite", "shifts"), [("lfm", False), ("lfm", True), ("gnss", False), ("gnss-mix", False)])
def test_a_plain_cpu_builds_the_pinned_digest_from_a_cold_cache(cli, tmp_path_factory, suite, shifts):
    env = PLAIN_CPU | {"NUMBA_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "cold")}
    built = cli.process("build-dataset", "--suite", suite, *["--shifts"] * shifts, "--json", env=env).json()
    shutil.rmtree("data")
    assert built["digest"] == make_plan(suite, shifts=shifts).official_digest
    assert built["official"]


def test_the_digest_does_not_depend_on_workers_or_shards(monkeypatch):
    first = rfibench.build_dataset(size=1000, workers=1, out="a").manifest
    monkeypatch.setattr(build, "SHARD_BLOCKS", 1)
    second = rfibench.build_dataset(size=1000, workers=2, out="b").manifest
    assert len(second.files) > len(first.files)
    assert second.digest == first.digest


def test_a_suites_classes_may_differ_only_in_letter_case(repository):
    Path("mine.toml").write_text((repository / "generators/lfm-v1.toml").read_text().replace("VDJ", "ddj"))
    dataset = rfibench.build_dataset("mine.toml", snr="0,10", size=200)
    names = np.array(dataset.task.classes)[dataset.load("test").label]
    pd.DataFrame({"label": names}).to_csv("p.csv", index_label="id")
    assert {"DDJ", "ddj"} <= set(names)
    assert rfibench.score("p.csv", data=dataset).accuracy == 1


def test_a_suite_file_of_ones_own(cli, repository):
    Path("mine.toml").write_text((repository / "generators/lfm-v1.toml").read_text().replace("[0, 10]", "[20, 30]"))
    built = cli("build-dataset", "--suite", "mine.toml", "--size", 40, "--snr=-5,5", "--json").json()
    assert not built["official"]
    assert pd.read_parquet(Path(built["folder"]) / "data").jsr_db.between(20, 30).all()
    assert cli("verify", built["folder"], "--json").json()["regenerated_rows"] == 52


@pytest.mark.parametrize("suite", ["lfm", "gnss", "gnss-mix"])
def test_datasets_reads_it_and_never_serves_an_earlier_build(suite):
    for folder, seed in (("a/data", 0), ("a/data", 1), ("b/data", 2)):
        shutil.rmtree(folder, ignore_errors=True)
        records = rfibench.build_dataset(suite, snr="0", size=50, seed=seed, out=folder).load("test")
        test = datasets.load_dataset(folder, cache_dir="cache")["test"].with_format("numpy")
        assert np.array_equal(test[:]["q"], records.iq[:, 1])
        if suite == "gnss-mix":
            assert tuple(test.features["labels"].feature.names) == records.classes
            assert [sum(1 << (kind - 1) for kind in kinds) for kinds in test["labels"]] == records.label.tolist()
        else:
            assert tuple(test.features["label"].names) == records.classes


@pytest.mark.parametrize(
    "options",
    [{}, {"data_page_size": 50_000, "write_batch_size": 999}, {"data_page_version": "1.0"}, {"compression": "zstd"}],
)
def test_loading_equals_pandas_whatever_the_pages(monkeypatch, options):
    monkeypatch.setattr(shards, "WRITER_OPTIONS", shards.WRITER_OPTIONS | options)
    iq = rfibench.build_dataset(snr="0", size=400, out="d").load("train").iq
    table = pd.read_parquet("d/data/train-00000-of-00001.parquet")
    assert np.array_equal(iq, np.stack([np.stack(table.i), np.stack(table.q)], axis=1))


def test_our_own_pages_are_read_directly(tiny):
    path = tiny.folder / tiny.manifest.files[0].path
    with path.open("rb") as file:
        assert plain_samples(file, pq.read_metadata(path).row_group(0).column(1), 140 * 4096) is not None


def test_repeating_a_build_changes_nothing(cli, copy):
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    assert "already built" in cli(*TINY).stderr
    assert "other settings (seed)" in cli.refusal(*TINY, "--seed", 1)
    assert {path: path.stat().st_mtime_ns for path in copy.rglob("*")} == before


@pytest.mark.parametrize(
    ("change", "cause"), [({"digest": "0" * 64}, "do not match its manifest"), ({"format": 2}, "upgrade rfibench")]
)
def test_verify_catches_an_edited_manifest(cli, copy, change, cause):
    (copy / "manifest.json").write_text(json.dumps(json.loads((copy / "manifest.json").read_text()) | change))
    assert cause in cli.refusal("verify", copy)


def test_verify_catches_rows_that_the_settings_do_not_give(cli, copy):
    (copy / "manifest.json").write_text((copy / "manifest.json").read_text().replace('"seed": 0', '"seed": 1'))
    assert "not what its settings generate" in cli.refusal("verify", copy)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--snr", "20:-10"], "runs backwards"),
        (["--size", 39], "use 40 or more"),
        (["--suite", "lmf-v1"], "did you mean 'lfm-v1'"),
        (["--suite", "gnss", "--shifts"], "defines no shifts"),
    ],
)
def test_bad_input_writes_nothing(cli, arguments, cause):
    assert cause in cli.refusal("build-dataset", *arguments)
    assert not list(Path().iterdir())


def test_a_folder_that_is_someone_elses_is_left_alone(cli):
    Path("copy").mkdir()
    with FileLock("copy/.lock"):
        assert "Another command" in cli.refusal(*TINY)
    Path("copy/README.md").write_text("mine")
    assert "holds other files" in cli.refusal(*TINY)
    assert Path("copy/README.md").read_text() == "mine"


@pytest.mark.parametrize("name", ["manifest.json", "unfinished.json"])
def test_another_programs_manifest_does_not_make_a_folder_ours(cli, name):
    Path("copy").mkdir()
    theirs = {name: '{"name": "my web app"}', "README.md": "mine"}
    for file, text in theirs.items():
        Path("copy", file).write_text(text)
    assert "did not write" in cli.refusal(*TINY)
    assert {path.name: path.read_text() for path in Path("copy").iterdir()} == theirs


@pytest.mark.parametrize("kept_bytes", [None, 0, 30, 900])
def test_a_repeat_mends_a_shard_and_the_manifest_and_keeps_an_edited_card(cli, copy, tiny, kept_bytes):
    card, manifest = (copy / "README.md").read_text() + "My own notes.\n", (copy / "manifest.json").read_bytes()
    (copy / "README.md").write_text(card)
    (copy / "manifest.json").write_bytes(manifest[:kept_bytes])
    (copy / tiny.manifest.files[1].path).write_bytes(b"damaged")
    assert "repeat the command" in cli.refusal("verify", copy)
    assert "other settings" in cli.refusal(*TINY, "--seed", 1)
    cli(*TINY)
    assert ((copy / "README.md").read_text(), (copy / "manifest.json").read_bytes()) == (card, manifest)
    cli("verify", copy)


def test_a_loaded_split_serves_a_data_loader_a_table_and_a_picture(tiny):
    test = rfibench.load(tiny, "test")
    iq, labels = next(iter(DataLoader(test, batch_size=8)))
    assert np.array_equal(iq, test.iq[:8]) and labels.tolist() == test.label[:8].tolist()
    assert test.parameters.equals(
        pd.read_parquet(tiny.folder / "data/test-00000-of-00001.parquet").drop(columns=["i", "q"])
    )
    figure = test.plot(3)
    assert np.array_equal(figure.axes[0].lines[0].get_ydata(), test.iq[3, 0])
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda tiny: rfibench.load(tiny, 0), "split must be str"),
        (lambda tiny: rfibench.load(tiny, "test").plot(30), "from 0 to 29"),
        (lambda tiny: rfibench.build_dataset(size="100"), "size must be int"),
        (lambda tiny: rfibench.build_dataset(size=100, workers=0), "workers"),
        (lambda tiny: tiny.column("test", "jsr_bd"), "did you mean 'jsr_db'"),
        (lambda tiny: tiny.column("test", "delays_s"), "one value a row"),
    ],
)
def test_a_wrong_argument_names_its_cause(tiny, call, cause):
    with pytest.raises(RfibenchError, match=cause):
        call(tiny)


def test_sets_of_kinds_are_verified_shown_and_streamed(cli):
    dataset = rfibench.build_dataset("gnss-mix", snr="10", size=100, out="mix")
    assert cli("verify", "mix", "--json").json()["regenerated_rows"] == sum(dataset.manifest.rows.values())
    assert "28 unseen" in cli("show", "mix", "--out", "kinds.png").stdout
    sweep = rfibench.load(dataset, "sweep")
    assert sweep.plot(int(np.argmax(sweep.label == 3))).axes[0].get_title() == "cw+chirp, 10 dB"
    assert np.array_equal(dataset.column("sweep", "first_kind") == "", sweep.label == 0)
    _, labels = next(iter(DataLoader(rfibench.stream("gnss-mix"), batch_size=256)))
    assert np.bincount(np.bitwise_count(labels.numpy())) / 256 == pytest.approx([1 / 3] * 3, abs=0.1)


def test_only_our_own_partial_files_are_cleared(cli):
    Path("copy").mkdir()
    ours, theirs = Path("copy/.manifest.json.0123abcd.partial"), Path("copy/.download.partial")
    ours.touch()
    theirs.touch()
    cli(*TINY)
    assert (ours.exists(), theirs.exists()) == (False, True)


def test_show(cli, tiny):
    assert "140 train" in cli("show", tiny.folder, "--out", "classes.png").stdout
    assert Path("classes.png").read_bytes().startswith(b"\x89PNG")
    Path("classes.png").write_text("mine")
    assert "already exists" in cli.refusal("show", tiny.folder, "--out", "classes.png")
