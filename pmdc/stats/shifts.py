"""Whether shares differ by more than the draw of prompts and of labels explains."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self, TypeVar

Key = TypeVar("Key")

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Share:
    """A mean over `units` independent things, such as prompts, each of which gives from 0 to 1."""

    value: float
    units: float
    variance: float = 0.0  # from labelling only some of their pairs

    @classmethod
    def within(cls, value: float, low: float, high: float, units: float) -> Self:
        """From a 95% interval that holds for those units alone."""
        return cls(value, units, ((high - low) / 2 / _Z) ** 2)


def shifted(before: Mapping[Key, Share], after: Mapping[Key, Share], alpha: float) -> list[Key]:
    """Largest first. Where none truly moved, any is named with a chance of at most `alpha` (Bonferroni)."""
    scores = {key: _score(before[key], now) for key, now in after.items() if key in before}
    least = NormalDist().inv_cdf(1 - alpha / 2 / max(len(scores), 1))
    return sorted((key for key in scores if scores[key] > least), key=lambda key: -scores[key])


def could_be_chance(first: float, second: float, pairs: int) -> bool:
    """Of the gap between two accuracies on the same pairs. They differ only where just one is right."""
    differing = min(first + second, 2 - first - second)
    return (first - second) ** 2 * pairs <= _Z**2 * differing


def _score(before: Share, after: Share) -> float:
    """The score test of two proportions. No mean of things from 0 to 1 varies more than a proportion does."""
    if not (before.units and after.units):
        return 0.0
    mean = (before.value * before.units + after.value * after.units) / (before.units + after.units)
    variance = mean * (1 - mean) * (1 / before.units + 1 / after.units) + before.variance + after.variance
    return abs(after.value - before.value) / math.sqrt(variance) if variance > 0 else 0.0
