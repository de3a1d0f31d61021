"""Draws pairs in rounds, each aimed by the labels of those before it.

A round is a priority sample (Duffield, Lund and Thorup, 2007): it gives every pair a chance, and draws those
whose ticket is below their chance. Tickets are permanent, so a pair's chance of being in any of the rounds is
the largest that one of them gave it. That is why rounds made for other rosters, pools and budgets can be
pooled, and why only the drawn pairs' chances need keeping.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pmdc.estimation.answers import Ask, answers_of, count_unusable
from pmdc.estimation.design import Design
from pmdc.estimation.features import Features
from pmdc.estimation.population import Mask, Population
from pmdc.estimation.predictor import Prediction, predict
from pmdc.panel import Floats, Ints

_ROUNDS = 4
_SMALLEST_FIRST_ROUND = 16


@dataclass(frozen=True)
class Round:
    pairs: Ints  # positions in the population
    chances: Floats
    level: int  # the size of sample that it completed for this pool and roster; 0 if made for others


class Sampler:
    def __init__(self, population: Population, features: Features, rounds: Iterable[Round] = ()) -> None:
        self.population = population
        self.design = Design(population)
        self.answers = np.full(len(population), np.nan)
        self.unusable = 0
        self._features = features
        self._rounds = list(rounds)

    def learn(self, pairs: Ints, outcomes: Sequence[str | None]) -> None:
        self.answers[pairs] = answers_of(outcomes)
        self.unusable += count_unusable(outcomes)

    def spend(self, budget: int, ask: Ask, keep: Callable[[Round], None] = lambda _: None) -> int:
        """Draws and labels until the budget is met or labels are pending, and says how many are."""
        while True:
            drawn = self._chances(self._rounds) > 0
            waiting = np.flatnonzero(drawn & np.isnan(self.answers))
            if len(waiting):
                # In ticket order, which is unrelated to ids, in case the oracle stops half way.
                waiting = waiting[np.argsort(self.population.ticket[waiting])]
                self.learn(waiting, ask(self.population.first[waiting], self.population.second[waiting]))
            pending = int(np.isnan(self.answers[waiting]).sum())
            following = None if pending else self._next_round(budget, drawn)
            if following is None:
                return pending
            keep(following)
            self._rounds.append(following)

    def chances(self) -> Floats:
        """Each sampled pair's chance of being so, and 0 for the rest. Only fully labelled rounds count."""
        return self._chances([each for each in self._rounds if not np.isnan(self.answers[each.pairs]).any()])

    def prediction(self) -> Prediction:
        return predict(self._features, self.answers, self.population.mass)

    def _chances(self, rounds: list[Round]) -> Floats:
        chances = np.zeros(len(self.population))
        for each in rounds:
            chances[each.pairs] = np.maximum(chances[each.pairs], each.chances)
        return chances

    def _next_round(self, budget: int, drawn: Mask) -> Round | None:
        unknown = ~self.population.known
        bought = int(np.count_nonzero(drawn & unknown))
        level = max((each.level for each in self._rounds), default=0)
        reused = min(bought, budget)
        if 2 * level < reused:
            # The pool or the roster is new: take what a sample of this size would, bought already or not.
            return self._draw(budget, unknown, reused, level=reused)
        if max(level, bought) >= budget:
            return None
        sizes = (-(-budget * step // _ROUNDS) for step in range(1, _ROUNDS + 1))
        size = next((size for size in sizes if size > max(level, bought, _SMALLEST_FIRST_ROUND - 1)), budget)
        return self._draw(budget, unknown & ~drawn, size - bought, level=size)

    def _draw(self, budget: int, candidates: Mask, count: int, level: int) -> Round:
        """A round just large enough to hold `count` of the candidates."""
        priorities = self.design.priorities(self.prediction(), budget)
        turns = self.population.ticket / priorities
        queue = turns[candidates]
        cut = np.partition(queue, count)[count] if count < len(queue) else np.inf
        # Known pairs take part at no cost, so that the sample stays whole if their duel goes away.
        pairs = np.flatnonzero((turns < cut) & (self.population.ticket < 1))
        return Round(pairs, np.minimum(cut * priorities[pairs], 1.0), level)
