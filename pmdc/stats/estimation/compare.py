"""Whether to ship a challenger in place of the incumbent, from as few labels as will decide it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pmdc.core.arrays import Ints
from pmdc.stats.estimation.answers import MOST_UNUSABLE, Ask
from pmdc.stats.estimation.disagreements import Disagreements, Evidence
from pmdc.stats.estimation.hypotheses import ALPHA, Domain, Tests
from pmdc.stats.estimation.pair_index import PairIndex
from pmdc.stats.estimation.reasons import Reason
from pmdc.stats.estimation.rules import Verdict, bound_by
from pmdc.stats.estimation.settings import DecisionConfig

_FIRST_LOOK = 10
_SMALLEST_STEP = 4
# Before a challenger ships, a domain with this share of the disagreement gets this many labels.
_LARGE_DOMAIN, _LABELS_A_LARGE_DOMAIN = 0.05, 3


@dataclass(frozen=True)
class Comparison:
    """The verdict on one challenger, and what it rests on."""

    verdict: Verdict
    reason: str
    evidence: Evidence  # as it stood when the pool's test ended
    domains: dict[str, Domain]  # the protected ones, and if the pool has several, the others
    labels: int  # whether bought now or earlier
    waiting: int

    @property
    def regressed(self) -> list[str]:
        return [name for name, domain in self.domains.items() if domain.status == "regressed"]


def compare(
    index: PairIndex,
    challenger: str,
    incumbent: str,
    ask: Ask,
    *,
    budget: int,
    seed: int,
    settings: DecisionConfig | None = None,
    challengers: int = 1,
    in_rounds: bool = True,
    earlier: Evidence | None = None,
    earlier_first: bool = False,
    oracle: str = "the oracle",
) -> Comparison:
    """The order of labelling depends only on the seed and the texts, so a rerun buys nothing.

    Without `in_rounds`, once a pair has to wait the whole budget is asked for, to be labelled in one sitting.
    `earlier` is what another sample of this pool shows. It decides where these labels do not, or, with
    `earlier_first`, in their place.
    """
    pairs = Disagreements(index, challenger, incumbent, seed)
    tests = Tests(pairs, settings or DecisionConfig(), ALPHA / challengers)
    earlier = earlier and tests.in_pool(earlier)
    if earlier and tests.verdict(earlier) == "undecided":
        earlier = None
    stored = earlier.labels if earlier and earlier_first else 0
    labelling = _Labelling(tests, ask, max(budget - stored, 0), in_rounds=in_rounds, is_decided=bool(stored))
    if not (earlier and earlier_first):
        labelling.test_pool()
    evidence = tests.in_pool()
    if earlier and (earlier_first or tests.verdict(evidence) == "undecided"):
        evidence = earlier
    if tests.verdict(evidence) == "ship":
        labelling.check_domains()

    domains = {name: tests.in_domain(name) for name in tests.domains}
    verdict = bound_by(tests.verdict(evidence), [domains[name].status for name in tests.protected])
    labels = int(pairs.judged.sum())
    waiting = int(pairs.asked.sum()) - labels
    labels = max(min(labels + stored, len(pairs.asked)), evidence.labels)
    claim = f"picks what {oracle} prefers among {index.best_of}" if index.best_of else f"agrees with {oracle}"
    reason = Reason(tests, challenger, incumbent, claim, budget, waiting).of(verdict, evidence, domains)
    return Comparison(verdict, reason, evidence, domains, labels, waiting)


class _Labelling:
    """Spends one budget: on the pool, then on the protected domains, then on the others."""

    def __init__(self, tests: Tests, ask: Ask, budget: int, *, in_rounds: bool, is_decided: bool) -> None:
        self._tests, self._pairs, self._ask, self._budget = tests, tests.pairs, ask, budget
        self._in_rounds = in_rounds
        self._may_ask = np.full(len(self._pairs.asked), in_rounds)
        if not in_rounds:
            self._may_ask[self._sitting(is_decided=is_decided)] = True

    def test_pool(self) -> None:
        tests, pool = self._tests, self._pairs.pool
        last = int(np.append(self._may_ask[: self._budget], False).argmin())
        for size in _looks(last):
            is_complete = self._label(pool.pairs[:size])
            evidence = tests.in_pool()
            is_outweighed = -tests.margin < evidence.low <= evidence.high <= pool.unscored / 2 - tests.margin
            is_hopeless = is_outweighed or _is_oracle_failing(evidence) or tests.has_regressed()
            if tests.verdict(evidence) != "undecided" or is_hopeless or not is_complete:
                return

    def check_domains(self) -> None:
        """An early verdict rests on few labels, and says little of any one domain."""
        tests = self._tests
        for names in (tests.protected, [name for name in tests.domains if name not in tests.protected]):
            while names := [name for name in names if self._needs_labels(name)]:
                for name in names:
                    following, is_protected = self._following(name), name in tests.protected
                    if tests.has_regressed() or not self._label(following, or_all=is_protected):
                        return

    def _needs_labels(self, name: str) -> bool:
        domain = self._tests.in_domain(name)
        if domain.status != "unchecked" or _is_oracle_failing(domain) or not len(self._following(name)):
            return False
        scope, pool, decisive = self._tests.domains[name], self._pairs.pool, domain.wins + domain.losses
        is_large = scope.apart * scope.prompts >= _LARGE_DOMAIN * pool.apart * pool.prompts
        is_unseen = is_large and decisive + domain.unusable < _LABELS_A_LARGE_DOMAIN
        may_be_worse = domain.wins - domain.losses < np.sqrt(decisive)  # not one standard error ahead
        return bool(domain.protected or is_unseen or may_be_worse)

    def _following(self, name: str) -> Ints:
        pairs, judged = self._tests.domains[name].pairs, self._pairs.judged
        step = max(_LABELS_A_LARGE_DOMAIN, int(judged[pairs].sum()) // 10)
        left = max(self._budget - int(self._pairs.asked.sum()), 0)
        return np.asarray(pairs[~judged[pairs] & self._may_ask[pairs]][: min(step, left)])

    def _label(self, pairs: Ints, *, or_all: bool = True) -> bool:
        is_complete = self._pairs.label(pairs, self._ask)
        if not is_complete and not self._in_rounds and or_all:
            self._pairs.label(np.flatnonzero(self._may_ask), self._ask)
        return is_complete

    def _sitting(self, *, is_decided: bool) -> Ints:
        """The pool's first pairs, taken in turn with those of the protected domains."""
        tests, everything = self._tests, self._pairs.pool.pairs
        turns = everything + is_decided * len(everything) * len(tests.protected)
        for name in tests.protected:
            pairs = tests.domains[name].pairs
            turns[pairs] = np.minimum(turns[pairs], np.arange(len(pairs)) * len(tests.protected))
        return np.argsort(turns, kind="stable")[: self._budget]


def _looks(last: int) -> Iterator[int]:
    """The first needs no label: two models may disagree too seldom to differ by the margin."""
    yield 0
    size = _FIRST_LOOK
    while size < last:
        yield size
        size += max(_SMALLEST_STEP, size // 10)
    yield last


def _is_oracle_failing(evidence: Evidence) -> bool:
    """Whether more verdicts are unusable than bad luck explains."""
    expected = MOST_UNUSABLE * evidence.labels
    return bool(evidence.unusable > expected + 4 * np.sqrt(expected * (1 - MOST_UNUSABLE)))
