"""The time and the peak memory of commands, each as a whole process and as the better of two runs."""

import shutil
from pathlib import Path

import pytest

from benchmarks.workloads import COMPLEX, HERE, WORK, command, write_recordings
from rfibench.scoring.truth import Truth
from rfibench.suites.plan import make_plan

WEIGHTS = "leaderboard/weights/lfm-v1/matched-cnn-compact.safetensors"
COMMANDS = {
    **{f"classify, {name}": f"classify {words} --json" for name, words in WORK.items()},
    "classify, 100 million samples, clean, with --no-sky": f"classify clean.bin {COMPLEX} --no-sky",
    "classify, 1,000 files of 2,000 samples": f"classify snapshots {COMPLEX} --json",
    "mitigate, 100 million samples under a sweep": f"mitigate jammed.bin {COMPLEX} --out made/x.sigmf-meta",
    "import-recordings, 100 million samples": (
        f"import-recordings clean.bin --labels labels.csv {COMPLEX} --test-only --out made/d"
    ),
    "build-dataset, 27,300 records of lfm": "build-dataset --out made/d",
    "build-dataset, 49,592 records of gnss-mix": "build-dataset --suite gnss-mix --out made/d",
    "build-dataset, 37,100 records of gnss": "build-dataset --suite gnss --out made/d",
    "verify of lfm": "verify lfm",
    "evaluate of matched-cnn": f"evaluate {WEIGHTS} --data lfm",
    "score": "score predictions.csv",
    "compare of two entries, with its figures": "compare board:hybrid-compact board:vit-compact --out made/c",
    "leaderboard check": "leaderboard check",
    "leaderboard build": "leaderboard build --out made/site",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, dataset):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("inputs"))
        write_recordings()
        shutil.copytree(HERE / "leaderboard", "leaderboard")
        Path("lfm").symlink_to(dataset.folder)
        Path("labels.csv").write_text("file,label\nclean.bin,clean\n", encoding="utf-8")
        splits = Truth.of_plan(make_plan()).splits
        lines = (f"{split},{row},{label}\n" for split, part in splits.items() for row, label in enumerate(part.label))
        Path("predictions.csv").write_text("split,id,label\n" + "".join(lines), encoding="utf-8")
        yield
    shutil.rmtree(folder)


@pytest.mark.parametrize("name", COMMANDS)
def test_command(name, inputs, add_row):
    runs = []
    for _ in range(2):
        shutil.rmtree("made", ignore_errors=True)
        Path("made").mkdir()
        runs.append(command(COMMANDS[name])[:2])
    seconds, mebibytes = min(runs)
    add_row(("Command", "Time", "Peak memory"), name, f"{seconds:.2f} s", f"{mebibytes:,.0f} MiB")
