"""The accuracy stage of a tournament: draws what the budget allows, has it labelled, and estimates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pmdc.core.arrays import Ints
from pmdc.core.messages import counted
from pmdc.data.panel import Panel
from pmdc.llm.services import Services
from pmdc.stages.estimates import Accuracy, Trained, can_be_ordered, summarise
from pmdc.stages.stored_rounds import StoredRounds
from pmdc.stats.estimation.answers import Ask
from pmdc.stats.estimation.pair_index import PairIndex
from pmdc.stats.estimation.population import population_of
from pmdc.stats.estimation.predictor import from_scores
from pmdc.stats.estimation.sampler import Sampler
from pmdc.stats.estimation.settings import EstimateConfig
from pmdc.stats.estimation.tables import METHOD


def estimate_accuracy(
    panel: Panel,
    settings: EstimateConfig,
    duel_labels: pl.DataFrame,
    ask: Ask,
    services: Services,
    oracle_fingerprint: str,
    *,
    in_rounds: bool = True,
    trained: Trained | None = None,
    contest: tuple[int, ...] = (),
) -> Accuracy:
    """`duel_labels` has first, second and outcome. The caller holds `services.store.writing()`.

    Without `in_rounds` the whole budget is asked for at once, so that people can label it in one sitting.
    A second call, whose `ask` only looks verdicts up, gives the same result and writes nothing.
    """
    index = PairIndex(panel, settings.best_of, contest)
    if not settings.budget:
        return Accuracy()
    if not index.pair_counts.any():
        return Accuracy(incomplete="No prompt has two responses, so there is no accuracy to estimate.")
    while True:
        sampler, stored = _resume(index, settings.budget, duel_labels, services, oracle_fingerprint)
        budget = settings.budget * can_be_ordered(index, sampler.population)
        pending = sampler.spend(budget, ask, stored.keep, in_rounds=in_rounds)
        # A duel's pair that got its verdict only now is known to every later call, so it must be to this one.
        judged = np.isin(index.keys(*_positions(duel_labels)), sampler.population.key[sampler.judged])
        late = duel_labels.filter(judged).filter(pl.col("outcome").is_null())
        outcomes = pl.Series(ask(*_positions(late)) if late.height else [], dtype=pl.String)
        if not outcomes.count():
            break
        duel_labels = duel_labels.update(late.with_columns(outcome=outcomes), on=["first", "second"])
    accuracy = summarise(index, sampler, METHOD, trained or {})
    if pending:
        later = budget - len(sampler.drawn) if in_rounds else 0
        then = f", and will then draw up to {later:,} more" if later > 0 else ""
        waiting = f"The accuracy estimate waits for {counted(pending, 'label')}{then}."
        return replace(accuracy, incomplete=f"{waiting} Run again once the oracle can give them.")
    return accuracy


def labels_to_buy(
    panel: Panel,
    settings: EstimateConfig,
    duel_labels: pl.DataFrame,
    look_up: Ask,
    services: Services,
    oracle_fingerprint: str,
    contest: tuple[int, ...] = (),
) -> int:
    """What `estimate_accuracy` would buy. `look_up` gives stored outcomes, and None for the rest."""
    index = PairIndex(panel, settings.best_of, contest)
    if not settings.budget or not index.pair_counts.any():
        return 0
    missing = 0

    def look_up_or_guess(first: Ints, second: Ints) -> list[str]:
        nonlocal missing
        outcomes = look_up(first, second)
        missing += sum(outcome is None for outcome in outcomes)
        return with_guesses(panel, first, second, outcomes)

    sampler, _ = _resume(index, settings.budget, duel_labels, services, oracle_fingerprint)
    sampler.spend(settings.budget * can_be_ordered(index, sampler.population), look_up_or_guess)
    return missing


def with_guesses(panel: Panel, first: Ints, second: Ints, outcomes: Sequence[str | None]) -> list[str]:
    """For a forecast: the models' majority stands in for each outcome that is missing."""
    guesses = np.where(np.sign(panel.gaps(first, second)).sum(axis=0) > 0, "a", "b")
    return [outcome or guess for outcome, guess in zip(outcomes, guesses, strict=True)]


def stored_accuracy(
    panel: Panel,
    settings: EstimateConfig,
    duel_labels: pl.DataFrame,
    look_up: Ask,
    services: Services,
    oracle_fingerprint: str,
    trained: Trained,
    contest: tuple[int, ...],
) -> Accuracy:
    """From the rounds that were drawn already, and those of their labels that are stored."""
    index = PairIndex(panel, settings.best_of, contest)
    if not settings.budget or not index.pair_counts.any():
        return Accuracy()
    sampler, _ = _resume(index, settings.budget, duel_labels, services, oracle_fingerprint)
    sampler.spend(0, look_up)
    return summarise(index, sampler, METHOD, trained)


def _resume(
    index: PairIndex, budget: int, duel_labels: pl.DataFrame, services: Services, oracle: str
) -> tuple[Sampler, StoredRounds]:
    judged = duel_labels.drop_nulls("outcome").unique(["first", "second"])
    known = index.keys(*_positions(judged))
    population = population_of(index, services.seed, budget, known)
    stored = StoredRounds(index, population, services, oracle)
    sampler = Sampler(population, from_scores(index.panel, population), stored.rounds)
    sampler.learn(population.find(known), judged["outcome"].to_list())
    return sampler, stored


def _positions(pairs: pl.DataFrame) -> Ints:
    return pairs.select("first", "second").to_numpy().T.astype(np.int64)
