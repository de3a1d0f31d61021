"""The stage that checks the judge: draws a few pairs for the trusted oracle, and ranks by its labels."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from pmdc.core.arrays import Ints
from pmdc.core.digests import digest
from pmdc.core.messages import counted
from pmdc.data.pairs import VERDICTS, pairs_at
from pmdc.data.panel import Panel
from pmdc.oracles.base import OracleSpec, texts_key
from pmdc.oracles.gold import GoldOracle
from pmdc.oracles.judging import Judging
from pmdc.oracles.label_queue import skipped_keys
from pmdc.oracles.people import People
from pmdc.stages.conflicts import prompts_trained_on
from pmdc.stages.decision import judge_named
from pmdc.stages.estimates import Accuracy, Estimates, can_be_ordered, summarise
from pmdc.stages.gold_audit import AUDIT, audit_judge
from pmdc.stages.inputs import check_gold, oracle_of
from pmdc.stages.journal import contest_of
from pmdc.stages.outputs import GOLD
from pmdc.stages.run import Run
from pmdc.stages.scores import panel_of
from pmdc.stages.stored_leads import StoredLeads
from pmdc.stages.stored_rounds import StoredRounds
from pmdc.stages.verdicts import positions, verdicts_of, waits_for_people
from pmdc.stats.estimation import tables
from pmdc.stats.estimation.answers import Ask
from pmdc.stats.estimation.judge import JudgePredictor
from pmdc.stats.estimation.pair_index import Keys, PairIndex
from pmdc.stats.estimation.population import population_of
from pmdc.stats.estimation.sampler import Sampler

_KNOWN = pl.Schema({"pair": pl.UInt64})
_PAIRS = pl.Schema({**tables.PAIRS, "drawn": pl.Boolean(), "judge_outcome": pl.String(), **VERDICTS})


@dataclass(frozen=True)
class Gold(Estimates):
    """The gold labels of the night's pool, the estimate that they give, and their audit of the judge."""

    pairs: pl.DataFrame = field(default_factory=_PAIRS.to_frame)
    audit: pl.DataFrame = field(default_factory=AUDIT.to_frame)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class GoldSample:
    """The pool's gold labels so far, with the judge's votes that help to predict them."""

    def __init__(self, run: Run, panel: Panel, judge_sample: pl.DataFrame) -> None:
        """`judge_sample` has first, second and chance. A dry run looks verdicts up, and writes nothing."""
        assert run.config.gold
        self._run, self._panel = run, panel
        self.index = PairIndex(panel, run.config.estimate.best_of, contest_of(run, panel))
        self.settings = run.config.gold
        self.oracle = GoldOracle(self.settings.oracle, oracle_of(run), run.services)
        self.judge = own_judge(run)
        judge_sample = judge_sample.drop_nulls("chance") if self.judge else judge_sample.clear()
        *labelled, outcomes = self.oracle.stored(panel)
        stored, sampled = self.index.keys(*labelled), self.index.keys(*positions(judge_sample))

        record = run.services.store.record("draws", digest(run.config.seed, "known gold"), _KNOWN, ["pair"])
        self._list_pairs(np.intersect1d(stored, record.read()["pair"].to_numpy()), np.append(stored, sampled))
        # Labels that came before the pool's first draw owe nothing to it, so the sample can leave them out.
        if not self.rounds.rounds and np.count_nonzero(self.population.known) < len(stored):
            if not run.dry:
                record.append_new(pl.DataFrame({"pair": stored}))
            self._list_pairs(stored, sampled)

        self.predictor = JudgePredictor(panel, self.population)
        at = self.population.find(sampled)
        votes = self.votes_on(*positions(judge_sample))
        weight = self.index.pair_weights[self.population.prompt[at]]
        self.predictor.learn_sample(at, votes, judge_sample["chance"].to_numpy(), weight)
        self.sampler = Sampler(self.population, self.predictor, self.rounds.rounds)
        at = self.population.find(stored)
        self.predictor.learn(at, self.votes_on(*labelled))
        # Drawn pairs are left to be asked for again, which lists them for people's second opinions.
        volunteered = ~np.isin(at, self.sampler.drawn)
        self.sampler.learn(
            at[volunteered], pl.Series(outcomes, dtype=pl.String).filter(volunteered).to_list()
        )

    def spend(self, ask: Ask, budget: int | None = None) -> int:
        """Draws and labels up to the budget, and says how many labels are pending."""

        def ask_both(first: Ints, second: Ints) -> list[str | None]:
            at = self.population.find(self.index.keys(first, second))
            self.predictor.learn(at, self.votes_on(first, second))
            return list(ask(first, second))

        budget = self.settings.budget if budget is None else budget
        in_rounds = not waits_for_people(self.settings.oracle)
        budget *= can_be_ordered(self.index, self.population)
        keep = None if self._run.dry else self.rounds.keep
        return self.sampler.spend(budget, ask_both, keep, in_rounds=in_rounds)

    def estimate(self) -> Accuracy:
        return summarise(self.index, self.sampler, tables.GOLD, prompts_trained_on(self._run))

    def votes_on(self, first: Ints, second: Ints) -> list[str | None]:
        if not self.judge or not len(first):
            return [None] * len(first)
        find = self.judge.known if self._run.dry else self.judge.judge
        return find(pairs_at(self._panel, first, second))["outcome"].to_list()

    def _list_pairs(self, known: Keys, extra: Keys) -> None:
        services = self._run.services
        self.population = population_of(self.index, services.seed, self.settings.budget, known, extra, "gold")
        # Under no oracle's name, so that a changed gold oracle labels the same pairs.
        self.rounds = StoredRounds(self.index, self.population, services, "gold", frugal=True)


def own_judge(run: Run) -> Judging | None:
    """The oracle without people's labels, which would otherwise predict themselves. None if it is people."""
    if all(isinstance(link, People) for link in oracle_of(run).build(run.services)):
        return None
    return Judging(oracle_of(run), run.services, queue=None, people=False)


def label_gold(run: Run) -> Gold:
    verdicts, panel = verdicts_of(run), panel_of(run)
    check_gold(run)
    if len(panel.models) < 2 or not PairIndex(panel).pair_counts.any():
        return run.outputs.save(GOLD, Gold())
    sample = GoldSample(run, panel, verdicts.pairs)
    oracle, judge = sample.oracle, sample.judge
    pending = sample.spend(lambda first, second: oracle.ask(panel, first, second))
    accuracy = sample.estimate()
    StoredLeads(sample.index, run.services, sample.settings.oracle).keep(accuracy.leads)

    at = positions(accuracy.pairs)
    pairs = pairs_at(panel, *at)
    described = accuracy.pairs.with_columns(
        drawn=np.isin(sample.index.keys(*at), sample.population.key[sample.sampler.drawn]),
        judge_outcome=pl.Series(
            judge.known(pairs)["outcome"] if judge else [None] * len(pairs), dtype=pl.String
        ),
    ).hstack(oracle.judging.known(pairs))
    problems = [oracle.judging.stopped, judge.stopped if judge else None, accuracy.incomplete]
    if pending:
        # People's answers are kept by the two texts in sorted order.
        both_ways = [*pairs, *pairs_at(panel, *at[::-1])]
        skipped = len(skipped_keys(run.services.store) & set(map(texts_key, both_ways)))
        problems.append(_waiting(pending, len(sample.sampler.drawn), skipped, bool(oracle.judging.waiting)))
    output = Gold(
        described,
        **accuracy.frames,
        problems=list(filter(None, problems)),
        notes=[*_self_check(run, sample.settings.oracle), *oracle.judging.notes, *accuracy.notes],
        also_judged=judge.judged if judge else 0,
        new=oracle.sent,
    )
    if not accuracy.leads.is_empty():
        audit = audit_judge(run, sample.sampler, sample.predictor.votes, accuracy)
        output = replace(output, audit=audit)
    return run.outputs.save(GOLD, output)


def gold_of(run: Run) -> Gold:
    """Empty where the config has no `gold`."""
    return run.outputs.load(GOLD, Gold) if run.config.gold else Gold()


def _self_check(run: Run, gold: OracleSpec) -> list[str]:
    judge = judge_named(oracle_of(run))
    if judge and judge == judge_named(gold):
        return [
            f"The gold oracle and the judge are both {judge}, so gold cannot show the errors that they share."
        ]
    return []


def _waiting(pending: int, drawn: int, skipped: int, for_people: bool) -> str:
    said = f"Waiting for {counted(pending, 'gold label')}, of the {drawn:,} drawn."
    if skipped:
        said += (
            f" People skipped {skipped:,} of those, and leaving out the hard pairs may flatter the models."
        )
    remedy = "Label them with `pmdc label --web`, then run again" if for_people else "Run again to get them"
    return f"{said} {remedy}."
