"""Remembering what the latest scenes held, so that a scene that goes on need not be measured in every look."""

from typing import NamedTuple

import numpy as np

from rfibench.monitor.emitters import CHIRP, CW, Emitter
from rfibench.monitor.looks import Look
from rfibench.monitor.offset import WANDER
from rfibench.monitor.scenes import SEED_WINDOWS, Scene
from rfibench.monitor.series import FRAME, decibels

FRESH_WINDOWS, FRESH_S = 800, 0.5  # A scene that looks the same is measured again after the shorter of these.
MOST_SCENES = 3
FEWEST_WINDOWS = 16  # A scene with fewer is measured too roughly to stand for later ones.
# Two scenes look the same within these.
BIN_SHARE, BIN_ERRORS = 0.03, 4.5
STEADY_DB, RESTLESS_DB = 0.2, 1.0
CHANCE, CHANCE_OF_FEW = 0.45, 0.9  # The network's mean over few windows scatters more.


class Outline(NamedTuple):
    """A scene's cheap statistics: its coarse spectrum with each bin's error, and whether its offset has moved."""

    scene: Scene
    spectrum: np.ndarray
    error: np.ndarray
    is_spiky: bool
    has_moved: bool

    @classmethod
    def of(cls, look: Look, scene: Scene, offset: complex) -> "Outline":
        spectra, last = look.spectrum[scene.whole], scene.whole[-1]
        spectrum, spread = spectra.mean(axis=0), spectra.std(axis=0, dtype=np.float64)
        error = np.maximum(spread, spectrum * (FRAME / look.x.shape[1]) ** 0.5) / len(spectra) ** 0.5
        has_moved = abs(look.offset[last] - offset) ** 2 > WANDER * look.power[last]
        return cls(scene, spectrum, error, bool(look.spiky[scene.whole].any()), bool(has_moved))

    def continues(self, earlier: "Outline") -> bool:
        # The few windows that are left at a recording's end cannot form a steady scene, but may continue one.
        is_rest = len(self.scene.whole) < SEED_WINDOWS and earlier.scene.steady
        if (self.is_spiky, self.has_moved) != (earlier.is_spiky, earlier.has_moved):
            return False
        if self.scene.steady != earlier.scene.steady and not is_rest:
            return False
        if np.abs(self.scene.probabilities - earlier.scene.probabilities).max() > (
            CHANCE_OF_FEW if is_rest else CHANCE
        ):
            return False
        change_db = decibels(self.spectrum.sum() / earlier.spectrum.sum())
        if abs(change_db) > (STEADY_DB if self.scene.steady else RESTLESS_DB):
            return False
        allowed = BIN_SHARE * earlier.spectrum + BIN_ERRORS * np.hypot(self.error, earlier.error)
        return bool((np.abs(self.spectrum - earlier.spectrum) < allowed).all())


class _Measured(NamedTuple):
    until_s: float
    outline: Outline
    emitters: list[Emitter]


class Recall:
    """The emitters of a capture's latest scenes."""

    def __init__(self, window_s: float) -> None:
        self._fresh_s, self._measured = min(FRESH_S, FRESH_WINDOWS * window_s), list[_Measured]()

    def emitters_of(self, outline: Outline, now_s: float) -> list[Emitter] | None:
        """Give the emitters of a recent scene that this one continues, if there is one."""
        fresh = (each for each in reversed(self._measured) if now_s < each.until_s)
        return next((each.emitters for each in fresh if outline.continues(each.outline)), None)

    def keep(self, outline: Outline, emitters: list[Emitter], now_s: float) -> None:
        """Remember a scene, unless one of its emitters changes."""
        if len(outline.scene.whole) >= FEWEST_WINDOWS and not any(map(_changes, emitters)):
            self._measured = [*self._measured, _Measured(now_s + self._fresh_s, outline, emitters)][-MOST_SCENES:]


def _changes(emitter: Emitter) -> bool:
    """Whether an emitter is on for only a part of its scene, drifts, or sweeps too slowly to repeat in it."""
    if emitter.label == CW and not emitter.is_steady_tone:
        return True
    return emitter.windows is not None or (emitter.label == CHIRP and not emitter.period)
