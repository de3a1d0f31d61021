"""Draws pairs in rounds, each aimed by the labels of those before it.

A round is a priority sample (Duffield, Lund and Thorup, 2007): it gives every pair a chance, and draws those
whose random number is below their chance. The numbers are permanent, so a pair's chance of being in any of
the rounds is the largest that one of them gave it. That is why rounds made for other rosters, pools and
budgets can be pooled, and why only the drawn pairs' chances need keeping.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.estimation.answers import Ask, answers_of, reached
from pmdc.stats.estimation.design import Design
from pmdc.stats.estimation.pair_index import Mask
from pmdc.stats.estimation.population import Population
from pmdc.stats.estimation.predictor import Prediction, Predictor

_ROUNDS = 4
_SMALLEST_FIRST_ROUND = 16


@dataclass(frozen=True)
class Round:
    """The pairs that were drawn together, and the chance that each had."""

    pairs: Ints  # positions in the population
    chances: Floats
    level: int  # the size of sample that it completed for this pool and roster; 0 if made for others
    covers: bool = False  # made for this pool and another roster, it gave all of this roster's pairs a chance


def labelled_part(drawn: Round, numbers: Floats, judged: Mask, earlier: Mask, known: Mask) -> Round:
    """The smaller sample that a half-labelled round amounts to.

    Pairs are asked for in a random order, so stopping scales every chance down. Pairs that were passed
    over on the way are taken as missing at random, which scales down the chances of the new ones again.
    """
    order = numbers[drawn.pairs] / drawn.chances
    judged, is_new = judged[drawn.pairs], ~earlier[drawn.pairs]
    queue = np.flatnonzero(is_new)[np.argsort(order[is_new])]
    # With no earlier sample to fall back on, labels spread thinly over the whole queue are the sample.
    end = reached(judged[queue], thinly=not (earlier & ~known).any())
    scale = order[queue[end:]].min(initial=1.0)
    answered = np.where(is_new, judged[queue[:end]].sum() / max(end, 1), 1.0)
    kept = (order < scale) & judged
    return Round(drawn.pairs[kept], (scale * answered * drawn.chances)[kept], drawn.level)


class Sampler:
    """One oracle's sample of a population: the rounds drawn so far, and the answers to them."""

    def __init__(self, population: Population, predictor: Predictor, rounds: Iterable[Round] = ()) -> None:
        self.population = population
        self.design = Design(population)
        self.judged = np.zeros(len(population), dtype=bool)
        self.answers = np.full(len(population), np.nan)  # NaN too where the verdict is unusable
        self._predictor = predictor
        self._rounds = list(rounds)

    def learn(self, pairs: Ints, outcomes: Sequence[str | None]) -> None:
        self.answers[pairs] = answers_of(outcomes)
        self.judged[pairs] = [outcome is not None for outcome in outcomes]

    def spend(
        self, budget: int, ask: Ask, keep: Callable[[Round], Round] | None = None, *, in_rounds: bool = True
    ) -> int:
        """Draws and labels until the budget is met or labels are pending, and says how many are.

        `keep` stores a new round, and returns it as it will be read back.
        """
        while True:
            waiting = self._in_order(~self.judged)
            if len(waiting):
                self.learn(waiting, ask(self.population.first[waiting], self.population.second[waiting]))
            pending = int(np.count_nonzero(~self.judged[waiting]))
            if pending and in_rounds:
                return pending
            following = self._next_round(budget, self.planned_chances() > 0, _ROUNDS if in_rounds else 1)
            if following is None:
                return pending
            self._rounds.append(keep(following) if keep else following)

    @property
    def drawn(self) -> Ints:
        """The pairs that the rounds hold beyond the known ones, in the order in which they are asked for."""
        return self._in_order(~self.population.known)

    def chances(self) -> Floats:
        """Each sampled pair's chance of being so, 1 for a known pair, and 0 for the rest."""
        sampled, known = np.zeros(len(self.population)), self.population.known
        for each in self._rounds:
            part = labelled_part(
                each, self.population.random_number, self.judged, (sampled > 0) | known, known
            )
            sampled[part.pairs] = np.maximum(sampled[part.pairs], part.chances)
        return np.where(known, 1.0, sampled)

    def planned_chances(self) -> Floats:
        """Each drawn pair's chance, labelled or not."""
        chances = np.zeros(len(self.population))
        for each in self._rounds:
            chances[each.pairs] = np.maximum(chances[each.pairs], each.chances)
        return chances

    def prediction(self) -> Prediction:
        """Not from labels volunteered after the draw, which may have been picked for their answers."""
        is_fair = (self.planned_chances() > 0) | self.population.known
        return self._predictor(np.where(is_fair, self.answers, np.nan))

    def with_predictor(self, predictor: Predictor) -> Self:
        """The same sample, for another estimate from it."""
        other = copy(self)
        other._predictor = predictor
        return other

    def without_ties(self) -> Self:
        """The same sample, as if a tie were no usable verdict."""
        other = copy(self)
        other.answers = np.where(self.answers == 0, np.nan, self.answers)
        return other

    def _in_order(self, wanted: Mask) -> Ints:
        """In this order, an oracle that stops half way leaves a smaller priority sample."""
        chances = self.planned_chances()
        pairs = np.flatnonzero((chances > 0) & wanted)
        return pairs[np.argsort(self.population.random_number[pairs] / chances[pairs])]

    def _next_round(self, budget: int, drawn: Mask, rounds: int) -> Round | None:
        unknown = ~self.population.known
        bought = int(np.count_nonzero(drawn & unknown))
        level = max((each.level for each in self._rounds), default=0)
        reused = min(bought, budget)
        if 2 * level < reused:
            # The pool or the roster is new: take what a sample of this size would, bought already or not.
            fresh = self._draw(budget, unknown, reused, level=reused)
            is_close = 2 * np.count_nonzero((unknown & ~drawn)[fresh.pairs]) <= reused
            if is_close and any(each.covers for each in self._rounds):
                return Round(np.flatnonzero(drawn), self.planned_chances()[drawn], reused)
            return fresh
        if max(level, bought) >= budget:
            return None
        sizes = (-(-budget * step // rounds) for step in range(1, rounds + 1))
        size = next((size for size in sizes if size > max(level, bought, _SMALLEST_FIRST_ROUND - 1)), budget)
        return self._draw(budget, unknown & ~drawn, size - bought, level=size)

    def _draw(self, budget: int, candidates: Mask, count: int, level: int) -> Round:
        """A round just large enough to hold `count` of the candidates."""
        priorities = self.design.priorities(self.prediction(), budget)
        never = np.full(len(priorities), np.inf)
        order = np.divide(self.population.random_number, priorities, out=never, where=priorities > 0)
        eligible = order[candidates]
        threshold = np.partition(eligible, count)[count] if count < len(eligible) else np.inf
        # Known pairs take part at no cost, so that the sample stays whole if their duel goes away.
        pairs = np.flatnonzero((order < threshold) & (self.population.random_number < 1))
        return Round(pairs, np.minimum(threshold * priorities[pairs], 1.0), level)
