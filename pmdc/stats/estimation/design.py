"""Each pair's priority for a label.

Neyman's allocation for the differences between models, blended with that for their accuracies:

    priority = mass * sqrt(predicted variance * (disagreement + blend * share of models with a preference))

Precision in the differences is taken freely while the accuracies stay well within uniform sampling's
variance, and beyond that only where it comes cheap, as it does for checkpoints that seldom disagree.
For best of n, the pairs' weights take the place of the models' preferences.

With an incumbent, most labels go where the challengers disagree with it, whatever the prediction, since the
decision weighs labels alone (contest.py).
"""

import numpy as np

from pmdc.core.arrays import Floats
from pmdc.stats.estimation.population import Population
from pmdc.stats.estimation.predictor import Prediction
from pmdc.stats.ranks import variance_between

_BLENDS = (10.0, 3.2, 1.6, 1.1, 0.8, 0.4, 0.2, 0.1, 0.03)
_FOR_ACCURACY = 0.1  # beside other weights, so that accuracy and smaller n are still estimated
_FREE, _MOST = 0.85, 1.06  # the accuracies' predicted variance, as a share of uniform sampling's
_EXCHANGE_RATE = 6  # between those, one per cent more of it must take this many off the differences' variance
_FOR_THE_CONTEST = 0.7  # of the labels


class Design:
    """The sampling design for one population."""

    def __init__(self, population: Population) -> None:
        self._population = population
        signs, mass = population.signs, population.mass
        decided = (signs**2).mean(axis=1)
        if population.weights is not signs:
            signs = population.weights / np.sqrt(mass @ (population.weights**2).mean(axis=1) or 1.0)
            decided = (signs**2).mean(axis=1) + _FOR_ACCURACY * decided
        self._weights, self._decided = signs, decided
        # Each two models count the same however rarely they disagree, or close checkpoints would get nothing.
        distance = variance_between((signs.T * mass) @ signs)
        closeness = np.divide(1, distance, out=np.zeros_like(distance), where=distance > 1e-12)
        laplacian = np.diag(closeness.sum(axis=1)) - closeness
        disagreement = np.maximum(np.einsum("pm,pm->p", signs @ laplacian, signs), 0)
        self._disagreement = (
            disagreement / (mass @ disagreement)
            if mass @ disagreement > 1e-9
            else np.zeros_like(disagreement)
        )
        self._contested = np.zeros(len(mass))
        if population.contest:
            incumbent, *challengers = population.contest
            apart = (signs[:, challengers] - signs[:, [incumbent]]) ** 2
            self._contested = mass * np.sqrt(apart @ closeness[incumbent, challengers])

    def priorities(self, prediction: Prediction, labels: int) -> Floats:
        """What the pairs' chances should be proportional to: zero only where no model has a preference."""
        mass, decided = self._population.mass, self._decided
        accuracy = (mass * prediction.mean) @ self._weights
        spread = mass @ (decided * (prediction.variance + prediction.mean**2)) - np.mean(accuracy**2)
        uniform = spread * max(1 / labels - 1 / len(mass), 0)
        weighted = mass**2 * prediction.variance
        options = [np.sqrt(weighted * (self._disagreement + blend * decided)) for blend in _BLENDS]
        costs = []
        for priorities in options:
            variance = weighted * (1 / chances(priorities, labels) - 1)
            own, between = variance @ decided / (uniform or 1.0), variance @ self._disagreement
            costs.append((max(own, _MOST), between * max(own, _FREE) ** _EXCHANGE_RATE))
        best = np.asarray(options[costs.index(min(costs))])
        if not self._contested.any():
            return best
        shares = [each / each.sum() for each in (self._contested, best)]
        return np.asarray(_FOR_THE_CONTEST * shares[0] + (1 - _FOR_THE_CONTEST) * shares[1])


def chances(priorities: Floats, labels: int) -> Floats:
    """Chances of at most 1 that are otherwise proportional to `priorities`, and add up to `labels`."""
    certain = np.zeros(len(priorities), dtype=bool)
    while labels < np.count_nonzero(priorities):
        scaled = priorities * ((labels - np.count_nonzero(certain)) / (priorities @ ~certain))
        if not (scaled[~certain] > 1).any():
            return np.where(certain, 1.0, np.maximum(scaled, 1e-12))
        certain |= scaled > 1
    return np.ones(len(priorities))
