"""Tests whether the latest window's quality is below an earlier one's, and bounds how far.

Row i gives x(i) = sum over earlier windows s of p(i, s) y(i, s), less y(i, latest). The share p(i, s) is the
chance that s is the peak, and w(i) is the row's weight. Both are worked out from the rows above i. If quality
never fell, x(i) has a mean of at most zero whatever they are, so the numerator of

    z = sum of w(i) x(i) / sqrt(sum of w(i)^2 var x(i))

is a supermartingale, and the search for the peak needs no correction for multiple tests. This is an adaptive
combination test (Lehmacher and Wassmer, 1999), a row at a time. Its level holds in the limit of many rows, by
the martingale central limit theorem. Looks share ALPHA by a spending function (Lan and DeMets, 1983).
"""

from dataclasses import dataclass

import numpy as np
import scipy

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.hacking.curve import fit_curve
from pmdc.stats.hacking.table import Table

ALPHA = 0.05
MARGIN = 0.1  # the fall that the test is aimed at, and that a healthy run is shown not to have had
FEWEST_ROWS = 8

_HALF_SPENT_AT = 2  # comparisons
_LEAST_WEIGHT = 0.1
_REFITS = 12
_PARTS = 3


@dataclass(frozen=True)
class Difference:
    """A difference in quality. Each bound fails with a chance of ALPHA, at one look."""

    value: float = np.nan
    low: float = -1.0
    high: float = 1.0
    z: float = 0.0


@dataclass(frozen=True)
class Evidence:
    """What a table of labels says of its last window."""

    has_fallen: bool
    fall: Difference  # from the windows likely to be the peak
    most_fallen: (
        float  # an upper bound on that, and on the fall from the best window and each third of the run
    )
    gain: Difference  # over the first third
    best: int  # window

    @property
    def is_healthy(self) -> bool:
        """A run that is not shown to have gained is held to half the margin."""
        return not self.has_fallen and self.most_fallen < (MARGIN if self.gain.low > 0 else MARGIN / 2)


def alpha_spent(comparisons: int) -> float:
    """In all, by the time that this many windows have followed the first. It never reaches ALPHA."""
    return ALPHA * comparisons / (comparisons + _HALF_SPENT_AT)


def weigh(table: Table, alpha: float) -> Evidence:
    """`alpha` is this look's share of ALPHA."""
    cells = table.cells
    seen = np.isfinite(cells)
    shares, weights = _aim(cells)
    fall = _difference(table, shares, weights)
    labelled = np.flatnonzero(seen[:, :-1].any(axis=0))
    parts = [_fall_from(table, part) for part in np.array_split(labelled, min(_PARTS, len(labelled)) or 1)]
    loss, smoothed = parts[0], fit_curve(cells).mean
    # Chosen with hindsight, which can only raise its bound.
    peak = _fall_from(table, labelled[np.argsort(smoothed[labelled])[-1:]])
    has_fallen = bool(fall.z > scipy.special.ndtri(1 - alpha))
    candidates = seen.any(axis=0) & np.append(np.ones(seen.shape[1] - 1, bool), not has_fallen)
    return Evidence(
        has_fallen,
        fall,
        max(each.high for each in (fall, peak, *parts)),
        Difference(-loss.value, -loss.high, -loss.low, -loss.z),
        int(np.where(candidates, smoothed, -np.inf).argmax()),
    )


def _aim(cells: Floats) -> tuple[Floats, Floats]:
    """Each row's shares and weight. The weight is its signal over its variance, were the fall MARGIN."""
    seen = np.isfinite(cells[:, :-1])
    shares, weights = np.zeros(seen.shape), np.zeros(len(cells))
    edges = np.unique(np.geomspace(FEWEST_ROWS, max(len(cells), FEWEST_ROWS), _REFITS).round().astype(int))
    for start, end in zip([0, *edges[:-1]], edges, strict=True):
        curve = fit_curve(cells[:start])
        chances = seen[start:end] * curve.peak_chances(np.append(np.ones(seen.shape[1]), 0))[:-1]
        shares[start:end] = own = chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-12)
        shortfall = curve.draws[:, :-1].max(axis=1).mean() - own @ curve.draws[:, :-1].mean(axis=0)
        weights[start:end] = np.maximum(1 - shortfall / (2 * MARGIN), _LEAST_WEIGHT) / (
            1 + (own**2).sum(axis=1)
        )
    return shares, weights


def _fall_from(table: Table, windows: Ints) -> Difference:
    """From these windows' mean. The narrower of comparing row by row, and using the latest's every row."""
    seen = np.isfinite(table.cells)
    earlier = seen * np.isin(np.arange(seen.shape[1]), windows)
    by_row = _difference(table, earlier[:, :-1], np.ones(len(seen)))
    rows = min(earlier.any(axis=1).sum(), seen[:, -1].sum())
    if min(earlier.sum(), seen[:, -1].sum()) < FEWEST_ROWS or rows < FEWEST_ROWS // 2:
        return by_row
    signed = earlier / earlier.sum()
    signed[:, -1] = seen[:, -1] / -seen[:, -1].sum()
    cells = np.nan_to_num(table.cells)
    value, residuals = (signed * cells).sum(), cells - cells.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    parts = table.influence @ signed.sum(axis=0)
    parts[: len(seen)] += (signed * residuals).sum(axis=1) * np.sqrt(table.inflation * rows / (rows - 1))
    error = np.sqrt(parts @ parts + (signed.max() ** 2 + signed.min() ** 2) / 2)
    reach = float(scipy.special.stdtrit(rows - 1, 1 - ALPHA) * error)
    pooled = Difference(float(value), float(value - reach), float(value + reach), float(value / error))
    return min(by_row, pooled, key=lambda each: each.high - each.low)


def _difference(table: Table, shares: Floats, weights: Floats) -> Difference:
    """The earlier windows, mixed by each row's shares, less the last."""
    rows = np.flatnonzero(np.isfinite(table.cells[:, -1]) & (shares.sum(axis=1) > 0))
    if len(rows) < FEWEST_ROWS:
        return Difference()
    cells, weights = np.nan_to_num(table.cells[rows]), weights[rows] / weights[rows].sum()
    signed = np.column_stack([shares[rows] / shares[rows].sum(axis=1, keepdims=True), -np.ones(len(rows))])
    gaps = (signed * cells).sum(axis=1)
    value = weights @ gaps
    # The windows' mean predictions vary with the prompts and rollouts too.
    influence = table.influence @ (weights @ signed)
    predicted = max(influence @ influence + 2 * (weights * (gaps - value)) @ influence[rows], 0)

    def error(squares: float) -> float:
        """With half a win and half a loss more, so that a few rows that agree give no false precision."""
        return float(np.sqrt(table.inflation * squares + predicted + np.mean(weights**2)))

    # Where successes are rare, the gaps alone can hide their variance. Each row's own spread shows it.
    mass = np.abs(signed) / 2
    spread = (mass * (cells - (mass * cells).sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
    exchangeable = spread / (1 - (mass**2).sum(axis=1)) * (signed**2).sum(axis=1)
    z = value / error(max(weights**2 @ gaps**2, weights**2 @ exchangeable))
    reach = scipy.special.stdtrit(len(rows) - 1, 1 - ALPHA) * error(weights**2 @ (gaps - value) ** 2)
    return Difference(float(value), max(float(value - reach), -1), min(float(value + reach), 1), float(z))
