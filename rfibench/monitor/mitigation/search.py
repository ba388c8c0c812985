"""Choosing the filters for one stretch. Its events say which are worth a try, and a trial says which of those gain."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from rfibench.monitor.emitters import CW, NARROWBAND, PRN
from rfibench.monitor.mitigation.analytic import as_complex
from rfibench.monitor.mitigation.converter import LIMITING_LEVELS
from rfibench.monitor.mitigation.excerpts import SHORTEST_LESSON, Excerpts
from rfibench.monitor.mitigation.projections import Envelope, Quadrature
from rfibench.monitor.mitigation.sweeps import Sweep
from rfibench.monitor.mitigation.trial import Chain, Filter, Score, Trial, filtered
from rfibench.monitor.mitigation.weighting import Blank, Mask, Offset
from rfibench.monitor.series import decibels

# Each method is first tried with these settings. Sizes count samples, and thresholds are ratios of power.
BLANKS = Blank(0, 4.0), Blank(1, 3.0), Blank(3, 2.0), Blank(5, 1.4)
MASK_SIZES, MASK_THRESHOLD, NOTCH_THRESHOLD = (8, 32, 128, 512), 3.0, 5.0
USUAL_SHARE, DEEP_SHARE, DEEPEST_SHARE = 0.3, 0.03, 0.006  # of the signal, that lies under a notch's level of noise
PROJECTION_STEPS = 15
SWEEP_SIZES, OVERSAMPLED_SWEEP_SIZES, OVERSAMPLED_CHIP_RATE = (16, 32), (32, 64), 0.08
# The most promising methods are then tuned in a few steps, within these bounds.
TUNED_METHODS, MOST_STEPS, THRESHOLD_STEP = 2, 3, 1.5
LOWEST_THRESHOLD, MOST_PASSES, SHORTEST_MASK, SHORTEST_NOTCH = 1.1, 5, 4, 16
SHORTEST_PIECE, LONGEST_PIECE = 8, 128
NOTCH_CHIPS = 768  # at most, in a frame. Finer bins would resolve a strong satellite's own lines.
FEWEST_FRAMES = 8  # side by side in a trial

WORTH_A_SCORE_DB, WORTH_A_STEP_DB, WORTH_A_STAGE_DB = 0.05, 0.12, 0.25
HOPELESS_DB = 3.0  # behind the best, from which a method is not tuned
LEAST_FOR_CODES_DB = 1.5  # A strong satellite is a code on a carrier too, and taking it out gains less than this.
DEEP_HANDICAP_DB = 0.3  # Flattening the passband's slopes seems to gain a little, but the satellites share them.
FREE_NS, HANDICAP_DB_PER_NS = 35, 0.015  # A chain that takes longer for each sample has to gain more.
TEMPTING_DB = 1.5  # that the side lobes promise, for which the satellites are asked
LEAST_OFFSET = 0.1  # of the noise that the first filter leaves, for a DC offset that is worth taking off before it
DOUBTFUL_SHARE = 0.35  # of a satellite's amplitude. A filter that passes less may have taken the passband for a jammer.
LEAST_SHARE = 0.01  # of a satellite's amplitude. Less than this is lost in the errors of a trial.
STEADY = frozenset({CW, NARROWBAND})

# From some chains, the one after which the satellites are best. None if they cannot tell.
Referee = Callable[[list[Chain]], Chain | None]


def least_gain_db(trial: Trial) -> float:
    """Give the gain that is more than chance. Of many filters, one may fit the noise of a short trial."""
    independent_values = trial.length * min(1.5 * trial.lobe.chip_rate, 1)
    return 0.07 + 7 / math.sqrt(independent_values)


class Search:
    """Finds the best chain of one or two filters. `period` is that of a sweep, in complex samples."""

    def __init__(self, excerpts: Excerpts, labels: frozenset[str], period: float | None) -> None:
        self.trial, self.lesson, self.labels, self.period = excerpts.trial, excerpts.lesson, labels, period
        self.scores: dict[Chain, Score] = {}
        self.sweeps: dict[tuple[Chain, int], Sweep] = {}
        longest = min(NOTCH_CHIPS / self.trial.lobe.chip_rate, self.trial.length / FEWEST_FRAMES)
        self.longest_frame = 2 ** int(math.log2(longest))

    def hasty(self) -> Score:
        """Pick the best of the filters that need not learn, with no tuning."""
        untouched = self.trial.untouched
        return max([untouched, *self._tried(untouched, self._weightings(()), untouched)], key=_merit_db)

    def best(self, referee: Referee) -> Score:
        """Pick the best first filter, and a second one if that gains enough."""
        best = first = self._stage(untouched := self.trial.untouched)
        for start in dict.fromkeys([first, *self._steady_starts(first)] if first.chain else []):
            second = self._stage(start)
            if _merit_db(second) > max(_merit_db(best), _merit_db(first) + WORTH_A_STAGE_DB):
                best = second
        if _merit_db(best) < untouched.sinr_db + least_gain_db(self.trial):
            best = untouched
        return self._refereed(best, referee)

    def _steady_starts(self, first: Score) -> Iterator[Score]:
        """What is steady had best go first, however little that alone gains, or the next filter would spread it."""
        notches = [each for each in self.scores.values() if _is_notch(each.chain[0])]
        if notches and self.labels & STEADY:
            yield max(notches, key=_merit_db)
        elif self.trial.untouched.noise - self.trial.noise_after((Offset(),)) > LEAST_OFFSET * first.noise:
            yield self.trial.score((Offset(),))

    def _refereed(self, best: Score, referee: Referee) -> Score:
        """Let the satellites choose among the best chain and its rivals, wherever a trial may have misjudged them."""
        rivals, scores = [], [best, *self.scores.values()]
        # The front end may pass side lobes of which no clean sky has told.
        bold = max(scores, key=lambda each: each.wide_sinr_db)
        if self.trial.lobe.reach is None and bold.wide_sinr_db > best.wide_sinr_db + TEMPTING_DB:
            rivals.append(bold)
        # While a jammer captures a limiter, a canceller takes more of the satellites than it does of the probe.
        if self.trial.levels <= LIMITING_LEVELS and _cancels(best.chain):
            rivals.append(
                max((each for each in (*scores, self.trial.untouched) if not _cancels(each.chain)), key=_merit_db)
            )
        # What is taken out may be the passband itself, or a satellite's code.
        is_doubtful = best.chain and (best.passed < DOUBTFUL_SHARE or PRN in self.labels)
        if not (rivals or is_doubtful):
            return best
        by_chain = {each.chain: each for each in (best, *rivals, self.trial.untouched)}
        chosen = referee(list(by_chain))
        return best if chosen is None else by_chain[chosen]

    def _stage(self, before: Score) -> Score:
        """Find the best chain that adds at most one filter to this one."""
        leaders: dict[str, Score] = {}  # the best of each method, with the best method first
        for score in sorted(self._tried(before, self._candidates(before.chain), before), key=_merit_db, reverse=True):
            leaders.setdefault(score.chain[-1].name, score)
        best = before
        for score in list(leaders.values())[:TUNED_METHODS]:
            is_promising = score.sinr_db > max(best.sinr_db - HOPELESS_DB, before.sinr_db)
            best = max(best, self._tuned(before, score) if is_promising else score, key=_merit_db)
        return best

    def _tuned(self, before: Score, score: Score) -> Score:
        """Move the last filter's settings a step at a time, for as long as that gains."""
        for _ in range(MOST_STEPS):
            nearby = self._tried(before, self._variants(before.chain, score.chain[-1]), score)
            score, last = max([score, *nearby], key=_merit_db), score
            if _merit_db(score) < _merit_db(last) + WORTH_A_STEP_DB:
                break
        return score

    def _tried(self, before: Score, filters: Iterable[Filter], rival: Score) -> Iterator[Score]:
        """Add each filter to a chain, and score it if it leaves so little noise that it could beat the rival."""
        for chain in ((*before.chain, each) for each in filters):
            if decibels(before.passed**2 / self.trial.noise_after(chain)) < _merit_db(rival) + WORTH_A_SCORE_DB:
                continue
            score = self.scores.get(chain) or self.trial.score(chain)
            takes_codes = isinstance(chain[-1], Quadrature) or (PRN in self.labels and isinstance(chain[-1], Sweep))
            may_take_a_satellite = takes_codes and score.sinr_db <= before.sinr_db + LEAST_FOR_CODES_DB
            if score.passed_wide > LEAST_SHARE and not may_take_a_satellite:
                self.scores[chain] = score
                yield score

    def _candidates(self, before: Chain) -> Iterator[Filter]:
        """Yield the filters to try after these. A label may be wrong, so it rules out only those that take long."""
        if self.trial.levels == 2 and _cancels(before):
            return  # What is left are the sweep's zero crossings, and only there do the satellites show.
        yield from self._weightings(before)
        is_first_on_fine_samples = not (before or self.trial.is_coarse)
        if is_first_on_fine_samples:
            yield Envelope(PROJECTION_STEPS)
        if is_first_on_fine_samples or PRN in self.labels:
            yield Quadrature(PROJECTION_STEPS)
        # A second filter that learns is for what a notch leaves.
        if self.labels - STEADY and all(_is_notch(each) or isinstance(each, Offset) for each in before):
            for size in SWEEP_SIZES if self.trial.lobe.chip_rate > OVERSAMPLED_CHIP_RATE else OVERSAMPLED_SWEEP_SIZES:
                yield from self._sweep(before, size)

    def _weightings(self, before: Chain) -> Iterator[Filter]:
        lobe, longest = self.trial.lobe, self.longest_frame
        yield from BLANKS
        yield from (Mask(lobe, size, MASK_THRESHOLD) for size in MASK_SIZES if size <= longest)
        for size in dict.fromkeys((longest, max(longest // 8, SHORTEST_NOTCH))):
            yield Mask(lobe, size, NOTCH_THRESHOLD, share=USUAL_SHARE)
        if not any(map(_is_notch, before)):  # It would take the first notch's bottom for the noise.
            yield Mask(lobe, longest // 2, NOTCH_THRESHOLD, share=DEEP_SHARE)

    def _variants(self, before: Chain, last: Filter) -> Iterator[Filter]:
        """Yield the filters that differ from the last one by a step in one setting."""
        if isinstance(last, Blank | Mask):
            for factor in (1 / THRESHOLD_STEP, THRESHOLD_STEP):
                yield replace(last, threshold=round(max(last.threshold * factor, LOWEST_THRESHOLD), 1))
        match last:
            case Sweep(size=size):
                yield from (*self._sweep(before, size // 2), *self._sweep(before, size * 2))
            case Quadrature(steps=steps) | Envelope(steps=steps):  # The counts stay odd, so that a mean has no delay.
                yield from (replace(last, steps=each) for each in (steps // 4 | 1, steps * 4 + 3))
            case Blank(passes=passes):
                yield from (replace(last, passes=each) for each in (passes - 1, passes + 1) if 0 <= each <= MOST_PASSES)
            case Mask(size=size):
                sizes = (each for each in (size // 2, size * 2) if SHORTEST_MASK <= each <= self.longest_frame)
                yield from (replace(last, size=each) for each in sizes)
                yield replace(last, broad=not last.broad)
                if last.share == DEEP_SHARE:
                    yield replace(last, share=DEEPEST_SHARE)

    def _sweep(self, before: Chain, size: int) -> Iterator[Sweep]:
        """Yield a canceller with pieces of this size, if one can be learnt from what these filters leave."""
        if SHORTEST_PIECE <= size <= LONGEST_PIECE and self.lesson.size >= SHORTEST_LESSON:
            if (before, size) not in self.sweeps:
                self.sweeps[before, size] = Sweep.learn(filtered(as_complex(self.lesson), before), size, self.period)
            yield self.sweeps[before, size]


def _cancels(chain: Chain) -> bool:
    return any(isinstance(each, Sweep) for each in chain)


def _is_notch(stage: Filter) -> bool:
    return isinstance(stage, Mask) and stage.share is not None


def _merit_db(score: Score) -> float:
    """Rank a chain by its score, so that one that is slow or that notches deeply wins only by a margin."""
    slow_ns = max(sum(each.cost_ns for each in score.chain) - FREE_NS, 0)
    is_deep = any(isinstance(each, Mask) and (each.share or 1) <= DEEP_SHARE for each in score.chain)
    return score.sinr_db - DEEP_HANDICAP_DB * is_deep - HANDICAP_DB_PER_NS * slow_ns
