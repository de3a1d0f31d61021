"""The pairs on which two models disagree, and what their labels show in the pool and in each domain.

Where the two agree they get the same credit, so their difference in accuracy is the weight of the pairs on
which they disagree, times the challenger's net win rate there. Those pairs are labelled in the order of a
priority sample (Duffield, Lund and Thorup, 2007), so that every prefix estimates that rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.estimation.answers import MOST_UNUSABLE, Ask, answers_of, reached
from pmdc.stats.estimation.pair_index import Mask, PairIndex, positions_by, random_numbers
from pmdc.stats.estimation.sequential import net_win_interval

_NONE: Ints = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Evidence:
    """What the labelled pairs show of the challenger against the incumbent."""

    difference: float | None  # the challenger's accuracy less the incumbent's; None with no usable label
    low: float
    high: float
    wins: int
    losses: int
    ties: int
    unusable: int
    contested: int  # pairs, labelled or not

    @property
    def labels(self) -> int:
        return self.wins + self.losses + self.ties + self.unusable

    @property
    def is_unusable(self) -> bool:
        return self.unusable > MOST_UNUSABLE * self.labels


@dataclass(frozen=True)
class Scope:
    """The pool, or one domain. The defaults are for a domain that has no pair."""

    pairs: Ints  # on which the two disagree, in the order of labelling
    prompts: int = 0
    apart: float = 0.0  # the share of it on which they disagree
    shared: float = 0.0  # that both scored
    unscored: float = 0.0  # that only the incumbent scored

    def widened(self, evidence: Evidence, alpha: float, margin: float) -> Evidence:
        """Beside zero only the rate's sign matters. Beside a margin so does `apart`, which on other prompts
        may differ: an end that passes the margin takes on its Clopper-Pearson error, in quadrature."""
        apart, rest = min(self.apart, 1.0) * self.prompts, max(1 - self.apart, 0.0) * self.prompts
        most = float(scipy.special.betaincinv(apart + 1, rest, 1 - alpha)) if rest and self.shared else 1.0
        if not self.apart:
            return replace(evidence, low=-most, high=most)
        low, high, centre = evidence.low, evidence.high, evidence.difference
        if -margin <= low < 0:
            centre = low if centre is None else centre
            low = centre - float(np.hypot(centre - low, low * (most / self.apart - 1)))
        elif margin and high < -margin and centre is not None:
            least = float(scipy.special.betaincinv(apart, rest + 1, alpha))
            high = centre + float(np.hypot(high - centre, high * (least / self.apart - 1)))
        return replace(evidence, low=max(low, -1.0), high=high)


class Disagreements:
    """In a random order that depends only on the seed and the texts. Only pairs that both scored count."""

    def __init__(self, index: PairIndex, challenger: str, incumbent: str, seed: int) -> None:
        rows = [index.panel.models.index(name) for name in (challenger, incumbent)]
        panel = replace(index.panel, scores=index.panel.scores[rows], noise=index.panel.noise[rows])
        two = PairIndex(panel, index.best_of)
        both = two.has_scores[0] & two.has_scores[1]

        def lead_of(first: Ints, second: Ints) -> Floats:
            lead = np.subtract(*two.weights(first, second, index.best_of).T) / 2
            return np.asarray(lead * (both[first] & both[second]))

        first, second, prompt = index.pairs_where(lambda first, second, _: lead_of(first, second) != 0)
        lead = lead_of(first, second)
        weight = index.pair_weights[prompt] * np.abs(lead)  # the most that a pair can add to the difference
        # Not the estimate's numbers: a challenger chosen for its luck there must not be tested on that luck.
        priority = weight / random_numbers(index.keys(first, second), seed, "compare")
        order = np.argsort(-priority)
        self._first, self._second, self._prompt = first[order], second[order], prompt[order]
        self._side, self._weight, self._priority = np.sign(lead[order]), weight[order], priority[order]
        self._results = np.full(len(order), np.nan)
        self.asked, self.judged = np.zeros((2, len(order)), dtype=bool)

        def within(responses: Mask) -> Floats:
            """For each prompt, the share of the pool in pairs of two of these responses."""
            counts = np.add.reduceat(responses, panel.offsets[:-1], dtype=np.int64)
            return np.asarray(index.pair_weights * (counts * (counts - 1) // 2))

        whole, shared, theirs = map(within, (np.ones_like(both), both, two.has_scores[1]))

        def scope(pairs: Ints, prompts: Ints) -> Scope:
            parts = self._weight[pairs], shared[prompts], theirs[prompts] - shared[prompts]
            return Scope(pairs, len(prompts), *(float(each.sum() / whole[prompts].sum()) for each in parts))

        (names, domain_of), paired = index.domains, np.flatnonzero(whole)
        contested = positions_by(domain_of[self._prompt])
        self.pool = scope(np.arange(len(order)), paired)
        self._domains = {
            names[domain]: scope(contested.get(domain, _NONE), paired[among])
            for domain, among in positions_by(domain_of[paired]).items()
        }

    def domains(self, protected: Sequence[str]) -> dict[str, Scope]:
        """The protected ones, and if the pool has several, the others."""
        names = {*protected, *(self._domains if len(self._domains) > 1 else ())}
        return {name: self._domains.get(name, Scope(_NONE)) for name in sorted(names)}

    def label(self, pairs: Ints, ask: Ask) -> bool:
        """Says whether all of them now have a verdict."""
        pairs = pairs[~self.judged[pairs]]
        if len(pairs):
            outcomes = ask(self._first[pairs], self._second[pairs])
            self.asked[pairs] = True
            self.judged[pairs] = [outcome is not None for outcome in outcomes]
            self._results[pairs] = answers_of(outcomes) * self._side[pairs]
        return bool(self.judged[pairs].all())

    def evidence(self, scope: Scope, alpha: float) -> Evidence:
        """From as many of its pairs as were reached. One that was passed over counts as unusable."""
        pairs, scale = scope.pairs, scope.apart
        if not len(pairs):
            return Evidence(0.0, 0.0, 0.0, 0, 0, 0, 0, 0)
        size = reached(self.judged[pairs])
        usable = pairs[:size][~np.isnan(self._results[pairs[:size]])]
        results = self._results[usable]
        weights = np.maximum(self._weight[usable], self._priority[pairs[size]] if size < len(pairs) else 0)
        low, high = net_win_interval(results, weights, self._prompt[usable], alpha)
        value = scale * float(weights @ results / weights.sum()) if len(usable) else None
        wins, losses, ties = (int(np.count_nonzero(results == result)) for result in (1, -1, 0))
        return Evidence(value, scale * low, scale * high, wins, losses, ties, size - len(usable), len(pairs))
