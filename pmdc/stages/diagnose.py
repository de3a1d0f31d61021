"""The stage that diagnoses one model. It buys no label."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pmdc.core.arrays import Floats
from pmdc.core.errors import InputError, ModelError
from pmdc.core.messages import counted
from pmdc.data.pairs import pairs_at
from pmdc.data.prompts import Prompt
from pmdc.diagnostics import tables
from pmdc.diagnostics.diagnosis import Diagnosis, Probes
from pmdc.diagnostics.evidence import COMPARISONS, Evidence
from pmdc.diagnostics.failures import choices_of
from pmdc.diagnostics.result import DiagnosisResult
from pmdc.diagnostics.settings import DiagnosticsConfig
from pmdc.diagnostics.truth import free_labels
from pmdc.oracles.judging import Judging
from pmdc.results.database import query, reading
from pmdc.results.publication import publish
from pmdc.results.report.page import write_report
from pmdc.stages.candidates import NO_PAIRS
from pmdc.stages.inputs import check_names, oracle_of
from pmdc.stages.publishing import is_latest
from pmdc.stages.run import Run
from pmdc.stages.scores import contestant_of, panel_of, run_to_scores, scores_of
from pmdc.stages.selection import select_pairs, selection_of
from pmdc.stages.verdicts import positions, verdicts_of
from pmdc.stats.selection.duels import distinct_pairs

_ESTIMATES_PAIRS = """
    SELECT prompt_id, prompt_key, response_a, response_b, text_a, text_b, weight FROM pairs
    WHERE weight IS NOT NULL AND run_id = (SELECT run_id FROM latest_ranking LIMIT 1)
"""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Shared:
    """What the diagnoses of one run have in common."""

    probes: Probes
    duel_verdicts: pl.DataFrame


def diagnose_model(run: Run, model: str) -> DiagnosisResult:
    """In a tournament, where a perturbation that breaks must not keep the ranking from being published."""
    weighted = verdicts_of(run).pairs.drop_nulls("weight").select("first", "second", "weight")
    try:
        diagnosed = _diagnose(run, model, weighted)
    except InputError as error:
        diagnosed = DiagnosisResult(Diagnosis(model, 0.0), problem=str(error))
    if diagnosed.problem and model in panel_of(run).models:
        logger.warning("The diagnosis of %s is incomplete. %s", model, diagnosed.problem)
    if is_latest(run):
        tables.keep(diagnosed, run.services.store)
    return diagnosed


def diagnose_models(run: Run, models: list[str]) -> list[DiagnosisResult]:
    """For `pmdc diagnose`, on the pairs that the latest run labelled. Publishes what it finds."""
    check_names(run.config, models)
    run_to_scores(run, run.config.reward_models)
    select_pairs(run)
    store, weighted, diagnosed = run.services.store, _published_pairs(run), []
    for model in dict.fromkeys(models or run.config.reward_models):
        diagnosed.append(_diagnose(run, model, weighted))
        tables.keep(diagnosed[-1], store)
    publish(store)
    write_report(store.database, None, store.report)
    return diagnosed


def _diagnose(run: Run, model: str, weighted: pl.DataFrame) -> DiagnosisResult:
    scores, panel = scores_of(run)[model], panel_of(run)
    if model not in panel.models:
        return DiagnosisResult(Diagnosis(model, 0.0), problem=scores.problem or NO_PAIRS)
    contestant = contestant_of(run, model)
    diagnosed = DiagnosisResult(Diagnosis(model, 0.0), scores.fingerprint)

    def score(prompts: Sequence[Prompt], responses: Sequence[str]) -> Floats:
        try:
            if contestant.fingerprint != scores.fingerprint:
                raise ModelError("It has changed since it scored the pool. Score it again first.")
            edited = contestant.score_texts(prompts, responses)
        except ModelError as error:
            diagnosed.problem = str(error)
            return np.full(len(prompts), np.nan)
        diagnosed.scored = edited.new
        if edited.postponed:
            diagnosed.problem = (
                f"It has {counted(edited.postponed, 'edited row')} left to score: {edited.problem}"
            )
        if edited.truncated:
            cut = counted(edited.truncated, "edited row")
            logger.warning("%s saw only part of %s, which can hide an edit.", model, cut)
        return edited.values

    shared = run.once("diagnostics", lambda: _shared(run, weighted))
    diagnosed.diagnosis = shared.probes.diagnose(
        model, scores.rows["score"].to_numpy(), score if contestant.spec.scores_texts else None, scores.noise
    )
    diagnosed.choices = choices_of(
        model, panel, selection_of(run), shared.duel_verdicts, diagnosed.diagnosis.spread
    )
    return diagnosed


def _shared(run: Run, weighted: pl.DataFrame) -> _Shared:
    panel, config, judging = panel_of(run), run.config, Judging(oracle_of(run), run.services)

    def with_verdicts(pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.hstack(
            judging.known(pairs_at(panel, *positions(pairs))).select("oracle", "outcome", "reason")
        )

    comparisons, first_won = COMPARISONS.to_frame(), pl.when(pl.col("outcome") == "a")
    if weighted.height:
        decided = with_verdicts(weighted.sort("first", "second")).filter(pl.col("outcome").is_in(["a", "b"]))
        comparisons = decided.select(
            better=first_won.then("first").otherwise("second"),
            worse=first_won.then("second").otherwise("first"),
            weight="weight",
        ).cast(COMPARISONS)
    truth = free_labels(oracle_of(run), panel, run.services.store)
    evidence = Evidence(panel, config.diagnostics or DiagnosticsConfig(), config.seed, truth, comparisons)
    return _Shared(Probes(evidence), with_verdicts(distinct_pairs(selection_of(run))))


def _published_pairs(run: Run) -> pl.DataFrame:
    """The estimate's, as far as their texts are still in the pool."""
    panel, database = panel_of(run), run.services.store.database
    if not database.exists():
        return pl.DataFrame()
    with reading(database) as connection:
        return panel.find_pairs(query(connection, _ESTIMATES_PAIRS)).select("first", "second", "weight")
