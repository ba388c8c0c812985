"""Pictures of records: a waveform and a spectrogram of each."""

import numpy as np
from matplotlib.figure import Figure
from scipy.fft import fft, fftshift

from rfibench.report.canvas import colour, new_figure, styled

WINDOW, HOP = 128, 16


def spectrogram_db(samples: np.ndarray, window: int, hop: int) -> np.ndarray:
    """Compute a spectrogram in dB, of shape (bins, frames), from the lowest frequency up."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, window)[::hop] * np.hanning(window)
    return 20 * np.log10(np.abs(fftshift(fft(frames), axes=1)).T + 1e-20)


@styled()
def record_pictures(examples: dict[str, tuple[np.ndarray, float]]) -> Figure:
    """Draw complex records with their sample rates, each under its title."""
    columns = min(len(examples), 3) if len(examples) <= 6 else 4
    rows = -(-len(examples) // columns)
    figure = new_figure(max(3.7 * columns, 5), 3.3 * rows)
    cells = figure.subfigures(rows, columns, squeeze=False).flat
    for cell, (title, (samples, sample_rate_hz)) in zip(cells, examples.items(), strict=False):
        waveform, image = cell.subplots(2, sharex=True, height_ratios=(1, 2))
        time_us = np.arange(len(samples)) / sample_rate_hz * 1e6
        waveform.plot(time_us, samples.real, color=colour(0), linewidth=0.4)
        waveform.set(title=title, ylabel="I")
        levels, edge_mhz = spectrogram_db(samples, WINDOW, HOP), sample_rate_hz / 2e6
        extent = time_us[WINDOW // 2], time_us[-WINDOW // 2], -edge_mhz, edge_mhz
        image.imshow(levels, origin="lower", aspect="auto", extent=extent, vmin=np.median(levels) - 3, cmap="magma")
        image.set(xlabel="Time, µs", ylabel="MHz", xlim=(0, time_us[-1]))
        image.grid(False)
    return figure
