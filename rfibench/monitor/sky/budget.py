"""How often the monitor can afford to look at the sky."""

import time

from rfibench.recordings.recording import Recording

LIVE_SAMPLES_PER_S = 10e6  # A stream that waits for its samples has time for this many samples' worth of work.


class Budget:
    """Allows one piece of work for each `price` samples that have been read, and saves up for `most` of them.

    So the sky takes a fixed share of the time on a file, and gives the same result on every run. On a pipe, time that
    passes also counts, so a slow stream is looked at more often than a file of the same samples.
    """

    def __init__(self, recording: Recording, price: float, most: int) -> None:
        self._rate_hz, self._is_live = recording.sample_rate_hz, recording.length is None
        self._price, self._most, self._saved = price, most, float(most)
        self._read_s: float | None = None
        self._clock_s = time.monotonic()

    def spend(self, now_s: float) -> bool:
        """Say whether one more is allowed when the recording has been read up to `now_s`, and count it if so."""
        clock_s, read_s = time.monotonic(), 0.0 if self._read_s is None else now_s - self._read_s
        earned = max(read_s * self._rate_hz, (clock_s - self._clock_s) * LIVE_SAMPLES_PER_S if self._is_live else 0.0)
        self._saved = min(self._saved + earned / self._price, self._most)
        self._read_s, self._clock_s = now_s, clock_s
        if allowed := self._saved >= 1:
            self._saved -= 1
        return allowed
