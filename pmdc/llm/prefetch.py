"""Brings a checkpoint's weights into memory before they are loaded.

They go into the system's file cache, which gives way to whatever else needs the memory. The model itself is
not built early: `from_pretrained` changes torch's default dtype under the model that is running.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from pmdc.llm.checkpoints import Checkpoint

_SHARE_OF_FREE_MEMORY = 0.5
_BLOCK_BYTES = 8 << 20


def prefetch(checkpoints: Sequence[Checkpoint]) -> None:
    """Downloads them if need be, and reads as many of their files as there is room for."""
    room, block = _SHARE_OF_FREE_MEMORY * psutil.virtual_memory().available, bytearray(_BLOCK_BYTES)
    for checkpoint in checkpoints:
        with suppress(Exception):  # loading will meet the same fault, and explain it
            for path in _weights_of(checkpoint):
                if (room := room - path.stat().st_size) >= 0:
                    with path.open("rb", buffering=0) as file:
                        while file.readinto(block):
                            pass


def _weights_of(checkpoint: Checkpoint) -> list[Path]:
    """Only the format that transformers would choose."""
    is_adapter = checkpoint.file("adapter_config.json")
    names = ("model.safetensors", "pytorch_model.bin")
    for name in ("adapter_model.safetensors", "adapter_model.bin") if is_adapter else names:
        if path := checkpoint.file(name):
            return [path]
        if places := checkpoint.settings(f"{name}.index.json").get("weight_map"):
            return [path for shard in sorted(set(places.values())) if (path := checkpoint.file(shard))]
    return []
