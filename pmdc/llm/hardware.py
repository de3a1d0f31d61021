"""What every local model asks of its device: how much memory is left, and whether it suits the dtype."""

from pathlib import Path
from typing import Any

import torch

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def slow_path(model: Any) -> str | None:
    """What to tell the user of a model that a GPU runs far below its speed."""
    if model.device.type != "cuda" or model.dtype != torch.float32:
        return None
    half = "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    return (
        "It runs in float32, a GPU's slowest path: no tensor cores, no FlashAttention and twice the memory. "
        f"Set `dtype: {half}`, which adds rounding noise and computes its stored results again."
    )


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    import psutil

    limits = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file())
    used = psutil.Process().memory_info().rss
    return int(min([psutil.virtual_memory().available, *(int(n) - used for n in limits if n.isdigit())]))


def is_out_of_memory(error: BaseException) -> bool:
    phrases = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed", "bad_alloc")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error).lower() for phrase in phrases)
    )
