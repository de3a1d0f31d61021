"""Best of n as weights on the pairs' outcomes, so that the accuracy estimator serves for it too.

Among a prompt's N responses, let one have b others below it and share its score with t, itself included. Its
chance of being the favourite of n that are drawn without replacement is

    c = (C(b + t, n) - C(b, n)) / (t C(N, n))

The favourite beats a response drawn from all N with a chance of 1/2 + sum over i < j of y (c_i - c_j) / 2N.
Accuracy is 1/2 + sum of y sign / (N (N - 1)), so (c_i - c_j) (N - 1) / 2 takes the place of the sign.
"""

import numpy as np
import scipy

from pmdc.core.arrays import Floats, Ints
from pmdc.data.panel import Panel


def pick_chance(below: Ints, tied: Ints, responses: Ints, n: int) -> Floats:
    """c, for each response. Where a prompt has fewer than n responses, all are drawn."""
    sizes, which = np.unique(responses, return_inverse=True)
    # C(k, n) / C(N, n) is the product of (j - n) / j over k < j <= N, which cannot overflow.
    j, size = np.arange(1, sizes.max(initial=0) + 2), sizes[:, None]
    factors = np.where(j <= size, np.maximum(j - np.minimum(n, size), 0) / j, 1.0)
    share = np.cumprod(factors[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((share[which, below + tied] - share[which, below]) / tied)


class Picks:
    """Each response's place among its prompt's, by each model. An unscored response comes last."""

    def __init__(self, panel: Panel) -> None:
        widths = np.diff(panel.offsets)
        self._widths = np.repeat(widths, widths)
        self._below, self._tied = np.empty((2, *panel.scores.shape), np.int32)
        for width in np.unique(widths):
            at = panel.offsets[:-1][widths == width, None] + np.arange(width)
            for model, scores in enumerate(panel.scores):
                block = np.where(np.isnan(scores[at]), -np.inf, scores[at])
                lowest, highest = (scipy.stats.rankdata(block, method, axis=1) for method in ("min", "max"))
                self._below[model, at], self._tied[model, at] = lowest - 1, highest - lowest + 1

    def weights(self, first: Ints, second: Ints, n: int, models: slice = slice(None)) -> Floats:
        """(pairs, models): what stands in for the sign of each model's preference."""
        widths = self._widths[first]
        a, b = (
            pick_chance(self._below[models, at], self._tied[models, at], widths, n) for at in (first, second)
        )
        return np.ascontiguousarray(((a - b) * (widths - 1) / 2).round(14).T)
