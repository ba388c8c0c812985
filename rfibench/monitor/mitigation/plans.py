"""Keeping a chain of filters for each set of emitters, and searching for another once it no longer fits."""

from collections import OrderedDict
from typing import NamedTuple

from rfibench.monitor.mitigation.lobe import Lobe
from rfibench.monitor.mitigation.search import DOUBTFUL_SHARE, Excerpts, Referee, Search, least_gain_db
from rfibench.monitor.mitigation.stretches import Stretch
from rfibench.monitor.mitigation.trial import Chain, Score

MOST_PLANS = 16
WORSE_DB = 0.7  # in what the filters leave, from which others are sought
SAME_DB, CHANGED_DB = 0.5, 3.0  # in what comes in: up to which no trial is needed, and from which a search is
# These count samples as they are read.
TRIAL_LIFE, SEARCH_LIFE = 2**21, 2**26
SEARCH_PRICE = 300  # times its trial's length
REFEREE_PRICE = MOST_SAVED = 2**25


class _Tested(NamedTuple):
    """How filters scored on a trial of this `length`, in the stretch from sample `start`."""

    score: Score
    untouched: Score
    start: int
    length: int


class Plans:
    """Each sample that passes earns a little time for searching, so a restless jammer cannot hold up a stream."""

    def __init__(self) -> None:
        self.plans = OrderedDict[tuple[frozenset[str], Lobe], tuple[_Tested, _Tested]]()  # as found, and as last tried
        self.saved, self.position = MOST_SAVED, 0

    def score_for(self, stretch: Stretch, excerpts: Excerpts, referee: Referee) -> Score | None:
        """The filters for a stretch and their latest score, or None if none would gain."""
        trial, key = excerpts.trial, (stretch.labels, excerpts.trial.lobe)
        self.saved, self.position = min(self.saved + stretch.start - self.position, MOST_SAVED), stretch.start
        price, plan = SEARCH_PRICE * len(trial.samples), self.plans.pop(key, None)

        def tested(score: Score) -> _Tested:
            return _Tested(score, trial.untouched, stretch.start, len(trial.samples))

        def ask(chains: list[Chain]) -> Chain | None:
            self.saved -= REFEREE_PRICE
            return referee(chains)

        # Only a stretch that follows on from the last, and so has context, can go without a trial.
        if plan and not (stretch.own.start and _holds(plan[1], tested(plan[1].score), SAME_DB, TRIAL_LIFE)):
            plan = plan[0], tested(trial.score(plan[0].score.chain))
        if not plan or (self.saved >= price and not _holds(*plan, CHANGED_DB, SEARCH_LIFE)):
            self.saved = max(self.saved - price, 0)
            found = tested(Search(excerpts, stretch.labels, stretch.period).best(ask))
            plan = found, found
        self.plans[key] = plan
        if len(self.plans) > MOST_PLANS:
            self.plans.popitem(last=False)
        score, untouched, *_ = plan[1]
        if (
            score.passed < DOUBTFUL_SHARE
        ):  # Such filters may have been chosen for the side lobes, on the satellites' word.
            score = score._replace(passed=max(score.passed, score.passed_wide))
        return score if score.sinr_db > untouched.sinr_db + least_gain_db(trial) / 2 else None


def _holds(then: _Tested, now: _Tested, change_db: float, life: int) -> bool:
    return (
        now.score.sinr_db > then.score.sinr_db - WORSE_DB
        and abs(now.untouched.sinr_db - then.untouched.sinr_db) < change_db
        and now.length < 2 * then.length
        and now.start - then.start < life
    )
