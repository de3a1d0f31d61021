"""One model's lead over another on many nights' labels, with an interval that holds however often one looks.

The lead is the share of the pool on which the two disagree, times the first one's net win rate there, which
has the confidence sequence of sequential.py. Each label is weighted by the inverse of its chance, and each
night by how thickly it was labelled. Nights whose labels were aimed at these two models are far more precise
than the others, so each of the two groups counts as its effective size (Kish).
"""

from statistics import NormalDist

import numpy as np

from pmdc.core.arrays import Floats
from pmdc.stats.estimation.disagreements import Evidence
from pmdc.stats.estimation.pooled import Pooled
from pmdc.stats.estimation.sequential import net_win_interval, standard_errors_needed

LEAST_GAP = 0.01  # a forecast is for a difference of at least this, since none settles a difference of zero

_POWER = NormalDist().inv_cdf(0.8)
_SIZES = np.geomspace(4, 1e8, 400)


class Contest:
    """The labelled pairs on which two models disagree."""

    def __init__(self, pooled: Pooled, model: int, rival: int, *, is_incumbent: bool = False) -> None:
        """`is_incumbent` says that the rival is the one that `pool` was given."""
        labels, strata = pooled.labels, pooled.strata
        shared = labels.measured[:, model] & labels.measured[:, rival]
        counts = labels.counts[:, model] & labels.counts[:, rival]
        gap = (labels.weights[:, model] - labels.weights[:, rival]) / 2 * counts
        played = strata.measured[:, model] & strata.measured[:, rival]
        prompts = strata.mass @ played or 1.0
        self.nights = len(np.unique(strata.night[played]))
        self.is_whole = bool(played.all() and counts.all())  # so that the ranking's difference is this lead
        self.unscored = float(labels.stands_for @ (shared & labels.counts[:, rival] & ~counts) / prompts)

        # The share on which they disagree is known exactly for the nights that both played.
        exact = ~np.isnan(strata.apart[:, model]) & played & is_incumbent
        known_on = float(strata.mass @ exact)
        sampled_on = _effective_size(labels.stands_for[shared])
        known = float(strata.apart[exact, model].sum() / (known_on or 1.0))
        sampled = float(labels.stands_for @ np.abs(gap) / prompts)
        self.share = (known or sampled) if known_on > sampled_on else (sampled or known)
        self.are_alike = bool(known_on and not self.share)
        size = max(known_on, sampled_on, 1e-9)
        self._most_share = min(self.share + np.sqrt(self.share / size) + 3 / size, max(self.share, 1.0))

        weights = labels.stands_for * labels.density * np.abs(gap) * ~np.isnan(labels.answer)
        aimed_at = labels.aimed_at[:, model] & labels.aimed_at[:, rival]
        for group in (aimed_at, ~aimed_at):
            weights[group] *= weights[group].sum() / (weights[group] @ weights[group] or 1.0)
        latest = aimed_at if weights[aimed_at].any() else shared
        # Effective labels here for each that is bought, in any domain.
        self._yield = weights[latest].sum() / max(np.count_nonzero(latest), 1) or self.share
        self._yield *= max(len(gap), 1) / pooled.size

        rows = np.flatnonzero(gap)
        _, first, pair = np.unique(labels.key[rows], return_index=True, return_inverse=True)
        once = rows[first]
        results = labels.answer[once] * np.sign(gap[once])
        usable = ~np.isnan(results)
        self._results, self._prompt = results[usable], labels.prompt[once][usable].view(np.int64)
        self._weights = np.bincount(pair, weights[rows])[usable].astype(np.float64)
        self._unusable = int(np.count_nonzero(~usable))
        self._contested = round(float(np.sum(1 / (labels.chance * labels.inclusion)[once])))

    def evidence(self, alpha: float, difference: float | None = None) -> Evidence:
        """Each end fails with a chance of `alpha`. The interval is stretched to hold a given `difference`."""
        low, high = net_win_interval(self._results, self._weights, self._prompt, alpha)
        most = self._most_share
        low, high = low * (most if low < 0 else self.share), high * (most if high > 0 else self.share)
        if not len(self._results):
            difference = None if self.share or self._unusable or not self.nights else 0.0
        elif difference is None:
            difference = self.share * float(np.average(self._results, weights=self._weights))
        if difference is not None:
            low, high = min(low, difference), max(high, difference)
        wins, losses, ties = (int(np.count_nonzero(self._results == result)) for result in (1, -1, 0))
        return Evidence(
            difference, max(low, -1.0), min(high, 1.0), wins, losses, ties, self._unusable, self._contested
        )

    def labels_needed(self, gap: float, alpha: float) -> int | None:
        """More labels that would show, four times in five, a lead that is `gap` from where the line is."""
        if not self.share:
            return None
        rate = min(max(gap, LEAST_GAP) / self.share, 1.0)
        variance = (np.count_nonzero(self._results) + 2) / (len(self._results) + 2)
        boundaries = np.array([standard_errors_needed(size * variance, alpha) for size in _SIZES])
        enough = rate * np.sqrt(_SIZES / variance) > boundaries + _POWER
        have = _effective_size(self._weights)
        more = max(_SIZES[enough.argmax()] - have, have / 10, 1) / self._yield
        return int(np.ceil(float(f"{more:.2g}")))


def _effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights or 1.0))
