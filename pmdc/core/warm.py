"""What a worker keeps from one model to the next. A process that never calls `keep_for` keeps nothing."""

from typing import Any

_kept: dict[str, dict[str, Any]] = {}  # of one group at most


def keep_for(group: str | None) -> None:
    """Call it before each load, with the model's `shared_base`. It frees what another group left."""
    if group not in _kept:
        _kept.clear()
    if group is not None:
        _kept.setdefault(group, {})


def kept() -> dict[str, Any] | None:
    """Where a loader leaves things for the group's next model, or None outside a group."""
    return next(iter(_kept.values()), None)
