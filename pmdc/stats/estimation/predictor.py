"""Predicts the oracle's answer from the models' scores: a ridge logistic model with ties (Davidson, 1970).

    win : loss : tie = exp(x . b) : exp(-x . b) : exp(z . c)

x changes sign with the pair's order and z does not. Both are scaled so that every coefficient's prior is
N(mean, 1). A labelled pair is predicted as if its label were unknown (one Newton step, as in Rad and Maleki,
2020), because neither its chance of being drawn nor the prediction that it corrects may depend on its answer.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy

from pmdc.core.arrays import Floats, Ints
from pmdc.data.panel import Panel
from pmdc.stats.estimation.population import Population
from pmdc.stats.newton import maximise

# Prior standard deviations, in half log-odds. Those of single models are shared out among the roster.
_CONSENSUS_MEAN, _CONSENSUS = 1.0, 0.5
_STANDING, _GAP, _WEIGHT = 1.5, 0.7, 0.3
_TIE_RATE, _TIE_SLOPE = 3.0, 0.3

# However sure the predictor is of a pair, it keeps this share of the average variance.
_LEAST_VARIANCE = 0.25

# An oracle that errs on easy pairs too puts a ceiling on every prediction, which a logistic curve lacks. So
# curves of several ceilings and slopes are averaged, each by how well it predicts the held-out labels.
_CEILINGS, _SLOPES = (grid.ravel() for grid in np.meshgrid([1.0, 0.8, 0.6], [0.6, 1.0, 1.7, 3.0]))
_CURVE_LOG_PRIOR = 3 * np.log(_CEILINGS) - (np.log(_SLOPES * _CEILINGS) / 0.4) ** 2 / 2


@dataclass(frozen=True)
class Features:
    """What the predictor knows of each pair, as (pairs, columns). The consensus is the first column of x."""

    winning: Floats  # x
    tying: Floats  # z


@dataclass(frozen=True)
class Control:
    """A control variate: a part of the prediction's errors that a second, larger sample has measured."""

    explained: Floats  # of the error of each labelled pair outside that sample
    total: Floats  # each of its pairs' term in the estimate of mass * explained, summed over all outside it
    variance: Floats  # of those terms


@dataclass(frozen=True)
class Prediction:
    """Of each pair's answer: 1, 0 or -1."""

    mean: Floats
    variance: Floats
    tie: Floats  # its chance
    control: Control | None = None


Predictor = Callable[[Floats], Prediction]
"""From the answers so far, which are NaN where a pair has no usable label."""


def from_scores(panel: Panel, population: Population) -> Predictor:
    features = features_of(panel, population)
    return lambda answers: Fit(features, answers).prediction(population.mass)


def features_of(panel: Panel, population: Population) -> Features:
    gaps, first, second = np.empty((3, *population.signs.shape))
    ease = np.zeros(panel.prompts.height)
    for model, scores in enumerate(panel.scores):
        gap = np.nan_to_num(scores[population.first] - scores[population.second])
        gap *= population.signs[:, model] != 0
        typical = np.median(np.abs(gap[gap != 0])) if gap.any() else np.inf
        gaps[:, model] = np.tanh(gap / (1.5 * typical))
        # A response's standing among its prompt's others says more than one gap can.
        scored = np.add.reduceat(~np.isnan(scores), panel.offsets[:-1], dtype=np.int64)
        means = np.add.reduceat(np.nan_to_num(scores), panel.offsets[:-1]) / np.maximum(scored, 1)
        ease += pl.Series(means).rank().to_numpy()
        centre = means[population.prompt]
        for standing, positions in ((first, population.first), (second, population.second)):
            standing[:, model] = np.tanh(np.nan_to_num(scores[positions] - centre) / (2 * typical))
    leads = first - second
    votes = _votes(leads)
    consensus = _standardised(leads @ votes)
    level = (first + second) @ votes / _size(np.concatenate([first @ votes, second @ votes]))
    shared = np.sqrt(len(panel.models))
    winning = np.column_stack([_CONSENSUS * consensus, _STANDING / shared * leads, _GAP / shared * gaps])
    if population.weights is not population.signs:  # errors that follow these would bias the estimate most
        weights = _WEIGHT / shared * population.weights / _size(population.weights)
        winning = np.column_stack([winning, weights])
    # Ties are common where a prompt's responses are all right or all wrong.
    ease = _standardised(ease - ease.mean())[population.prompt]
    signs_of_a_tie = np.column_stack([level, np.abs(consensus), ease, ease**2 - 1])
    return Features(
        winning, np.column_stack([np.full(len(population), _TIE_RATE), _TIE_SLOPE * signs_of_a_tie])
    )


def _votes(leads: Floats) -> Floats:
    """Near-copies share one vote, so that many checkpoints of one model do not become the consensus."""
    products = leads.T @ leads
    sizes = np.sqrt(np.maximum(np.diag(products), 1e-12))
    likeness = np.clip(products / np.outer(sizes, sizes), 0, 1) ** 8
    return np.asarray(1 / np.maximum(likeness.sum(axis=1), 1))


def _size(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2))) or 1.0


def _standardised(values: Floats) -> Floats:
    return np.clip(values / _size(values), -4, 4)


class Fit:
    """The model, fitted to the answers that are not NaN."""

    def __init__(self, features: Features, answers: Floats) -> None:
        labelled = self._labelled = np.flatnonzero(~np.isnan(answers))
        self._features, answers = features, answers[labelled]
        split = features.winning.shape[1]
        rows = np.zeros((len(labelled), 2, split + features.tying.shape[1]))
        rows[:, 0, :split], rows[:, 1, split:] = features.winning[labelled], features.tying[labelled]
        self._mode, influence = _fit(rows, np.column_stack([answers, answers == 0]))
        self._held_out = self._mode - influence
        curves = _CEILINGS * np.tanh(_SLOPES * self._log_odds(features)[labelled, :1])
        log_likelihood = np.log1p(0.999 * answers[:, None] * curves)
        log_posterior = _CURVE_LOG_PRIOR + log_likelihood.sum(axis=0)
        self._curves = scipy.special.softmax(log_posterior)
        self._held_out_curves = scipy.special.softmax(log_posterior - log_likelihood, axis=1)

    def prediction(self, mass: Floats) -> Prediction:
        mean, tie = self.moments(self._features)
        return Prediction(mean, variance_of(mean, tie, mass), tie)

    def moments(self, features: Features) -> tuple[Floats, Floats]:
        """The expected answer and the chance of a tie, had the pairs these features."""
        log_odds = self._log_odds(features)
        tie = _moments(log_odds)[1]
        curves = _CEILINGS * np.tanh(_SLOPES * log_odds[:, :1])
        unless_tied = curves @ self._curves
        unless_tied[self._labelled] = (curves[self._labelled] * self._held_out_curves).sum(axis=1)
        return (1 - tie) * unless_tied, tie

    def _log_odds(self, features: Features) -> Floats:
        split, columns = features.winning.shape[1], []
        for values, part in ((features.winning, slice(split)), (features.tying, slice(split, None))):
            columns.append(values @ self._mode[part])
            columns[-1][self._labelled] = (values[self._labelled] * self._held_out[:, part]).sum(axis=1)
        return np.column_stack(columns)


def variance_of(mean: Floats, tie: Floats, mass: Floats, explained: Floats | float = 0.0) -> Floats:
    """Of each answer about its prediction, less the part that a control variate takes away."""
    variance = np.maximum(1 - tie - mean**2 - explained, 1e-4)
    return np.asarray((1 - _LEAST_VARIANCE) * variance + _LEAST_VARIANCE * (mass @ variance))


def _moments(log_odds: Floats) -> tuple[Floats, Floats]:
    """The expected answer, and the chance of a tie."""
    win, tie = np.exp(np.clip(log_odds, -30, 30)).T
    total = win + 1 / win + tie
    return (win - 1 / win) / total, tie / total


def _fit(rows: Floats, observed: Floats) -> tuple[Floats, Floats]:
    """The posterior mode, and how far each label moved it."""
    identity = np.eye(rows.shape[2])
    flat, prior = rows.reshape(-1, len(identity)), _CONSENSUS_MEAN / _CONSENSUS * identity[0]

    def terms(coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        mean, tie = _moments(rows @ coefficients)
        curvature = np.array([[1 - tie - mean**2, -mean * tie], [-mean * tie, tie * (1 - tie)]]).T
        hessian = identity + flat.T @ (curvature @ rows).reshape(flat.shape)
        return observed - np.column_stack([mean, tie]), curvature, hessian

    def derivatives(fitted: Floats, _: Ints) -> tuple[Floats, Floats]:
        residual, _curvature, hessian = terms(fitted[0])
        return residual.ravel() @ flat - (fitted - prior), hessian

    [mode] = maximise(
        derivatives,
        lambda step, _: 2 * np.abs(step @ flat.T).max(axis=1, initial=0),
        prior[None],
        tolerance=1e-6,
        failure="The accuracy predictor did not converge. Change `seed` or `estimate.budget`.",
    )
    residual, curvature, hessian = terms(mode)
    directions = (flat @ np.linalg.inv(hessian)).reshape(rows.shape)
    leverage = directions @ rows.swapaxes(1, 2)
    steps = np.linalg.solve(np.eye(2) - curvature @ leverage, residual[..., None])
    return mode, (directions * steps).sum(axis=1)
