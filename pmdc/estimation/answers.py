"""The oracle's outcomes as numbers."""

from collections.abc import Callable, Sequence

import numpy as np

from pmdc.oracles.pairs import SHARE_OF_A
from pmdc.panel import Floats, Ints

Ask = Callable[[Ints, Ints], Sequence[str | None]]
"""Outcomes for pairs of positions. None is pending: it waits for a person or for the spending cap."""

MOST_UNUSABLE = 0.2


def answers_of(outcomes: Sequence[str | None]) -> Floats:
    """1 if the first response won, -1 if it lost, 0 for a tie or an unusable verdict, NaN if pending."""
    return np.array([np.nan if each is None else 2 * SHARE_OF_A.get(each, 0.5) - 1 for each in outcomes])


def count_unusable(outcomes: Sequence[str | None]) -> int:
    return sum(each is not None and each not in SHARE_OF_A for each in outcomes)
