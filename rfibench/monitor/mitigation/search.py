"""Choosing the filters for one stretch. Its events say which are worth a try, and a trial says which of those gain."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from rfibench.monitor.emitters import CW, NARROWBAND, PRN
from rfibench.monitor.mitigation.analytic import as_complex
from rfibench.monitor.mitigation.excerpts import SHORTEST_LESSON, Excerpts
from rfibench.monitor.mitigation.projections import Envelope, Quadrature
from rfibench.monitor.mitigation.sweeps import Sweep
from rfibench.monitor.mitigation.trial import Chain, Filter, Score, Trial, filtered
from rfibench.monitor.mitigation.weighting import Blank, Mask, Offset
from rfibench.monitor.series import decibels

NOTCH_CHIPS = 512  # in the longest frame. Finer bins would resolve a strong satellite's own lines.
USUAL_SHARE, DEEP_SHARE = 0.3, 0.03
CLIMBS = 3
WORTH_A_STEP_DB, WORTH_A_STAGE_DB = 0.12, 0.25
LEAST_FOR_CODES_DB = 1.5  # A strong satellite is a code on a carrier too, and taking it out gains less than this.
DEEP_HANDICAP_DB = 0.3  # Flattening the passband's slopes seems to gain a little, but the satellites share them.
TEMPTING_DB = 1.5  # that the side lobes promise, for which the satellites are asked
LEAST_OFFSET = 0.1  # of the noise that the first filter leaves, for a DC offset that is worth taking off before it
DOUBTFUL_SHARE = 0.35  # of a satellite's amplitude. A filter that passes less may have taken the passband for a jammer.

# From some chains, the one after which the satellites are best. None if they cannot tell.
Referee = Callable[[list[Chain]], Chain | None]


def least_gain_db(trial: Trial) -> float:
    """The gain that is more than chance. Of many filters, one may fit the noise of a short trial."""
    return 0.07 + 7 / math.sqrt(trial.length * min(1.5 * trial.lobe.chip_rate, 1))


class Search:
    """Finds the best chain of one or two filters. `period` is that of a sweep, in complex samples."""

    def __init__(self, excerpts: Excerpts, labels: frozenset[str], period: float | None) -> None:
        self.trial, self.labels, self.period = excerpts.trial, labels, period
        self.lesson = excerpts.lesson
        self.scores: dict[Chain, Score] = {}
        self.sweeps: dict[tuple[Chain, int], Sweep] = {}
        self.longest = 2 ** int(math.log2(min(1.5 * NOTCH_CHIPS / self.trial.lobe.chip_rate, self.trial.length / 8)))

    def hasty(self) -> Score:
        """The best of the filters that need not learn, with no tuning."""
        untouched = self.trial.untouched
        return max([untouched, *self._tried(untouched, self._weightings(()), untouched)], key=_merit_db)

    def best(self, referee: Referee) -> Score:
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
        notches = [each for each in self.scores.values() if each.chain[0].name == "notch"]
        if notches and self.labels & {CW, NARROWBAND}:
            yield max(notches, key=_merit_db)
        elif self.trial.untouched.noise - self.trial.noise_after((Offset(),)) > LEAST_OFFSET * first.noise:
            yield self.trial.score((Offset(),))

    def _refereed(self, best: Score, referee: Referee) -> Score:
        """Only the satellites can say whether the front end passes side lobes, or whether a code is one of theirs."""
        bold = max([best, *self.scores.values()], key=lambda each: each.wide_sinr_db)
        tempting = self.trial.lobe.reach is None and bold.wide_sinr_db > best.wide_sinr_db + TEMPTING_DB
        if not (tempting or (best.chain and (best.passed < DOUBTFUL_SHARE or PRN in self.labels))):
            return best
        rivals = {each.chain: each for each in (best, bold if tempting else best, self.trial.untouched)}
        chosen = referee(list(rivals))
        return best if chosen is None else rivals[chosen]

    def _stage(self, before: Score) -> Score:
        """The best chain that adds at most one filter. The two most promising methods are tuned."""
        tried = sorted(self._tried(before, self._candidates(before.chain), before), key=_merit_db, reverse=True)
        leaders = list({each.chain[-1].name: each for each in reversed(tried)}.values())
        best = before
        for score in sorted(leaders, key=_merit_db, reverse=True)[:2]:
            for _ in range(CLIMBS if score.sinr_db > max(best.sinr_db - 3, before.sinr_db) else 0):
                nearby = self._tried(before, self._variants(before.chain, score.chain[-1]), score)
                score, last = max([score, *nearby], key=_merit_db), score
                if _merit_db(score) < _merit_db(last) + WORTH_A_STEP_DB:
                    break
            best = max(best, score, key=_merit_db)
        return best

    def _tried(self, before: Score, filters: Iterable[Filter], rival: Score) -> Iterator[Score]:
        """Score each filter that leaves so little noise that it could beat the rival."""
        for chain in ((*before.chain, each) for each in filters):
            if decibels(before.passed**2 / self.trial.noise_after(chain)) < _merit_db(rival) + 0.05:
                continue
            score = self.scores.get(chain) or self.trial.score(chain)
            takes_codes = isinstance(chain[-1], Quadrature) or (PRN in self.labels and isinstance(chain[-1], Sweep))
            if not takes_codes or score.sinr_db > before.sinr_db + LEAST_FOR_CODES_DB:
                self.scores[chain] = score
                yield score

    def _weightings(self, before: Chain) -> Iterator[Filter]:
        lobe = self.trial.lobe
        yield from (Blank(passes, threshold) for passes, threshold in ((0, 4.0), (1, 3.0), (3, 2.0), (5, 1.4)))
        yield from (Mask(lobe, size, 3.0) for size in (8, 32, 128, 512) if size <= self.longest)
        for size in dict.fromkeys((self.longest, max(self.longest // 8, 16))):
            yield Mask(lobe, size, 5.0, share=USUAL_SHARE)
        if not any(each.name == "notch" for each in before):  # It would take the first notch's bottom for the noise.
            yield Mask(lobe, self.longest // 2, 5.0, share=DEEP_SHARE)

    def _candidates(self, before: Chain) -> Iterator[Filter]:
        """A label may be wrong, so it rules out only the methods that take long to try."""
        yield from self._weightings(before)
        if not (before or self.trial.is_coarse):
            yield Envelope(15)
        if PRN in self.labels or not (before or self.trial.is_coarse):
            yield Quadrature(15)
        # A second filter that learns is for what a notch leaves.
        if self.labels - {CW, NARROWBAND} and all(each.name in ("notch", "offset") for each in before):
            for size in (16, 32) if self.trial.lobe.chip_rate > 0.08 else (32, 64):
                yield from self._sweep(before, size)

    def _variants(self, before: Chain, stage: Filter) -> Iterator[Filter]:
        if isinstance(stage, Sweep):
            for size in (stage.size // 2, stage.size * 2):
                yield from self._sweep(before, size)
        elif isinstance(stage, Quadrature | Envelope):
            yield from (replace(stage, steps=steps) for steps in (stage.steps // 4 | 1, stage.steps * 4 + 3))
        elif isinstance(stage, Blank | Mask):
            for factor in (1 / 1.5, 1.5):
                yield replace(stage, threshold=round(max(stage.threshold * factor, 1.1), 1))
        if isinstance(stage, Blank):
            yield from (replace(stage, passes=each) for each in (stage.passes - 1, stage.passes + 1) if 0 <= each < 6)
        elif isinstance(stage, Mask):
            yield from (
                replace(stage, size=each) for each in (stage.size // 2, stage.size * 2) if 4 <= each <= self.longest
            )
            yield replace(stage, broad=not stage.broad)
            if stage.share == DEEP_SHARE:
                yield replace(stage, share=DEEP_SHARE / 5)

    def _sweep(self, before: Chain, size: int) -> Iterator[Sweep]:
        """Long pieces differ more from each other, but a period holds only about two for each of its samples."""
        if 8 <= size <= 128 and self.lesson.size >= SHORTEST_LESSON:
            if (before, size) not in self.sweeps:
                pieces = int(min(64 if size <= 32 else 128, max(2 * (self.period or np.inf), 64)))
                self.sweeps[before, size] = Sweep.learn(filtered(as_complex(self.lesson), before), size, pieces)
            yield self.sweeps[before, size]


def _merit_db(score: Score) -> float:
    is_deep = any(isinstance(each, Mask) and (each.share or 1) <= DEEP_SHARE for each in score.chain)
    return score.sinr_db - DEEP_HANDICAP_DB * is_deep
