"""What a run would ask of its oracles, and how many more labels would probably decide the leader."""

from dataclasses import dataclass, field
from math import comb
from typing import Any

import numpy as np

from pmdc.core.arrays import Ints
from pmdc.core.messages import counted
from pmdc.data.pairs import Pair, pairs_at
from pmdc.data.panel import Panel
from pmdc.llm.spend import Usage
from pmdc.oracles.gold import GoldOracle
from pmdc.oracles.judging import Judging
from pmdc.results.report.answer import rounded_up, what_would_settle
from pmdc.stages.accuracy import labels_to_buy, stored_accuracy, with_guesses
from pmdc.stages.conflicts import prompts_trained_on
from pmdc.stages.decision import decide, leaders_leads
from pmdc.stages.estimates import Accuracy
from pmdc.stages.gold import GoldSample, own_judge
from pmdc.stages.inputs import oracle_of
from pmdc.stages.journal import contest_of
from pmdc.stages.pool import prompts_of
from pmdc.stages.run import Run
from pmdc.stages.verdicts import positions
from pmdc.stats.estimation.pair_index import PairIndex
from pmdc.stats.selection.duels import distinct_pairs, select_duels


@dataclass(frozen=True)
class Step:
    """The new rows of one stage."""

    count: int
    usage: Usage = field(default_factory=Usage)
    exact: bool = True  # the count; tokens and cost are always estimates

    def __add__(self, other: "Step") -> "Step":
        return Step(self.count + other.count, self.usage + other.usage, self.exact and other.exact)


@dataclass(frozen=True)
class LabelPlan:
    """The forecast of a run's verdicts."""

    judged: Step
    gold: Step | None = None
    leader: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    outlook: list[str] = field(default_factory=list)  # the leader, in words


def plan_labels(run: Run, panel: Panel, models: int, typical: Panel) -> LabelPlan:
    """`panel` has those of the `models` that are fully scored. `typical` has two responses a prompt."""
    config, judging = run.config, Judging(oracle_of(run), run.services)
    if models < 2:
        return LabelPlan(Step(0))
    duels = distinct_pairs(select_duels(panel, config.selection))
    pairs = pairs_at(panel, *positions(duels))
    if unknown_duels := comb(models, 2) - comb(len(panel.models), 2):
        further = unknown_duels * min(config.selection.k, prompts_of(run).height) + config.estimate.budget
        known = judging.forecast(pairs)
        judged, gold = Step(known.pairs, known.usage) + _at_most(judging, typical, further), None
        if config.gold:
            gold = _at_most(
                GoldOracle(config.gold.oracle, oracle_of(run), run.services).judging,
                typical,
                config.gold.budget,
            )
            judged += _at_most(judge, typical, config.gold.budget) if (judge := own_judge(run)) else Step(0)
        return LabelPlan(judged, gold, notes=_waiting(known.waiting))

    drawn: list[Pair] = []

    def look_up(first: Ints, second: Ints) -> list[str | None]:
        drawn.extend(asked := pairs_at(panel, first, second))
        return judging.known(asked)["outcome"].to_list()

    labels = duels.hstack(judging.known(pairs).select("outcome"))
    source = look_up, run.services, oracle_of(run).fingerprint(run.services.store.memo)
    contest = contest_of(run, panel)
    so_far = stored_accuracy(panel, config.estimate, labels, *source, prompts_trained_on(run), contest)
    guessed = labels_to_buy(panel, config.estimate, labels.fill_null("tie"), *source, contest)
    total = judging.forecast([*pairs, *drawn])
    judged, gold, waits = Step(total.pairs, total.usage, exact=not guessed), None, 0
    if config.gold and PairIndex(panel).pair_counts.any():
        sample = GoldSample(run, panel, so_far.pairs)
        so_far, gold, beside, waits = _gold(sample, panel)
        judged += beside
    leader, said = _outlook(so_far, waits)
    return LabelPlan(judged, gold, leader, _waiting(total.waiting + waits), said)


def scaled(usage: Usage, factor: float) -> Usage:
    calls, read, written = (
        round(factor * count) for count in (usage.calls, usage.input_tokens, usage.output_tokens)
    )
    return Usage(calls, read, written, None if usage.cost is None else factor * usage.cost)


def _at_most(judging: Judging, typical: Panel, count: int) -> Step:
    first = np.arange(0, typical.responses.height, 2)
    usage = judging.forecast(pairs_at(typical, first, first + 1)).usage
    return Step(count, scaled(usage, count / len(first)), exact=False)


def _gold(sample: GoldSample, panel: Panel) -> tuple[Accuracy, Step, Step, int]:
    """The estimate so far, gold's step, the judge's beside it, and the pairs that would wait for people."""

    def look_up(first: Ints, second: Ints) -> list[str | None]:
        return sample.oracle.judging.known(pairs_at(panel, first, second))["outcome"].to_list()

    sample.spend(look_up, budget=0)
    so_far, earlier = sample.estimate(), len(sample.sampler.drawn)
    sample.spend(lambda first, second: with_guesses(panel, first, second, look_up(first, second)))
    population, drawn = sample.population, sample.sampler.drawn
    at, judged = (population.first[drawn], population.second[drawn]), sample.sampler.judged
    forecast, exact = sample.oracle.judging.forecast(pairs_at(panel, *at)), earlier == len(drawn)
    beside = Step(0)
    if sample.judge:
        votes = sample.judge.forecast(pairs_at(panel, population.first[judged], population.second[judged]))
        beside = Step(votes.pairs, votes.usage, exact)
    return so_far, Step(sample.oracle.unsent(panel, *at), forecast.usage, exact), beside, forecast.waiting


def _outlook(accuracy: Accuracy, waiting: int) -> tuple[dict[str, Any] | None, list[str]]:
    leads = leaders_leads(accuracy.leads)
    if leads.is_empty():
        return None, []
    decision = decide(accuracy.ranking, leads, None, is_sound=True)
    needed, said = decision["labels_needed"], what_would_settle(decision, leads.to_dicts(), waiting)
    leader = {key: decision[key] for key in ("model", "basis")}
    leader |= {
        key: decision[key] and rounded_up(decision[key]) for key in ("labels_needed", "prompts_needed")
    }
    settled = "No more labels are needed to show that." if needed == 0 else said or ""
    return leader, [f"By the labels so far, {decision['model']} leads. {settled}".strip()]


def _waiting(count: int) -> list[str]:
    return [f"{counted(count, 'pair')} would wait for people to label them."] * bool(count)
