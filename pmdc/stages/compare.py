"""Decides between challengers and an incumbent, buying labels only until it can."""

import logging
import math
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from pmdc.config.naming import with_named
from pmdc.config.schema import Config
from pmdc.core.errors import InputError, PmdcError
from pmdc.data.panel import Panel
from pmdc.oracles.gold import GoldOracle
from pmdc.oracles.judging import Judging
from pmdc.results.report.answer import SET_GOLD
from pmdc.stages.candidates import NO_PAIRS, has_pairs, responses_of, source_problems
from pmdc.stages.conflicts import own_judge_warnings, trained_on
from pmdc.stages.data_notes import data_notes
from pmdc.stages.decision import judge_named
from pmdc.stages.inputs import check_domains, check_gold, check_names, check_oracle, oracle_of
from pmdc.stages.pool import prompts_of
from pmdc.stages.run import Run
from pmdc.stages.scores import model_problems, panel_from, run_to_scores
from pmdc.stages.stored_comparisons import keep_comparison, nights_disagree
from pmdc.stages.stored_leads import StoredLeads
from pmdc.stages.verdicts import outcomes_from, waits_for_people
from pmdc.stats.estimation.compare import compare
from pmdc.stats.estimation.curves import spreads
from pmdc.stats.estimation.pair_index import PairIndex
from pmdc.stats.estimation.tables import BEST_OF_N, GOLD, METHOD

DEFAULT_BUDGET = 400

_SCALE = 3  # times the incumbent's, or that much smaller, is worth a warning
_BEST_FIRST = ("ship", "undecided", "keep")

logger = logging.getLogger(__name__)


def check_comparison(
    config: Config, words: list[str], budget: int | None, challengers: int, best_of: int | None
) -> tuple[Config, list[str]]:
    """The models' names, the incumbent last, and a config that has them all."""
    if len(words) == 1 and config.incumbent:
        words = [*words, config.incumbent]
    if len(words) < 2:
        raise InputError(
            "Name the challenger, then the incumbent, as in `pmdc compare new old`; or set `incumbent`."
        )
    config, models = with_named(config, words)
    check_names(config, models)
    for name in models:
        if models.count(name) > 1:
            raise InputError(f"'{name}' is named twice. Name each challenger once, then the incumbent.")
    if (budget is not None and budget < 1) or challengers < 1:
        raise InputError("`budget` and `challengers` count from 1. Raise them, or leave them out.")
    if best_of is not None and best_of < 2:
        raise InputError("`best_of` counts from 2: with one response, no model has a choice.")
    return config, models


def compare_models(
    run: Run, models: list[str], budget: int | None, challengers: int, best_of: int | None = None
) -> dict[str, Any]:
    """The JSON of `pmdc compare`. The last of `models` is the incumbent."""
    config, models = check_comparison(run.config, models, budget, challengers, best_of)
    run = replace(run, config=config).in_memory()
    oracle, (*names, incumbent) = oracle_of(run), models
    check_domains(run)
    best_of = best_of or config.estimate.best_of
    gold, most_stored = (
        config.gold and GoldOracle(config.gold.oracle, oracle, run.services),
        budget or math.inf,
    )
    if config.gold:
        check_gold(run)
        oracle, budget = config.gold.oracle, budget or config.gold.budget
    else:
        check_oracle(run)
        budget = budget or config.estimate.budget or DEFAULT_BUDGET
    notes = own_judge_warnings({name: config.reward_models[name] for name in models}, oracle)
    for note in notes:  # before anything is spent
        logger.warning(note)
    whole, unscored = _whole_panel(run, models)
    judging, comparisons = gold.judging if gold else Judging(oracle, run.services), []
    challengers, judge = max(challengers, len(names)), None if gold else judge_named(oracle)
    leads = StoredLeads(PairIndex(whole, best_of), run.services, oracle)
    for name in names:
        earlier = leads.find(name, incumbent) if challengers == 1 else None
        seen = trained_on(run, name) | trained_on(run, incumbent)
        panel = whole.without(seen)
        if panel.prompts.height == panel.responses.height:
            raise PmdcError(
                f"{name} or {incumbent} was trained on every prompt that has a pair. Add new prompts."
            )
        found = compare(
            PairIndex(panel, best_of),
            name,
            incumbent,
            partial(gold.ask, panel) if gold else partial(outcomes_from, judging, panel),
            budget=budget,
            seed=config.seed,
            settings=config.decision,
            challengers=challengers,
            in_rounds=not waits_for_people(oracle),
            earlier=earlier if earlier and earlier.labels <= most_stored else None,
            earlier_first=bool(gold) or waits_for_people(oracle),
            oracle="the gold oracle" if gold else "the oracle",
        )
        comparisons.append(
            {
                "verdict": found.verdict,
                "challenger": name,
                "reason": f"{found.reason} {_unchecked(judge)}" if judge else found.reason,
                "basis": BEST_OF_N if best_of else GOLD if gold else METHOD,
                "best_of": best_of,
                "verified": judge is None,
                **asdict(found.evidence),
                "margin": config.decision.margin,
                "labels": found.labels,
                "waiting": found.waiting,
                "trained_on": len(seen),
                "regressed": found.regressed,
                "domains": [{"domain": domain, **asdict(each)} for domain, each in found.domains.items()],
            }
        )
    later = [*unscored, *_scale_warnings(whole, incumbent), *nights_disagree(run, comparisons, incumbent)]
    for note in filter(None, [*later, *judging.notes, judging.stopped, judging.waiting]):
        notes.append(note)
        logger.warning(note)
    # The challenger to act on: the largest gain among those with the best verdict.
    best = min(comparisons, key=lambda each: (_BEST_FIRST.index(each["verdict"]), -(each["difference"] or 0)))
    work = {"judged": 0, "gold": gold.sent} if gold else {"judged": judging.judged}
    shared = {"incumbent": incumbent, "budget": budget, "work": work, "notes": notes}
    result = best | shared | {"comparisons": comparisons}
    return {"comparison_id": keep_comparison(run, result)} | result


def _scale_warnings(panel: Panel, incumbent: str) -> list[str]:
    """A trainer's learning rate and KL penalty were set for the incumbent's scale."""
    spread = dict(zip(panel.models, spreads(panel).tolist(), strict=True))
    return [
        f"Within a prompt, {name}'s scores spread {ratio:,.2f} times as widely as {incumbent}'s. Rescale "
        "them, or retune the KL penalty, before you train on them."
        for name in panel.models
        if spread[incumbent] and not 1 / _SCALE < (ratio := spread[name] / spread[incumbent]) < _SCALE
    ]


def _unchecked(judge: str) -> str:
    return f"That is the unchecked opinion of the judge {judge}; {SET_GOLD}."


def _whole_panel(run: Run, models: list[str]) -> tuple[Panel, list[str]]:
    """With notes. A run goes on without a part that failed; a decision must not."""
    scores = run_to_scores(run, models)
    problems = [*source_problems(run), *model_problems(scores, "cannot be compared")]
    if problems or not has_pairs(run):
        raise PmdcError("\n".join(problems or [NO_PAIRS]))
    notes = [
        f"Responses that {name} cannot score: {each.unscored}. Their pairs are left out."
        for name, each in scores.items()
        if each.unscored
    ]
    return panel_from(scores, prompts_of(run), responses_of(run)), [*data_notes(run), *notes]
