"""An entry whose `model` is a pattern, such as checkpoints/step-*, stands for each checkpoint it matches."""

import glob
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pmdc.core.errors import InputError
from pmdc.core.sections import nearest
from pmdc.llm.checkpoints import is_complete
from pmdc.llm.unconverted import conversion_needed
from pmdc.scoring.base import RewardModelSpec
from pmdc.scoring.local import LocalSpec
from pmdc.scoring.mix import MixSpec

_BRING_A_TOKENIZER = ("tokenizer_config.json", "adapter_config.json")  # an adapter has its base's

logger = logging.getLogger(__name__)


def take_limits(config: dict[str, Any], path: Path) -> dict[str, int]:
    """Removes each pattern's `latest`, which is no key of the model itself."""
    entries = config.get("reward_models")
    limits = {}
    for name, entry in entries.items() if isinstance(entries, dict) else ():
        if isinstance(entry, dict) and "latest" in entry:
            limit = limits[name] = entry.pop("latest")
            if type(limit) is not int or limit < 1 or not glob.has_magic(str(entry.get("model"))):
                raise InputError(
                    f"{path}: reward_models.{name}.latest: give a number from 1 up, and a pattern such as "
                    "checkpoints/step-* as the `model`."
                )
    return limits


@dataclass
class Roster:
    """The models that enter, and a sentence for each checkpoint that a pattern matched but left out."""

    models: dict[str, RewardModelSpec] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # it is needed, and will not mend itself
    passed_over: list[str] = field(default_factory=list)
    patterns: dict[str, LocalSpec] = field(default_factory=dict)


def expand_patterns(
    entries: Mapping[str, RewardModelSpec], limits: Mapping[str, int], incumbent: str | None, path: Path
) -> Roster:
    """The incumbent stays, however many later checkpoints its pattern has."""
    roster = Roster()
    for name, spec in entries.items():
        if not isinstance(spec, LocalSpec) or (matches := _matches(Path(spec.model))) is None:
            roster.models[name] = spec
            continue
        roster.patterns[name] = spec
        ready = _newest_ready(name, spec, matches, limits.get(name), roster)
        held = [(end, at) for end, at in matches if f"{name}-{end}" == incumbent and is_complete(at)]
        for suffix, folder in [*(each for each in held if each not in ready), *ready]:
            member = f"{name}-{suffix}"
            if member in entries or member in roster.models:
                raise InputError(f"{path}: the pattern of '{name}' makes a second '{member}'. Rename one.")
            roster.models[member] = spec.model_copy(update={"model": str(folder)})
    _find_members(roster, list(roster.patterns), path)
    if incumbent and incumbent not in roster.models:
        _check_incumbent(incumbent, entries, roster, path)
    return roster


def checkpoints_of(name: str, pattern: LocalSpec) -> dict[str, LocalSpec]:
    """All that it matches, by their names, the latest last."""
    return {
        f"{name}-{suffix}": pattern.model_copy(update={"model": str(folder)})
        for suffix, folder in _matches(Path(pattern.model)) or ()
    }


def _check_incumbent(name: str, entries: Mapping[str, RewardModelSpec], roster: Roster, path: Path) -> None:
    """A trainer may delete its checkpoint, which stops no night."""
    if name in roster.patterns:
        raise InputError(
            f"{path}: incumbent: '{name}' is a pattern, whose latest checkpoint keeps changing. "
            f"Name the one in production, as in {name}-step-900."
        )
    if name.startswith(tuple(f"{pattern}-" for pattern in roster.patterns)):
        roster.skipped.append(
            f"The incumbent, {name}, has no finished checkpoint. Restore it, or `pmdc promote` another."
        )
    elif name not in entries:
        hint = f"Did you mean '{nearest(name, roster.models)}'? " if roster.models else ""
        raise InputError(
            f"{path}: incumbent: there is no reward model '{name}'. {hint}Enter it, or name another."
        )


def _find_members(roster: Roster, patterns: list[str], path: Path) -> None:
    """A checkpoint that its pattern no longer enters takes its mix out, and stops no night."""
    entered = dict(roster.models)
    for name, spec in entered.items():
        if not isinstance(spec, MixSpec):
            continue
        prefixes = tuple(f"{pattern}-" for pattern in patterns)
        if gone := [each for each in spec.of if each not in entered and each.startswith(prefixes)]:
            del roster.models[name]
            roster.skipped.append(f"{name} was left out: no pattern enters its member {gone[0]} now.")
            continue
        try:
            roster.models[name] = spec.among(entered)
        except ValueError as error:
            raise InputError(f"{path}: reward_models.{name}.of: {error}") from None


def _newest_ready(
    name: str, spec: LocalSpec, matches: list[tuple[str, Path]], limit: int | None, roster: Roster
) -> list[tuple[str, Path]]:
    """Tells the roster of those that it passes on the way."""
    ready: list[tuple[str, Path]] = []
    for suffix, folder in reversed(matches):
        if len(ready) == limit:
            break
        if not is_complete(folder):
            lasting = conversion_needed(folder)
        elif spec.tokenizer or any((folder / file).exists() for file in _BRING_A_TOKENIZER):
            ready.insert(0, (suffix, folder))
            continue
        else:
            lasting = f"has no tokenizer. Save one there, or set `tokenizer` in the entry '{name}'"
        sentence = f"{name}-{suffix} was left out: {folder} {lasting or 'is not fully written'}."
        (roster.skipped if lasting and not ready else roster.passed_over).append(sentence)
    if not matches:
        roster.passed_over.append(f"{name} was left out: no checkpoint matches {spec.model} yet.")
    if not ready:  # the run may then stop before it has a result to say so in
        why = [sentence for sentence in roster.skipped if sentence.startswith(f"{name}-")][:1]
        logger.warning("%s", " ".join([f"{name}: no finished checkpoint matches {spec.model} yet.", *why]))
    return ready


def _matches(pattern: Path) -> list[tuple[str, Path]] | None:
    """Each folder with its name's suffix, step-9 before step-10. None where this is no pattern."""
    if not pattern.is_absolute() or pattern.exists():
        return None
    # The folders that exist are no part of the pattern, even with brackets in their names.
    root = next(folder for folder in pattern.parents if folder.is_dir())
    rest = str(pattern.relative_to(root))
    if not glob.has_magic(rest):
        return None
    names = sorted(glob.iglob(rest, root_dir=root), key=_natural_order)  # noqa: PTH207 (skips hidden drafts)
    return [(name.replace("/", "-"), root / name) for name in names if (root / name).is_dir()]


def _natural_order(name: str) -> list[int | str]:
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"([0-9]+)", name))]
