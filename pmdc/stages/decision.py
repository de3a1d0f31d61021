"""Whether a run's evidence is enough to ship its leader, and on whose word."""

from typing import Any

import polars as pl

from pmdc.llm.access import language_models_in
from pmdc.oracles.base import OracleSpec
from pmdc.stats.estimation.tables import BASES, BEST_OF_N, GOLD, POOLED, POOLED_BEST_OF_N

_DUELS = "bradley_terry"
_POOLED = (POOLED_BEST_OF_N, POOLED)


def decide(
    ranking: pl.DataFrame,
    leads: pl.DataFrame,
    judge: str | None,
    *,
    is_sound: bool,
    best_of: int | None = None,
) -> dict[str, Any]:
    """A row of the `decisions` table. `leads` are the leader's, by the first basis that `ranking` has."""
    basis = next((each for each in (*_POOLED, *BASES, _DUELS) if each in ranking["method"]), None)
    rows = ranking.filter(pl.col("method") == (basis or ""))
    model = leads["model"][0] if leads.height else rows["model"].first()
    needed = {
        name: None if leads.is_empty() or leads["labels_needed"].has_nulls() else leads[name].max()
        for name in ("labels_needed", "prompts_needed")
    }
    on_gold, ships = GOLD in ranking["method"], False
    if needed["labels_needed"] == 0:
        leader = rows.row(by_predicate=pl.col("model") == model, named=True)
        ships = is_sound and leader["low"] > 0.5 and "unusable_verdicts" not in leader["flags"]
    return {
        "verdict": "ship" if ships else "undecided",
        "model": model,
        "basis": basis,
        "verified": on_gold or judge is None,
        "judge": judge,
        "on_gold": on_gold,
        "best_of": best_of if basis in (BEST_OF_N, POOLED_BEST_OF_N) else None,
        **needed,
    }


def judge_named(oracle: OracleSpec) -> str | None:
    """The language models whose opinion the oracle passes on. None where it has none."""
    return " and ".join(dict.fromkeys(each.model for each in language_models_in(oracle))) or None


def leaders_leads(leads: pl.DataFrame) -> pl.DataFrame:
    return leads.filter(pl.col("model") == pl.col("model").first())
