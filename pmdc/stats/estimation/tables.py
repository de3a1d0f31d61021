"""Estimates as the tables that are published."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

import numpy as np
import polars as pl

from pmdc.data.frames import RANKING
from pmdc.stats.estimation.estimator import Estimate
from pmdc.stats.estimation.leads import Lead
from pmdc.stats.estimation.sampler import Sampler
from pmdc.stats.ranks import Flags, ranking_table, ranks_of

METHOD, GOLD, BEST_OF_N = "accuracy", "gold_accuracy", "best_of_n"
BASES = (BEST_OF_N, GOLD, METHOD)  # a decision rests on the first that a run has
POOLED, POOLED_BEST_OF_N = "pooled_accuracy", "pooled_best_of_n"
WORST_DOMAIN, DECIDED = "worst_domain", "decided_accuracy"

_INTERVAL = dict.fromkeys(("value", "low", "high"), pl.Float64())
_RANK = {"rank": pl.Int32(), **_INTERVAL, "rank_low": pl.Int32(), "rank_high": pl.Int32()}

# model_a's accuracy less model_b's, for each two models in the roster's order.
DIFFERENCES = pl.Schema({"model_a": pl.String(), "model_b": pl.String(), **_INTERVAL})
DOMAINS = pl.Schema({"domain": pl.String(), "model": pl.String(), **_RANK, "labels": pl.Int32()})
# The weights add up to 1, and a known pair stands for itself alone. Both are null outside the sample.
PAIRS = pl.Schema({"first": pl.Int64, "second": pl.Int64, "weight": pl.Float64, "chance": pl.Float64})
LEADS = pl.Schema(
    {
        **dict.fromkeys(("model", "rival"), pl.String()),
        **dict.fromkeys(("difference", "low", "high"), pl.Float64()),
        **dict.fromkeys(("wins", "losses", "ties", "unusable", "contested"), pl.Int64()),
        "unscored": pl.Float64(),
        **dict.fromkeys(("labels_needed", "prompts_needed"), pl.Int64()),
    }
)
# Each challenger against the incumbent. Its interval holds however often it is looked at.
CHALLENGES = pl.Schema(
    {
        **dict.fromkeys(("model", "incumbent", "verdict", "reason"), pl.String()),
        **dict.fromkeys(("difference", "low", "high", "alpha"), pl.Float64()),
        **dict.fromkeys(("wins", "losses", "ties", "unusable", "nights", "labels_needed"), pl.Int64()),
    }
)
CHALLENGE_DOMAINS = pl.Schema(
    {
        **dict.fromkeys(("model", "incumbent", "domain", "status"), pl.String()),
        "protected": pl.Boolean(),
        **dict.fromkeys(("difference", "low", "high"), pl.Float64()),
        "labels": pl.Int64(),
    }
)


def pairs_table(sampler: Sampler) -> pl.DataFrame:
    """Every pair that was drawn or has a verdict."""
    population, chances = sampler.population, sampler.chances()
    pairs = np.union1d(np.flatnonzero(sampler.judged), sampler.drawn)
    chances = np.where(chances > 0, chances, np.nan)[pairs]
    weights = population.mass[pairs] / chances
    in_pool = chances * np.where(population.known, 1.0, population.inclusion)[pairs]
    columns = [
        population.first[pairs],
        population.second[pairs],
        weights / (np.nansum(weights) or 1.0),
        in_pool,
    ]
    return pl.DataFrame(columns, PAIRS, orient="col").fill_nan(None)


def leads_table(models: Sequence[str], leads: Mapping[int, Mapping[int, Lead]]) -> pl.DataFrame:
    rows = [
        (models[model], models[rival], *astuple(lead.evidence), *astuple(lead)[1:])
        for model, over in leads.items()
        for rival, lead in sorted(over.items())
    ]
    return pl.DataFrame(rows, LEADS, orient="row")


def level_table(method: str, models: Sequence[str]) -> pl.DataFrame:
    """Of models that never disagree: they tie, at an accuracy that no label has measured."""
    ones, flags = np.ones(len(models)), [["duplicate", "unmeasured"]] * len(models)
    return ranking_table(
        method,
        models,
        flags,
        rank=ones,
        value=ones / 2,
        low=0 * ones,
        high=ones,
        rank_low=ones,
        rank_high=ones,
    )


def accuracy_table(method: str, models: Sequence[str], estimate: Estimate, flags: Flags) -> pl.DataFrame:
    value, low, high = np.clip([estimate.accuracy.value, *estimate.accuracy.interval()], 0, 1)
    ranks = dict(zip(("rank", "rank_low", "rank_high"), estimate.ranks(), strict=True))
    return ranking_table(method, models, flags, value=value, low=low, high=high, **ranks)


def differences_table(models: Sequence[str], estimate: Estimate) -> pl.DataFrame:
    a, b = np.triu_indices(len(models), k=1)
    names = pl.Series(models)
    low, high = np.clip(estimate.difference.interval(), -1, 1)
    columns = [names[a], names[b], estimate.difference.value[a, b], low[a, b], high[a, b]]
    return pl.DataFrame(dict(zip(DIFFERENCES, columns, strict=True))).cast(DIFFERENCES)


def domains_table(models: Sequence[str], estimates: Mapping[str, Estimate]) -> pl.DataFrame:
    frames = [
        accuracy_table(METHOD, models, estimate, [[]] * len(models))
        .with_columns(domain=pl.lit(domain), labels=estimate.labels)
        .select(DOMAINS.names())
        .cast(DOMAINS)
        for domain, estimate in estimates.items()
    ]
    return pl.concat([DOMAINS.to_frame(), *frames])


def worst_domain_table(models: Sequence[str], estimates: Sequence[Estimate], flags: Flags) -> pl.DataFrame:
    if not estimates:
        return RANKING.to_frame()
    # The low end fails only if the truly worst domain's does; the high end fails if any domain's does.
    accuracies = [estimate.accuracy for estimate in estimates]
    by_domain = [(each.value, each.interval()[0], each.interval(len(accuracies))[1]) for each in accuracies]
    value, low, high = np.clip(np.min(by_domain, axis=0), 0, 1)
    return ranking_table(WORST_DOMAIN, models, flags, rank=ranks_of(value), value=value, low=low, high=high)
