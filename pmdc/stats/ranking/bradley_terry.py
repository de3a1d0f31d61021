"""The ridge-penalised Bradley-Terry model (Bradley and Terry, 1952), with optional covariates.

    P(a beats b) = logistic(rating[a] - rating[b] + covariates . effects)

The fit maximises the log-likelihood less ridge / 2 * (|ratings|^2 + 0.05 * |effects|^2).
"""

import numpy as np
import scipy

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.newton import maximise

# Effects are penalised less than ratings, so that they get the credit where either would explain the wins.
_EFFECT_PENALTY = 0.05
_RESAMPLES_AT_ONCE = 100


class BradleyTerry:
    """Games between the models numbered `a` and `b`, whose outcomes are given as a's `share` of each win."""

    def __init__(self, models: int, a: Ints, b: Ints, ridge: float, covariates: Floats | None = None) -> None:
        self._models, self._ridge = models, ridge
        # The last step leaves an error of about its square, and steps with covariates are costly.
        self._tolerance = 1e-6 if covariates is None else 1e-3
        # Games that are alike share a row of the design.
        games = np.column_stack([a, b] if covariates is None else [a, b, covariates])
        rows, row_of_game = np.unique(games, axis=0, return_inverse=True)
        self._rows = _sparse_rows(np.ones((len(a), 1)), row_of_game, len(rows))
        size = models + rows.shape[1] - 2
        columns = np.column_stack([rows[:, :2], np.tile(range(models, size), (len(rows), 1))]).astype(int)
        values = np.column_stack([np.tile([1.0, -1.0], (len(rows), 1)), rows[:, 2:]])
        self._design = _sparse_rows(values, columns, size)
        # Each row's part of the Hessian, so that one product serves many resamples.
        self._outer = _sparse_rows(
            values[:, :, None] * values[:, None], columns[:, :, None] * size + columns[:, None], size**2
        )
        self._penalty = ridge * np.repeat([1, _EFFECT_PENALTY], [models, size - models])

    def bootstrap(self, share: Floats, prompt: Ints, draws: int, seed: int) -> tuple[Floats, Floats]:
        """The ratings, and (draws, models) of them with the games' prompts drawn with replacement.

        Resampling a few straight wins can only repeat them. So each draw of one of n prompts has its verdicts
        reversed with a chance of 1 / (n + 2), by Laplace's rule of succession.
        """
        start = self.fit(np.ones((1, len(share))), share)
        distinct, prompt = np.unique(prompt, return_inverse=True)
        n = len(distinct)
        drawing, reversing = np.random.default_rng(seed).spawn(2)
        fitted = []
        for done in range(0, draws, _RESAMPLES_AT_ONCE):
            counts = drawing.multinomial(n, np.full(n, 1 / n), min(_RESAMPLES_AT_ONCE, draws - done))
            reversed_ = reversing.binomial(counts, 1 / (n + 2)) / np.maximum(counts, 1)
            shares = share + reversed_[:, prompt] * (1 - 2 * share)
            fitted.append(self.fit(counts[:, prompt].astype(float), shares, start))
        return start[0, : self._models], np.concatenate(fitted)[:, : self._models]

    def fit(self, weights: Floats, shares: Floats, start: Floats | float = 0.0) -> Floats:
        """The ratings and then the effects, for each row of `weights`."""
        games, wins, size = weights @ self._rows, (weights * shares) @ self._rows, len(self._penalty)

        def derivatives(fitted: Floats, which: Ints) -> tuple[Floats, Floats]:
            chance = 0.5 + 0.5 * np.tanh(fitted @ self._design.T / 2)
            gradient = (wins[which] - games[which] * chance) @ self._design - self._penalty * fitted
            curvature = (games[which] * chance * (1 - chance)) @ self._outer
            return gradient, curvature.reshape(-1, size, size) + np.diag(self._penalty)

        fitted = maximise(
            derivatives,
            lambda step, which: np.abs((games[which] > 0) * (step @ self._design.T)).max(axis=1, initial=0),
            start + np.zeros((len(weights), size)),
            tolerance=self._tolerance,
            failure=f"The Bradley-Terry fit did not converge. Raise `ranking.ridge` above {self._ridge}.",
        )
        # The penalty centres the ratings, but a tiny one only up to rounding.
        fitted[:, : self._models] -= fitted[:, : self._models].mean(axis=1, keepdims=True)
        return fitted


def _sparse_rows(values: Floats, columns: Ints, width: int) -> "scipy.sparse.csr_array":
    starts = np.arange(len(values) + 1) * np.prod(values.shape[1:])
    return scipy.sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(values), width))


def win_matrix(models: int, a: Ints, b: Ints, share: Floats) -> Floats:
    """`wins[i, j]` is how often i beat j."""
    wins = np.zeros((models, models))
    np.add.at(wins, (a, b), share)
    np.add.at(wins, (b, a), 1 - share)
    return wins


def fit(wins: Floats, ridge: float) -> Floats:
    """The ratings that a `win_matrix` gives."""
    a, b = np.nonzero(wins)
    return BradleyTerry(len(wins), a, b, ridge).fit(wins[None, a, b], np.ones(len(a))).ravel()
