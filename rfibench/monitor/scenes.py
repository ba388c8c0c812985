"""Sorting a look's windows into scenes, so that the network and the measurements need read only a few of each.

Windows whose cheap statistics are alike form a steady scene. The rest are restless: they hold pulses, bursts, hops or
a slow sweep, and are sorted by the kind that the network proposes.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rfibench.monitor.emitters import PROPOSED
from rfibench.monitor.looks import Look
from rfibench.monitor.series import FRAME, evenly, runs

SEED_WINDOWS = 4  # A steady scene has at least this many alike in a row, or two in a short look.
MOST_STEADY = 6
LONG_RUN = 2 * SEED_WINDOWS  # restless windows in a row, which are probed on their own
SWITCH_WINDOWS = 2  # the most that an emitter's switching, and the answer of an automatic gain, spoil
STEADY_PROBES, RESTLESS_PROBES = 4, 6  # windows that the network reads

DEPTH = 0.003  # of a window's mean bin. It is added to each bin, so that a strong emitter's leakage does not count.
# Windows are alike within these. All but the first are in units of a bin's error, or of its square.
GAIN_TOLERANCE = 0.13  # in natural logarithms, which is 0.56 dB
WORST_BIN, MEAN_SQUARE, KURTOSIS_ERRORS = 5.5, 2.2, 1.2
CALM = 4  # The mean square of the jump from one window to the next is about 2 for noise.
SAME_POWER = 1.5  # Windows within this factor of a failed seed's power are not tried as a seed again.

# From some of a look's windows, by number, to their probabilities.
Propose = Callable[[np.ndarray], np.ndarray]


class Scene(NamedTuple):
    """Some of a look's windows, by number. Only those in `whole` lie wholly in it, and so can be measured."""

    windows: np.ndarray
    whole: np.ndarray
    steady: bool
    probabilities: np.ndarray


class _Part(NamedTuple):
    """Some restless windows, and the probabilities of those among them that the network has read."""

    windows: np.ndarray
    probabilities: np.ndarray


def scenes_of(look: Look, propose: Propose) -> list[Scene]:
    """Sort a look's valid windows into scenes, which come in the order of their first windows."""
    if len(look.x) == 1:
        only = np.flatnonzero(look.valid)
        return [Scene(only, only, False, propose(only)[0])] if len(only) else []
    whole = _steady_members(look)
    member = _with_switches(look, whole)
    scenes = []
    for number in range(member.max() + 1):
        inner = np.flatnonzero(whole == number)
        probabilities = propose(evenly(inner, STEADY_PROBES)).mean(axis=0)
        scenes.append(Scene(np.flatnonzero(member == number), inner, True, probabilities))
    scenes += _restless_scenes(look.valid & (member < 0), propose)
    return sorted(scenes, key=lambda scene: scene.windows[0])


def _steady_members(look: Look) -> np.ndarray:
    """Give each window the number of its steady scene, or -1. Each grows from the calmest few windows in a row."""
    member, free = np.full(len(look.x), -1), look.valid & ~look.spiky
    fewest = SEED_WINDOWS if len(member) >= 2 * SEED_WINDOWS else 2
    if free.sum() < fewest:
        return member
    spectrum = np.where(free[:, None], look.spectrum, 1)
    levels = np.log(spectrum + DEPTH * spectrum.mean(axis=1, keepdims=True))
    error = (look.x.shape[1] // FRAME) ** -0.5
    jumps = np.square(np.diff(levels, axis=0)).mean(axis=1) / error**2

    def like(chosen: np.ndarray) -> np.ndarray:
        apart = levels - levels[chosen].mean(axis=0)
        gain = apart.mean(axis=1)
        squares = np.square((apart - gain[:, None]) / error)
        same_shape = (squares.max(axis=1) < WORST_BIN**2) & (squares.mean(axis=1) < MEAN_SQUARE)
        same_envelope = np.abs(look.kurtosis - look.kurtosis[chosen].mean()) < KURTOSIS_ERRORS * error * look.kurtosis
        return free & same_shape & same_envelope & (np.abs(gain) < GAIN_TOLERANCE)

    untried = free
    for _ in range(MOST_STEADY):
        unrest = np.convolve(np.where(untried[1:] & untried[:-1], jumps, np.inf), np.ones(fewest - 1), "valid")
        seed = unrest.argmin() + np.arange(fewest)
        if not unrest[seed[0]] < CALM * (fewest - 1):
            break
        if (alike := like(seed))[seed].all():
            alike = like(np.flatnonzero(alike))
            alike[seed] = True
            member[alike], free = member.max() + 1, free & ~alike
        else:  # A strong emitter hides most bins, so its windows may seem the calmest without being alike.
            powers = look.power[seed]
            alike = (look.power > powers.min() / SAME_POWER) & (look.power < powers.max() * SAME_POWER)
        untried = untried & ~alike
    return member


def _with_switches(look: Look, whole: np.ndarray) -> np.ndarray:
    """Give the few windows between two steady scenes, in which something switches, to the neighbour that is nearer."""
    member = whole.copy()
    for start, stop in runs(look.valid & (whole < 0)):
        if stop - start > SWITCH_WINDOWS or start == 0 or stop == len(whole):
            continue
        before, after = whole[start - 1], whole[stop]
        if before != after and min(before, after) >= 0:
            distances = np.abs(look.spectrum[[start - 1, stop], None] - look.spectrum[start:stop]).sum(axis=2)
            member[start:stop] = np.where(distances[0] <= distances[1], before, after)
    return member


def _restless_scenes(restless: np.ndarray, propose: Propose) -> list[Scene]:
    """Make a scene of all the parts that have the same likeliest class."""
    spans = [np.arange(start, stop) for start, stop in runs(restless)]
    long, short = [run for run in spans if len(run) >= LONG_RUN], [run for run in spans if len(run) < LONG_RUN]
    parts = [part for run in long for part in _split(run, max(RESTLESS_PROBES // len(long), 2), propose)]
    if short:
        windows = np.concatenate(short)
        probabilities = propose(evenly(windows, RESTLESS_PROBES))
        if len(windows) > RESTLESS_PROBES or len(windows) == len(restless):
            parts.append(_Part(windows, probabilities))
        else:  # The network has read each of these few, and they may have nothing to do with each other.
            parts += map(_Part, windows[:, None], probabilities[:, None])
    by_class = defaultdict(list)
    for part in parts:
        by_class[int(part.probabilities.mean(axis=0).argmax())].append(part)
    scenes = []
    for alike in by_class.values():
        windows = np.sort(np.concatenate([part.windows for part in alike]))
        probabilities = np.concatenate([part.probabilities for part in alike]).mean(axis=0)
        scenes.append(Scene(windows, windows, False, probabilities))
    return scenes


def _split(run: np.ndarray, probes: int, propose: Propose) -> list[_Part]:
    """Cut a run of windows in two where one class gives way to another for good, which bisection finds."""
    probed = evenly(run, probes)
    probabilities = propose(probed)
    likeliest = probabilities.argmax(axis=1)
    changes = np.flatnonzero(np.diff(likeliest))
    if len(changes) != 1:
        return [_Part(run, probabilities)]
    place, before, after = changes[0] + 1, likeliest[0], likeliest[-1]
    if max(probabilities[:place, after].mean(), probabilities[place:, before].mean()) > PROPOSED:
        return [_Part(run, probabilities)]  # Both are on at once.
    low, high = probed[place - 1 : place + 1]
    while high - low > 1:
        middle = (low + high) // 2
        there = propose(np.array([middle]))[0]
        low, high = (middle, high) if there[before] > there[after] else (low, middle)
    return [_Part(run[run < high], probabilities[:place]), _Part(run[run >= high], probabilities[place:])]
