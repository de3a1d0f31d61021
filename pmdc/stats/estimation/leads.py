"""One model's lead over another, beyond this pool: what a decision to ship rests on.

A ranking's intervals hold for the pool's own prompts. A lead counts the pool as a sample of prompts as well.
With t a pair's term in the lead, its variance, were there no lead, is

    variance of the estimate in this pool  +  sum over prompts of (sum over the prompt's pairs of t)^2

and it must cross the boundary of `compare` (sequential.py), so that it claims no more than `compare` does.
Two models meet only on the pairs that both scored. Where the leader alone lacks scores, it is taken to get
half of the pairs right and its rival all of them.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.estimation.answers import MOST_UNUSABLE
from pmdc.stats.estimation.disagreements import Evidence
from pmdc.stats.estimation.estimator import Estimator
from pmdc.stats.estimation.hypotheses import ALPHA
from pmdc.stats.estimation.pair_index import Mask
from pmdc.stats.estimation.sampler import Sampler
from pmdc.stats.estimation.sequential import net_win_interval, standard_errors_needed

_POWER = NormalDist().inv_cdf(0.8)  # "probably" is four times in five, were the lead as large as it seems
_MOST_LABELS, _MOST_PROMPTS = 100, 20  # times as many as now; a forecast of more would be a guess


@dataclass(frozen=True)
class Lead:
    """The evidence that one model is more accurate than a rival."""

    evidence: Evidence  # on the pairs that both scored
    unscored: float  # the share of the pool that only the rival scored
    labels_needed: int | None = None  # more, to show the lead: 0 if it is shown, and None if too many
    prompts_needed: int = 0  # more, for those labels to fall on, where this pool is too small


def leads_of(
    model: int,
    sampler: Sampler,
    estimator: Estimator,
    scored: Mask | None = None,
    fair: Mask | None = None,
    weights: Floats | None = None,
) -> dict[int, Lead]:
    """Over each other column of `weights`, which by default are the population's.

    The masks have their shape, and by default hold everywhere. `fair` is false where a model was trained.
    """
    population = sampler.population
    weights = population.weights if weights is None else weights
    scored, fair = (np.ones(weights.shape, bool) if each is None else each for each in (scored, fair))
    own, rivals = weights[:, [model]], weights.shape[1] - 1
    both_fair = fair & fair[:, [model]]
    signs = np.where(both_fair & scored & scored[:, [model]], weights, own)
    unscored = population.mass @ (both_fair & scored & ~scored[:, [model]])
    difference = estimator.estimate(weights=signs).difference
    # The leader is the best of many, so it must also hold against all its rivals at once.
    least_z = NormalDist().inv_cdf(1 - ALPHA / 2 / rivals)
    leads = {}
    for rival in set(range(rivals + 1)) - {model}:
        weight = population.mass * (own[:, 0] - signs[:, rival]) / 2
        value, unbiased = difference.value[model, rival], difference.unbiased[model, rival]
        variance = difference.variance[model, rival] + difference.population_variance[model, rival]
        contest = _Contest(sampler, estimator, np.flatnonzero(weight), weight[weight != 0])
        leads[rival] = contest.lead(value, unbiased, variance, float(unscored[rival]), least_z)
    return leads


@dataclass(frozen=True)
class _Contest:
    """The pairs on which two models disagree, and the most that each can add to the first one's lead."""

    sampler: Sampler
    estimator: Estimator
    pairs: Ints
    weight: Floats

    def lead(self, value: float, unbiased: float, sampling: float, unscored: float, least_z: float) -> Lead:
        answers, judged = self.sampler.answers[self.pairs], self.sampler.judged[self.pairs]
        results, usable = answers * np.sign(self.weight), ~np.isnan(answers)
        wins, losses, ties = (int(np.count_nonzero(results == result)) for result in (1, -1, 0))
        counts = wins, losses, ties, int(np.count_nonzero(judged & ~usable)), len(self.pairs)
        scale = float(np.abs(self.weight).sum())
        if not usable.any():
            untested = Evidence(None if scale else 0.0, -scale, scale, *counts)
            return Lead(untested, unscored)

        prompts, size, direct = self._variances()
        # However well the predictor does, a few labels can only show so much.
        variance = max(sampling + prompts, direct, unbiased**2 / max(wins + losses, 1), 1e-24)
        z = max(standard_errors_needed(max(min(size**2 / variance, wins + losses), 1), ALPHA), least_z)
        ends = [value, unbiased - z * np.sqrt(variance), unbiased + z * np.sqrt(variance)]
        if judged.all():
            prompt = self.sampler.population.prompt[self.pairs][usable]
            exact = net_win_interval(results[usable], np.abs(self.weight[usable]), prompt, ALPHA)
            ends += [scale * end for end in exact]
        low, high = (float(np.clip(end(ends), min(-scale, value), max(scale, value))) for end in (min, max))
        evidence = Evidence(float(value), low, high, *counts)
        if evidence.unusable > MOST_UNUSABLE * evidence.labels:
            return Lead(evidence, unscored)
        if low > unscored / 2:
            return Lead(evidence, unscored, 0)
        z = max(standard_errors_needed(max(size**2 / max(prompts, 1e-24), 10), ALPHA), least_z)
        return Lead(evidence, unscored, *self._forecast(value - unscored / 2, z, variance - prompts, prompts))

    def _variances(self) -> tuple[float, float, float]:
        """That from the prompts alone, the weight of the pairs with a winner, and the whole variance as the
        sample shows it, which also holds the errors that one prompt's pairs share."""
        prediction, pairs, weight = self.estimator.prediction, self.pairs, self.weight
        judged, answers = self.sampler.judged[pairs], np.nan_to_num(self.sampler.answers[pairs])
        imputed = np.where(judged, answers, prediction.mean[pairs])
        decisive = np.where(judged, answers != 0, 1 - prediction.tie[pairs])
        chance = self.estimator.chance[pairs]
        corrected = imputed + self.estimator.errors[pairs] * (1 / np.where(chance > 0, chance, 1) - 1)
        prompt = np.unique(self.sampler.population.prompt[pairs], return_inverse=True)[1]

        def squares(terms: Floats) -> float:
            return float(max(terms @ terms, (np.bincount(prompt, terms) ** 2).sum()))

        unseen = float(weight**2 @ np.maximum(decisive - imputed**2, 0))
        return (
            squares(weight * imputed) + unseen,
            float(np.abs(weight) @ decisive),
            squares(weight * corrected),
        )

    def _forecast(self, lead: float, z: float, sampling: float, of_prompts: float) -> tuple[int | None, int]:
        """The labels and prompts needed. With n of N pairs labelled, `sampling` goes as 1/n - 1/N."""
        population = self.sampler.population
        unknown = ~population.known & (population.mass > 0)
        labels = max(int(np.count_nonzero((self.estimator.chance > 0) & unknown)), 1)
        pairs = int(np.count_nonzero(unknown))
        if not self.sampler.judged[self.pairs].all() and labels < pairs:
            totals = np.arange(labels + 1, min(pairs, _MOST_LABELS * labels) + 1)
            left = sampling * (1 / totals - 1 / pairs) / (1 / labels - 1 / pairs)
            enough = lead - _POWER * np.sqrt(left) > z * np.sqrt(left + of_prompts)
            if enough.any():
                return int(totals[enough.argmax()]) - labels, 0
        # Both variances fall in proportion when the pool and its labels grow together.
        growth = (sampling + of_prompts) * ((z + _POWER) / max(lead, 1e-12)) ** 2
        if growth > _MOST_PROMPTS:
            return None, 0
        more = max(growth - 1, 0.1)
        return int(np.ceil(more * labels)), int(np.ceil(more * len(np.unique(population.prompt))))
