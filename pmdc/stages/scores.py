"""The stage that scores the responses with one reward model."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from pmdc.core.compute import Placement
from pmdc.core.digests import digest
from pmdc.core.errors import ModelError
from pmdc.core.messages import counted
from pmdc.data.panel import Panel
from pmdc.data.pool.joining import to_prompts
from pmdc.scoring.base import Preflight, Scored
from pmdc.scoring.mix import Mix, MixContestant, members_of
from pmdc.scoring.recorded import RecordedSpec
from pmdc.scoring.stage import Contestant, check_usable
from pmdc.stages.candidates import gather_candidates, has_pairs, responses_of, responses_version
from pmdc.stages.faults import OWN_FAULTS, fault_of
from pmdc.stages.inputs import check_model
from pmdc.stages.outputs import Output
from pmdc.stages.pool import draw_prompts, prompts_of
from pmdc.stages.reuse import basis_of, reused
from pmdc.stages.run import Run


@dataclass(frozen=True)
class Scores(Output):
    """One model's scores. With a `problem`, the model is dropped."""

    rows: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"score": pl.Float64}))
    fingerprint: str | None = None
    noise: float = 0.0
    preflight: dict[str, Any] = field(default_factory=dict)
    truncated: int = 0
    postponed: int = 0  # rows that the next run will score
    why_unscored: str | None = None  # of one row
    device: str | None = None  # on which pmdc computed them

    @property
    def unscored(self) -> int:
        return int(self.rows["score"].is_nan().sum())


def start_scoring(run: Run, names: Iterable[str], *, even_unpaired: bool = False) -> None:
    """Sets those that run on workers going together, once a run. `score_responses` then waits for each."""
    started, tried = _started(run), run.once("scoring tried", dict[str, str | None])
    if run.dry or not (even_unpaired or has_pairs(run)):
        return
    for name in names:
        spec = run.config.reward_models[name]
        if isinstance(spec, Placement) and name not in tried:
            contestant, tried[name] = Contestant(name, spec, run.services), None
            with suppress(*OWN_FAULTS):  # which its own stage meets again, and reports
                check_model(run, name)
                if contestant.fingerprint not in tried.values():  # a twin finds the scores stored
                    tried[name] = contestant.fingerprint
                    started[name] = contestant, contestant.start(prompts_of(run), responses_of(run))


def _started(run: Run) -> dict[str, tuple[Contestant, Callable[[], Scored]]]:
    return run.once("scoring started", dict)


def score_responses(run: Run, name: str, *, even_unpaired: bool = False) -> Scores:
    """Where no prompt has a pair it scores nothing, but for `even_unpaired`."""
    prompts, responses, output = prompts_of(run), responses_of(run), Scores()
    spec = run.config.reward_models[name]
    contestant, wait = _started(run).pop(name, (Contestant(name, spec, run.services), None))
    is_wanted = even_unpaired or has_pairs(run)
    stage, basis = f"scores/{name}", None
    try:
        check_model(run, name)
        basis = digest(basis_of(run, spec), is_wanted) if isinstance(spec, RecordedSpec) else None
        if found := run.outputs.reuse(stage, Scores, basis):
            return found
        output = Scores(fingerprint=contestant.fingerprint)
        if isinstance(spec, Mix):
            scored = _mixed(run, spec)
        elif wait:
            scored = wait()
        elif run.dry:
            scored, missing = contestant.stored(prompts, responses)
            output = replace(output, postponed=len(missing or ()))
        else:
            scored = contestant.score(prompts, responses if is_wanted else responses.clear())
        output = Scores(
            pl.DataFrame({"score": scored.values}, {"score": pl.Float64}),  # NaN where there is none
            contestant.fingerprint,
            float(scored.preflight.noise),
            scored.preflight.facts,
            scored.truncated,
            scored.postponed or output.postponed,
            scored.problem,
            scored.device,
            new=scored.new,
        )
        if isinstance(spec, RecordedSpec):
            spec.forget_scores()
        if is_wanted and not (run.dry and output.postponed):
            check_usable(scored)
    except OWN_FAULTS as error:
        output = replace(output, **fault_of(name, error))
    return run.outputs.save(stage, output, basis)


def _mixed(run: Run, spec: Mix) -> Scored:
    """From its members' outputs alone."""
    parts = {}
    for name in spec.members:
        own = run.outputs.load(f"scores/{name}", Scores)
        if own.problem:
            raise ModelError(f"Its member {name} cannot be used.")
        values, preflight = own.rows["score"].to_numpy(), Preflight(own.noise)
        parts[name] = Scored(values, 0, preflight, own.truncated, own.postponed, own.why_unscored)
    rows = min(len(part.values) for part in parts.values())
    postponed = max(part.postponed for part in parts.values())
    if not rows or (run.dry and postponed):  # so that the scale is not known yet
        return Scored(np.full(rows, np.nan), 0, postponed=postponed)
    return spec.scaled_by({name: part.values for name, part in parts.items()}).combined(parts)


def contestant_of(run: Run, name: str) -> Contestant:
    """To score more with a model that has scored the run's pool. A mix keeps that pool's standardisation."""
    spec = run.config.reward_models[name]
    if not isinstance(spec, Mix):
        return Contestant(name, spec, run.services)
    pool = {
        each: run.outputs.load(f"scores/{each}", Scores).rows["score"].to_numpy() for each in spec.unscaled
    }
    return MixContestant(name, spec, pool, run.services)


def run_to_scores(run: Run, models: Iterable[str], *, even_unpaired: bool = False) -> dict[str, Scores]:
    """The stages up to these models' scores, for the commands that work on those."""
    draw_prompts(run)
    for name in run.config.candidates:
        gather_candidates(run, name)
    models = list(models)
    members = [each for name in models for each in members_of(run.config.reward_models[name])]
    start_scoring(run, [*members, *models], even_unpaired=even_unpaired)
    scores = {
        name: score_responses(run, name, even_unpaired=even_unpaired)
        for name in dict.fromkeys([*members, *models])
    }
    return {name: scores[name] for name in models}


def scores_of(run: Run) -> dict[str, Scores]:
    """Without a pair, no model need have been asked."""
    if not has_pairs(run):
        return dict.fromkeys(run.config.reward_models, Scores())
    return {name: run.outputs.load(f"scores/{name}", Scores) for name in run.config.reward_models}


def panel_of(run: Run) -> Panel:
    def build() -> Panel:
        for spec in run.config.reward_models.values():
            if isinstance(spec, RecordedSpec):
                spec.shared_ids.forget()  # every model has been matched
        panel = panel_from(scores := scores_of(run), prompts_of(run), responses_of(run))
        for name, values in zip(panel.models, panel.scores, strict=True):
            scores[name].rows.replace_column(0, pl.Series("score", values))  # the same numbers, held once
        if version := responses_version(run):
            found = reused(run, "text hashes", version, lambda: {"rows": pl.DataFrame([panel.text_hashes])})
            panel.know_hashes(found["rows"].to_series().to_numpy())
        return panel

    return run.once("panel", build)


def panel_from(scores: Mapping[str, Scores], prompts: pl.DataFrame, responses: pl.DataFrame) -> Panel:
    """Without the models that are dropped."""
    usable = {name: each for name, each in scores.items() if each.rows.height and not each.problem}
    values = np.array([each.rows["score"].to_numpy() for each in usable.values()])
    answered = responses.select(prompt_id=pl.col("prompt_id").rle().struct.field("value"))
    return Panel(
        models=tuple(usable),
        scores=values.reshape(len(usable), responses.height),
        noise=np.array([each.noise for each in usable.values()]),
        prompts=to_prompts(prompts, answered),
        responses=responses,
    )


def model_problems(scores: Mapping[str, Scores], fate: str = "was dropped") -> list[str]:
    return [
        *(f"{name} {fate}. {each.problem}" for name, each in scores.items() if each.problem),
        *(
            f"{name} has {counted(each.postponed, 'response')} left to score: {each.why_unscored}"
            for name, each in scores.items()
            if each.postponed and each.why_unscored and not each.problem
        ),
    ]
