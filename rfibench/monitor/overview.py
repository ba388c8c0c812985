"""A spectrogram of a recording of any length, in fixed memory."""

import numpy as np

from rfibench.monitor.looks import CHUNK_WINDOWS, Look
from rfibench.monitor.series import BINS, spectra_in
from rfibench.monitor.windows import Axes

COLUMNS = 1024


def spectra(look: Look) -> np.ndarray:
    """Compute each window's power in each of `BINS` bins, without its DC offset."""
    chunks = (slice(start, start + CHUNK_WINDOWS) for start in range(0, len(look.x), CHUNK_WINDOWS))
    return np.concatenate([spectra_in(look.x[chunk] - look.offset[chunk, None], BINS) for chunk in chunks])


class Overview:
    """Each column is the mean spectrum of the windows that lie in it. When columns run out, each pair becomes one."""

    def __init__(self, axes: Axes) -> None:
        self.frequencies_hz, self.column_s = axes.hertz(np.arange(BINS) / BINS - 0.5), axes.window_s
        self._sums, self._counts = np.zeros((COLUMNS, BINS)), np.zeros(COLUMNS)

    def add(self, edges_s: np.ndarray, spectra: np.ndarray) -> None:
        """Add windows that follow each other, of which number k lasts from edges_s[k] to edges_s[k + 1]."""
        middles_s = (edges_s[:-1] + edges_s[1:]) / 2
        while middles_s[-1] // self.column_s >= COLUMNS:
            self._sums, self._counts = (
                np.concatenate([each[::2] + each[1::2], 0 * each[::2]]) for each in (self._sums, self._counts)
            )
            self.column_s *= 2
        columns, firsts, counts = np.unique(middles_s // self.column_s, return_index=True, return_counts=True)
        self._sums[columns.astype(int)] += np.add.reduceat(spectra, firsts)
        self._counts[columns.astype(int)] += counts

    def columns(self) -> np.ndarray:
        """Give a power spectrum for each stretch of `column_s`. It is zero where no window lies."""
        counts = np.trim_zeros(self._counts, "b")
        return self._sums[: len(counts)] / np.maximum(counts, 1)[:, None]
