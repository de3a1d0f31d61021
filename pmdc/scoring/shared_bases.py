"""A base that a warm worker loads once for all its adapters.

The kept model is never run or changed. Each adapter is merged into a copy, as undoing a merge is not exact.
"""

import copy
from collections.abc import Callable
from typing import Any

from pmdc.core import warm
from pmdc.llm.checkpoints import Checkpoint
from pmdc.llm.hardware import free_bytes
from pmdc.scoring.engine.heads import is_builtin
from pmdc.scoring.loading import loading

Loaded = tuple[Any, dict[str, Any]]  # a model, and transformers' report of the keys that it did not match

_ROOM_TO_KEEP = 3  # in sizes of the base: its copy, a DPO reference, and their batches


def kept_or_loaded(key: str, load: Callable[[], Loaded], source: Checkpoint, *, keep: bool) -> Loaded:
    """`key` stands for all that `load` depends on."""
    kept = warm.kept()
    if kept is None or (key not in kept and not keep):
        return load()
    if key not in kept:
        kept.clear()
        model, report = load()
        if not _can_keep(model):
            return model, report
        source.check_unchanged()
        kept[key] = model, report
    with loading(source.name):
        model, report = kept[key]
        return copy.deepcopy(model), report


def _can_keep(model: Any) -> bool:
    """Remote code and quantisers may hold state that a copy would share."""
    is_plain = is_builtin(model) and not getattr(model, "is_quantized", False)
    return is_plain and free_bytes(model.device) > _ROOM_TO_KEEP * model.get_memory_footprint()
