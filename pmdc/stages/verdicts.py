"""The stage that buys labels. What it buys depends on the accuracy estimate so far, so it makes that too."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pmdc.core.arrays import Ints
from pmdc.data.pairs import pairs_at
from pmdc.data.panel import Panel
from pmdc.llm.access import sections_in
from pmdc.llm.replies import PAID
from pmdc.oracles.base import OracleSpec
from pmdc.oracles.judging import Judging
from pmdc.oracles.label_queue import save_queue
from pmdc.oracles.people import HumanSpec
from pmdc.results.schemas import HISTORY
from pmdc.stages.accuracy import estimate_accuracy
from pmdc.stages.conflicts import prompts_trained_on
from pmdc.stages.data_notes import data_notes
from pmdc.stages.estimates import Accuracy, Estimates
from pmdc.stages.inputs import check_oracle, oracle_of
from pmdc.stages.journal import contest_of
from pmdc.stages.outputs import VERDICTS
from pmdc.stages.run import Run
from pmdc.stages.scores import panel_of
from pmdc.stages.selection import selection_of
from pmdc.stages.stored_leads import StoredLeads
from pmdc.stats.estimation.pair_index import PairIndex
from pmdc.stats.selection.duels import distinct_pairs
from pmdc.store.store import Store


@dataclass(frozen=True)
class Verdicts(Estimates):
    """The oracle's verdicts, its audit, and the estimate that they give."""

    pairs: pl.DataFrame  # first, second, in_duel, weight, chance, and the columns of pairs.VERDICTS
    audit: pl.DataFrame  # the database's table, with each rate's `message`
    unfinished: list[str]  # why pairs still lack a verdict
    incomplete: str | None  # why the estimate is
    notes: list[str]
    damage: str | None
    data_notes: list[str]


def judge_pairs(run: Run) -> Verdicts:
    duels, panel, oracle = distinct_pairs(selection_of(run)), panel_of(run), oracle_of(run)
    check_oracle(run)
    on_data = data_notes(run)  # here, so that files which do not belong together cost no label
    judging = Judging(oracle, run.services)
    if not run.config.gold:
        save_queue(run.services.store, {}, [], name="gold")

    def ask(first: Ints, second: Ints) -> list[str | None]:
        return outcomes_from(judging, panel, first, second)

    duels = duels.with_columns(outcome=pl.Series(ask(*positions(duels)), dtype=pl.String))
    accuracy = Accuracy()
    if len(panel.models) > 1:
        fingerprint, in_rounds = oracle.fingerprint(run.services.store.memo), not waits_for_people(oracle)
        accuracy = estimate_accuracy(
            panel,
            run.config.estimate,
            duels,
            ask,
            run.services,
            fingerprint,
            in_rounds=in_rounds,
            trained=prompts_trained_on(run),
            contest=contest_of(run, panel),
        )
    if accuracy.leads.height and not run.config.gold:
        StoredLeads(PairIndex(panel, run.config.estimate.best_of), run.services, oracle).keep(accuracy.leads)
    asked = (
        duels.select("first", "second", in_duel=True)
        .join(accuracy.pairs, on=["first", "second"], how="full", coalesce=True)
        .with_columns(pl.col("in_duel").fill_null(False))
        .sort("first", "second")
    )
    pairs = pairs_at(panel, *positions(asked))
    columns = {name: kind for name, kind in HISTORY["audit"].items() if name != "run_id"} | {
        "message": pl.String
    }
    rates = [[getattr(rate, name) for name in columns] for rate in judging.audit(pairs).rates]
    output = Verdicts(
        asked.hstack(judging.known(pairs)),
        pl.DataFrame(rates, columns, orient="row"),
        list(filter(None, [judging.stopped, judging.waiting])),
        accuracy.incomplete,
        [*judging.notes, *accuracy.notes],
        damaged_verdicts(run.services.store),
        on_data,
        new=judging.judged,
        **accuracy.frames,
    )
    return run.outputs.save(VERDICTS, output)


def verdicts_of(run: Run) -> Verdicts:
    return run.outputs.load(VERDICTS, Verdicts)


def outcomes_from(judging: Judging, panel: Panel, first: Ints, second: Ints) -> list[str | None]:
    """Buys those that the store lacks. None for a pair that waits for a person or for budget."""
    return judging.judge(pairs_at(panel, first, second))["outcome"].to_list()


def positions(pairs: pl.DataFrame) -> tuple[Ints, Ints]:
    return pairs["first"].to_numpy().astype(np.int64), pairs["second"].to_numpy().astype(np.int64)


def waits_for_people(oracle: OracleSpec) -> bool:
    return any(isinstance(part, HumanSpec) for part in sections_in(oracle))


def damaged_verdicts(store: Store) -> str | None:
    shards = [str(shard) for shard in store.damaged if shard.is_relative_to(store.folder / PAID)]
    if not shards:
        return None
    return (
        f"Stored verdicts are damaged: {', '.join(shards)}. Those still needed are asked for again. "
        "To get the rest back, restore each file from a backup under its .parquet name."
    )
