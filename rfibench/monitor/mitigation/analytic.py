"""Between samples as they are read, of shape (samples, channels), and the complex ones that the filters take."""

import numpy as np


def as_complex(samples: np.ndarray) -> np.ndarray:
    """Give complex samples. Real ones come out at half the rate, with a frequency of f cycles a sample at 2 f."""
    if samples.shape[1] == 2:
        return np.ascontiguousarray(samples).view(np.complex64)[:, 0]
    spectrum = np.fft.rfft(samples[:, 0], _padded(len(samples)), norm="ortho")
    return np.fft.ifft(spectrum[:-1], norm="ortho")


def as_read(x: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Undo `as_complex`, and give samples with the shape of `like`."""
    if like.shape[1] == 2:
        return x.view(np.float32).reshape(-1, 2)
    return np.fft.irfft(np.fft.fft(x, norm="ortho"), 2 * len(x), norm="ortho")[: len(like), None]


def _padded(count: int) -> int:
    """Round a length up to six significant bits. It then has no large prime factor, so its FFT is quick."""
    unit = max(2, 1 << max(count.bit_length() - 6, 0))
    return -(-count // unit) * unit
