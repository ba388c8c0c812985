"""Cancelling a waveform that repeats, such as a sweep, by learning its pieces from the samples themselves.

Each frame is matched with the piece that it is most like, whatever its amplitude and phase, and loses the few
directions in which the frames of that piece vary. No clock and no model of the sweep are needed, so jitter, ripple,
a bent ramp and the front end's ringing are all learnt with it.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rfibench.monitor.mitigation.frames import TINY, framed, joined, power_of

LESSON_FRAMES, SEED_FRAMES = 12_000, 1500  # from which the pieces are learnt, and from which the first are picked
FRAMES_A_PIECE, FEWEST_FRAMES = 40, 5  # on average, and for a piece to be kept
FEW_PIECES, MANY_PIECES, LONGEST_OF_FEW = 64, 128, 32  # Pieces that are longer than this differ more from each other.
ROUNDS = 2  # in which each piece moves to the mean of the frames that are most like it
STRONG = 1.5  # times the noise, from which a direction holds interference
NEEDED_SHARE = 0.1  # of the pieces, which must have interference in a direction for all to get one more
CHANCE = 4.0  # times its mean power, which noise alone reaches along the likest of so many pieces
HALF_REMOVED = 1 / 3  # of the noise: the interference in a direction from which more than half of it is removed
MATCHED_AT_ONCE = 2048  # frames. More would leave the cache, and with fewer the threads would wait for each other.


@dataclass(frozen=True, eq=False)
class Sweep:
    """`directions` has shape (pieces, rank, size), and the first direction of each piece is its waveform.

    `shares` is the interference's power in each direction, as a share of that in the first. `noise` is the power of
    the noise in any one direction.
    """

    directions: np.ndarray
    shares: np.ndarray
    noise: float
    name = "cancel"

    @classmethod
    def learn(cls, x: np.ndarray, size: int, period: float | None) -> Self:
        """Learn pieces of `size` samples. A period of so many samples holds only about twice as many pieces."""
        wanted = 2 * (period or MANY_PIECES) if size > LONGEST_OF_FEW else FEW_PIECES
        most_pieces = int(np.clip(wanted, FEW_PIECES, MANY_PIECES))
        every = sliding_window_view(x, size)
        frames = every[np.sort(np.random.default_rng(0).integers(len(every), size=min(LESSON_FRAMES, len(x) // 4)))]
        pieces = _seeds(frames[:: -(-len(frames) // SEED_FRAMES)], min(most_pieces, len(frames) // FRAMES_A_PIECE))
        for _ in range(ROUNDS):
            groups = [(piece, own) for piece, own in _alike(frames, pieces) if len(own) >= FEWEST_FRAMES]
            # Each frame is turned to its piece's phase before they are added.
            pieces = _unit(np.array([(own @ piece.conj()).conj() @ own for piece, own in groups]))
        covariances = np.array([own.T @ own.conj() / len(own) for _, own in _alike(frames, pieces)])
        powers, directions = _principal(covariances, rank=4 + size // 8)
        noise = float(np.median(powers[:, -1]))
        excess = np.maximum(powers[:, :-1] - STRONG * noise, 0)
        rank = max(int((np.quantile(excess, 1 - NEEDED_SHARE, axis=0) > 0).sum()), 1)
        return cls(directions[:, :rank].copy(), excess[:, :rank] / np.maximum(powers[:, :1], TINY), noise)

    @property
    def size(self) -> int:
        return self.directions.shape[2]

    @property
    def cost_ns(self) -> float:
        """Matching takes longer with more pieces, and short pieces make many frames."""
        return 8 + len(self.directions) / 4 + 256 / self.size

    def __call__(self, x: np.ndarray) -> np.ndarray:
        frames = framed(x, self.size)
        pieces = _likest(frames, self.directions[:, 0])
        # With the frames in the order of their pieces, each piece takes just two products of matrices.
        order, groups = _grouped(pieces)
        frames, conjugates = frames[order], self.directions.conj().mT
        parts = np.concatenate([frames[own] @ conjugates[piece] for piece, own in groups])
        # The jammer's power in a direction follows from that in the first, unless it plainly has more there.
        noise = np.float32(self.noise + TINY)
        power = np.maximum(power_of(parts) - np.float32(CHANCE) * noise, 0)
        excess = np.maximum(self.shares[pieces[order]] * power[:, :1], power)
        parts *= excess / (excess + np.float32(HALF_REMOVED) * noise)
        # Under a triangle, the estimates of frames that overlap by half add up to one.
        fading = self.directions * (1 - np.abs((2 * np.arange(self.size) + 1) / self.size - 1)).astype(np.float32)
        interference = np.empty_like(frames)
        for piece, own in groups:
            interference[order[own]] = parts[own] @ fading[piece]
        estimate = joined(interference, len(x))
        return np.subtract(x, estimate, out=estimate)


def _unit(rows: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, in two steps so that no square overflows."""
    rows = rows / np.maximum(np.abs(rows).max(axis=-1, keepdims=True), TINY)
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1)


def _seeds(frames: np.ndarray, count: int) -> np.ndarray:
    """Take in turn the frame of which those taken so far explain the least share, unless it is mere noise."""
    units, energy = _unit(frames), power_of(frames).sum(axis=1)
    whole = energy + 3 * np.quantile(energy, 0.2) + TINY  # The quiet frames' energy is added, so that they count less.
    left, taken = energy.copy(), []
    for _ in range(count):
        taken.append((left / whole).argmax())
        np.minimum(left, energy - power_of(frames @ units[taken[-1]].conj()), out=left)
    return units[taken]


def _likest(frames: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """Find the piece that each frame is most like.

    The real and the imaginary part of each likeness come from one product of real matrices, which is the quickest way.
    """
    templates, likest = np.concatenate([pieces, 1j * pieces]).view(np.float32).T, []
    for at in range(0, len(frames), MATCHED_AT_ONCE):
        parts = np.ascontiguousarray(frames[at : at + MATCHED_AT_ONCE]).view(np.float32) @ templates
        np.square(parts, out=parts)
        likest.append((parts[:, : len(pieces)] + parts[:, len(pieces) :]).argmax(axis=1))
    return np.concatenate(likest)


def _grouped(pieces: np.ndarray) -> tuple[np.ndarray, list[tuple[int, slice]]]:
    """Give the order that sorts frames by their pieces, and each piece that has any frames with their place in it."""
    ends = pairwise([0, *np.bincount(pieces).cumsum().tolist()])
    groups = [(piece, slice(start, stop)) for piece, (start, stop) in enumerate(ends) if stop > start]
    return pieces.astype(np.uint16).argsort(kind="stable"), groups


def _alike(frames: np.ndarray, pieces: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """List each piece that any frame is most like, with those frames."""
    order, groups = _grouped(_likest(frames, pieces))
    return [(pieces[piece], frames[order[own]]) for piece, own in groups]


def _principal(covariances: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Find each matrix's largest eigenvalues, and their vectors as rows. A full decomposition takes far longer."""
    basis = np.random.default_rng(0).standard_normal((covariances.shape[1], rank + 2)).astype(np.complex64)
    for _ in range(2):
        basis = np.linalg.qr(covariances @ basis).Q
    powers, vectors = np.linalg.eigh(basis.conj().mT @ covariances @ basis)
    return powers[:, ::-1][:, :rank], (basis @ vectors).mT[:, ::-1][:, :rank]
