"""A half-precision model's forward pass in float32, with no second copy of its weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_HALF = (torch.bfloat16, torch.float16)


class InFloat32(TorchFunctionMode):
    """Widens each operation's arguments as it runs, so one matrix at a time takes extra memory."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") == "__get__":  # a shape or a dtype is not worth a copy
            return func(*args, **kwargs)
        if func is torch.nn.functional.embedding:  # only the rows that it picks
            return _widen(func(*args, **kwargs))
        return func(*_widen(args), **{name: _widen(value) for name, value in kwargs.items()})


def _widen(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        # A packed weight cannot be converted. It is widened once unpacked.
        return value.float() if value.dtype in _HALF and not value.is_mkldnn else value
    if type(value) in (tuple, list):
        return type(value)(map(_widen, value))
    return torch.float32 if isinstance(value, torch.dtype) and value in _HALF else value
