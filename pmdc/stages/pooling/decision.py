"""The night's decision, by all the pooled labels and against any incumbent."""

from collections.abc import Sequence
from typing import Any

from pmdc.config.schema import Config
from pmdc.stages.decision import decide
from pmdc.stages.pooling.stage import Pooling

_VERDICTS = ("ship", "undecided", "keep")  # the run takes the first that any challenger has


def decide_on_nights(
    tonight: dict[str, Any], pooling: Pooling, config: Config, models: Sequence[str], *, is_whole: bool
) -> dict[str, Any]:
    """In place of `tonight`, which rests on its own labels. `is_whole` is false where a model is missing."""
    pooled, decision = pooling.summary, tonight
    if pooled.leads.height or pooled.challenges.height:
        is_sound = is_whole and not pooling.is_doubted and not pooled.is_contradicted
        decision = decide(
            pooled.ranking, pooled.leads, tonight["judge"], is_sound=is_sound, best_of=config.estimate.best_of
        )
        decision |= {"on_gold": pooling.on_gold, "verified": pooling.on_gold or tonight["judge"] is None}
    decision |= {
        "nights": pooled.nights,
        "labels": pooled.labels,
        "drift": pooled.drift,
        "restart": pooling.restart,
    }
    if not config.incumbent:
        return decision
    decision |= {"incumbent": config.incumbent, "margin": config.decision.margin, "prompts_needed": None}
    if pooled.challenges.is_empty():
        reason = _why_untested(config, models)
        return decision | {"verdict": "undecided", "reason": reason, "labels_needed": None}
    # The challengers are in the order of their leads.
    best = min(pooled.challenges.iter_rows(named=True), key=lambda row: _VERDICTS.index(row["verdict"]))
    verdict, reason = best["verdict"], best["reason"]
    if verdict == "keep" and len(models) < len(config.reward_models):
        verdict, reason = "undecided", f"{reason} Not every challenger could be tested."
    model = {"ship": best["model"], "keep": config.incumbent}.get(verdict, decision["model"])
    return decision | {
        "verdict": verdict,
        "model": model,
        "challenger": best["model"],
        "reason": reason,
        "labels_needed": best["labels_needed"] if verdict == best["verdict"] else None,
    }


def _why_untested(config: Config, models: Sequence[str]) -> str:
    if config.incumbent not in models:
        return f"The incumbent, {config.incumbent}, has no scores tonight, so nothing can be set against it."
    if len(models) < 2:
        return "No challenger has scores tonight."
    if not (config.estimate.budget or config.gold):
        return "The duels cannot show which model is right most often. Set `estimate.budget`."
    return f"No label is pooled yet on which a challenger could beat {config.incumbent}."
