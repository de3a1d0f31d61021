"""The pairs that labels are drawn from: all of the pool's, or a Poisson sample of a large pool's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.estimation.pair_index import Keys, Mask, PairIndex, among, random_numbers

_SMALLEST_POPULATION = 50_000
_PAIRS_A_LABEL = 20

NO_KEYS: Keys = np.zeros(0, np.uint64)


@dataclass(frozen=True)
class Population:
    """One entry for each pair. What is estimated for a model is 1/2 + sum(mass * weights * answer) / 2."""

    first: Ints
    second: Ints
    prompt: Ints
    key: Keys
    inclusion: Floats  # the chance that a pair's random number puts it in the population
    random_number: Floats  # uniform on (0, 1) given that; above 1 for a pair that is here for another reason
    known: Mask  # labelled before any draw, as for the duels, so present with certainty
    mass: Floats  # the share of the pool that a pair stands for
    signs: Floats  # (pairs, models): 1 for the first response, -1 for the second, 0 for neither
    weights: Floats  # of the ranking that labels are aimed at: for accuracy, the signs
    contest: tuple[int, ...] = ()  # as in PairIndex

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def _by_key(self) -> Ints:
        return np.argsort(self.key)

    def find(self, keys: Keys) -> Ints:
        """The positions of keys that the population holds."""
        return self._by_key[np.searchsorted(self.key, keys, sorter=self._by_key)]


def population_of(
    index: PairIndex, seed: int, budget: int, known: Keys, extra: Keys = NO_KEYS, purpose: str = "estimate"
) -> Population:
    """The pool must have a pair. `extra` pairs that the sample misses are listed too, with no mass."""
    size = max(_SMALLEST_POPULATION, _PAIRS_A_LABEL * budget)
    inclusion = np.where(index.pair_counts.sum() > size, np.minimum(size * index.pair_weights, 1.0), 1.0)
    listed = np.concatenate([known, extra])

    def describe(first: Ints, second: Ints, prompt: Ints) -> tuple[Keys, Floats]:
        key = index.keys(first, second)
        return key, random_numbers(key, seed, purpose) / inclusion[prompt]

    def is_included(*pairs: Ints) -> Mask:
        key, number = describe(*pairs)
        return (number < 1) | among(key, listed)

    first, second, prompt = index.pairs_where(is_included)
    key, number = describe(first, second, prompt)
    is_known = among(key, known)
    mass = index.pair_weights[prompt] * np.where(is_known, 1.0, (number < 1) / inclusion[prompt])
    signs = index.signs(first, second)
    weights = index.weights(first, second, index.best_of) if index.best_of else signs
    pairs = first, second, prompt, key, inclusion[prompt], number, is_known
    return Population(*pairs, mass / mass.sum(), signs, weights, index.contest)
