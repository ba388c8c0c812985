"""The kinds of emitter that the monitor knows, and what it finds out about one in a scene."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rfibench.monitor.series import POINTS

KINDS = ("cw", "chirp", "hopping", "pulsed", "narrowband", "prn", "wideband")
CW, CHIRP, HOPPING, PULSED, NARROWBAND, PRN, WIDEBAND = KINDS
UNKNOWN = "unknown"

# The network's probability for each of its classes.
Chances = Mapping[str, float]
HINTED = 0.1  # Under this probability, the network sees nothing of a kind.
PROPOSED = 0.5  # From this one, it proposes the kind, which a measurement must then confirm.
SECOND = 0.65  # A second kind needs more, since one emitter often looks a little like another kind too.
CERTAIN = 0.9  # From this one, weaker evidence will do.


@dataclass(frozen=True)
class Emitter:
    """One finding in a scene. Frequencies are in cycles a sample, and times are in samples.

    `windows` is None if it is on in all of the scene's windows. `power` is its mean power while it is there, and
    `noise` is the noise's. It is `sure` if the network proposes its kind. `pulses` is how many were seen one by one.
    """

    label: str
    power: float | None = None
    noise: float | None = None
    band: tuple[float, float] | None = None
    frequency: float | None = None
    period: float | None = None
    width: float | None = None
    windows: np.ndarray | None = None
    confidence: float | None = None
    sure: bool = False
    pulses: int | None = None

    @property
    def is_steady_tone(self) -> bool:
        """Whether it is one line that stays in its place, unlike a comb or a carrier that drifts or is modulated."""
        return self.label == CW and self.band is not None and self.band[1] - self.band[0] < 1.1 / POINTS

    @property
    def level(self) -> float | None:
        """Its power as a multiple of the noise's, if both are known."""
        return self.power / self.noise if self.power and self.noise else None
