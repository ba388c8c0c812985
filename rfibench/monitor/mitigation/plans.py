"""Keeping a chain of filters for each set of emitters, and searching for another once it no longer fits."""

from typing import NamedTuple

from rfibench.monitor.mitigation.excerpts import Excerpts
from rfibench.monitor.mitigation.lobe import Lobe
from rfibench.monitor.mitigation.search import DOUBTFUL_SHARE, Referee, Search, least_gain_db
from rfibench.monitor.mitigation.stretches import Stretch
from rfibench.monitor.mitigation.trial import Chain, Score, Trial

MOST_PLANS = 16
WORSE_DB, FAILED_DB = 0.7, 3.0  # in what the filters leave: from which a search is due, and from which it cannot wait
SAME_DB, CHANGED_DB = 0.5, 3.0  # in what comes in: up to which no trial is due, and from which a search is
# These count samples as they are read.
TRIAL_LIFE, SEARCH_LIFE = 2**21, 2**26
SEARCH_PRICE = 300  # times its trial's length
REFEREE_PRICE, MOST_SAVED = 2**25, 2**27


class _Tested(NamedTuple):
    """How filters scored on a trial of this `length`, in the stretch from sample `start`."""

    score: Score
    untouched: Score
    start: int
    length: int

    def holds_for(self, trial: Trial, start: int, change_db: float, life: int) -> bool:
        changed = abs(trial.untouched.sinr_db - self.untouched.sinr_db) > change_db
        return not changed and len(trial.samples) < 2 * self.length and start - self.start < life


class _Plan(NamedTuple):
    """Filters as they were `found`, and on their `latest` trial. A `hasty` search has tried only the simple ones."""

    found: _Tested
    latest: _Tested
    hasty: bool = False

    @property
    def lost_db(self) -> float:
        return self.found.score.sinr_db - self.latest.score.sinr_db


class Plans:
    """Each sample that passes earns a little time for searching, so a restless jammer cannot hold up a stream."""

    def __init__(self) -> None:
        self.plans: dict[tuple[frozenset[str], Lobe], _Plan] = {}  # with the least recently used first
        self.saved, self.position = MOST_SAVED, 0

    def score_for(self, stretch: Stretch, excerpts: Excerpts, referee: Referee) -> Score | None:
        """The filters for a stretch and their latest score, or None if none would gain."""
        trial, key = excerpts.trial, (stretch.labels, excerpts.trial.lobe)
        self.saved, self.position = min(self.saved + stretch.start - self.position, MOST_SAVED), stretch.start
        self.plans[key] = plan = self._renewed(self.plans.pop(key, None), stretch, excerpts, referee)
        if len(self.plans) > MOST_PLANS:
            del self.plans[next(iter(self.plans))]
        score = plan.latest.score
        if score.passed < DOUBTFUL_SHARE:  # The satellites may have chosen these filters for the side lobes.
            score = score._replace(passed=max(score.passed, score.passed_wide))
        return score if score.sinr_db > plan.latest.untouched.sinr_db + least_gain_db(trial) / 2 else None

    def _renewed(self, plan: _Plan | None, stretch: Stretch, excerpts: Excerpts, referee: Referee) -> _Plan:
        trial, goes_on = excerpts.trial, stretch.own.start > 0
        search, price = Search(excerpts, stretch.labels, stretch.period), SEARCH_PRICE * len(trial.samples)

        def tested(score: Score) -> _Tested:
            return _Tested(score, trial.untouched, stretch.start, len(trial.samples))

        def ask(chains: list[Chain]) -> Chain | None:
            self.saved -= REFEREE_PRICE
            return referee(chains)

        if plan:
            if not (goes_on and plan.latest.holds_for(trial, stretch.start, SAME_DB, TRIAL_LIFE)):
                plan = plan._replace(latest=tested(trial.score(plan.found.score.chain)))
            fits = plan.lost_db < WORSE_DB and plan.found.holds_for(trial, stretch.start, CHANGED_DB, SEARCH_LIFE)
            # That nothing helped against one emitter says little about the next of its kind.
            if fits and not plan.hasty and (goes_on or plan.found.score.chain):
                return plan
            if self.saved < price:
                if plan.lost_db < FAILED_DB:
                    return plan
                return _Plan(found := tested(search.hasty()), found, hasty=True)
        self.saved = max(self.saved - price, 0)
        return _Plan(found := tested(search.best(ask)), found)
