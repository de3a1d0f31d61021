"""Accuracies and their intervals, from a sample with known chances.

With w = mass * signs / 2, y the oracle's answer, f its prediction and p a labelled pair's chance:

    imputed    = 1/2 + sum over labelled pairs of w y + sum over the rest of w f
    correction = sum over labelled pairs of w (y - f) (1 - p) / p
    variance   = sum over labelled pairs of w^2 (y - f)^2 (1 - p) / p^2

A label that came before the draw is a known value, with p = 1. One that was volunteered after it narrows only
the limits, because the sample stands for its pair already. A judge's larger sample adds a control variate to
the correction (judge.py).

The interval does not trust the predictor. It is centred on imputed + correction, the difference estimator
(Sarndal, Swensson and Wretman, 1992), and stretched to hold the value, whose correction is shrunk. Unusable
verdicts make accuracy a ratio, whose variance is linearised. Nothing here needs the signs to be 1, 0 or -1.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import scipy

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.estimation.design import chances
from pmdc.stats.estimation.pair_index import Mask
from pmdc.stats.estimation.predictor import Control
from pmdc.stats.estimation.sampler import Sampler
from pmdc.stats.ranks import between, ranks_of, variance_between

ALPHA = 0.05
FLOOR = 0.9  # of the expected variance; at 1, the larger of two fair estimates would be too large

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Quantity:
    """Estimates of one kind, with what their intervals are made from."""

    value: Floats
    unbiased: Floats
    variance: Floats  # from labelling only a sample of the population
    population_variance: Floats  # from the population being only a sample of the pool
    least: Floats  # whatever the population's unlabelled pairs turn out to be
    most: Floats

    def interval(self, comparisons: int = 1) -> tuple[Floats, Floats]:
        """Low and high, which hold for this many quantities at once (Bonferroni)."""
        z = NormalDist().inv_cdf(1 - ALPHA / 2 / max(comparisons, 1))
        margin = z * np.sqrt(self.variance + self.population_variance)
        slack = z * np.sqrt(self.population_variance)
        low, high = (
            np.clip(end, self.least - slack, self.most + slack)
            for end in (self.unbiased - margin, self.unbiased + margin)
        )
        return np.minimum(low, self.value), np.maximum(high, self.value)


@dataclass(frozen=True)
class Estimate:
    """Every model's accuracy, and every difference of two."""

    accuracy: Quantity  # (models,)
    difference: Quantity  # (models, models): row less column
    labels: int  # usable ones

    def ranks(self) -> tuple[Ints, Ints, Ints]:
        """Each model's rank, and the best and worst that its comparisons with all the others allow."""
        low, high = self.difference.interval(len(self.accuracy.value) - 1)
        rank = ranks_of(self.accuracy.value)
        best, worst = (1 + (end > _ROUNDING).sum(axis=0) for end in (low, high))
        return rank, np.minimum(best, rank), np.maximum(worst, rank)


class Estimator:
    """Estimates from a sampler's labels, for the whole pool or any part of it."""

    def __init__(self, sampler: Sampler) -> None:
        population = self._population = sampler.population
        chance, prediction = self.chance, self.prediction = sampler.chances(), sampler.prediction()
        self._labelled, has_answer = chance > 0, ~np.isnan(sampler.answers)
        self._usable, self._volunteered = self._labelled & has_answer, ~self._labelled & has_answer
        self._answers = np.nan_to_num(sampler.answers)
        self.control = prediction.control or Control(*np.zeros((3, len(population))))
        # Of the sample's predictions, and zero elsewhere.
        self.errors = self._usable * (self._answers - prediction.mean - self.control.explained)
        self._odds_against = np.divide(1 - chance, chance, out=np.zeros_like(chance), where=self._labelled)

        # A sample that misses the rare large errors looks precise, so the predictor's variance is a floor.
        unknown = ~population.known
        labels = max(int(np.count_nonzero(self._labelled & unknown)), 1)
        planned = np.ones(len(population))
        planned[unknown] = chances(sampler.design.priorities(prediction, labels)[unknown], labels)
        sampled = self._usable & unknown
        errors = self.errors[sampled]
        overconfidence = errors @ errors / (prediction.variance[sampled].sum() or 1.0)
        self._expected_variance = max(overconfidence, 1.0) * prediction.variance * (1 / planned - 1)
        self._left_out = unknown * (1 - population.inclusion)

    def estimate(self, pairs: Ints | slice = slice(None), weights: Floats | None = None) -> Estimate:
        """Over the whole pool, or over these positions in the population.

        `weights` has a row for each pair of the population. By default they are the population's own.
        """
        signs = (self._population.weights if weights is None else weights)[pairs]
        mass = self._population.mass[pairs]
        labelled, usable, odds = self._labelled[pairs], self._usable[pairs], self._odds_against[pairs]
        usable_rate = usable_rate_of(mass * odds, usable)
        # Accuracy is a ratio, of the pairs agreed on to those that the oracle can judge.
        unit = 1 / (mass @ np.where(labelled, usable, usable_rate) or 1.0) / 2
        half = mass * unit

        predicted = usable_rate * self.prediction.mean[pairs]
        answers = np.where(labelled, self._answers[pairs], predicted)
        imputed = (half * answers) @ signs
        explained = labelled * usable_rate * self.control.explained[pairs]
        errors = signs[labelled] * (answers - predicted - explained)[labelled, None]
        controlled = unit * usable_rate * self.control.total[pairs] - half * explained
        correction = (half * odds)[labelled] @ errors + controlled @ signs
        errors -= np.outer(usable[labelled] - usable_rate, 2 * (imputed + correction))

        of_control = covariance(signs, (unit * usable_rate) ** 2 * self.control.variance[pairs])
        seen = covariance(errors, (half**2 * odds * (1 + odds))[labelled]) + of_control
        expected = covariance(signs, half**2 * usable_rate * self._expected_variance[pairs]) + of_control
        left_out = covariance(signs, half**2 * self._left_out[pairs])
        # One pair that the population missed, for models that it never shows apart.
        missed = 4 * np.max(half**2 * self._left_out[pairs])
        no_evidence = 0.0 if usable.any() else np.inf

        own_limits, limits_between = self._limits(pairs, signs)
        value = np.clip(imputed + _shrunk(correction, (seen + expected) / 2), *own_limits)
        unbiased = imputed + correction
        accuracy = Quantity(
            0.5 + value,
            0.5 + unbiased,
            np.maximum(np.diag(seen), FLOOR * np.diag(expected)) + no_evidence,
            np.diag(left_out),
            *(0.5 + own_limits),
        )
        difference = Quantity(
            between(value),
            between(unbiased),
            np.maximum(variance_between(seen), FLOOR * variance_between(expected)) + no_evidence,
            variance_between(left_out) + missed,
            *limits_between,
        )
        return Estimate(accuracy, difference, int(usable.sum()))

    def _limits(self, pairs: Ints | slice, signs: Floats) -> tuple[Floats, Floats]:
        """The least and the most that accuracies (less a half), and their differences, could be."""
        mass = self._population.mass[pairs]
        labelled, usable = (each[pairs] | self._volunteered[pairs] for each in (self._labelled, self._usable))
        known_part = (mass * self._answers[pairs]) @ signs
        unknown = np.ascontiguousarray(signs.T) * (mass * ~labelled)
        # Once one verdict is unusable, any unlabelled pair's might be.
        judgeable = [mass @ (usable | ~labelled), *([mass @ usable] if (labelled & ~usable).any() else [])]

        def limits(centre: Floats, margin: Floats) -> Floats:
            ends = [
                (centre + side * margin) / max(2 * each, _ROUNDING) for side in (-1, 1) for each in judgeable
            ]
            return np.array([np.min(ends, axis=0), np.max(ends, axis=0)])

        return limits(known_part, np.abs(unknown).sum(axis=1)), limits(
            between(known_part), scipy.spatial.distance.cdist(unknown, unknown, "cityblock")
        )


def usable_rate_of(stands_for: Floats, usable: Mask) -> float:
    """Among the unlabelled pairs, from the mass of them that each labelled one stands for."""
    return float(stands_for @ usable / stands_for.sum()) if (stands_for * usable).any() else 1.0


def covariance(columns: Floats, weights: Floats) -> Floats:
    return np.asarray((columns.T * weights) @ columns)


def _shrunk(correction: Floats, noise: Floats) -> Floats:
    """Shrunk by the share of it that noise explains (positive-part James-Stein).

    What all models share and what tells them apart are shrunk separately.
    """
    shared = np.full(len(correction), correction.mean())
    shared_noise = noise.mean() * len(correction)
    parts = ((shared, shared_noise), (correction - shared, np.trace(noise) - shared_noise))
    return np.asarray(sum(part * np.clip(1 - size / (part @ part or 1.0), 0, 1) for part, size in parts))
