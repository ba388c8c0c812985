"""The parts of a stretch on which filters are tried, and from which they learn."""

from typing import NamedTuple, Self

import numpy as np

from rfibench.monitor.mitigation.lobe import Lobe
from rfibench.monitor.mitigation.trial import MARGIN, Trial

TRIAL_SEGMENTS = 32  # of the lobe, in a trial that keeps within the bounds below
# These count complex samples.
SHORTEST_TRIAL, LONGEST_TRIAL = 2**15, 2**16
SHORTEST_LESSON, LONGEST_LESSON = 2**13, 2**17


class Excerpts(NamedTuple):
    """A trial on the part of a stretch that hurts most, and other samples from which a waveform may be learnt.

    What was learnt from the trial's own samples would fit their noise too, and so would seem better than it is.
    `segments` are those of the stretch that count in the trial.
    """

    trial: Trial
    lesson: np.ndarray
    segments: slice

    @classmethod
    def of(cls, samples: np.ndarray, lobe: Lobe, noise: np.ndarray) -> Self:
        """Pick them by the `noise` in each of the lobe's segments. A short stretch is all trial, and has no lesson."""
        step = 2 // samples.shape[1]  # samples as they were read, for each complex one
        if len(samples) < 2 * SHORTEST_LESSON * step:
            return cls(Trial(samples, lobe, whole=True), samples[:0], slice(None))
        wanted = min(max(TRIAL_SEGMENTS * lobe.segment, SHORTEST_TRIAL), LONGEST_TRIAL, len(samples) // (2 * step))
        count = max(wanted // lobe.segment, 1)
        # The middle of a trial counts most, so that a lone pulse does not end up at its edge.
        first = int(np.correlate(noise, np.hanning(count + 2)[1:-1]).argmax())
        start, stop, longest = first * lobe.segment * step, (first + count) * lobe.segment * step, LONGEST_LESSON * step
        lesson = max(samples[max(start - longest, 0) : start], samples[stop : stop + longest], key=len)
        segments = slice(first + count // MARGIN, first + count - count // MARGIN)
        return cls(Trial(samples[start:stop], lobe, whole=False), lesson, segments)
