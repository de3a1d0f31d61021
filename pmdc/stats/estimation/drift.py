"""Whether recent nights contradict older ones.

The latest 1, 2, 4, ... nights are set against those before them, in each model's accuracy and in its lead
over one reference. The nights count as samples of prompts, and all the tests share one level (Bonferroni).
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from pmdc.core.arrays import Floats
from pmdc.stats.estimation.pooled import Labels, summed_by

_ALPHA = 0.01  # each night


@dataclass(frozen=True)
class Drift:
    """A figure that differs beyond noise between the recent nights and the older ones."""

    model: int
    is_lead: bool  # or else its accuracy
    since: int  # the first of the recent nights
    recent: float
    older: float
    z: float


def find_drift(labels: Labels, reference: int) -> list[Drift]:
    """The clearest first."""
    labels = labels[~np.isnan(labels.answer)] if np.isnan(labels.answer).any() else labels
    nights, models = np.flatnonzero(np.bincount(labels.night)), labels.weights.shape[1]
    if len(nights) < 2:
        return []
    agreement = labels.weights * labels.answer[:, None] / 2
    counts = np.hstack([labels.counts, labels.counts & labels.counts[:, [reference]]])
    size = counts * (labels.stands_for * labels.density)[:, None]
    total = size * np.hstack([0.5 + agreement, agreement - agreement[:, [reference]]])
    mean = total.sum(axis=0) / np.maximum(size.sum(axis=0), 1e-12)

    # A prompt's pairs are not independent, so their terms are added before they are squared.
    prompt = labels.night * len(labels.night) + (pl.Series(labels.prompt).rank("dense").to_numpy() - 1)
    size, errors = summed_by(prompt, size), summed_by(prompt, total - mean * size)
    night = pl.Series(prompt).unique().sort().to_numpy() // len(labels.night)
    by_night = np.stack([summed_by(night, each) for each in (size, errors, errors**2, size**2)])
    overall = by_night.sum(axis=1)

    def moments(sums: Floats) -> tuple[Floats, Floats]:
        """A few labels that all fall one way look precise, so all the nights' variance is a floor."""
        variance = np.maximum(sums[2], overall[2] * sums[3] / np.maximum(overall[3], 1e-24))
        weight = np.maximum(sums[0], 1e-12)
        return mean + sums[1] / weight, np.where(sums[0] > 0, variance / weight**2, np.inf)

    splits = len(nights) - 2 ** np.arange(int(np.log2(len(nights) - 1)) + 1)
    limit = NormalDist().inv_cdf(1 - _ALPHA / 2 / len(splits) / (2 * models - 1))
    found: dict[int, Drift] = {}
    best = np.zeros(2 * models)
    for split in splits:
        before, after = (part.sum(axis=1) for part in np.split(by_night, [split], 1))
        (older, one), (recent, other) = moments(before), moments(after)
        z = np.abs(recent - older) / np.sqrt(np.maximum(one + other, 1e-12))
        # A sharp turn inflates its own variance, so it is dated by the squares that the split explains.
        explained = (recent - older) ** 2 * before[0] * after[0]
        for at in np.flatnonzero((z > limit) & (explained > best)).tolist():
            found[at] = Drift(at % models, at >= models, int(nights[split]), recent[at], older[at], z[at])
            best[at] = explained[at]
    return sorted(found.values(), key=lambda drift: -drift.z)
