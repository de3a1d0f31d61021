"""The labels as a table, less the noise that the reward models and the texts' features can explain.

A ridge regression f predicts a label from its rollout's features. A cell is y - f, plus the mean of f over
every rollout of its window. That has the mean of y however poor f is, as in prediction-powered inference
(arXiv 2311.01453). Each window has its own intercept, so f is not trusted to compare one with another.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.hacking.rollouts import Column, means_by

_RIDGE = 40  # labels' worth of belief that a feature predicts nothing
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Table:
    """Arrays of (rows, windows). A cell without a label is NaN."""

    labels: Floats  # each cell's mean, from 0 to 1
    cells: Floats  # with the explained noise taken out
    influence: Floats  # of every row, labelled or not, on its window's mean of f
    inflation: float  # of variances, for having fitted f on these labels

    def qualities(self) -> tuple[Floats, Floats, Floats]:
        """Each window's, with Wilson's 95% interval for the plain sample that would be as precise."""
        count = np.isfinite(self.cells).sum(axis=0).astype(float)
        count[count == 0] = np.nan
        mean = np.nansum(self.cells, axis=0) / count
        left, whole = (
            np.nansum((each - np.nansum(each, axis=0) / count) ** 2, axis=0) + 1
            for each in (self.cells, self.labels)
        )
        unexplained = self.inflation * np.maximum(left / whole, left.sum() / whole.sum())
        size = 1 / (unexplained / count + (self.influence**2).sum(axis=0) * count / whole)
        plain = np.nansum(self.labels, axis=0) / count
        size *= np.maximum(count * plain * (1 - plain) / whole, 1)  # ties and partial grades vary less
        mean = np.clip(mean, 0, 1)
        centre = (size * mean + _Z**2 / 2) / (size + _Z**2)
        reach = _Z * np.sqrt(size * mean * (1 - mean) + _Z**2 / 4) / (size + _Z**2)
        return mean, np.clip(centre - reach, 0, mean), np.clip(centre + reach, mean, 1)


def table_of(columns: Sequence[Column], labels: Sequence[Floats]) -> Table:
    """`labels` are of each column's first rollouts, with NaN for one that is unusable."""
    known = [np.flatnonzero(np.isfinite(each)) for each in labels]
    parts = [(c.row[at], c.features[at], y[at]) for c, y, at in zip(columns, labels, known, strict=True)]
    x = np.concatenate([x - x.sum(axis=0) / max(len(x), 1) for _, x, _ in parts])
    y = np.concatenate([y - y.sum() / max(len(y), 1) for _, _, y in parts])
    inverse = np.linalg.inv(x.T @ x + _RIDGE * np.eye(x.shape[1]))
    slopes, freedom = inverse @ x.T @ y, np.trace(inverse @ x.T @ x)

    depth = max(rows.max(initial=0) for rows, _, _ in parts) + 1
    influence = np.zeros((max(depth, *(len(each.row_features) for each in columns)), len(columns)))
    raw, cells = np.full((2, depth, len(columns)), np.nan)
    for at, (column, (rows, features, values)) in enumerate(zip(columns, parts, strict=True)):
        if len(rows):
            predicted = column.row_features @ slopes
            level = np.nanmean(predicted)
            influence[: len(predicted), at] = np.nan_to_num(predicted - level) / np.isfinite(predicted).sum()
            both = np.column_stack([values, values - features @ slopes + level])
            raw[:, at], cells[:, at] = means_by(rows, both, depth).T
    return Table(raw, cells, influence, float(1 - freedom / max(len(y), 1)) ** -2)


def counts_at(columns: Sequence[Column], depths: Ints) -> list[int]:
    """How many of each column's rollouts lie within its depth."""
    return [int(np.searchsorted(each.row, depth)) for each, depth in zip(columns, depths, strict=True)]
