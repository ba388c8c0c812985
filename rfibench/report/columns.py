"""The one list of a result's headline figures, from which every table and CSV file of results is made."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from rfibench.errors import RfibenchError, suggest
from rfibench.report import formats
from rfibench.report.formats import flops_text, hardware_text
from rfibench.report.table import Table
from rfibench.runs.result import Result


@dataclass(frozen=True)
class Column:
    """A column of a table of results.

    `value` gives the unrounded figure, or None where it is unknown, and `text` writes it. `best` is `max` or `min` if
    higher or lower values are better.
    """

    key: str
    header: str
    meaning: str
    value: Callable[[Result], Any]
    text: Callable[[Result], str]
    best: Callable[[Collection[float]], float] | None = None


def _column(
    key: str,
    header: str,
    meaning: str,
    write: Callable[[Any], str],
    best: Callable[[Collection[float]], float] | None = None,
    value: Callable[[Result], Any] | None = None,
) -> Column:
    """Make a column whose text follows from its value, which by default is the result's key of the same name."""

    def stated(result: Result) -> Any:
        found = getattr(result, key)
        return getattr(found, "value", found)

    return Column(key, header, meaning, value or stated, lambda result: write((value or stated)(result)), best)


def _augmentation(result: Result) -> str:
    return "undeclared" if result.augmentation is None else ", ".join(result.augmentation) or "none"


_LISTED = (
    _column("seeds", "Seeds", "how many trainings the scores are the mean of", str, value=lambda each: len(each.seeds)),
    Column(
        "accuracy",
        "Accuracy (95%)",
        "the share of the test records that were named exactly right, with its 95% interval",
        attrgetter("accuracy"),
        lambda result: formats.with_interval(result.accuracy, result.accuracy_interval),
        max,
    ),
    _column("accuracy_spread", "Spread", "the standard deviation of accuracy over the seeds", formats.spread),
    _column("macro_f1", "Macro-F1", "the mean of the classes' F1 scores", formats.percent, max),
    _column("singles_accuracy", "Singles", "the accuracy on records with one emitter", formats.percent, max),
    _column("pairs_accuracy", "Pairs", "the accuracy on records with two emitters", formats.percent, max),
    _column("high_snr_accuracy", "≥ 10 dB", "the accuracy at levels of 10 dB and above", formats.percent, max),
    _column("snr_97_db", "97% from", "the lowest level from which accuracy stays at 97%", formats.decibels, min),
    _column("false_alarm_rate", "False alarms", "the share of clean records called jammed", formats.percent, min),
    _column(
        "unseen_detection",
        "Unseen",
        "the share of records that raise an alarm, among signals of families that training never shows",
        formats.percent,
        max,
    ),
    _column(
        "detection_auroc",
        "Detection AUROC",
        "the chance that a jammed record gets a lower probability of being clean than a clean record does",
        formats.fraction,
        max,
    ),
    _column(
        "open_set_auroc",
        "Open-set AUROC",
        "the chance that the model is less confident on a class that it does not know than on one that it does",
        formats.fraction,
        max,
    ),
    _column("ece", "ECE", "the expected calibration error, between confidence and accuracy", formats.percent, min),
    _column("parameters", "Parameters", "the number of the model's trained values", formats.count, min),
    Column("flops", "FLOPs", "the floating-point operations for one record", attrgetter("flops"), flops_text, min),
    _column(
        "latency_ms",
        "CPU, batch 1",
        "the median time for one record on a processor",
        formats.milliseconds,
        min,
        lambda result: (row := result.fastest()) and row.median_ms,
    ),
    _column(
        "uses",
        "Uses",
        "what the model draws on besides the training records, such as pretraining",
        lambda uses: uses or formats.UNKNOWN,
        value=lambda result: ", ".join(result.uses),
    ),
    _column("augmentation", "Augmentation", "how the training records were varied", str, value=_augmentation),
)
COLUMNS = {column.key: column for column in _LISTED}


def numbers(result: Result) -> dict[str, object]:
    """Give every column's unrounded value, for a CSV file, with the bounds of accuracy and the latency's hardware."""
    latency, (low, high) = result.fastest(), result.accuracy_interval
    beside: dict[str, dict[str, object]] = {
        "accuracy": {"accuracy_low": low, "accuracy_high": high},
        "latency_ms": {"latency_hardware": latency and hardware_text(latency)},
    }
    row: dict[str, object] = {"suite": result.suite}
    for key, column in COLUMNS.items():
        row |= {key: column.value(result), **beside.get(key, {})}
    return row


def choose_columns(results: Collection[Result], keys: Sequence[str] | None = None) -> list[Column]:
    """Return the named columns, or else all that some result has a value for.

    Latencies from different hardware are never put in one column.
    """
    mixed_hardware = len({hardware_text(row) for result in results if (row := result.fastest())}) > 1
    if not keys:
        known = [column for column in _LISTED if any(column.value(result) is not None for result in results)]
        return [column for column in known if not (mixed_hardware and column.key == "latency_ms")]
    if unknown := [key for key in keys if key not in COLUMNS]:
        raise RfibenchError(f"There is no column {unknown[0]!r}; {suggest(unknown[0], COLUMNS)}")
    if mixed_hardware and "latency_ms" in keys:
        raise RfibenchError("The latencies were measured on different hardware; leave latency_ms out of --columns.")
    return [COLUMNS[key] for key in dict.fromkeys(keys)]


def comparison_table(results: Mapping[str, Result], keys: Sequence[str] | None = None) -> Table:
    """Make one row for each result, and mark the best value of each column."""
    columns, best = choose_columns(results.values(), keys), set[tuple[int, int]]()
    for place, column in enumerate(columns, 1):
        values = [column.value(result) for result in results.values()]
        if column.best and len(known := [value for value in values if value is not None]) > 1:
            best |= {(row, place) for row, value in enumerate(values) if value == column.best(known)}
    rows = [[name, *(column.text(result) for column in columns)] for name, result in results.items()]
    return Table(["Model", *(column.header for column in columns)], rows, best=best)
