"""Reading labels as people write them: as class names or as class ids, but the same way throughout."""

import math
import unicodedata
from collections.abc import Mapping
from typing import Literal

from rfibench.errors import RfibenchError
from rfibench.scoring.labels import NO_LABEL, Labelling

Spelling = Literal["names", "ids"]


def whole_number(text: str) -> int | None:
    """Read a whole number, also in the forms in which floats are saved: 3.0, 3,0 or 3.000e+00.

    Anything else gives None, and so does a number such as 3.000, which could also mean three thousand.
    """
    if text[-4:-3] in (",", ".") and "e" not in text.lower() and text[0] != "0":
        return None
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return int(value) if math.isfinite(value) and value.is_integer() and abs(value) < 2**53 else None


def class_named(text: str, classes: tuple[str, ...]) -> int | None:
    """Find the class that has this name, or the only one that it could be after a trip through a spreadsheet.

    That may change its letter case, its Unicode form or the way a number is written, or keep the apostrophe that stops
    a name from being a formula.
    """

    def loosely(name: str) -> int | str:
        number = whole_number(name)
        return unicodedata.normalize("NFC", name.casefold()) if number is None else number

    for name in (text, text.removeprefix("'")):
        if name in classes:
            return classes.index(name)
        if len(alike := [class_id for class_id, each in enumerate(classes) if loosely(each) == loosely(name)]) == 1:
            return alike[0]
    return None


def class_numbered(text: str, classes: tuple[str, ...]) -> int | None:
    number = whole_number(text)
    return number if number is not None and 0 <= number < len(classes) else None


def read_labels(
    places: Mapping[str, str], labelling: Labelling, spelling: Spelling | None = None
) -> tuple[dict[str, int], Spelling]:
    """Return the label that each text stands for, and whether the texts are names or ids.

    `places` says where each distinct text first stands, for messages. Unless `spelling` is given, the texts are names
    if all are names, and ids if all are ids. If both readings fit and they differ, the texts are refused.
    """
    readings: dict[Spelling, dict[str, int]] = {
        each: {text: _label(text, labelling, each) for text in places}
        for each in ((spelling,) if spelling else ("names", "ids"))
    }
    fitting = [each for each, labels in readings.items() if NO_LABEL not in labels.values()]
    if not fitting:
        raise RfibenchError(_misfit(places, readings, labelling))
    if differing := [text for text in places if readings[fitting[0]][text] != readings[fitting[-1]][text]]:
        text = differing[0]
        raise RfibenchError(
            f"{places[text]}: {text!r} is a class's name, and also the id of the class "
            f"{labelling.name(readings['ids'][text])!r}; say which with --labels-are names or --labels-are ids."
        )
    return readings[fitting[0]], fitting[0]


def _label(text: str, labelling: Labelling, spelling: Spelling) -> int:
    find = class_named if spelling == "names" else class_numbered
    parts = [text] if whole_number(text) is not None else labelling.parts(text)  # 1e+00 is no set.
    class_ids = [class_id for part in parts if (class_id := find(part, labelling.classes)) is not None]
    return labelling.label_of(class_ids) if len(class_ids) == len(parts) else NO_LABEL


def _misfit(places: Mapping[str, str], readings: dict[Spelling, dict[str, int]], labelling: Labelling) -> str:
    """Explain why no reading fits all the texts."""
    misfits = {each: [text for text in places if labels[text] == NO_LABEL] for each, labels in readings.items()}
    unknown = [text for text in places if all(text in texts for texts in misfits.values())]
    classes, last_id = ", ".join(labelling.classes), len(labelling.classes) - 1
    if not unknown:
        name, number = misfits["ids"][0], misfits["names"][0]
        return (
            f"{places[number]}: {number!r} can only be a class id, and {name!r} only a name; "
            f"write every label as a name ({classes}), or every label as an id from 0."
        )
    numbers = [whole_number(text) for text in places]
    if "ids" in readings and all(number is not None and 1 <= number <= last_id + 1 for number in numbers):
        return (
            f"{places[unknown[0]]}: the labels seem to count their class ids from 1, since {unknown[0]} is past the "
            f"last; subtract 1, or write the class names: {classes}."
        )
    example = f" Write a set as {labelling.name(labelling.count - 1 & 3)}, and an empty one as clean."
    return (
        f"{places[unknown[0]]}: unknown label {unknown[0]!r}; the classes are {classes}, "
        f"and their ids run from 0 to {last_id}.{example * labelling.multi_label}"
    )
