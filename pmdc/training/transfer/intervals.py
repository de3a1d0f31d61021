"""95% intervals over test prompts and training seeds, as two crossed random effects.

A bootstrap of two or three seeds would be far too narrow, so each variance is estimated directly, and
Satterthwaite's degrees of freedom widen the interval where the seeds account for much of it.
"""

import math
from dataclasses import dataclass
from typing import Self

import scipy

from pmdc.core.arrays import Floats

Interval = tuple[float, float]

_TAIL = 0.025


@dataclass(frozen=True)
class Measure:
    """A statistic of each seed's model, and each prompt's influence on it."""

    values: Floats  # (seeds,)
    influence: dict[str, Floats]  # by data set: (seeds, prompts), each line summing to zero
    limits: Interval | None = None  # of one prompt's value, for a mean over one data set

    @classmethod
    def mean(cls, data: str, cells: Floats) -> Self:
        """Of shares, from 0 to 1."""
        return cls(cells.mean(1), {data: cells - cells.mean(1, keepdims=True)}, (0, 1))

    @classmethod
    def jackknifed(cls, data: str, values: Floats) -> Self:
        """Each line holds the statistic on all prompts, and then without each in turn."""
        without = values[:, 1:]
        return cls(values[:, 0], {data: (without.shape[1] - 1) * (without.mean(1, keepdims=True) - without)})

    def minus(self, other: "Measure", times: float = 1) -> "Measure":
        """Paired by seed, and by prompt where the two share a data set."""
        influence = dict(self.influence)
        for data, each in other.influence.items():
            influence[data] = influence.get(data, 0) - times * each
        limits = None
        if self.limits and other.limits and len(influence) == 1 and times == 1:
            limits = self.limits[0] - other.limits[1], self.limits[1] - other.limits[0]
        return Measure(self.values - times * other.values, influence, limits)

    @property
    def value(self) -> float:
        return float(self.values.mean())

    @property
    def interval(self) -> Interval:
        variance, critical = self.spread()
        below = above = critical * math.sqrt(variance)
        if self.limits:
            # Prompts that all agree show no variance, yet the sample may have missed this share of others.
            (each,) = self.influence.values()
            missed = 1 - _TAIL ** (1 / each.shape[1])
            below = max(below, missed * (self.value - self.limits[0]))
            above = max(above, missed * (self.limits[1] - self.value))
        return self.value - below, self.value + above

    def spread(self) -> tuple[float, float]:
        """The variance of `value`, and the multiple of its root that makes the interval."""
        seeds = len(self.values)
        by_data = self.influence.values()
        parts = [(each.mean(0).var(ddof=1) / each.shape[1], each.shape[1] - 1) for each in by_data]
        variance = sum(part for part, _ in parts)
        if seeds > 1:
            between = self.values.var(ddof=1) / seeds
            # Two models that differ prompt by prompt show in both terms, and must count once.
            shared = sum(x.var(0, ddof=1).sum() / (seeds * x.shape[1] * (x.shape[1] - 1)) for x in by_data)
            if between > shared:
                variance += between - shared
                parts.append((between, seeds - 1))
        if not variance > 0:
            return float(variance), 0.0
        freedom = variance**2 / sum(part**2 / count for part, count in parts)
        return float(variance), float(scipy.special.stdtrit(max(freedom, 1), 1 - _TAIL))


def ratio_interval(top: Measure, bottom: Measure) -> Interval | None:
    """Fieller's: the ratios r at which `top - r * bottom` is within noise of zero.

    None where `bottom` is not clearly positive, since any ratio could then be right.
    """
    if bottom.interval[0] <= 0:
        return None
    (of_bottom, for_bottom), (of_top, _) = bottom.spread(), top.spread()
    ratio = top.value / bottom.value
    residual, for_residual = top.minus(bottom, ratio).spread()
    covariance = (of_top + ratio**2 * of_bottom - residual) / (2 * ratio) if ratio else 0
    squared = max(for_bottom, for_residual) ** 2
    a = bottom.value**2 - squared * of_bottom
    b = top.value * bottom.value - squared * covariance
    c = top.value**2 - squared * of_top
    if a <= 0:
        return None
    root = math.sqrt(max(b**2 - a * c, 0))
    return (b - root) / a, (b + root) / a
