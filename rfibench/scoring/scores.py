"""The schema of a model's scores."""

from pydantic import Field

from rfibench.files import Frozen
from rfibench.scoring.labels import Labelling, labelling

TOLERANCE = 2e-6  # between a stored score and the same one computed again; intervals are stored to six places

Interval = tuple[float, float]


class Rate(Frozen):
    """A share of `n` distinct rows, averaged over seeds, with its 95% interval."""

    value: float
    interval: Interval
    n: int


class RateAtLevel(Rate):
    snr_db: float


class ClassScores(Frozen):
    name: str
    precision: float
    recall: float
    f1: float
    n: int


class RecordingScore(Frozen):
    file: str
    accuracy: float
    n: int


class SnrPoint(Frozen):
    snr_db: float
    accuracy: float
    interval: Interval
    n: int
    per_class: tuple[float | None, ...] = Field(description="the recall of each class that has rows at this level")
    detection: Rate | None = Field(None, description="jammed rows not called clean, if the suite has a clean class")


class Group(Frozen):
    """The scores of the rows that share one value of a parameter, or one range of its values."""

    name: str
    value: float | None = Field(description="the median, if the parameter is a number")
    accuracy: Rate | None
    false_alarm_rate: Rate | None
    detection: Rate | None
    unseen_detection: Rate | None


class RocPoint(Frozen):
    false_alarm_rate: float
    detection: float


class CalibrationBin(Frozen):
    """The rows whose predicted label was given about the same probability. `n` is summed over seeds."""

    confidence: float
    accuracy: float
    n: int


class Scores(Frozen):
    """A model's scores. The curves and their summaries come from `sweep`, and the rest from `test` or `unseen`."""

    classes: tuple[str, ...]
    multi_label: bool = False
    accuracy: float
    accuracy_interval: Interval
    macro_f1: float
    macro_f1_interval: Interval
    seed_accuracies: tuple[float, ...]
    accuracy_spread: float | None = Field(description="the sample standard deviation over seeds")
    high_snr_accuracy: Rate | None
    snr_97_db: float | None
    false_alarm_rate: Rate | None
    per_class: tuple[ClassScores, ...]
    confusion_matrix: tuple[tuple[int, ...], ...] = Field(description="[true][predicted], summed over seeds")
    snr_curve: tuple[SnrPoint, ...]
    per_recording: tuple[RecordingScore, ...] = ()
    by: dict[str, tuple[Group, ...]] = Field(default_factory=dict, description="for each column of evaluate --by")

    # For sets of kinds.
    singles_accuracy: Rate | None = None
    pairs_accuracy: Rate | None = None
    unseen_detection: Rate | None = None
    singles_curve: tuple[RateAtLevel, ...] = ()
    pairs_curve: tuple[RateAtLevel, ...] = ()
    unseen_curve: tuple[RateAtLevel, ...] = ()

    # From probabilities, which a leaderboard entry does not keep.
    detection_auroc: float | None = None
    open_set_auroc: float | None = None
    ece: float | None = None
    roc: tuple[RocPoint, ...] = ()
    calibration: tuple[CalibrationBin, ...] = ()

    @property
    def labelling(self) -> Labelling:
        return labelling(self.classes, self.multi_label)

    @property
    def level_name(self) -> str:
        """What `snr_db` measures. Where some records are clean, it is the jammer's power over the noise."""
        return "SNR" if self.labelling.clean is None else "Jammer-to-noise ratio"
