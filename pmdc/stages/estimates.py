"""A sample's estimates as tables, with their caveats. The oracle's sample and gold's both end here."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from pmdc.core.arrays import Ints
from pmdc.core.messages import counted
from pmdc.data.frames import RANKING
from pmdc.data.panel import Panel
from pmdc.stages.outputs import Output
from pmdc.stats.estimation import tables
from pmdc.stats.estimation.answers import MOST_UNUSABLE
from pmdc.stats.estimation.curves import CURVES, SIGNALS, curves_table, signals_table
from pmdc.stats.estimation.estimator import Estimate, Estimator
from pmdc.stats.estimation.leads import Lead, leads_of
from pmdc.stats.estimation.night import NIGHT, night_of
from pmdc.stats.estimation.pair_index import Mask, PairIndex, positions_by
from pmdc.stats.estimation.population import Population
from pmdc.stats.estimation.sampler import Sampler
from pmdc.stats.ranks import Flags, variance_between

Trained = Mapping[str, Collection[str]]  # for a model, the `prompt_key` of each prompt that it has seen

_NAMES_IN_A_NOTE = 8


@dataclass(frozen=True, kw_only=True)
class Estimates(Output):
    """The tables of one oracle's estimate. With `best_of`, the domains and the leads are by best of n."""

    ranking: pl.DataFrame = field(default_factory=RANKING.to_frame)
    differences: pl.DataFrame = field(default_factory=tables.DIFFERENCES.to_frame)
    domains: pl.DataFrame = field(default_factory=tables.DOMAINS.to_frame)
    leads: pl.DataFrame = field(default_factory=tables.LEADS.to_frame)  # the leader's come first
    best_of_n_differences: pl.DataFrame = field(default_factory=tables.DIFFERENCES.to_frame)
    best_of_n_curves: pl.DataFrame = field(default_factory=CURVES.to_frame)
    learning_signal: pl.DataFrame = field(default_factory=SIGNALS.to_frame)
    night: pl.DataFrame = field(default_factory=NIGHT.to_frame)  # the sample, for pooling

    @property
    def frames(self) -> dict[str, Any]:
        return {
            each.name: getattr(self, each.name) for each in fields(Estimates) if each.type is pl.DataFrame
        }


@dataclass(frozen=True, kw_only=True)
class Accuracy(Estimates):
    """With the pairs that they rest on, and why they are not final if they are not."""

    pairs: pl.DataFrame = field(default_factory=tables.PAIRS.to_frame)
    incomplete: str | None = None
    notes: list[str] = field(default_factory=list)


def can_be_ordered(index: PairIndex, population: Population) -> bool:
    """Whether any two models choose differently on a pair that both scored."""

    def differ(first: Ints, second: Ints, _: Ints) -> Mask:
        scores = index.panel.scores
        signs = np.where(
            np.isnan(scores[:, first] - scores[:, second]), np.nan, np.sign(index.panel.gaps(first, second))
        )
        return np.asarray((np.fmax.reduce(signs) > np.fmin.reduce(signs)) & index.are_distinct(first, second))

    return bool(
        differ(population.first, population.second, population.prompt).any()
        or len(index.pairs_where(differ)[0])
    )


def summarise(index: PairIndex, sampler: Sampler, method: str, trained: Trained) -> Accuracy:
    """`method` is the ranking's name. Gold's has every model's leads, and the oracle's only the leader's."""
    if not sampler.population.signs.any():
        return Accuracy(incomplete=f"No model prefers any response, so there is no {method} ranking.")
    estimator, keys = Estimator(sampler), index.panel.prompts["prompt_key"]
    fair = ~np.column_stack(
        [keys.is_in(list(trained.get(name, ()))).to_numpy() for name in index.panel.models]
    )
    accuracy = _summarise(index, sampler, estimator, method, fair)
    night = night_of(index, sampler, estimator.prediction, fair)
    return replace(accuracy, night=night.to_frame()) if night else accuracy


def _summarise(index: PairIndex, sampler: Sampler, estimator: Estimator, method: str, fair: Mask) -> Accuracy:
    panel, population, chances = index.panel, sampler.population, estimator.chance
    pairs, sampled = tables.pairs_table(sampler), np.flatnonzero(chances)
    setting = "`gold.budget`" if method == tables.GOLD else "`estimate.budget`"
    if not chances[~population.known].any():
        if len(sampler.drawn):
            return Accuracy(pairs=pairs)
        if not can_be_ordered(index, population):
            methods = [method, tables.BEST_OF_N] if index.best_of else [method]
            return Accuracy(
                ranking=pl.concat(tables.level_table(each, panel.models) for each in methods), pairs=pairs
            )
        if population.signs[~population.known].any():
            return Accuracy(
                pairs=pairs, incomplete=f"There is no sample for the {method} ranking. Raise {setting}."
            )
    if not np.nan_to_num(sampler.answers[sampled]).any():
        reason = f"None of the {len(sampled)} verdicts prefers a response, so there is no {method} ranking."
        return Accuracy(pairs=pairs, incomplete=f"{reason} Check the oracle, or raise {setting}.")

    overall = estimator.estimate(weights=population.signs)
    # Volunteered labels are usable by choice, so they must not hide a gold oracle that fails on the sample.
    drawn = sampled[~population.known[sampled]]
    unusable = np.isnan(sampler.answers[drawn if method == tables.GOLD and len(drawn) else sampled]).mean()
    flags, notes = _caveats(panel, population, method, unusable)
    names, domain_of = index.domains
    groups = positions_by(domain_of[population.prompt])
    by_domain = {names[each]: estimator.estimate(rows) for each, rows in groups.items() if len(groups) > 1}
    if unseen := [name for name, estimate in by_domain.items() if not estimate.labels]:
        listed = ", ".join(unseen[:_NAMES_IN_A_NOTE]) + (", ..." if unseen[_NAMES_IN_A_NOTE:] else "")
        notes.append(
            f"The worst-domain ranking leaves out {counted(len(unseen), 'domain')} with no usable label: "
            f"{listed}. Raise {setting}, or merge small domains."
        )
    ranking = tables.accuracy_table(method, panel.models, overall, flags)
    rankings = [
        ranking,
        tables.worst_domain_table(panel.models, [each for each in by_domain.values() if each.labels], flags),
    ]
    has_copies = not index.are_distinct(population.first, population.second).all()
    if has_copies or (sampler.answers[sampled] == 0).any():
        decided = _on_decided_pairs(index, sampler, estimator, overall)
        rankings.append(tables.accuracy_table(tables.DECIDED, panel.models, decided, flags))
    by_best_of_n = Estimates()
    if index.best_of:
        by_best_of_n, said = _best_of_n(index, sampler, estimator, flags)
        ranking, notes = by_best_of_n.ranking, [*notes, *said]
        rankings.insert(0, ranking)
    frames: dict[str, Any] = by_best_of_n.frames | {
        "ranking": pl.concat(rankings),
        "differences": tables.differences_table(panel.models, overall),
        "domains": tables.domains_table(panel.models, by_domain),
        "leads": _leads(index, sampler, estimator, ranking["model"][0], fair, of_all=method == tables.GOLD),
    }
    return Accuracy(**frames, pairs=pairs, notes=notes)


def _best_of_n(
    index: PairIndex, sampler: Sampler, estimator: Estimator, flags: Flags
) -> tuple[Estimates, list[str]]:
    models, estimate = index.panel.models, estimator.estimate()
    curves = curves_table(index, sampler, estimator)
    stops = dict(curves.drop_nulls("stop_at").select("model", "stop_at").iter_rows())
    flags = [[*each, *["turns_down"] * (name in stops)] for name, each in zip(models, flags, strict=True)]
    notes = [
        f"{name}'s pick gets worse with more than {counted(n, 'sample')} to choose from. Stop at n = {n}."
        for name, n in stops.items()
    ]
    if index.best_of and (most := int(index.widths.max())) < index.best_of:
        notes.append(
            f"No prompt has more than {most} responses, so best of {index.best_of} is best of {most} here."
        )
    frames = Estimates(
        ranking=tables.accuracy_table(tables.BEST_OF_N, models, estimate, flags),
        best_of_n_differences=tables.differences_table(models, estimate),
        best_of_n_curves=curves,
        learning_signal=signals_table(index.panel, sampler, estimator),
    )
    return frames, notes


def _on_decided_pairs(
    index: PairIndex, sampler: Sampler, estimator: Estimator, overall: Estimate
) -> Estimate:
    """Ties pull every model towards a half by the same factor, so the order and its ranges stay."""
    population = sampler.population
    distinct = index.are_distinct(population.first, population.second)
    tie = np.where(distinct, estimator.prediction.tie, 1.0)
    judgeable = population.mass * ~(sampler.judged & np.isnan(sampler.answers))
    decided = judgeable @ np.where(sampler.judged, sampler.answers != 0, 1 - tie) / judgeable.sum()
    ratio = Estimator(sampler.without_ties()).estimate(np.flatnonzero(distinct), population.signs).accuracy
    value = np.clip(0.5 + (overall.accuracy.value - 0.5) / decided, 0, 1)
    return replace(overall, accuracy=replace(ratio, value=value))


def _leads(
    index: PairIndex, sampler: Sampler, estimator: Estimator, first: str, fair: Mask, *, of_all: bool
) -> pl.DataFrame:
    panel, population = index.panel, sampler.population
    scored = index.scored(population.first, population.second)

    @cache
    def of(model: int) -> dict[int, Lead]:
        return leads_of(model, sampler, estimator, scored, fair[population.prompt])

    # A model that ranks lower only for scores that it lacks is the leader.
    leader = panel.models.index(first)
    if beaten := {rival: lead.evidence.high for rival, lead in of(leader).items() if lead.evidence.high < 0}:
        leader = min(beaten, key=beaten.__getitem__)
    models = dict.fromkeys([leader, *range(len(panel.models) * of_all)])
    return tables.leads_table(panel.models, {model: of(model) for model in models})


def _caveats(panel: Panel, population: Population, method: str, unusable: float) -> tuple[Flags, list[str]]:
    flags: Flags = [[] for _ in panel.models]
    notes = []
    for name, scores, its_flags in zip(panel.models, panel.scores, flags, strict=True):
        if unscored := int(np.isnan(scores).sum()):
            its_flags.append("unscored")
            notes.append(
                f"{name} has no score for {counted(unscored, 'response')}, whose pairs count half for it."
            )
    alike = variance_between(population.signs.T @ population.signs) == 0
    for model in np.flatnonzero(alike.sum(axis=1) > 1):
        flags[model].append("duplicate")
        if (original := alike[model].argmax()) != model:
            notes.append(f"{panel.models[model]} makes the choices of {panel.models[original]}: they tie.")
    if unusable > MOST_UNUSABLE:
        whose = "gold oracle" if method == tables.GOLD else "oracle"
        notes.append(
            f"{unusable:.0%} of the verdicts are unusable. The {method} ranking covers only the pairs that "
            f"the {whose} can judge, which may be the easier ones."
        )
        flags = [[*each, "unusable_verdicts"] for each in flags]
    return flags, notes
