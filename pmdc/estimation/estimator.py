"""Accuracies and their intervals, from a sample with known chances.

The value imputes unlabelled pairs with the predictor. The interval does not trust it: it is centred on the
difference estimator (Sarndal, Swensson and Wretman, 1992), which corrects the imputation by the sampled
pairs' errors over their chances, and is then stretched to hold the value.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pmdc.estimation.design import chances
from pmdc.estimation.population import spread_between
from pmdc.estimation.sampler import Sampler
from pmdc.panel import Floats, Ints
from pmdc.ranking.standings import ranks_of

ALPHA = 0.05

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Quantity:
    value: Floats
    unbiased: Floats
    variance: Floats  # from labelling only a sample of the population
    population_variance: Floats  # from the population being only a sample of the pool
    settled: Floats  # what the labelled pairs add up to
    open: Floats  # the most that the others could add or take away

    def interval(self, comparisons: int = 1) -> tuple[Floats, Floats]:
        """Low and high, which hold for this many quantities at once (Bonferroni)."""
        z = NormalDist().inv_cdf(1 - ALPHA / 2 / max(comparisons, 1))
        margin = z * np.sqrt(self.variance + self.population_variance)
        possible = self.open + z * np.sqrt(self.population_variance)
        low, high = (
            np.clip(end, self.settled - possible, self.settled + possible)
            for end in (self.unbiased - margin, self.unbiased + margin)
        )
        return np.minimum(low, self.value), np.maximum(high, self.value)


@dataclass(frozen=True)
class Estimate:
    accuracy: Quantity  # (models,)
    difference: Quantity  # (models, models): row less column
    labels: int

    def ranks(self) -> tuple[Ints, Ints, Ints]:
        """Each model's rank, and the best and worst that its comparisons with all the others allow."""
        low, high = self.difference.interval(len(self.accuracy.value) - 1)
        rank = ranks_of(self.accuracy.value)
        best, worst = (1 + (end > _ROUNDING).sum(axis=0) for end in (low, high))
        return rank, np.minimum(best, rank), np.maximum(worst, rank)


class Estimator:
    def __init__(self, sampler: Sampler) -> None:
        population = self._population = sampler.population
        chance = np.where(population.known, 1.0, sampler.chances())
        self._labelled = chance > 0
        prediction = sampler.prediction()
        self._imputed = np.where(self._labelled, sampler.answers, prediction.mean)
        error = self._imputed - prediction.mean
        odds_against = np.divide(1 - chance, chance, out=np.zeros_like(chance), where=self._labelled)
        self._correction = error * odds_against
        self._seen_variance = error**2 * odds_against * (1 + odds_against)

        # A sample that misses the rare large errors looks precise, so the predictor's doubt is a floor.
        unknown = ~population.known
        sampled = self._labelled & unknown
        labels = max(int(sampled.sum()), 1)
        planned = np.ones(len(population))
        planned[unknown] = chances(sampler.design.priorities(prediction, labels)[unknown], labels)
        overconfidence = (error[sampled] ** 2).sum() / (prediction.variance[sampled].sum() or 1.0)
        self._expected_variance = max(overconfidence, 1.0) * prediction.variance * (1 / planned - 1)
        self._left_out = unknown * (1 - population.admission)

    def estimate(self, pairs: Ints | slice = slice(None)) -> Estimate:
        """Over the whole pool, or over these positions in the population."""
        signs, labelled, mass = (
            self._population.signs[pairs],
            self._labelled[pairs],
            self._population.mass[pairs],
        )
        half = mass / mass.sum() / 2

        def covariance(variance: Floats) -> Floats:
            return np.asarray((signs.T * (half**2 * variance[pairs])) @ signs)

        seen, expected, left_out = map(
            covariance, (self._seen_variance, self._expected_variance, self._left_out)
        )
        variance = np.maximum(np.diag(seen), np.diag(expected))
        difference_variance = np.maximum(spread_between(seen), spread_between(expected))
        # One pair that the population missed, for models that it never shows apart.
        missed = 4 * np.max(half**2 * self._left_out[pairs])

        imputed = 0.5 + (half * self._imputed[pairs]) @ signs
        correction = (half * self._correction[pairs]) @ signs
        settled = 0.5 + (half * labelled * self._imputed[pairs]) @ signs
        decided, unlabelled = np.abs(signs), half * ~labelled
        open_ = unlabelled @ decided
        # For signs a and b, |a - b| = |a| + |b| - ab - |ab|.
        agreeing = (signs.T * unlabelled) @ signs + (decided.T * unlabelled) @ decided
        open_between = np.maximum(open_[:, None] + open_ - agreeing, 0)

        value = imputed + _credible_part(correction, (seen + expected) / 2)
        value = np.clip(value, settled - open_, settled + open_)
        unbiased = imputed + correction
        return Estimate(
            Quantity(value, unbiased, variance, np.diag(left_out), settled, open_),
            Quantity(
                _between(value),
                _between(unbiased),
                difference_variance,
                spread_between(left_out) + missed,
                _between(settled),
                open_between,
            ),
            int(labelled.sum()),
        )


def _between(values: Floats) -> Floats:
    return values[:, None] - values


def _credible_part(correction: Floats, covariance: Floats) -> Floats:
    """The correction, shrunk by the share of it that noise explains (positive-part James-Stein).

    What all models share and what tells them apart are shrunk separately.
    """
    shared = np.full(len(correction), correction.mean())
    shared_noise = covariance.mean() * len(correction)
    parts = ((shared, shared_noise), (correction - shared, np.trace(covariance) - shared_noise))
    return np.asarray(sum(part * np.clip(1 - noise / (part @ part or 1.0), 0, 1) for part, noise in parts))
