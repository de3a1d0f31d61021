"""What a run would generate, score and judge: exact where the scores are stored, and else an upper bound."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from pmdc.core.messages import counted
from pmdc.data.panel import Panel
from pmdc.llm.spend import Usage
from pmdc.results.report.answer import answer_of
from pmdc.results.report.published import open_published
from pmdc.scoring.mix import members_of
from pmdc.scoring.shards import Rows
from pmdc.scoring.stage import Contestant
from pmdc.stages.candidates import responses_of, source_problems, sources_of, stand_in_responses
from pmdc.stages.conflicts import unfair_advantages
from pmdc.stages.plan_labels import LabelPlan, Step, plan_labels, scaled
from pmdc.stages.pool import prompts_of
from pmdc.stages.pooling.newcomers import still_to_score
from pmdc.stages.pooling.stage import earlier_nights
from pmdc.stages.run import Run
from pmdc.stages.scores import Scores, model_problems, panel_from, run_to_scores

_SAMPLED_PROMPTS = 50
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Plan:
    """The forecast of a whole run."""

    generated: dict[str, Step]
    scored: dict[str, Step]
    judged: Step
    gold: Step | None
    leader: dict[str, Any] | None  # by the labels so far: its model and basis, and what it needs
    notes: list[str]

    @property
    def usage(self) -> Usage:
        steps = [*self.generated.values(), *self.scored.values(), *filter(None, [self.judged, self.gold])]
        return sum((step.usage for step in steps), Usage())


def plan_run(run: Run) -> Plan:
    """`run` is dry, so its stages give what is stored and count the rest."""
    scores = run_to_scores(run, run.config.reward_models)
    sources = {name: each for name, each in sources_of(run).items() if not each.problem}
    generated = {name: Step(each.new, Usage(**each.usage)) for name, each in sources.items()}
    # A file's responses are known even before they are imported; only those that cost tokens are unwritten.
    writing = [step for step in generated.values() if step.usage.output_tokens]
    unwritten, typical = sum(step.count for step in writing), _typical_responses(run, writing)
    usable = {name: each for name, each in scores.items() if not each.problem}
    scored = {name: _scoring(run, name, each, typical, unwritten) for name, each in usable.items()}
    ready = {name: each for name, each in usable.items() if not unwritten and not each.postponed}
    panel = panel_from(ready, prompts_of(run), responses_of(run))
    labels = _by_the_nights(run, plan_labels(run, panel, len(usable), typical))
    if len(usable) > 1:
        ledger, nights = earlier_nights(run, panel)
        for name in usable if nights else ():
            if texts := still_to_score(run, name, ledger, nights):
                scored[name] += _catching_up(run, name, *texts)

    dropped = {name: each for name, each in scores.items() if each.problem}
    problems = [*source_problems(run), *model_problems(dropped, "would be dropped")]
    plan = Plan(generated, scored, labels.judged, labels.gold, labels.leader, [*problems, *labels.notes])
    plan.notes.extend(labels.outlook)
    usage, cap = plan.usage, run.config.cap
    over_calls = cap.calls is not None and usage.calls > cap.calls
    over_cost = cap.cost is not None and (usage.cost or 0) > cap.cost
    notes = {
        "Give each server its `prices` to see the cost.": usage.cost is None,
        "That is over the `cap`, so it may take more than one run.": over_calls or over_cost,
    }
    plan.notes.extend([*run.config.skipped, *run.config.passed_over])
    plan.notes.extend([*unfair_advantages(run), *(note for note, applies in notes.items() if applies)])
    return plan


def _typical_responses(run: Run, writing: list[Step]) -> Panel:
    """A few prompts, each with two made-up responses as long as the real ones are likely to be."""
    prompts, responses = prompts_of(run), responses_of(run)
    characters = responses["response"].str.len_chars().cast(pl.Int64).sum()
    characters += _CHARACTERS_PER_TOKEN * sum(step.usage.output_tokens for step in writing)
    words = int(characters) // max(responses.height + sum(step.count for step in writing), 1) // 5 + 1
    prompts = prompts.gather_every(max(prompts.height // _SAMPLED_PROMPTS, 1))
    return panel_from({}, prompts, stand_in_responses(prompts, "some " * words, "more " * words))


def _scoring(run: Run, name: str, scores: Scores, typical: Panel, unwritten: int) -> Step:
    contestant, usage = Contestant(name, run.config.reward_models[name], run.services), Usage()
    if members_of(contestant.spec):
        return Step(0, usage)
    if scores.postponed and (missing := contestant.stored(prompts_of(run), responses_of(run))[1]):
        usage += _usage(contestant, missing, len(missing))
    later = unwritten if contestant.spec.scores_texts else 0
    if later and not contestant.spec.is_free:
        usage += _usage(contestant, contestant.rows(typical.prompts, typical.responses), later)
    return Step(scores.new + later, usage, exact=not unwritten)


def _catching_up(run: Run, name: str, prompts: pl.DataFrame, responses: pl.DataFrame) -> Step:
    """A newcomer's scores for earlier nights' pairs, less those that tonight's pool brings."""
    contestant = Contestant(name, run.config.reward_models[name], run.services)
    responses = responses.join(responses_of(run), on="text_key", how="anti", maintain_order="left")
    if members_of(contestant.spec) or responses.is_empty():
        return Step(0)
    scored, missing = contestant.stored(prompts.join(responses, on="prompt_id", how="semi"), responses)
    return Step(scored.new, _usage(contestant, missing, len(missing)) if missing else Usage())


def _by_the_nights(run: Run, labels: LabelPlan) -> LabelPlan:
    """Where the last decision was pooled, one night's labels say less than it did."""
    if not run.services.store.database.exists():
        return labels
    with open_published(run.services.store.database, None) as published:
        decided, answer = published.decided if published.is_pooled else {}, answer_of(published)
    if not decided:
        return labels
    leader = {key: decided[key] for key in ("model", "basis", "labels_needed", "prompts_needed")}
    needed = f" About {counted(leader['labels_needed'] or 0, 'more label')} would settle it."
    said = f"By the pooled nights so far: {answer.headline}{needed * bool(leader['labels_needed'])}"
    return replace(labels, leader=leader, outlook=[said])


def _usage(contestant: Contestant, rows: Rows, count: int) -> Usage:
    """Of `count` rows like these."""
    step = max(len(rows) // 2000, 1)
    (batch,) = Rows(rows.frame.gather_every(step), rows.prompt_at).batches(len(rows))
    return scaled(contestant.forecast(batch), count / len(batch.keys))
