"""The stage that ranks the models, and says what the ranking lacks."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from pmdc.core.messages import counted
from pmdc.stages.candidates import NO_PAIRS, has_pairs, source_problems
from pmdc.stages.conflicts import unfair_advantages
from pmdc.stages.decision import decide, judge_named, leaders_leads
from pmdc.stages.gold import Gold, gold_of
from pmdc.stages.inputs import benchmark_of, oracle_of
from pmdc.stages.outputs import RANKING, Output
from pmdc.stages.pooling.decision import decide_on_nights
from pmdc.stages.pooling.stage import pool_nights
from pmdc.stages.run import Run
from pmdc.stages.scores import model_problems, panel_of, scores_of
from pmdc.stages.selection import selection_of
from pmdc.stages.verdicts import Verdicts, verdicts_of
from pmdc.stats.estimation.tables import METHOD
from pmdc.stats.ranking.benchmark import RESHUFFLE, reshuffle
from pmdc.stats.ranking.duels import games_of, tally
from pmdc.stats.ranking.standings import rank_duels
from pmdc.stats.ranking.style import rank_with_style


@dataclass(frozen=True)
class Ranking(Output):
    """Every method's ranking."""

    rows: pl.DataFrame  # frames.RANKING
    duels: pl.DataFrame
    reshuffle: pl.DataFrame
    leads: pl.DataFrame  # the leader's
    challenges: pl.DataFrame
    challenge_domains: pl.DataFrame
    pooled_differences: pl.DataFrame
    pooled_domains: pl.DataFrame
    decision: dict[str, Any]
    problems: list[str]  # any of these makes the run incomplete
    notes: list[str]
    is_provisional: bool = False  # the pooling has something to say, which the next run may not


def rank_models(run: Run) -> Ranking:
    verdicts, selection, panel, config = verdicts_of(run), selection_of(run), panel_of(run), run.config
    games = games_of(panel, selection, verdicts.pairs.filter("in_duel").select("first", "second", "outcome"))
    duels = rank_duels(panel.models, selection, games, config.ranking, config.seed)
    style = rank_with_style(panel, games, config.ranking, config.seed)
    gold, basis = gold_of(run), basis_of(run)
    superseded = verdicts.ranking.clear() if basis is verdicts else verdicts.ranking.filter(method=METHOD)
    rows = pl.concat([basis.ranking, superseded, duels.ranking, style.ranking])
    benchmark = benchmark_of(run)
    moves, move_notes = reshuffle(rows, benchmark) if benchmark else (RESHUFFLE.to_frame(), [])

    unranked = f"There is no ranking. {_why_unranked(run)}" if rows.is_empty() else None
    lacks = [*source_problems(run), *model_problems(scores_of(run))]
    problems = [*lacks, *verdicts.unfinished]
    # A judge that decides nothing is a finding of gold's audit, and no fault of a run that rests on gold.
    is_useless = basis is gold and verdicts.ranking.is_empty() and not verdicts.unfinished
    problems += filter(
        None, [*config.skipped, None if is_useless else verdicts.incomplete, *gold.problems, unranked]
    )
    breached = verdicts.audit.filter("breached")
    if basis is gold:  # whose own audit says whether longer is better, and how far people agree
        breached = breached.filter(~pl.col("name").is_in(["longer_answer_rate", "human_agreement"]))
    notes = [*verdicts.data_notes, *unfair_advantages(run), *breached["message"]]
    notes += [*filter(None, [verdicts.damage]), *config.passed_over, *_scoring_notes(run)]
    if config.selection.k and duels.ranking.is_empty() and not unranked:
        notes.append(f"The duels give no ranking. {_why_unranked(run)}")
    notes += [*filter(None, [is_useless and verdicts.incomplete]), *basis.notes]
    if config.estimate.best_of and not (config.estimate.budget or config.gold):
        notes.append("`estimate.best_of` needs labels to rank by. Set `estimate.budget`.")
    notes += [*duels.notes, *style.notes, *move_notes]
    leads = leaders_leads(basis.leads)
    is_sound = not problems and (basis is gold or breached.is_empty())
    decision = decide(
        rows, leads, judge_named(oracle_of(run)), is_sound=is_sound, best_of=config.estimate.best_of
    )
    pooling = pool_nights(run, is_judge_doubted=not breached.is_empty())
    pooled = pooling.summary
    decision = decide_on_nights(
        decision, pooling, config, panel.models, is_whole=not (lacks or config.skipped)
    )
    output = Ranking(
        pl.concat([rows, pooled.ranking]),
        tally(panel.models, games),
        moves,
        pooled.leads if pooled.leads.height else leads,
        pooled.challenges,
        pooled.challenge_domains,
        pooled.differences,
        pooled.domains,
        decision,
        list(dict.fromkeys(problems)),
        [*notes, *pooling.notes],
        bool(pooling.notes or pooling.restart),
        also_scored=pooling.scored,
        problem=None if pooled.ranking.height else unranked,
    )
    return run.outputs.save(RANKING, output)


def basis_of(run: Run) -> Verdicts | Gold:
    """The estimate that the answer rests on."""
    return verdicts_of(run) if gold_of(run).ranking.is_empty() else gold_of(run)


def ranking_of(run: Run) -> Ranking:
    return run.outputs.load(RANKING, Ranking)


def _scoring_notes(run: Run) -> list[str]:
    notes = []
    for name, scores in scores_of(run).items():
        if scores.truncated and not scores.problem:
            notes.append(f"{name} saw only part of {counted(scores.truncated, 'overlong row')}.")
        if scores.device and ", " in scores.device:
            notes.append(
                f"{name}'s scores come from several devices ({scores.device}), which round differently."
            )
        if (unscorable := scores.unscored - scores.postponed) and not scores.problem:
            notes.append(f"{name} could not score {counted(unscorable, 'response')}: {scores.why_unscored}.")
    return notes


def _why_unranked(run: Run) -> str:
    pairs, has_duels = verdicts_of(run).pairs, bool(run.config.selection.k)
    if not has_pairs(run):
        return NO_PAIRS
    if len(panel_of(run).models) < 2:
        return "Fewer than two models are left. Mend or replace those that were dropped."
    if run.config.gold and not has_duels and not run.config.estimate.budget:
        return "No gold label decides a pair yet."
    if pairs.is_empty() or (has_duels and selection_of(run).is_empty()):
        return (
            "There is no contested pair: the models never prefer opposite responses. "
            "Add prompts, responses or a different model."
        )
    outcomes = (pairs.filter("in_duel") if has_duels else pairs)["outcome"].fill_null("waiting")
    counts = dict(outcomes.value_counts().sort("outcome").iter_rows())
    listed = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
    if list(counts) == ["waiting"]:
        return f"No pair has a verdict yet ({listed})."
    return (
        f"No verdict decides a pair ({listed}). Read the reasons in the `verdicts` table, "
        "then mend the oracle or add prompts that it can decide."
    )
