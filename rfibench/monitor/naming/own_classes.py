"""Naming emitters with the classes of a user's own model. They have no measurement, so the network's word stands."""

from dataclasses import replace

import numpy as np

from rfibench.monitor.emitters import KINDS, PROPOSED, Emitter
from rfibench.suites.task import CLEAN


def with_own_classes(
    emitters: list[Emitter], classes: tuple[str, ...], windows: np.ndarray, probabilities: np.ndarray
) -> list[Emitter]:
    """Add each own class that most of a scene's alarming windows vote for. `probabilities` has a row for each window.

    Such a class takes the measures of the strongest emitter that only the measurements found, and replaces it.
    """
    likeliest = probabilities.argmax(axis=1)
    alarming = np.array(classes)[likeliest] != CLEAN
    if not alarming.any():
        return emitters
    votes = ((probabilities > PROPOSED) | (likeliest[:, None] == np.arange(len(classes))))[alarming].mean(axis=0)
    confidences = probabilities[alarming].mean(axis=0).tolist()
    voted = {
        name: confidence
        for name, vote, confidence in zip(classes, votes, confidences, strict=True)
        if name not in (*KINDS, CLEAN) and vote >= min(0.5, votes.max())
    }
    if not voted:
        return emitters
    taken = max((each for each in emitters if not each.sure), key=lambda each: each.power or 0, default=Emitter(CLEAN))
    named = [
        replace(taken, label=name, windows=windows[alarming], confidence=confidence, sure=True, pulses=None)
        for name, confidence in voted.items()
    ]
    covers_scene = alarming.mean() >= 0.5
    return named + [each for each in emitters if each.sure or not (covers_scene or each is taken)]
