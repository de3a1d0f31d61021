"""The model that a command's argument stands for: its name, a pattern's name, or a checkpoint's path."""

from collections.abc import Sequence
from pathlib import Path

from pmdc.config.patterns import checkpoints_of
from pmdc.config.schema import Config
from pmdc.core.errors import InputError
from pmdc.llm.checkpoints import is_complete
from pmdc.llm.unconverted import conversion_needed
from pmdc.scoring.base import RewardModelSpec
from pmdc.scoring.classifier import ClassifierSpec
from pmdc.scoring.local import LocalSpec


def with_named(config: Config, words: Sequence[str]) -> tuple[Config, list[str]]:
    """A config that has all these models, and their names. A word that stands for none is left as it is."""
    models = dict(config.reward_models)
    names: list[str] = []
    for word in reversed(words):  # the incumbent comes last, and lends a checkpoint its settings
        name, spec = _find(config, word) or (word, None)
        if not spec and word.strip() and (folder := Path(word).expanduser().absolute()).is_dir():
            known, spec = _at(folder, config, models.get(names[0]) if names else None)
            name = known or word
        models |= {name: spec} if spec else {}
        names.append(name)
    return config.model_copy(update={"reward_models": models}), names[::-1]


def _find(config: Config, word: str) -> tuple[str, RewardModelSpec] | None:
    if word in config.reward_models:
        return word, config.reward_models[word]
    members = _members(config)
    if word not in config.patterns:
        return (word, members[word]) if word in members else None
    own = checkpoints_of(word, config.patterns[word])
    # An older one would pass for the latest, and might be shipped in its place.
    if skipped := [line for line in config.skipped if line.partition(" was left out")[0] in own]:
        raise InputError(skipped[0])
    if not (entered := [name for name in own if name in config.reward_models]):
        raise InputError(f"No finished checkpoint matches {config.patterns[word].model} yet.")
    return entered[-1], own[entered[-1]]


def _at(folder: Path, config: Config, like: RewardModelSpec | None) -> tuple[str | None, RewardModelSpec]:
    """With its name, if the config has or matches it."""
    if not is_complete(folder):
        fault = conversion_needed(folder) or "is no finished checkpoint. Name one that save_pretrained wrote"
        raise InputError(f"{folder} {fault}.")
    for name, spec in (config.reward_models | _members(config)).items():
        if isinstance(spec, LocalSpec) and Path(spec.model).resolve() == folder.resolve():
            return name, spec
    if isinstance(like, LocalSpec) and Path(like.model).is_absolute():
        return None, like.model_copy(update={"model": str(folder)})
    return None, ClassifierSpec(model=str(folder))


def _members(config: Config) -> dict[str, LocalSpec]:
    """Also those that `latest` leaves out."""
    return {
        member: spec
        for name, pattern in config.patterns.items()
        for member, spec in checkpoints_of(name, pattern).items()
    }
