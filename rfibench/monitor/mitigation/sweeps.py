"""Cancelling a waveform that repeats, such as a sweep, by learning its pieces from the samples themselves.

Each frame is matched with the piece that it is most like, whatever its amplitude and phase, and loses the few
directions in which the frames of that piece vary. No clock and no model of the sweep are needed, so jitter, ripple,
a bent ramp and the front end's ringing are all learnt with it.
"""

from dataclasses import dataclass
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
MATCHED_AT_ONCE = 1024  # frames, so that their likenesses stay in a core's cache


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
            groups = [
                (frames[own], pieces[piece]) for piece, own in _matched(frames, pieces) if len(own) >= FEWEST_FRAMES
            ]
            # Each frame is turned to its piece's phase before they are added.
            pieces = _unit(np.array([(own @ piece.conj()).conj() @ own for own, piece in groups]))
        alike = [frames[members] for _, members in _matched(frames, pieces)]
        covariances = np.array([own.T @ own.conj() / len(own) for own in alike])
        powers, directions = _principal(covariances, rank=4 + size // 8)
        noise = float(np.median(powers[:, -1]))
        excess = np.maximum(powers[:, :-1] - STRONG * noise, 0)
        rank = max(int((np.quantile(excess, 1 - NEEDED_SHARE, axis=0) > 0).sum()), 1)
        return cls(directions[:, :rank].copy(), excess[:, :rank] / np.maximum(powers[:, :1], TINY), noise)

    @property
    def size(self) -> int:
        return self.directions.shape[2]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        size = self.size
        frames = np.ascontiguousarray(framed(x, size))  # Each is replaced by the interference in it.
        # Under a triangle, the estimates of frames that overlap by half add up to one.
        fading = self.directions * (1 - np.abs((2 * np.arange(size) + 1) / size - 1)).astype(np.float32)
        conjugates, noise = self.directions.conj(), np.float32(self.noise + TINY)
        for piece, members in _matched(frames, self.directions[:, 0]):
            parts = conjugates[piece] @ frames[members].T
            # The jammer's power in a direction follows from that in the first, unless it plainly has more there.
            power = np.maximum(power_of(parts) - np.float32(CHANCE) * noise, 0)
            excess = np.maximum(self.shares[piece, :, None] * power[0], power)
            frames[members] = (parts * (excess / (excess + np.float32(HALF_REMOVED) * noise))).T @ fading[piece]
        return x - joined(frames, len(x))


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


def _matched(frames: np.ndarray, pieces: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """List each piece that any frame is most like, with the numbers of those frames."""
    templates, starts = pieces.conj().T, range(0, len(frames), MATCHED_AT_ONCE)
    best = np.concatenate([np.abs(frames[at : at + MATCHED_AT_ONCE] @ templates).argmax(axis=1) for at in starts])
    members = np.split(best.astype(np.uint16).argsort(kind="stable"), np.bincount(best).cumsum()[:-1])
    return [(piece, own) for piece, own in enumerate(members) if len(own)]


def _principal(covariances: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Find each matrix's largest eigenvalues, and their vectors as rows. A full decomposition takes far longer."""
    basis = np.random.default_rng(0).standard_normal((covariances.shape[1], rank + 2)).astype(np.complex64)
    for _ in range(2):
        basis = np.linalg.qr(covariances @ basis).Q
    powers, vectors = np.linalg.eigh(basis.conj().mT @ covariances @ basis)
    return powers[:, ::-1][:, :rank], (basis @ vectors).mT[:, ::-1][:, :rank]
