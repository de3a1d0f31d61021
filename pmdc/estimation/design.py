"""How much each pair deserves a label.

Neyman's allocation for the differences between models, blended with that for their accuracies just enough
to keep the accuracies' predicted variance below uniform sampling's, or else near the least possible.
"""

import numpy as np

from pmdc.estimation.population import Population, spread_between
from pmdc.estimation.predictor import Prediction
from pmdc.panel import Floats

_BLENDS = (0.03, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 10.0)
_OF_UNIFORM, _OF_LEAST = 0.85, 1.05  # the accuracies' variance may reach the larger of these


class Design:
    def __init__(self, population: Population) -> None:
        self._population = population
        signs, mass = population.signs, population.mass
        # Each two models count the same however rarely they disagree, or close checkpoints would get nothing.
        distance = spread_between((signs.T * mass) @ signs)
        closeness = np.divide(1, distance, out=np.zeros_like(distance), where=distance > 1e-12)
        laplacian = np.diag(closeness.sum(axis=1)) - closeness
        contest = np.maximum(np.einsum("pm,pm->p", signs @ laplacian, signs), 0)
        self._contest = contest / (mass @ contest) if mass @ contest > 1e-9 else np.zeros_like(contest)
        self._decided = np.abs(signs).mean(axis=1)

    def priorities(self, prediction: Prediction, labels: int) -> Floats:
        """What the pairs' chances should be proportional to: zero only where no model has a preference."""
        mass, decided = self._population.mass, self._decided
        accuracy = (mass * prediction.mean) @ self._population.signs
        spread = mass @ (decided * (prediction.variance + prediction.mean**2)) - np.mean(accuracy**2)
        uniform = spread * max(1 / labels - 1 / len(mass), 0)
        doubt = mass**2 * decided * prediction.variance
        least = doubt @ (1 / chances(np.sqrt(doubt), labels) - 1)
        allowed = max(_OF_UNIFORM * uniform, _OF_LEAST * least)
        for blend in _BLENDS:
            priorities = mass * np.sqrt(prediction.variance * (self._contest + blend * decided))
            if doubt @ (1 / chances(priorities, labels) - 1) <= allowed:
                break
        return np.asarray(priorities)


def chances(priorities: Floats, labels: int) -> Floats:
    """Chances of at most 1 that are otherwise proportional to `priorities`, and add up to `labels`."""
    certain = np.zeros(len(priorities), dtype=bool)
    while labels < np.count_nonzero(priorities):
        scaled = priorities * ((labels - np.count_nonzero(certain)) / (priorities @ ~certain))
        if not (scaled[~certain] > 1).any():
            return np.where(certain, 1.0, np.maximum(scaled, 1e-12))
        certain |= scaled > 1
    return np.ones(len(priorities))
