"""A scored run's folder, read without torch and without its dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rfibench.errors import RfibenchError
from rfibench.files import differences, is_cut_short, read_json, write_json
from rfibench.runs.result import RESULT, Result
from rfibench.runs.true_labels import LABELS, read_truth, write_truth
from rfibench.scoring.metrics import curve_scores, score
from rfibench.scoring.outputs import Outputs
from rfibench.scoring.predictions import PREDICTIONS, read_outputs
from rfibench.scoring.scores import TOLERANCE, Scores
from rfibench.scoring.truth import Predictions, Truth

WEIGHTS = "weights.safetensors"
REPORT = "report.html"


def seed_folder(folder: Path, seed: int, seeds: int) -> Path:
    """Name the folder for a seed's files. A run of a single seed keeps them in its own folder."""
    return folder if seeds == 1 else folder / f"seed-{seed}"


def is_stored_predictions(path: Path) -> bool:
    """Say whether rfibench wrote this predictions file, as part of a run."""
    home = path.parent.parent if path.parent.name.startswith("seed-") else path.parent
    return path.name == PREDICTIONS and (home / LABELS).is_file() and (home / RESULT).is_file()


@dataclass(frozen=True)
class Run:
    """A finished run. It can stand wherever its folder's path can."""

    folder: Path
    result: Result

    def __fspath__(self) -> str:
        return str(self.folder)

    def _repr_html_(self) -> str:
        return self.result._repr_html_()

    @property
    def seed_folders(self) -> list[Path]:
        return [seed_folder(self.folder, seed, len(self.result.seeds)) for seed in self.result.seeds]

    def truth(self) -> Truth:
        return read_truth(self.folder, self.result.labelling)

    def outputs(self) -> Outputs:
        """Read every seed's predictions, and refuse them unless they give the scores that the result states."""
        truth = self.truth()
        outputs = Outputs.join([read_outputs(folder / PREDICTIONS, truth, "names") for folder in self.seed_folders])
        stated = self.result.model_dump(mode="json", include=set(Scores.model_fields))
        if keys := differences(stated, self._rescored(truth, outputs), tolerance=TOLERANCE):
            raise RfibenchError(
                f"{self.folder / RESULT} states scores that the run's {PREDICTIONS} does not give "
                f"({', '.join(keys[:4])}), so one of them was changed; repeat the command that made {self.folder}."
            )
        return outputs

    def predictions(self) -> Predictions:
        return self.outputs().labels

    def _rescored(self, truth: Truth, outputs: Outputs) -> dict[str, Any]:
        """Score the run again. The first release kept no row's level or recording, so there only totals are checked."""

        def adds_up(parts: tuple[Any, ...], split: str) -> bool:
            hits = outputs.labels[split] == truth.splits[split].label
            return abs(sum(part.accuracy * part.n for part in parts) - hits.sum() / len(hits)) < TOLERANCE

        scores, stated = score(truth, *outputs), self.result
        if "sweep" in outputs.labels and not scores.snr_curve and adds_up(stated.snr_curve, "sweep"):
            scores = scores.model_copy(update=curve_scores(stated.snr_curve))
        if not scores.per_recording and adds_up(stated.per_recording, "test"):
            scores = scores.model_copy(update={"per_recording": stated.per_recording})
        return scores.model_dump(mode="json")


def save_run(folder: Path, result: Result, truth: Truth) -> Run:
    """Write a run's true labels, and then `result.json`, which marks the run as finished."""
    write_truth(folder, truth)
    write_json(folder / RESULT, result)
    return Run(folder, result)


def open_run(folder: Path) -> Run:
    """Read a run's result as it is stated. Before showing its scores, call `outputs`, which checks them."""
    if not (folder / RESULT).is_file():
        raise RfibenchError(f"{folder} is not a finished run (it has no {RESULT}); see rfibench ls runs.")
    if is_cut_short(Result, folder / RESULT):
        raise RfibenchError(f"{folder / RESULT} was cut short; repeat the command that made {folder}, which mends it.")
    return Run(folder, read_json(Result, folder / RESULT))
