"""Estimates whose intervals resample prompts."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import scipy

from pmdc.core.arrays import Floats
from pmdc.diagnostics.settings import FEWEST_PROMPTS

_RESAMPLES = 1_000

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-np.inf, np.inf)


@lru_cache(maxsize=8)
def resamples(prompts: int, stream: int = 0) -> Floats:
    """How often each prompt is drawn, (1 + resamples, prompts). The first row is the sample itself.

    Samples that are independent of each other take different streams.
    """
    drawn = np.random.default_rng(stream).integers(max(prompts, 1), size=(_RESAMPLES, prompts))
    return np.array([np.ones(prompts), *(np.bincount(row, minlength=prompts) for row in drawn)])


def quotient(above: Floats, below: Floats) -> Floats:
    """NaN where `below` is zero."""
    return above / np.where(below == 0, np.nan, below)


@dataclass(frozen=True)
class Estimate:
    """A statistic, on the sample and on each resample."""

    values: Floats  # the statistic for each row of `resamples`
    prompts: int
    bounds: Bounds = UNBOUNDED

    @classmethod
    def mean(cls, by_prompt: Floats, bounds: Bounds = UNBOUNDED) -> Self:
        """Leaves out the prompts that are NaN."""
        return cls.ratio(by_prompt, np.ones(len(by_prompt)), bounds)

    @classmethod
    def ratio(cls, above: Floats, below: Floats, bounds: Bounds = UNBOUNDED) -> Self:
        """Of two sums over prompts."""
        known = np.isfinite(above) & np.isfinite(below)
        counts = resamples(int(known.sum()))
        values = quotient(counts @ above[known], counts @ below[known])
        return cls(values, int(np.count_nonzero(below[known])), bounds)

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def usable(self) -> bool:
        return self.prompts >= FEWEST_PROMPTS and bool(np.isfinite(self.value))

    def interval(self, error_rate: float) -> Bounds:
        """Spans the percentile interval, which follows skew, and Student's, which allows for few prompts."""
        draws = self.values[np.isfinite(self.values)]
        freedom = self.prompts - 1
        reach = (
            scipy.special.stdtrit(freedom, 1 - error_rate / 2) * draws.std() * np.sqrt(self.prompts / freedom)
        )
        if self.bounds != UNBOUNDED:
            # Resampling cannot show a kind of prompt that the sample missed: ten right of ten is not 100%.
            reach = max(reach, 1 - (error_rate / 2) ** (1 / self.prompts))
        low, high = np.quantile(draws, [error_rate / 2, 1 - error_rate / 2])
        low, high = np.clip([min(low, self.value - reach), max(high, self.value + reach)], *self.bounds)
        return min(float(low), self.value), max(float(high), self.value)
