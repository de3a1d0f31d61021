"""Rank reward models on your own prompts. Only the names in `__all__` are public."""

# Nothing heavy is imported here: the scoring engine must import on a machine that has only torch.
import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pmdc.core.errors import InputError, ModelError, PmdcError

if TYPE_CHECKING:
    from pmdc.api import compare, definitions, open, run
    from pmdc.config.loading import ConfigSource
    from pmdc.results.comparison import Comparison
    from pmdc.results.public import Database, RunResult
    from pmdc.scoring.base import RewardModel, RewardModelSpec

__all__ = [
    "Comparison",
    "Database",
    "InputError",
    "ModelError",
    "PmdcError",
    "RunResult",
    "compare",
    "definitions",
    "load_reward_model",
    "open",
    "run",
]

for _package in ("pmdc", "ray_jobs", "pipelines"):
    logging.getLogger(_package).addHandler(logging.NullHandler())  # else Python prints warnings itself


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'pmdc' has no attribute {name!r}")
    from pmdc import api

    return getattr(api, name)


def load_reward_model(spec: Mapping[str, Any] | str, config: "ConfigSource | None" = None) -> "RewardModel":
    """Load one entry of `reward_models` in this process. Paths are relative to the working directory.

    A name, or a mix's members, are looked up in `config`: by default $PMDC_CONFIG, then ./tournament.yaml.
    """
    from pmdc.core.validation import validate
    from pmdc.scoring.kinds import AnyRewardModel
    from pmdc.scoring.mix import MixSpec

    entry: str | RewardModelSpec = (
        spec if isinstance(spec, str) else validate(AnyRewardModel, dict(spec), origin="load_reward_model")
    )
    if not isinstance(entry, str | MixSpec):
        return entry.load_as()
    from pmdc.stages.contestants import load_contestant

    return load_contestant(entry, config)
