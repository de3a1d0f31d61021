"""Models with an unfair advantage: the oracle shares their judgement, or they were trained on the pool."""

from collections.abc import Mapping
from pathlib import Path, PurePath

import polars as pl

from pmdc.data.prompts import Prompt
from pmdc.judges.gates import GateSpec, JudgeGate
from pmdc.llm.access import language_models_in, sections_in
from pmdc.oracles.base import OracleSpec
from pmdc.scoring.base import RewardModelSpec
from pmdc.scoring.tokenized import TokenizedSpec
from pmdc.stages.pool import prompts_of
from pmdc.stages.run import Run
from pmdc.training.provenance import seen_prompts


def unfair_advantages(run: Run) -> list[str]:
    oracle = run.config.gold.oracle if run.config.gold else run.config.oracle
    return own_judge_warnings(run.config.reward_models, oracle) + [
        f"{name} was trained on {len(seen):,} of these prompts, which flatters it. "
        "Take them out of the pool, as `pmdc export --retire` does."
        for name in run.config.reward_models
        if (seen := trained_on(run, name))
    ]


def prompts_trained_on(run: Run) -> dict[str, set[str]]:
    return {name: trained_on(run, name) for name in run.config.reward_models}


def trained_on(run: Run, name: str, prompts: pl.DataFrame | None = None) -> set[str]:
    """The `prompt_key` of each prompt, by default the run's, that this model's checkpoint has seen."""
    parts = sections_in(run.config.reward_models[name])  # gates may stand before the checkpoint
    folders = [Path(part.model) for part in parts if isinstance(part, TokenizedSpec)]
    seen = {key for folder in folders if folder.is_absolute() for key in seen_prompts(folder)}
    if not seen:
        return set()
    keys = (
        run.once("loose keys", lambda: _loose_keys(prompts_of(run)))
        if prompts is None
        else _loose_keys(prompts)
    )
    return {key for key, loose in keys.items() if loose in seen}


def _loose_keys(prompts: pl.DataFrame) -> dict[str, str]:
    return {row["prompt_key"]: Prompt.from_row(row).loose_key for row in prompts.iter_rows(named=True)}


def own_judge_warnings(reward_models: Mapping[str, RewardModelSpec], oracle: OracleSpec | None) -> list[str]:
    judges = {_plain(judge.model): judge.model for judge in language_models_in(oracle)}
    gates = _free_gates(oracle)
    warnings = []
    for name, spec in reward_models.items():
        models = (getattr(section, "model", None) for section in sections_in(spec))
        if shared := [judges[_plain(model)] for model in models if model and _plain(model) in judges]:
            warnings.append(
                f"'{name}' is its own judge: it and the oracle both use '{shared[0]}', "
                "which flatters its rank. Judge with another model, or set `gold` to another oracle."
            )
        elif any(gate in gates for gate in _free_gates(spec)):
            warnings.append(
                f"'{name}' is partly its own judge: it has one of the oracle's gates, so it wins the pairs "
                "that gate decides. Give its rivals the same gate to compare the models behind it."
            )
    return warnings


def _free_gates(config: object) -> list[object]:
    parts = sections_in(config)
    return [
        part.model_dump() for part in parts if isinstance(part, GateSpec) and not isinstance(part, JudgeGate)
    ]


def _plain(model: str) -> str:
    """Servers and gateways put different owners before one model's name."""
    return model if PurePath(model).is_absolute() else model.rpartition("/")[2].casefold()
