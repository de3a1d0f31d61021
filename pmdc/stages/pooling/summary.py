"""The pooled nights as tables: rankings, the leader's leads, and the challengers' verdicts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pmdc.core.arrays import Floats
from pmdc.core.messages import counted
from pmdc.core.nights import is_dated
from pmdc.data.frames import RANKING
from pmdc.stages.estimates import Estimates
from pmdc.stages.journal import fingerprint_of
from pmdc.stages.pooling.challenges import Challenge
from pmdc.stages.pooling.ledger import Entry
from pmdc.stages.run import Run
from pmdc.stages.scores import panel_of
from pmdc.stats.estimation import tables
from pmdc.stats.estimation.answers import MOST_UNUSABLE
from pmdc.stats.estimation.contest import Contest
from pmdc.stats.estimation.drift import Drift, find_drift
from pmdc.stats.estimation.hypotheses import ALPHA
from pmdc.stats.estimation.leads import Lead
from pmdc.stats.estimation.pooled import Choices, Pooled, count_distinct, pool
from pmdc.stats.ranks import Flags, between

_POOLED = {
    tables.METHOD: tables.POOLED,
    tables.GOLD: tables.POOLED,
    tables.BEST_OF_N: tables.POOLED_BEST_OF_N,
}


@dataclass(frozen=True)
class Window:
    """The nights that are pooled."""

    entries: list[Entry]
    shares: list[Floats]  # of each one's prompts
    passed: list[Entry] | None  # that `pooling.nights` has left behind, if it is set
    every: list[Entry]  # with those, and those whose prompts have all recurred

    @cached_property
    def labels(self) -> int:
        nights = zip((entry.night for entry in self.entries), self.shares, strict=True)
        keys = [n.key[(n.chance > 0) & (share[n.at] > 0) & ~np.isnan(n.answer)] for n, share in nights]
        return count_distinct(np.concatenate(keys)) if keys else 0

    def alpha_of(self, name: str, fingerprint: str, challengers: int) -> float:
        """Its share of the error: among the most challengers that it has stood with, and the windows."""

        def played(entries: list[Entry]) -> list[Entry]:
            return [entry for entry in entries if name in entry.models or fingerprint in entry.fingerprints]

        alpha = ALPHA / max([challengers, *(len(entry.models) - 1 for entry in played(self.every))])
        if self.passed is None:
            return alpha
        # Each start of a moving window begins a new sequence, and these shares of the error add up to 1.
        moves = len(played(self.passed))
        return alpha / (moves + 1) / (moves + 2)


@dataclass(frozen=True)
class Summary:
    """With `best_of`, all but the differences are by best of n."""

    ranking: pl.DataFrame = field(default_factory=RANKING.to_frame)
    differences: pl.DataFrame = field(default_factory=tables.DIFFERENCES.to_frame)
    domains: pl.DataFrame = field(default_factory=tables.DOMAINS.to_frame)
    leads: pl.DataFrame = field(default_factory=tables.LEADS.to_frame)  # none where tonight's own will do
    challenges: pl.DataFrame = field(default_factory=tables.CHALLENGES.to_frame)
    challenge_domains: pl.DataFrame = field(default_factory=tables.CHALLENGE_DOMAINS.to_frame)
    nights: int | None = None
    labels: int | None = None
    drift: str | None = None
    is_contradicted: bool = False  # the leader is behind a rival in recent nights, beyond noise


def summarise(
    run: Run,
    window: Window,
    choices: list[list[Choices]],
    tonight: Estimates,
    *,
    is_only_tonight: bool,
    is_doubted: bool,
) -> Summary:
    models, config = panel_of(run).models, run.config
    incumbent = models.index(config.incumbent) if config.incumbent in models else None
    by_ranking = [pool([e.night for e in window.entries], window.shares, each, incumbent) for each in choices]
    pooled = by_ranking[-1]
    domains = {
        name: pooled.within(name) for name in dict.fromkeys([*pooled.domains, *config.decision.domains])
    }
    if is_only_tonight and tonight.ranking.height:
        rows = tonight.ranking.filter(pl.col("method").is_in(_POOLED)).with_columns(
            pl.col("method").replace(_POOLED)
        )
        summary = Summary(rows, tonight.differences, tonight.domains)
    else:
        summary = _estimates(models, by_ranking, domains)
    basis = summary.ranking.filter(
        method=tables.POOLED_BEST_OF_N if config.estimate.best_of else tables.POOLED
    )
    values = dict(basis.select("model", "value").iter_rows())
    differences = between(np.array([values[name] for name in models]))
    alphas = [window.alpha_of(name, fingerprint_of(run, name), len(models) - 1) for name in models]

    reference = models.index(basis["model"][0])
    if not is_only_tonight:
        alike = tonight.ranking.filter(pl.col("flags").list.contains("duplicate"))["model"].to_list()
        reference, leads = _leads(models, pooled, reference, differences, alphas, alike)
        summary = replace(summary, leads=tables.leads_table(models, {reference: leads}))
    drifts = find_drift(pooled.labels, reference := reference if incumbent is None else incumbent)
    of_leads = {each.model: each for each in drifts if each.is_lead}
    summary = replace(
        summary,
        nights=len(window.entries),
        labels=window.labels,
        drift=_contradiction([*of_leads.values(), *drifts][0], models, reference, window) if drifts else None,
        is_contradicted=any(each.recent > 0 for each in of_leads.values()),
    )
    if incumbent is None:
        return summary
    domains = domains if len(domains) > 1 or config.decision.domains else {}
    judged = [
        Challenge(
            models,
            at,
            incumbent,
            config.decision,
            alphas[at],
            differences[at, incumbent],
            of_leads.get(at),
            is_doubted,
        ).judge(pooled, domains)
        for at in np.argsort(-differences[:, incumbent], kind="stable").tolist()
        if at != incumbent
    ]
    return replace(
        summary,
        challenges=pl.DataFrame([row for row, _ in judged], tables.CHALLENGES),
        challenge_domains=pl.DataFrame([row for _, rows in judged for row in rows], tables.CHALLENGE_DOMAINS),
    )


def _estimates(models: tuple[str, ...], by_ranking: list[Pooled], domains: dict[str, Pooled]) -> Summary:
    estimates = [pooled.estimate() for pooled in by_ranking]
    methods = zip((tables.POOLED, tables.POOLED_BEST_OF_N), estimates, by_ranking, strict=False)
    rankings = [
        tables.accuracy_table(method, models, estimate, _flags(each)) for method, estimate, each in methods
    ]
    played = {name: pooled for name, pooled in domains.items() if len(pooled.strata.mass)}
    by_domain = {name: pooled.estimate() for name, pooled in played.items() if len(played) > 1}
    return Summary(
        pl.concat(rankings[::-1]),
        tables.differences_table(models, estimates[0]),
        tables.domains_table(models, by_domain),
    )


def _flags(pooled: Pooled) -> Flags:
    labels, measured = pooled.labels, pooled.strata.measured
    flags: dict[str, Any] = {
        "unmeasured": ~measured.any(axis=0),
        "fewer_nights": ~measured.all(axis=0),
        "unscored": (labels.measured & ~labels.counts).any(axis=0),
        "unusable_verdicts": np.full(measured.shape[1], np.isnan(labels.answer).mean() > MOST_UNUSABLE),
    }
    return [[flag for flag, has in flags.items() if has[model]] for model in range(measured.shape[1])]


def _leads(
    models: tuple[str, ...],
    pooled: Pooled,
    first: int,
    differences: Floats,
    alphas: list[float],
    alike: list[str],
) -> tuple[int, dict[int, Lead]]:
    """The leader, and its lead over each rival. Any might have led by chance, so all share the error."""

    def over(model: int, rival: int) -> Lead:
        contest, alpha = Contest(pooled, model, rival), alphas[model]
        evidence = contest.evidence(alpha, differences[model, rival] if contest.is_whole else None)
        if not evidence.contested and not {models[model], models[rival]} <= {*alike}:
            evidence = replace(evidence, contested=1)  # they do disagree, on pairs that no sample holds
        if evidence.is_unusable:
            return Lead(evidence, contest.unscored)
        if evidence.low > contest.unscored / 2:
            return Lead(evidence, contest.unscored, 0)
        gap = (evidence.difference or 0.0) - contest.unscored / 2
        return Lead(evidence, contest.unscored, contest.labels_needed(gap, alpha))

    leads = {rival: over(first, rival) for rival in range(len(models)) if rival != first}
    # A model that ranks lower only for the nights or scores that it lacks is the leader.
    if beaten := {rival: lead.evidence.high for rival, lead in leads.items() if lead.evidence.high < 0}:
        first = min(beaten, key=beaten.__getitem__)
        leads = {rival: over(first, rival) for rival in range(len(models)) if rival != first}
    return first, leads


def _contradiction(drift: Drift, models: tuple[str, ...], reference: int, window: Window) -> str:
    recent, since = len(window.entries) - drift.since, window.entries[drift.since].label
    name = models[drift.model]
    if drift.is_lead:
        figures = f"{100 * drift.recent:+.1f} points, against {100 * drift.older:+.1f}"
        finding = f"{name}'s lead over {models[reference]} is {figures}"
    else:
        finding = f"{name} gets {drift.recent:.0%}, against {drift.older:.0%}"
    nights = "night contradicts" if recent == 1 else f"{recent} nights contradict"
    setting = f"since: {since[:10]}" if is_dated(since) else f"nights: {recent}"
    return (
        f"The last {nights} the {counted(drift.since, 'night')} before, beyond noise: {finding}. "
        f"If your prompts have changed for good, set `pooling: {{{setting}}}`."
    )
