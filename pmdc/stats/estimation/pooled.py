"""Accuracies over the prompts of many nights, by the difference estimator of estimator.py.

With T a night's total of mass * f * c over all its pairs, and p a labelled pair's chance:

    accuracy = 1/2 + (sum over nights of T + sum over labelled pairs of mass (w y - c f) / p) / 2 prompts

For a model that played the night, c is its own weight w. One that came later has scored only the labelled
pairs, so c is its regression on the night's model that is most like it, whose total is known.

Prompts weigh the same. One that recurs with the same responses counts on its latest night, whose sample holds
the earlier ones' pairs. One that recurs with other responses is shared between its nights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl
import scipy

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.estimation.estimator import FLOOR, Estimate, Quantity, covariance
from pmdc.stats.estimation.night import Night
from pmdc.stats.estimation.pair_index import Keys, Mask
from pmdc.stats.ranks import between, variance_between

_MOST_VARIANCE = 0.25  # of one prompt's accuracy


@dataclass(frozen=True)
class Choices:
    """What today's models make of one night's pairs."""

    weights: Floats  # (pairs, models)
    counts: Mask  # (pairs, models), as in Night
    column: Ints  # each model's among the night's own, or -1
    measured: Mask  # false for a model that this night cannot test


@dataclass(frozen=True)
class _Rows:
    night: Ints
    domain: Ints

    def __getitem__(self, kept: Mask) -> Self:
        rows = np.flatnonzero(kept)
        return type(self)(*(getattr(self, each.name).T.take(rows, axis=-1).T for each in fields(self)))

    @classmethod
    def of(cls, parts: Sequence[Self]) -> Self:
        """Each model's column lies together, as a contest reads two of them."""
        joined = (np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls))
        return cls(*map(np.asfortranarray, joined))


@dataclass(frozen=True)
class Strata(_Rows):
    """Each night's prompts of each domain."""

    mass: Floats
    usable_rate: Floats
    measured: Mask  # (strata, models)
    totals: Floats  # (strata, models)
    apart: Floats  # (strata, models), from the incumbent; NaN where it is not known


@dataclass(frozen=True)
class Labels(_Rows):
    """The labelled pairs."""

    prompt: Keys
    key: Keys
    stands_for: Floats  # mass / chance
    chance: Floats
    inclusion: Floats
    density: Floats  # its night's labels a prompt
    usable_rate: Floats
    answer: Floats
    predicted: Floats
    variance: Floats
    weights: Floats  # (labels, models), as are the rest
    controls: Floats
    measured: Mask
    counts: Mask
    aimed_at: Mask


@dataclass(frozen=True)
class Pooled:
    """Many nights' samples, as one."""

    strata: Strata
    labels: Labels
    domains: list[str]
    size: int  # its labels, and those of the other domains

    def within(self, name: str) -> "Pooled":
        strata, labels = self.strata, self.labels
        domain = self.domains.index(name) if name in self.domains else -1
        return replace(self, strata=strata[strata.domain == domain], labels=labels[labels.domain == domain])

    def estimate(self) -> Estimate:
        strata, labels = self.strata, self.labels
        usable, answer = ~np.isnan(labels.answer), np.nan_to_num(labels.answer)
        surplus = (usable - labels.usable_rate)[:, None] * labels.measured
        judgeable = (strata.mass * strata.usable_rate) @ strata.measured + labels.stands_for @ surplus
        unit = 1 / np.maximum(judgeable, 1e-9) / 2
        errors = labels.weights * answer[:, None] - labels.controls * labels.predicted[:, None]
        value = np.clip(unit * (strata.totals.sum(axis=0) + labels.stands_for @ errors), -0.5, 0.5)

        spread = labels.stands_for * np.sqrt(1 - labels.chance)
        # A pair that two nights drew was drawn by one random number.
        errors = unit * (errors - 2 * value * surplus) * spread[:, None]
        errors = errors if count_distinct(labels.key) == len(errors) else summed_by(labels.key, errors)
        seen, weights = errors.T @ errors, unit * labels.weights
        expected = FLOOR * covariance(weights, spread**2 * labels.usable_rate * labels.variance)
        left_out = covariance(weights, labels.stands_for**2 * labels.chance * (1 - labels.inclusion))
        # A model that some nights cannot test is known on a sample of the prompts.
        prompts = np.maximum(strata.mass @ strata.measured, 1e-9)
        left_out += np.diag(_MOST_VARIANCE * np.maximum(1 / prompts - 1 / max(strata.mass.sum(), 1e-9), 0))
        # One pair that the sample missed, for models that it never shows apart.
        missed = (2 * np.median(spread[spread > 0]) * np.median(unit)) ** 2 if spread.any() else 0.0
        untested = np.where(usable @ labels.measured, 0.0, np.inf)

        ones = np.ones(len(value))
        own = np.maximum(np.diag(seen), np.diag(expected)) + np.diag(left_out) + untested
        gaps = np.maximum(variance_between(seen), variance_between(expected)) + variance_between(left_out)
        gaps += (missed + untested + untested[:, None]).clip(max=1e9) * (1 - np.diag(ones))
        accuracy = Quantity(0.5 + value, 0.5 + value, own, 0 * ones, 0 * ones, ones)
        difference = Quantity(between(value), between(value), gaps, 0 * ones, -ones, ones)
        return Estimate(accuracy, difference, count_distinct(labels.key[usable]))


def shares_of(nights: Sequence[Night]) -> list[Floats]:
    """For each night, the share of each of its prompts that it stands for."""
    if not nights:
        return []
    sizes = [len(night.prompt) for night in nights]
    number, ends = np.repeat(np.arange(len(nights)), sizes), np.cumsum(sizes)[:-1]
    keys = {name: np.concatenate([getattr(night, name) for night in nights]) for name in ("prompt", "texts")}
    rows, night = pl.DataFrame({"night": number, **keys}), pl.col("night")
    is_new = np.split(rows.select(night == night.min().over("texts")).to_series().to_numpy(), ends)
    # Labels that an earlier night bought are no sample of the prompts that are new.
    is_sampled = [
        each.judged.all() or (new[each.at] & (each.chance > 0) & ~each.known).any()
        for each, new in zip(nights, is_new, strict=True)
    ]
    rows = rows.with_columns(night=np.where(np.array(is_sampled)[number], number, -1))
    rows = rows.with_columns(counts=(night >= 0) & (night == night.max().over("texts")))
    rows = rows.with_columns(
        first=pl.col("counts") & pl.struct("prompt", "night", "counts").is_first_distinct()
    )
    shares = rows.select(pl.col("counts") / pl.col("first").sum().over("prompt").clip(1))
    return np.split(shares.to_series().to_numpy(), ends)


def pool(
    nights: Sequence[Night],
    shares: Sequence[Floats],
    choices: Sequence[Choices],
    incumbent: int | None = None,
) -> Pooled:
    domains = sorted({name for night in nights for name in night.domains})
    position = {name: at for at, name in enumerate(domains)}
    strata, labels = [], []
    for number, (night, share, chosen) in enumerate(zip(nights, shares, choices, strict=True)):
        domain = np.array([position[name] for name in night.domains])[night.domain]
        coefficients = _coefficients(night, chosen)
        strata.append(_strata(number, night, share, domain, chosen, coefficients, incumbent))
        labels.append(_labels(number, night, share, domain, chosen, coefficients))
    return Pooled(Strata.of(strata), Labels.of(labels), domains, sum(len(each.key) for each in labels))


def _coefficients(night: Night, chosen: Choices) -> Floats:
    """(the night's columns, today's models): from the former to each model's c."""
    coefficients = np.zeros((night.weights.shape[1], len(chosen.column)))
    played, late = np.flatnonzero(chosen.column >= 0), np.flatnonzero(chosen.column < 0)
    coefficients[chosen.column[played], played] = 1
    if len(late):
        weighted = night.weights.T * (night.pair_mass / night.planned * ~night.known)
        products = weighted @ chosen.weights[:, late]
        slopes = products / np.maximum((weighted * night.weights.T).sum(axis=1), 1e-12)[:, None]
        likest = (slopes * products).argmax(axis=0)
        coefficients[likest, late] = slopes[likest, np.arange(len(late))]
    return np.asarray(coefficients * chosen.measured)


def _strata(
    number: int,
    night: Night,
    share: Floats,
    domain: Ints,
    chosen: Choices,
    coefficients: Floats,
    incumbent: int | None,
) -> Strata:
    present, group = np.unique(domain, return_inverse=True)
    columns = np.column_stack([night.mass, night.totals, night.apart]) * share[:, None]
    mass, totals, apart = np.split(summed_by(group, columns), [1, 1 + night.totals.shape[1]], axis=1)
    known = np.full((len(present), len(chosen.column)), np.nan)
    if incumbent is not None and apart.shape[1]:
        model = chosen.column - (night.totals.shape[1] - apart.shape[1])  # of the ranking that was aimed at
        if model[incumbent] == night.contest[0]:
            known[:, model >= 0] = apart[:, model[model >= 0]]
    strata = Strata(
        np.full(len(present), number),
        present,
        mass[:, 0],
        np.full(len(present), night.usable_rate),
        np.tile(chosen.measured, (len(present), 1)),
        totals @ coefficients,
        known,
    )
    return strata[strata.mass > 0]


def _labels(
    number: int, night: Night, share: Floats, domain: Ints, chosen: Choices, coefficients: Floats
) -> Labels:
    rows = np.flatnonzero((night.chance > 0) & (share[night.at] > 0))
    at, bought = night.at[rows], int(np.count_nonzero(night.chance[~night.known]))
    aimed_at = (chosen.column >= 0) & (chosen.column[:, None] % night.counts.shape[1] == night.contest).any(1)
    return Labels(
        night=np.full(len(rows), number),
        domain=domain[at],
        prompt=night.prompt[at],
        key=night.key[rows],
        stands_for=share[at] * night.pair_mass[rows] / night.chance[rows],
        chance=night.chance[rows],
        inclusion=night.inclusion[rows],
        density=np.full(len(rows), max(bought, 1) / len(night.mass)),
        usable_rate=np.full(len(rows), night.usable_rate),
        answer=night.answer[rows],
        predicted=night.predicted[rows],
        variance=night.variance[rows],
        weights=chosen.weights[rows] * chosen.measured,
        controls=night.weights[rows] @ coefficients,
        measured=np.tile(chosen.measured, (len(rows), 1)),
        counts=chosen.counts[rows] & chosen.measured,
        aimed_at=np.tile(aimed_at, (len(rows), 1)),
    )


def summed_by(keys: Keys | Ints, rows: Floats) -> Floats:
    """In the order of the keys."""
    if not len(keys):
        return rows
    group = np.unique(keys, return_inverse=True)[1]
    members = scipy.sparse.csc_array((np.ones(len(keys)), group, np.arange(len(keys) + 1)))
    return np.asarray(members @ rows)


def count_distinct(keys: Keys | Ints) -> int:
    return pl.Series(keys).n_unique()
