"""What a sample of gold labels shows of the judge, each figure with its 95% interval."""

from dataclasses import dataclass

import numpy as np
import scipy

from pmdc.core.arrays import Floats
from pmdc.data.panel import Panel
from pmdc.stats.estimation.estimator import ALPHA, Estimator
from pmdc.stats.estimation.sampler import Sampler
from pmdc.stats.style import STYLES, style_gaps

_FEWEST_PAIRS = 5  # that differ in a style, for it to be reported


@dataclass(frozen=True)
class Figure:
    """An estimate, its interval, and the gold labels that it rests on."""

    value: float
    low: float
    high: float
    labels: int


def agreement(sampler: Sampler, votes: Floats, *, contested: bool = False) -> Figure | None:
    """On the pairs that gold finds a winner in, where a tie or an unusable vote counts half.

    With `contested`, a pair weighs as many times as there are two models that prefer opposite sides of it.
    """
    answers, signs = np.nan_to_num(sampler.answers), sampler.population.signs
    weights = _weights(sampler, votes) * (answers != 0)
    if contested:
        weights *= (signs > 0).sum(axis=1) * (signs < 0).sum(axis=1)
    return proportion((1 + answers * np.nan_to_num(votes)) / 2, weights)


def proportion(shares: Floats, weights: Floats) -> Figure | None:
    """A weighted mean, with Clopper and Pearson's interval at Kish's size (Korn and Graubard, 1998)."""
    if not weights.any():
        return None
    value = float(weights @ shares / weights.sum())
    size = weights.sum() ** 2 / (weights @ weights)
    hits, misses = (max(size * share, 1e-9) for share in (value, 1 - value))
    low, high = scipy.stats.beta.ppf([ALPHA / 2, 1 - ALPHA / 2], [hits, hits + 1], [misses + 1, misses])
    return Figure(value, float(low), float(high), int(np.count_nonzero(weights)))


def favouritism(panel: Panel, sampler: Sampler, votes: Floats) -> dict[str, Figure]:
    """For each style, how much more often than gold the judge prefers the response that has more of it.

    The intervals hold for all the styles at once. They add one discordant pair on each side (Bonett and
    Price, 2012), so that a few pairs on which the two agree do not look certain.
    """
    weights, population = _weights(sampler, votes), sampler.population
    pairs = np.flatnonzero(weights)
    sides = np.sign(style_gaps(panel, population.first[pairs], population.second[pairs]))
    z, figures = (
        scipy.stats.norm.isf(ALPHA / 2 / max(int((np.abs(sides).sum(axis=0) >= _FEWEST_PAIRS).sum()), 1)),
        {},
    )
    for style, side in zip(STYLES, sides.T, strict=True):
        if np.count_nonzero(side) >= _FEWEST_PAIRS:
            excess, share = (
                (side * (votes - sampler.answers)[pairs] / 2)[side != 0],
                weights[pairs][side != 0],
            )
            value, added = float(share @ excess / share.sum()), share @ share / share.sum()
            excess, share = np.append(excess, [1, -1]), np.append(share, [added, added])
            centre = share @ excess / share.sum()
            margin = z * np.linalg.norm(share * (excess - centre)) / share.sum()
            low, high = np.clip([min(centre - margin, value), max(centre + margin, value)], -1, 1)
            figures[style] = Figure(value, float(low), float(high), int(np.count_nonzero(side)))
    return figures


def worth(sampler: Sampler, with_judge: Estimator, without: Estimator) -> Figure | None:
    """How many more gold labels would measure the models' differences as well without the judge.

    The variance goes as 1/n - 1/N. The two variances are sums over the same labels, so the interval of their
    ratio is the delta method's. Nothing is worth less than none.
    """
    population, chance = sampler.population, with_judge.chance
    spread = population.signs.var(axis=1)
    factor = spread * population.mass**2 * (1 - chance) / np.where(chance > 0, chance, 1) ** 2
    helped, unhelped = (factor * each.errors**2 for each in (with_judge, without))
    total = helped.sum() + spread @ with_judge.control.variance
    if not total or not unhelped.any():
        return None
    margin = scipy.stats.norm.isf(ALPHA / 2) * np.linalg.norm(unhelped / unhelped.sum() - helped / total)
    ratios = unhelped.sum() / total * np.exp([0, -margin, margin])
    unknown = ~population.known & (population.mass > 0)
    labels, rest = int(np.count_nonzero((chance > 0) & unknown)), 1 / np.count_nonzero(unknown)
    value, low, high = np.maximum(1 / ((1 / labels - rest) / ratios + rest) - labels, 0).tolist()
    return Figure(value, low, high, labels)


def _weights(sampler: Sampler, votes: Floats) -> Floats:
    """The share of the pool that each pair with both verdicts stands for."""
    chance = sampler.chances()
    has_both = (chance > 0) & ~np.isnan(sampler.answers) & ~np.isnan(votes)
    return np.asarray(np.divide(sampler.population.mass, chance, out=np.zeros_like(chance), where=has_both))
