"""Keys that tie randomness to a suite, a seed and a split, and the permutation that they select."""

import hashlib

import numpy as np

FEISTEL_ROUNDS = 6


def _word(text: str, n_bytes: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:n_bytes], "little")


def split_key(suite: str, seed: int, split: str) -> np.ndarray:
    """Make the key for a split's random numbers.

    It is one 64-bit word from the suite's name, and one from the seed and the split's name.
    """
    return np.array([_word(suite, 8), seed << 32 | _word(split, 4)], dtype=np.uint64)


def _mix(words: np.ndarray) -> np.ndarray:
    """Scramble 64-bit words with SplitMix64's finaliser."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def permute(indices: np.ndarray, size: int, key: np.ndarray) -> np.ndarray:
    """Return where each index lands in a shuffle of range(size) that the key selects, without making the whole shuffle.

    The shuffle is a Feistel network, which is applied again to any index that lands outside the range.
    """
    half_bits = np.uint64(max(1, ((size - 1).bit_length() + 1) // 2))
    mask = (np.uint64(1) << half_bits) - np.uint64(1)
    round_keys = _mix(_mix(np.arange(FEISTEL_ROUNDS, dtype=np.uint64) + key[0]) ^ key[1])
    places = indices.astype(np.uint64)
    walking = np.arange(len(places))
    while len(walking):
        left, right = places[walking] >> half_bits, places[walking] & mask
        for round_key in round_keys:
            left, right = right, left ^ (_mix(right ^ round_key) & mask)
        places[walking] = left << half_bits | right
        walking = walking[places[walking] >= size]
    return places.astype(np.int64)
