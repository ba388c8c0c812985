"""Keeping a chain of filters for each set of emitters, and searching for another once it no longer fits."""

from typing import NamedTuple, Self

from rfibench.monitor.mitigation.excerpts import Excerpts
from rfibench.monitor.mitigation.lobe import Lobe
from rfibench.monitor.mitigation.search import DOUBTFUL_SHARE, Referee, Search, least_gain_db
from rfibench.monitor.mitigation.stretches import Interference, Stretch
from rfibench.monitor.mitigation.trial import Chain, Score, Trial

MOST_PLANS = 16
MOST_BORROWED = 2  # plans for other labels that are tried before a search
WORSE_DB, FAILED_DB = 0.7, 3.0  # in what the filters leave: from which a search is due, and from which it cannot wait
SAME_DB, CHANGED_DB = 0.5, 3.0  # in what comes in: up to which no trial is due, and from which a search is
# These count samples as they are read.
TRIAL_LIFE, SEARCH_LIFE = 2**21, 2**28
SEARCH_PRICE = 600  # times its trial's length
REFEREE_PRICE, MOST_SAVED = 2**24, 2**27


class _Tested(NamedTuple):
    """How filters scored on a trial of this `length`, in the stretch from sample `start`."""

    score: Score
    untouched: Score
    start: int
    length: int

    @classmethod
    def on(cls, trial: Trial, start: int, score: Score) -> Self:
        return cls(score, trial.untouched, start, len(trial.samples))

    def holds_for(self, trial: Trial, start: int, change_db: float, life: int) -> bool:
        """Say whether a new trial has much the same noise, is not much longer, and comes within `life` samples."""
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

    def tried_on(self, trial: Trial, start: int) -> Self:
        return self._replace(latest=_Tested.on(trial, start, trial.score(self.found.score.chain)))

    def fits(self, trial: Trial, start: int) -> bool:
        """Say whether a full search found the filters for much the same jamming, and they still do as well."""
        return (
            not self.hasty and self.lost_db < WORSE_DB and self.found.holds_for(trial, start, CHANGED_DB, SEARCH_LIFE)
        )


class Plans:
    """Chooses the filters of each stretch in turn.

    A search is paid for with samples that have passed, so that a restless jammer cannot hold up a stream.
    """

    def __init__(self) -> None:
        self.plans: dict[tuple[frozenset[str], Lobe], _Plan] = {}  # with the least recently used first
        self.saved, self.position = MOST_SAVED, 0

    def score_for(self, stretch: Stretch, found: Interference, excerpts: Excerpts, referee: Referee) -> Score:
        """Give the filters for a stretch with their latest score. The chain is empty if none would gain."""
        self.saved, self.position = min(self.saved + stretch.start - self.position, MOST_SAVED), stretch.start
        key = found.labels, found.lobe
        self.plans[key] = plan = self._renewed(self.plans.pop(key, None), stretch, found, excerpts, referee)
        if len(self.plans) > MOST_PLANS:
            del self.plans[next(iter(self.plans))]
        score = plan.latest.score
        if score.passed < DOUBTFUL_SHARE:  # The satellites may have chosen these filters for the side lobes.
            score = score._replace(passed=max(score.passed, score.passed_wide))
        gains = score.sinr_db > plan.latest.untouched.sinr_db + least_gain_db(excerpts.trial) / 2
        return score if gains else excerpts.trial.untouched

    def _renewed(
        self, plan: _Plan | None, stretch: Stretch, found: Interference, excerpts: Excerpts, referee: Referee
    ) -> _Plan:
        """Keep the plan for these labels if it still fits. Otherwise borrow one, or search as hard as time allows."""
        trial, start = excerpts.trial, stretch.start
        price = SEARCH_PRICE * len(trial.samples)
        if plan:
            if not (stretch.goes_on and plan.latest.holds_for(trial, start, SAME_DB, TRIAL_LIFE)):
                plan = plan.tried_on(trial, start)
            # That nothing helped against one emitter says little about the next of its kind.
            if plan.fits(trial, start) and (stretch.goes_on or plan.found.score.chain):
                return plan
            if self.saved < price and plan.lost_db < FAILED_DB:
                return plan
        borrowed = [each.tried_on(trial, start) for each in self._akin(found)]
        for each in borrowed:
            if each.fits(trial, start) and each.lost_db > -WORSE_DB:
                return each

        def ask(chains: list[Chain]) -> Chain | None:
            self.saved -= REFEREE_PRICE
            return referee(chains)

        search = Search(excerpts, found.labels, found.period)
        if plan and self.saved < price:
            scores = search.hasty(), *(each.latest.score for each in (plan, *borrowed))
            tested = _Tested.on(trial, start, max(scores, key=lambda score: score.sinr_db))
            return _Plan(tested, tested, hasty=True)
        self.saved = max(self.saved - price, 0)
        tested = _Tested.on(trial, start, search.best(ask))
        return _Plan(tested, tested)

    def _akin(self, found: Interference) -> list[_Plan]:
        """Pick the latest plans that share a label with a stretch, since one jammer's labels may change."""
        return [
            plan
            for (labels, lobe), plan in reversed(self.plans.items())
            if labels & found.labels and lobe == found.lobe and plan.found.score.chain
        ][:MOST_BORROWED]
