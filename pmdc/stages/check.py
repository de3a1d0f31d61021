"""Tries every reward model on a few rows before anything is spent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pmdc.core.compute import Placement
from pmdc.core.errors import ModelError
from pmdc.scoring.mix import members_of
from pmdc.scoring.stage import Contestant
from pmdc.stages.candidates import responses_of, source_problems, stand_in_responses
from pmdc.stages.conflicts import unfair_advantages
from pmdc.stages.data_check import FileCheck, check_files
from pmdc.stages.data_notes import data_notes
from pmdc.stages.faults import fault_of
from pmdc.stages.inputs import check_access
from pmdc.stages.pool import prompts_of
from pmdc.stages.run import Run
from pmdc.stages.scores import run_to_scores, score_responses


@dataclass(frozen=True)
class ModelCheck:
    """How one model is called, or why it cannot be."""

    problem: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkup:
    """The JSON of `pmdc check`."""

    prompts: int
    responses: int
    models: dict[str, ModelCheck]
    warnings: list[str]
    problems: list[str]
    files: list[FileCheck]


def check_models(run: Run) -> Checkup:
    """`run` is dry."""
    check_access(run.config, run.config)
    run_to_scores(run, [])
    roster, sizes = run.config.reward_models, (prompts_of(run).height, responses_of(run).height)
    started = {name: _start_check(run, name) for name, spec in roster.items() if not members_of(spec)}
    alone = {name: wait() for name, wait in started.items()}
    models = {name: alone.get(name) or _check_mix(run, name, alone) for name in roster}
    warnings = [*data_notes(run), *run.config.passed_over, *unfair_advantages(run)]
    return Checkup(*sizes, models, warnings, [*run.config.skipped, *source_problems(run)], check_files(run))


def _check_mix(run: Run, name: str, checked: dict[str, ModelCheck]) -> ModelCheck:
    spec = run.config.reward_models[name]
    for member in members_of(spec):
        if checked[member].problem:
            return ModelCheck(f"Its member {member} cannot be used.")
        score_responses(run, member)
    scores = score_responses(run, name)
    if scores.problem:
        return ModelCheck(scores.problem)
    known = scores.preflight or {"scale": "not known until its members have scored the pool"}
    return ModelCheck(None, {"kind": spec.kind, "fingerprint": scores.fingerprint} | known)


def _start_check(run: Run, name: str) -> Callable[[], ModelCheck]:
    """Models that run on workers are tried side by side."""
    spec = run.config.reward_models[name]
    contestant = Contestant(name, spec, run.services)
    check = partial(_check, run, contestant)
    if not isinstance(spec, Placement):
        return check
    try:
        _ = contestant.fingerprint  # on this thread, since it may import transformers
    except ModelError as error:
        return partial(ModelCheck, fault_of(name, error)["problem"])
    return run.services.compute.start(check)


def _check(run: Run, contestant: Contestant) -> ModelCheck:
    name, spec, prompts, responses = contestant.name, contestant.spec, prompts_of(run), responses_of(run)
    try:
        facts: dict[str, Any] = {"kind": spec.kind, "fingerprint": contestant.fingerprint}
        if not (spec.scores_texts or spec.reads_rivals):
            scores = score_responses(run, name)
            facts["responses without a score"] = scores.unscored
            return ModelCheck(scores.problem, {} if scores.problem else facts)
        if responses.is_empty():
            responses = stand_in_responses(prompts.head(4), "Yes, that is right.", "I do not know.")
        preflight = contestant.preflight(contestant.rows(prompts, responses))
    except ModelError as error:
        return ModelCheck(fault_of(name, error)["problem"])
    return ModelCheck(None, facts | preflight.facts | {"noise": float(f"{preflight.noise:.3g}")})
